"""The SQL functions for reviewing memories: filtered counts, descriptions, and previews that are exact."""

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

import pgmind

NOW = datetime.now(UTC)


def test_counts_and_strength_order_equal_a_scan_after_any_write(bare_dsn):
    rng = random.Random(1)
    with pgmind.connect(bare_dsn) as mind, psycopg.connect(bare_dsn, autocommit=True) as connection:
        connection.execute(
            "create or replace function pgmind._get_exact_scan_limit() returns int immutable return 20"
        )
        ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))

        def store(**fields):
            return ann.store(
                f"Note {rng.random()}",
                "test",
                tags=rng.sample("abc", rng.randrange(3)),
                category=rng.choice(["fact", "failure"]),
                importance=rng.choice([0.02, 0.3, 0.7, 0.9]),
                embedding=[rng.gauss(0, 1) for _ in range(384)],
                deduplicate=False,
                **fields,
            ).id

        def check(reader, tags, category=None, agent=None):
            filters = "tags => %s::text[], category => %s, agent => %s"
            values = [tags, category, agent]
            rows = reader.sql(
                "select * from pgmind.memories where state = 'live' and tags @> %s::text[]"
                " and category = coalesce(%s, category) and author = coalesce(%s, author)"
                " order by strength desc",
                values,
            )
            counts = reader.sql(f"select * from pgmind.overview({filters})", values)
            assert {c["value"]: c["memories"] for c in counts if c["facet"] == "strength"} == Counter(
                "dormant" if row["dormant"] else f"0.{2 * int(row['strength'] * 5)}" for row in rows
            )
            counts = reader.sql(f"select * from pgmind.tag_statistics({filters})", values)
            assert {c["tag"]: c["memories"] for c in counts} == Counter(t for r in rows for t in r["tags"])
            page = reader.sql(f"select * from pgmind.browse(null, 500, 0, 'strongest', {filters})", values)
            assert sorted(row["id"] for row in page) == sorted(row["id"] for row in rows)
            assert [r["strength"] for r in page] == pytest.approx([r["strength"] for r in rows], abs=0.002)

        mind.configure("infer_updates", "false")
        ids = [store() for _ in range(110)]
        dormant_id = store(created_at=NOW - timedelta(days=900))
        mind.maintain()
        assert mind.sql("select count(*) from pgmind._strengths") == [{"count": 111}]
        assert mind.get(dormant_id).dormant
        for write in (
            store,
            lambda: ann.pin(dormant_id),
            lambda: ann.forget(ids[0]),
            lambda: ann.update_memory(ids[1], tags=["new"], category="strategy", importance=0.5),
            lambda: ann.update_memory(ids[2], visibility="private"),
            lambda: ann.supersede_memory(ids[3], ids[4]),
            lambda: ann.retract_memory(ids[4]),
            lambda: (mind.forget_space("default"), [store() for _ in range(25)]),
        ):
            write()
            for reader in (ann, bob):
                check(reader, [])
                check(reader, ["a"])
                check(reader, ["a", "b"], "fact", "ann")


def test_description_has_each_versions_state_and_period_and_hides_private_memories(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    dates = [NOW - timedelta(days=9), NOW - timedelta(days=5), NOW + timedelta(days=30)]
    ids = []
    for city, date in zip(("Leeds", "York", "Hull"), dates, strict=True):
        ids.append(ann.store(f"Ann lives in {city}", "test", created_at=date, supersedes=ids[-1:]).id)
    private_id = ann.store("The safe is behind the map", "test", visibility="private").id
    rows = bob.sql(
        "select state, lower(valid_during), upper(valid_during), outdated_by"
        " from pgmind.describe_memories(%s::bigint[])",
        [[*ids, private_id]],
    )
    assert [tuple(row.values()) for row in rows] == [
        ("replaced", dates[0], dates[1], ids[1]),
        ("live", dates[1], dates[2], None),
        ("future", dates[2], None, None),
    ]


def test_related_reports_the_direction_of_a_link(mind):
    one, other = (mind.store(text, "test").id for text in ("Lunch is at noon", "The cache is kept in S3"))
    mind.link(one, other, relation="needs")
    query = "select direction from pgmind.related(%s, %s)"
    assert [mind.sql(query, [id, mind.space])[0]["direction"] for id in (one, other)] == [
        "outgoing",
        "incoming",
    ]


def forget_memories(mind, ids, dry_run=True):
    query = "select id, action from pgmind.forget_memories(%s::bigint[], %s, %s)"
    return {row["id"]: row["action"] for row in mind.sql(query, [ids, mind.space, dry_run], writes=True)}


def test_forget_memories_changes_only_what_its_dry_run_named(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    first = bob.store("Builds run on Travis", "test").id
    second = ann.store("Builds run on Jenkins", "test", supersedes=first).id
    third = ann.store("Builds run on Buildkite", "test", supersedes=second).id
    restated = ann.store("Lunch is at noon", "test").id
    bob.store("Lunch is at noon", "chat")
    private = bob.store("The safe is behind the map", "test", visibility="private").id

    expected = {first: "kept", second: "deleted", third: "deleted", restated: "withdrawn"}
    assert forget_memories(ann, [third, restated, private]) == expected
    with pytest.raises(pgmind.InvalidInput, match=f"memory {second} is an earlier version"):
        forget_memories(ann, [third], dry_run=False)
    assert mind.get(third)
    assert forget_memories(ann, [second, third, restated], dry_run=False) == expected
    assert [id for id in (*expected, private) if mind.get(id)] == [first, restated, private]
    assert mind.get(restated).author == "bob"


def apply_retag(mind, changes, prune=False):
    query = "select pgmind.apply_retag(%s::jsonb, %s, %s) as total"
    return mind.sql(query, [json.dumps(changes), mind.space, prune], writes=True)[0]["total"]


def test_apply_retag_makes_only_the_listed_changes_and_remembers_a_dismissal(mind):
    for text in ("Invoices go out monthly", "Refunds take a week", "Prices include tax"):
        mind.store(text, "test", tags="billing")
    chosen, dismissed, omitted = (
        mind.store(text, "test").id
        for text in ("Priya runs billing", "The actor got top billing", "Billing has its own office")
    )
    for invalid in ([{"id": chosen, "added": ["other"]}], {"id": chosen}, [{"added": ["billing"]}], [1]):
        with pytest.raises(pgmind.InvalidInput):
            apply_retag(mind, invalid)
    changes = [{"id": chosen, "added": ["billing"]}, {"id": dismissed, "dismissed": ["billing"]}]
    with pytest.raises(pgmind.PermissionDenied):
        apply_retag(mind.using(key=mind.register_agent("reader", can_write=False)), changes)
    assert apply_retag(mind, changes) == 1
    assert [mind.get(id).tags for id in (chosen, dismissed, omitted)] == [["billing"], [], []]
    copy = mind.using(space=f"{mind.space}/copy")
    copy.sql(
        "select pgmind.import((select jsonb_agg(r) from pgmind.export(%s) as r), %s)",
        [mind.space, copy.space],
        writes=True,
    )
    assert [copy.get(change.id).content for change in copy.retag()] == [mind.get(omitted).content]
    assert [change.id for change in mind.retag()] == [omitted]
