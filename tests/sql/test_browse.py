"""browse and spaces, against sorting and filtering the memories view."""

import random
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind

SORTS = {
    "newest": "created_at desc, id desc",
    "oldest": "created_at, id",
    "strongest": "strength desc, id desc",
    "weakest": "strength, id",
}


def fill(mind, count):
    """Both common and rare tags and authors, as browse walks the first and lists the second."""
    chance, now = random.Random(7), datetime.now(UTC)
    writers = {name: mind.using(key=mind.register_agent(name)) for name in ("busy", "quiet")}
    for writer, share in ((writers["busy"], 0.85), (writers["quiet"], 0.05), (mind, 0.1)):
        writer.store_many(
            {
                "content": f"note {chance.getrandbits(64):x}",
                "source": "test",
                "created_at": now - timedelta(chance.randrange(1, 20)),
                "expires_at": now - timedelta(hours=1) if chance.random() < 0.05 else None,
                "importance": chance.random(),
                "category": "fact" if chance.random() < 0.9 else "failure",
                "tags": [tag for tag, odds in (("common", 0.9), ("rare", 0.1)) if chance.random() < odds],
                "visibility": "private" if chance.random() < 0.1 else "shared",
                "embedding": [chance.gauss(0, 1) for _ in range(384)],
            }
            for _ in range(int(share * count))
        )
    return writers


@pytest.mark.parametrize("kept", [False, True], ids=["counted", "materialized"])
def test_a_page_is_that_of_the_sorted_view(bare_dsn, kept):
    with pgmind.connect(bare_dsn) as mind:
        readers = {None: mind, **fill(mind, 240)}
        if kept:
            with psycopg.connect(bare_dsn) as connection:
                connection.execute(
                    "create or replace function pgmind._get_exact_scan_limit() returns int"
                    " language sql immutable as 'select 50';"
                    "refresh materialized view pgmind._strengths; refresh materialized view pgmind._overview"
                )

        @settings(max_examples=120)
        @given(
            st.sampled_from(list(readers)),
            st.sampled_from(list(SORTS)),
            st.sampled_from([[], ["common"], ["rare"], ["rare", "common"]]),
            st.sampled_from([None, "fact", "failure"]),
            st.sampled_from([None, "busy", "quiet", "nobody"]),
            st.sampled_from([0, 3, 150]),
        )
        def check(reader, sort, tags, category, agent, skip):
            found = readers[reader].sql(
                "select id, strength from pgmind.browse(null, 7, %s, %s, %s, %s, %s)",
                [skip, sort, tags, category, agent],
            )
            passing = readers[reader].sql(
                "select id, strength from pgmind.memories where state = 'live' and tags @> %s"
                " and category = coalesce(%s, category) and (%s::text is null or author = %s)"
                f" order by {SORTS[sort]}",
                [tags, category, agent, agent],
            )
            assert {row["id"] for row in found} <= {row["id"] for row in passing}
            column = "strength" if "strength" in SORTS[sort] else "id"  # kept strengths are rounded
            expected = [row[column] for row in passing[skip : skip + 7]]
            assert [row[column] for row in found] == pytest.approx(expected, abs=0.002)

        check()


def test_a_page_by_age_reads_little_more_than_itself(bare_dsn):
    read = "select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class where relname ~ '^_memory'"
    with psycopg.connect(bare_dsn) as conn, pgmind.connect(conn) as mind:
        fill(mind, 400)
        for options in ("sort => 'newest'", "sort => 'oldest'", "tags => '{common}'"):
            (before,) = conn.execute(read).fetchone()
            assert len(mind.sql(f"select id from pgmind.browse(top_k => 5, {options})")) == 5
            assert conn.execute(read).fetchone()[0] - before < 100


def test_a_name_given_again_lists_both_agents_memories(mind, space):
    first = mind.using(key=mind.register_agent("coder")).store("Builds run on Buildkite", "test")
    mind.revoke_agent("coder")
    second = mind.using(key=mind.register_agent("coder")).store("Priya is on call", "test")
    found = mind.sql("select id from pgmind.browse(%s, agent => 'coder')", [space])
    assert [row["id"] for row in found] == [second.id, first.id]


@pytest.mark.parametrize("argument", ["sort => 'best'", "skip => -1", "top_k => 0", "category => 'rumour'"])
def test_a_bad_argument_is_named(mind, argument):
    with pytest.raises(pgmind.InvalidInput, match=argument.split()[0]):
        mind.sql(f"select from pgmind.browse({argument})")


def test_an_agent_sees_no_other_space(mind, space):
    agent = mind.using(key=mind.register_agent("coder"))
    mind.store("Priya is on call", "test", space=f"{space}-other")
    assert mind.sql("select * from pgmind.spaces(1)") == [{"space": f"{space}-other"}]
    assert agent.sql("select * from pgmind.spaces()") == [{"space": space}]
    with pytest.raises(pgmind.PermissionDenied):
        agent.sql("select from pgmind.browse(%s)", [f"{space}-other"])
