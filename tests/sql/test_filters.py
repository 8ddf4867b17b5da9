"""The filters on every function that takes them, list_memories, forget_matching, and recall(spaces)."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgmind
from pgmind.client.statements import build_call
from tests.conftest import database

NOW = datetime(2026, 1, 1, tzinfo=UTC)
QUERY_VECTOR = np.random.default_rng(0).normal(size=384)
SIZE = 500

FILTER_VALUES = {
    "tags": [["common"], ["common", "rare"], []],
    "any_tags": [["rare", "half"], ["absent"], []],
    "exclude_tags": [["common"], ["rare", "half"]],
    "category": ["fact", "failure"],
    "since": [NOW - timedelta(days=3), NOW - timedelta(days=40)],
    "until": [NOW - timedelta(days=20)],
    "metadata": [{"customer": "ann"}, {"customer": "bob", "priority": 1}, {}],
    "metadata_path": ["$.priority >= 4", '$.customer == "bob"', "!($.priority == 1)"],
    "thread": ["long", "short"],
    "speaker": ["Ann", "Bob"],
    "source": ["chat", "mail"],
}
PREDICATES = {
    "tags": lambda memory, tags: set(tags) <= set(memory.tags),
    "any_tags": lambda memory, tags: not tags or set(tags) & set(memory.tags),
    "exclude_tags": lambda memory, tags: not set(tags) & set(memory.tags),
    "since": lambda memory, since: memory.created_at >= since,
    "until": lambda memory, until: memory.created_at <= until,
    "metadata": lambda memory, metadata: metadata.items() <= memory.metadata.items(),
    "metadata_path": lambda memory, path: {
        "$.priority >= 4": memory.metadata.get("priority", 0) >= 4,
        '$.customer == "bob"': memory.metadata.get("customer") == "bob",
        "!($.priority == 1)": memory.metadata.get("priority") != 1,
    }[path],
}
FILTERS = st.lists(st.sampled_from(sorted(FILTER_VALUES)), max_size=3, unique=True).flatmap(
    lambda names: st.fixed_dictionaries({name: st.sampled_from(FILTER_VALUES[name]) for name in names})
)


def is_match(memory, filters):
    return all(
        PREDICATES[name](memory, value) if name in PREDICATES else getattr(memory, name) == value
        for name, value in filters.items()
    )


def list_ids(rows):
    return [row.id for row in rows]


def generate_items():
    generator, vectors = random.Random(3), np.random.default_rng(3).normal(size=(SIZE, 384))
    for index, vector in enumerate(vectors):
        metadata = {
            "customer": generator.choices(["ann", "bob"], [9, 1])[0],
            "priority": generator.randrange(5),
        }
        yield {
            "content": f"Note{index}",
            "embedding": vector,
            "created_at": NOW - timedelta(days=generator.randrange(50)),
            "category": generator.choices(["fact", "failure"], [9, 1])[0],
            "source": generator.choices(["chat", "mail"], [9, 1])[0],
            "thread": generator.choices(["long", "short", None], [6, 1, 3])[0],
            "speaker": generator.choices(["Ann", "Bob", None], [6, 1, 3])[0],
            "metadata": metadata if index % 5 else {},
            "tags": [
                tag
                for tag, share in (("common", 0.95), ("half", 0.5), ("rare", 0.03))
                if generator.random() < share
            ],
        }


@pytest.fixture(scope="module")
def populated(postgres, bare_template):
    """A client on a space of SIZE memories, and those memories, newest first."""
    with database(postgres, bare_template) as dsn, pgmind.connect(dsn) as mind:
        mind.store_many(generate_items())
        rows = mind.sql("select * from pgmind.memories order by created_at desc, id desc")
        yield mind, [pgmind.Memory(**row) for row in rows]


@settings(max_examples=50)
@given(FILTERS)
def test_every_function_applies_the_same_filters(populated, filters):
    mind, memories = populated
    expected = [memory.id for memory in memories if is_match(memory, filters)]

    assert list_ids(mind.recent(top_k=7, **filters)) == expected[:7]
    browsed = mind.sql(*build_call("browse", None, {"top_k": 7, "skip": 2, **filters}))
    assert [row["id"] for row in browsed] == expected[2:9]
    first_page = list_ids(mind.list_memories(top_k=20, **filters))
    assert first_page == expected[:20]
    if first_page:
        assert list_ids(mind.list_memories(top_k=20, after_id=first_page[-1], **filters)) == expected[20:40]

    search = {"embedding": QUERY_VECTOR, "top_k": 10, **filters}
    recalled = list_ids(mind.recall("notes", reinforce=False, **search))
    assert len(recalled) == min(10, len(expected))
    assert set(recalled) <= set(expected)
    if excluded := next((memory for memory in memories if memory.id not in expected), None):
        assert mind.why_not("notes", excluded.id, **search).reason in filters

    if any(value for name, value in filters.items() if name != "exclude_tags"):
        assert list_ids(mind.forget_matching(**filters)) == expected


@pytest.mark.parametrize(
    "argument", ["metadata_path => '$.a >'", "metadata_path => '$.a'", "metadata => '[1]'", "category => 'x'"]
)
def test_an_invalid_filter_is_named(mind, argument):
    with pytest.raises(pgmind.InvalidInput, match=argument.split()[0]):
        mind.sql(f"select from pgmind.list_memories({argument})")


def test_inferred_tags_match_unless_disabled_and_are_never_forgotten(mind, db, space):
    memory = mind.store("Lunch is at noon", "test")
    db.execute(
        "insert into pgmind._tag (space, memory_id, tag, is_inferred) values (%s, %s, 'food', true)",
        [space, memory.id],
    )
    assert list_ids(mind.list_memories(tags=["food"])) == [memory.id]
    assert mind.list_memories(tags=["food"], inferred_tags=False) == []
    assert list_ids(mind.list_memories(exclude_tags=["food"], inferred_tags=False)) == [memory.id]
    assert mind.forget_matching(tags=["food"], dry_run=False) == []


def test_pages_survive_writes_and_the_deletion_of_after_id(mind):
    ids = [mind.store(f"Note{day}", "test", created_at=NOW + timedelta(days=day)).id for day in (2, 4, 1, 3)]
    assert list_ids(mind.list_memories(top_k=2)) == [ids[1], ids[3]]
    mind.forget(ids[3])
    mind.store("Lunch is at noon", "test")
    assert list_ids(mind.list_memories(after_id=ids[3])) == [ids[0], ids[2]]
    with pytest.raises(pgmind.NotFound, match="after_id"):
        mind.list_memories(after_id=1 << 60)


def test_a_deep_page_reads_little_more_than_itself(populated):
    mind, memories = populated
    count_rows = (
        "(select sum(pg_stat_get_xact_tuples_returned(oid)) from pg_class where relname ~ '^_memory')"
    )
    (row,) = mind.sql(
        f"select {count_rows} as before, (select count(*) from pgmind.list_memories(null, 5, %s)),"
        f" {count_rows} as after",
        [memories[SIZE - 100].id],
    )
    assert row["count"] == 5
    assert 0 < row["after"] - row["before"] < 50


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"tags": []},
        {"tags": [" "], "metadata": {}, "thread": "", "metadata_path": ""},
        {"exclude_tags": ["a"]},
    ],
    ids=str,
)
def test_forget_matching_refuses_a_call_without_a_selecting_filter(mind, filters):
    mind.store("Lunch is at noon", "test")
    with pytest.raises(pgmind.InvalidInput, match="filter"):
        mind.forget_matching(dry_run=False, **filters)
    assert len(mind.recent()) == 1


def test_forget_matching_deletes_every_state_and_only_what_the_dry_run_listed(mind):
    ann = {"metadata": {"customer": "ann"}}
    replaced = mind.store("Ann lives in Leeds", "test", created_at=NOW, **ann)
    ids = {
        replaced.id,
        mind.store("Ann lives in York", "test", supersedes=[replaced.id], **ann).id,
        mind.store("Ann is on leave", "test", created_at=NOW, expires_at=NOW + timedelta(days=1), **ann).id,
        mind.store("Ann renews her plan", "test", created_at=datetime.now(UTC) + timedelta(days=9), **ann).id,
    }
    kept = mind.store("Bob lives in Hull", "test", metadata={"customer": "bob"})

    def list_stored_ids():
        return {
            row["id"] for row in mind.sql("select id from pgmind.memories where space = %s", [mind.space])
        }

    assert set(list_ids(mind.forget_matching(**ann))) == ids
    assert list_stored_ids() == ids | {kept.id}
    assert set(list_ids(mind.forget_matching(dry_run=False, **ann))) == ids
    assert list_stored_ids() == {kept.id}


def test_an_agent_forgets_only_what_it_wrote(mind):
    ann, bob = (mind.using(key=mind.register_agent(name)) for name in ("ann", "bob"))
    own, other = ann.store("Lunch is at noon", "chat"), bob.store("Builds run on Buildkite", "chat")
    assert list_ids(ann.forget_matching(source="chat", dry_run=False)) == [own.id]
    assert list_ids(mind.recent()) == [other.id]
    with pytest.raises(pgmind.PermissionDenied):
        mind.using(key=mind.register_agent("reader", can_write=False)).forget_matching(source="chat")


def test_spaces_are_ranked_together_on_one_scale(mind, space):
    company = f"{space}-company"
    mind.store("I asked about refunds last spring", "test")
    mind.store("Refunds take five working days", "test", space=company, external_id="refunds")
    mind.store("The office closes at six", "test", space=company)
    hits = mind.recall("how many days do refunds take?", spaces=[space, company, space], top_k=5)
    assert [(hit.space, hit.external_id) for hit in hits] == [
        (company, "refunds"),
        (space, None),
        (company, None),
    ]
    assert hits[1].score < 0.8 * hits[0].score
    assert mind.why_not("refunds", hits[0].id, spaces=[space, company]).reason == "returned"
    assert mind.recall("the capital of France", spaces=[space, company]) == []


def test_a_key_reads_only_the_shared_memories_of_its_read_spaces(mind, db, space):
    company, other = f"{space}-company", f"{space}-other"
    shared = mind.store("Refunds take five days", "test", space=company)
    mind.store("Refunds are audited in secret", "test", space=company, visibility="private")
    agent = mind.using(key=mind.register_agent("support", read_spaces=[company]))
    assert list_ids(agent.recall("refunds", spaces=[space, company], top_k=5)) == [shared.id]
    assert db.execute("select from pgmind._recall_log where space = %s", [company]).rowcount == 0
    with pytest.raises(pgmind.PermissionDenied, match=f'may not read space "{other}"'):
        agent.recall("refunds", spaces=[space, other])
