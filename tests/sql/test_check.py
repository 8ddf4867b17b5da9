"""check finds each kind of damage to the derived data, and repairs it."""

import json
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from pgmind import cli

FACTS = [
    "Billing depends on Ledger",
    "Ledger is owned by Ana Ruiz",
    "The nightly backup of the database goes to cold storage",
    "Database backups are tested by a restore each month",
    "The client wants figures before conclusions",
    "Reports for the client open with the figures",
    "Builds run on Buildkite",
    "Builds run on Jenkins",
    "The meeting went on and on. " * 80,
]
START = datetime(2024, 3, 1, tzinfo=UTC)
DERIVED = {
    "_memory": "id, terms, length, content, rank() over (partition by thread order by turn)",
    "_posting": "*",
    "_term": "*",
    "_name": "*",
    "_link": "*",
    "_vector": "memory_id, audience, model, part",
    "_corpus": "audience, memories, total_length, embedded",
}
FIRST = "(select min(id) from pgmind._memory where space = %(space)s)"
WRONG_DIMENSIONS = "'[1,0,0]'"

DAMAGE = [
    ("keywords", "delete from pgmind._posting where {space} and term = 'ledger'"),
    ("keywords", "update pgmind._posting set audience = 0 where {space}"),
    ("keywords", "insert into pgmind._posting values (%(space)s, 'ghost', 0, 0.1, 1)"),
    ("keywords", "update pgmind._term set memories = 7 where {space} and term = 'ledger'"),
    ("keywords", "insert into pgmind._term values (%(space)s, 'ghost', 0, 0)"),
    ("keywords", f"update pgmind._memory set terms = terms - 'ledger' where {{space}} and id = {FIRST}"),
    ("vectors", "update pgmind._vector set audience = 0 where {space}"),
    (
        "vectors",
        f"update pgmind._vector set embedding = {WRONG_DIMENSIONS} where {{space}} and memory_id = {FIRST}",
    ),
    ("vectors", f"update pgmind._vector set memory_id = -1 where {{space}} and memory_id = {FIRST}"),
    ("vectors", f"update pgmind._vector set model = 9 where {{space}} and memory_id = {FIRST}"),
    ("vectors", f"update pgmind._vector set embedding = embedding + embedding where memory_id = {FIRST}"),
    ("vectors", "delete from pgmind._vector where {space} and part = 1"),
    ("statistics", f"delete from pgmind._vector where {{space}} and memory_id = {FIRST}"),
    ("statistics", "update pgmind._corpus set total_length = total_length + 1 where {space}"),
    ("statistics", "update pgmind._corpus set vector_sum = vector_sum + vector_sum where {space}"),
    ("statistics", f"update pgmind._corpus set vector_sum = {WRONG_DIMENSIONS} where {{space}}"),
    ("statistics", "delete from pgmind._corpus where {space}"),
    ("statistics", "insert into pgmind._corpus values (%(space)s, 5, 0, 0)"),
    ("threads", "update pgmind._memory set turn = 10 - turn where {space}"),
    ("threads", "update pgmind._memory set turn = null where {space} and turn = 2"),
    ("names", "delete from pgmind._name where {space} and name = 'ledger'"),
    ("names", "update pgmind._name set audience = 0 where {space}"),
    ("links", "update pgmind._link set audience = 0 where {space}"),
    ("links", f"insert into pgmind._link values (%(space)s, {FIRST}, -1, 0, 1, 'related')"),
    ("edges", "delete from pgmind._edge where {space}"),
    ("edges", "update pgmind._edge set weight = weight / 2 where {space}"),
    ("edges", "update pgmind._edge set audience = 0 where {space}"),
    ("edges", f"insert into pgmind._edge values (%(space)s, {FIRST}, -1, 0, 0.9)"),
]


@pytest.fixture
def populated(mind):
    stored = mind.store_many([{"content": fact, "source": "chat"} for fact in FACTS])
    secret = mind.store("Ana Ruiz keeps a spare backup of the database", "chat", visibility="private")
    mind.link(stored[0].id, secret.id)
    for hour in (2, 0, 1):
        mind.store(f"Message {hour}", "chat", thread="call", created_at=START + timedelta(hours=hour))
    return mind


def read_derived_rows(db, space):
    return {
        table: sorted(
            map(repr, db.execute(f"select {columns} from pgmind.{table} where space = %s", [space]))
        )
        for table, columns in DERIVED.items()
    }


@pytest.mark.parametrize(("part", "damage"), DAMAGE)
def test_damage_is_found_and_repaired(populated, db, space, part, damage):
    original = read_derived_rows(db, space)
    assert db.execute(damage.format(space="space = %(space)s"), {"space": space}).rowcount
    damaged = read_derived_rows(db, space)

    found = {problem.part: problem for problem in populated.check()}
    assert found[part].problems > 0 and not found[part].repaired
    assert read_derived_rows(db, space) == damaged

    assert {problem.part: problem.repaired for problem in populated.check(repair=True)} == dict.fromkeys(
        found, True
    )
    assert populated.check() == []
    assert read_derived_rows(db, space) == original


