"""Keyword candidates from a real pg_search, run from the programs in PGMIND_TEST_PG_SEARCH_BIN."""

import os
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from pgmind import cli
from pgmind.install import installer, pg_search

WORDS = ["kite", "ledger", "backup", "violin", "cello"]


@pytest.fixture(scope="module")
def dsn():
    """Overrides the shared database, so that `db` and `mind` use this server too."""
    programs = os.environ.get("PGMIND_TEST_PG_SEARCH_BIN")
    if not programs:
        pytest.skip("needs PGMIND_TEST_PG_SEARCH_BIN, a Postgres with pg_search: see docs/paradedb.md")
    with tempfile.TemporaryDirectory(prefix="pgmind-") as directory:
        user = 65534 if os.geteuid() == 0 else None  # Postgres refuses to run as root
        os.chown(directory, user or -1, -1)

        def run_pg_ctl(*arguments):
            command = [Path(programs, "pg_ctl"), "--silent", "--pgdata", "data", *arguments]
            subprocess.run(command, check=True, cwd=directory, user=user)

        run_pg_ctl("initdb", "-o", "--username postgres --auth trust --encoding UTF8 --no-locale --no-sync")
        options = (
            f"-k {directory} -p 5432 -c listen_addresses= -c shared_preload_libraries=pg_search -c fsync=off"
        )
        run_pg_ctl("start", "--log", "log", "-o", options)
        try:
            dsn = f"host={directory} port=5432 user=postgres dbname=postgres"
            installer.install(dsn)
            assert not pg_search.is_on(dsn)
            pg_search.turn_on(dsn)
            yield dsn
        finally:
            run_pg_ctl("stop", "--mode", "immediate")


@pytest.fixture
def db(dsn):
    with psycopg.connect(dsn, autocommit=True) as conn:
        yield conn


@pytest.fixture
def mind(db, space):
    return pgmind.connect(db, space=space)


def store_messages(mind, texts, **fields):
    """Messages without vectors: only a keyword can find them, and none is taken for a duplicate."""
    items = [{"content": t, "source": "chat", "thread": os.urandom(8).hex(), **fields} for t in texts]
    rows = mind.sql(
        "select id from pgmind.store_many(%s, %s)", [psycopg.types.json.Jsonb(items), mind.space], writes=True
    )
    return [row["id"] for row in rows]


def recall_scores(mind, query):
    rows = mind.sql("select id, score from pgmind.recall(%s, %s, reinforce => false)", [query, mind.space])
    return [(row["id"], row["score"]) for row in rows]


def approximate_scores(hits):
    """Allows for the decay of the scores between two recalls."""
    return [(id, pytest.approx(score, abs=1e-4)) for id, score in hits]


def search_candidates(db, space, agent, terms, candidate_count):
    return db.execute(
        "select pgmind._search_pg_search(s, (pgmind._weigh_keywords(s, %s)).keywords, %s)"
        " from pgmind._agent as a, pgmind._get_corpus_statistics(a.space, a.id) as s"
        " where a.space = %s and a.name = %s",
        [terms, candidate_count, space, agent],
    ).fetchone()[0]


def test_index_finds_new_memories_and_omits_forgotten_ones(mind, db, space):
    texts = [
        "Builds run on Buildkite",
        r"It fails in C:\tools\run.py",
        "数据库每晚自动备份",
        "Café ERR_CONN_RESET",
    ]
    with db.transaction():
        ids = store_messages(mind, texts)
        db.execute("delete from pgmind._posting where space = %s", [space])
        for id, query in zip(
            ids, ["building", r"C:\tools\run.py", "备份", 'err_conn_reset" OR *'], strict=True
        ):
            assert recall_scores(mind, query)[0][0] == id
    mind.pin(ids[0])
    assert [id for id, _ in recall_scores(mind, "buildkite")] == ids[:1]
    mind.forget(ids[0])
    assert recall_scores(mind, "buildkite") == recall_scores(mind, "the") == []


@pytest.mark.parametrize("name", ["Team A", 'a" OR "b', "é" * 200])
def test_a_space_is_matched_exactly(mind, name):
    own, other = mind.using(space=name), mind.using(space=name.lower()[:-1] + "x")
    (id,), _ = store_messages(own, ["The kite flew"]), store_messages(other, ["The kite flew"])
    assert [hit for hit, _ in recall_scores(own, "kite")] == [id]


TEXTS = st.lists(
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(" ".join), min_size=4, max_size=20
)


@settings(max_examples=10)
@given(TEXTS, TEXTS)
def test_unreadable_memories_neither_displace_nor_reorder_candidates(mind, db, space, visible, hidden):
    space += os.urandom(4).hex()
    ann, bob = (mind.using(space=space, key=mind.register_agent(n, space=space)) for n in ("ann", "bob"))
    ids = store_messages(ann, visible[:2], visibility="private") + store_messages(bob, visible[2:])
    before = (
        search_candidates(db, space, "ann", WORDS, 3),
        approximate_scores(recall_scores(ann, "kite ledger")),
    )
    assert sorted(search_candidates(db, space, "ann", WORDS, 100)) == ids

    store_messages(bob, hidden * 5, visibility="private")
    store_messages(mind.using(space=space + "2"), hidden)
    assert (search_candidates(db, space, "ann", WORDS, 3), recall_scores(ann, "kite ledger")) == before


def test_the_command_turns_it_on_and_off_and_scores_stay_the_same(mind, dsn):
    def run_command(*arguments, **environment):
        return CliRunner().invoke(cli.main, ["paradedb", "--dsn", dsn, *arguments], env=environment)

    store_messages(mind, ["The kite flew", "A red kite and a cello", "The ledger is closed"])
    hits = approximate_scores(recall_scores(mind, "red kite"))
    assert "not an admin" in run_command("off", PGMIND_KEY=mind.register_agent("ann")).stderr
    assert "pg_search" in run_command().stdout
    assert "built-in" in run_command("off").stdout
    assert hits and recall_scores(mind, "red kite") == hits
    assert "pg_search" in run_command("on").stdout and "pg_search" in run_command("on").stdout
    assert recall_scores(mind, "red kite") == hits


def test_language_change_keeps_the_index_consistent(mind):
    (id,) = store_messages(mind, ["The kites were flying"])
    mind.configure("language", "simple")
    assert recall_scores(mind, "kite") == []
    assert recall_scores(mind, "kites")[0][0] == id
    assert mind.check() == []


def test_without_pg_search_the_error_says_how_to_get_it(bare_dsn):
    with psycopg.connect(bare_dsn) as conn:
        conn.execute("drop function if exists pgmind._search_pg_search")
    with pytest.raises(pgmind.NotInstalled, match="shared_preload_libraries"):
        pg_search.turn_on(bare_dsn)