STEP = st.tuples(
    st.sampled_from(["store", "private", "message", "forget", "link", "language"]),
    st.integers(0, len(FACTS) - 2),
)


@settings(max_examples=15)
@given(st.lists(STEP, min_size=5, max_size=20))
def test_ordinary_use_causes_no_problem(mind, space, steps):
    mind.forget_space(space)
    for step, n in steps:
        ids = [memory.id for memory in mind.recent()]
        if step == "forget" and ids:
            mind.forget(ids[n % len(ids)])
        elif step == "link" and len(ids) > 1:
            mind.link(ids[0], ids[-1])
        elif step == "language":
            mind.configure("language", ["english", "simple"][n % 2])
        elif step == "message":
            mind.store(FACTS[n], "chat", thread="call", speaker="Ann", created_at=START + timedelta(hours=n))
        else:
            mind.store(FACTS[n], "chat", visibility="private" if step == "private" else "shared")
    assert mind.check() == []


@pytest.mark.parametrize("sequence", ["pgmind._id", "pgmind._audit_id_seq"])
def test_lagging_sequence_is_found_and_advanced(bare_dsn, sequence):
    with psycopg.connect(bare_dsn, autocommit=True) as conn, pgmind.connect(conn) as mind:
        mind.store(FACTS[0], "chat")
        mind.register_agent("ann", space="agents only")
        last_id = mind.store(FACTS[2], "chat", space="emptied").id
        mind.forget_space("emptied")
        conn.execute(f"alter sequence {sequence} restart")
        assert {(problem.space, problem.part) for problem in mind.check()} == {
            (space, "sequences") for space in ("default", "agents only", "emptied")
        }
        with pytest.raises(psycopg.errors.UniqueViolation):
            conn.execute("select pgmind.store('The primary key is in use', 'chat')")

        assert all(problem.repaired for problem in mind.check(repair=True))
        assert mind.check() == []
        assert mind.store(FACTS[4], "chat").id > last_id


def test_every_sequence_is_checked(db):
    sequences = db.execute(
        "select oid from pg_class where relnamespace = 'pgmind'::regnamespace and relkind = 'S'"
    )
    assert set(sequences) == set(db.execute("select sequence_id::oid from pgmind._list_max_ids('default')"))


def test_affected_pgvector_warns_without_changing_exit_status(bare_dsn):
    warnings = []
    with psycopg.connect(bare_dsn) as conn:
        (version,) = conn.execute("select extversion from pg_extension where extname = 'vector'").fetchone()
        conn.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        assert conn.execute("select * from pgmind.check()").fetchall() == []
    is_affected = tuple(map(int, version.split("."))) < (0, 8, 4)
    result = CliRunner().invoke(cli.main, ["check", "--dsn", bare_dsn])
    assert (result.exit_code, len(warnings)) == (0, is_affected)
    assert (f"Warning: pgvector {version} can corrupt" in result.stderr) == is_affected


def test_only_an_admin_may_check(populated, space):
    with pytest.raises(pgmind.PermissionDenied):
        populated.using(key=populated.register_agent("ann")).check()


def test_a_check_writes_nothing_and_waits_for_no_writer(populated, db, dsn, space):
    with psycopg.connect(dsn) as writer, db.transaction():
        writer.execute("select pgmind.forget_space(%s)", [space])
        db.execute("set transaction read only; set local lock_timeout = '1s'")
        assert db.execute("select * from pgmind.check(%s)", [space]).fetchall() == []
        writer.rollback()


def test_the_command_covers_every_space_and_exits_1_until_repaired(bare_dsn):
    def run(*options):
        result = CliRunner().invoke(cli.main, ["check", "--dsn", bare_dsn, "--json", *options])
        return result.exit_code, {(row["space"], row["part"]) for row in json.loads(result.stdout)}

    with psycopg.connect(bare_dsn, autocommit=True) as conn, pgmind.connect(conn) as mind:
        for space in ("a", "b", "gone"):
            mind.store(FACTS[0], "chat", space=space)
        conn.execute("select pgmind.store('Not embedded yet', 'chat', 'b')")
        assert run() == (0, set())

        conn.execute("delete from pgmind._vector where space = 'a'")
        conn.execute("delete from pgmind._memory where space = 'gone'")
        conn.execute("delete from pgmind._space where space = 'gone'")
        expected = {
            ("a", "statistics"),
            *(("gone", p) for p in ("keywords", "vectors", "statistics", "names", "match_keys")),
        }
        assert run() == (1, expected)
        assert run("--space", "b") == (0, set())
        assert run("--repair") == (0, expected)
        assert run() == (0, set())
        assert conn.execute("select from pgmind.unembedded('a')").rowcount == 0
