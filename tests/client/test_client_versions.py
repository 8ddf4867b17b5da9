"""External ids, updates, supersessions and conversations, with the database or the client embedding."""

import asyncio
from datetime import UTC, datetime

import pytest

import pgmind
from pgmind.client.model_cache import ModelCache

CONVERSATION = [
    {"role": "system", "content": "You are helpful."},
    {"role": "user", "content": [{"type": "text", "text": "We adopted a grey kitten"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "type": "function"}]},
    {"role": "assistant", "content": "Congratulations!", "created_at": datetime(2026, 3, 1, tzinfo=UTC)},
]


@pytest.fixture(params=["database", "client"])
def client(request):
    """A client whose texts are embedded by the database, and then one that embeds them itself."""
    if request.param == "database":
        yield request.getfixturevalue("mind")
    else:
        with pgmind.connect(request.getfixturevalue("bare_dsn")) as mind:
            yield mind


def count_vectors(client, id):
    [row] = client.sql("select count(*) from pgmind._vector where memory_id = %s", [id])
    return row["count"]


def test_external_id_identifies_a_memory_across_versions(mind):
    first = mind.store("The launch is in May", "roadmap", external_id="launch")
    assert mind.store("The launch is in May", "roadmap", external_id="launch").action == "unchanged"
    second = mind.store("The launch slipped to June", "roadmap", external_id="launch")
    assert (second.action, mind.get(external_id="launch").id) == ("replaced", second.id)
    assert mind.get(first.id).replaced_by == second.id
    assert mind.recall("when is the launch?")[0].external_id == "launch"
    assert mind.get(external_id="other") is None


def test_deduplicate_false_makes_a_new_memory(mind):
    mind.store("Lunch is at noon", "s")
    assert mind.store("Lunch is at noon", "s", deduplicate=False).action == "new"


def test_new_content_is_embedded_and_retracting_it_restores_the_predecessor(client):
    first = client.store("Dogs bark at night", "s")
    second = client.update_memory(first.id, content="The cat sleeps on a sofa. " * 80)
    assert second.action == "replaced"
    assert count_vectors(client, second.id) > 1
    assert client.recall("kitten napping couch")[0].id == second.id
    assert client.retract_memory(second.id)
    assert not client.retract_memory(second.id)
    assert client.get(first.id).state == "live"


def test_update_changes_only_the_fields_that_are_passed(mind):
    id = mind.store("Lunch is at noon", "s", tags="office", metadata={"floor": 1}, importance=0.25).id
    assert mind.update_memory(id, tags=[], metadata={"room": 2}, expires_at="2099-01-01").action == "updated"
    memory = mind.get(id)
    assert (memory.tags, memory.metadata, memory.importance) == ([], {"room": 2}, 0.25)
    assert memory.expires_at == datetime(2099, 1, 1, tzinfo=UTC)
    mind.update_memory(id, expires_at="infinity")
    assert mind.get(id).expires_at is None
    assert mind.update_memory(id, importance=0.25).action == "unchanged"
    with pytest.raises(pgmind.InvalidInput, match="content holds a NUL"):
        mind.update_memory(id, content="a\0")
    with pytest.raises(pgmind.NotFound):
        mind.update_memory(id + 10**9, importance=0.5)


def test_supersede_memory_replaces_once(dsn, space):
    async def run_scenario():
        async with pgmind.connect_async(dsn, space=space) as mind:
            old = await mind.store("Tom's practice is on Mondays", "s")
            new = await mind.store("The coach moved training to Thursdays", "s")
            assert [await mind.supersede_memory(old.id, new.id) for _ in range(2)] == [True, False]
            assert [memory.state for memory in await mind.history(new.id)] == ["replaced", "live"]

    asyncio.run(run_scenario())


def test_resent_conversation_embeds_and_stores_only_new_messages(client, monkeypatch):
    stored = client.store_messages(iter(CONVERSATION), "t", "chat", tags="pets", metadata={"user": 7})
    assert [message.action for message in stored] == ["skipped", "new", "skipped", "new"]
    memory = client.get(stored[1].id)
    assert (memory.speaker, memory.thread, memory.tags, memory.metadata) == (
        "user",
        "t",
        ["pets"],
        {"user": 7},
    )
    assert stored[0].id is None

    def record_texts(cache, model, texts):
        embedded_texts.extend(texts)
        return embed_passages(cache, model, texts)

    embed_passages, embedded_texts = ModelCache.embed_passages, []
    monkeypatch.setattr(ModelCache, "embed_passages", record_texts)
    resent = client.store_messages(
        [*CONVERSATION, {"role": "user", "content": "She is called Ash"}], "t", "chat"
    )
    assert [message.action for message in resent] == ["skipped", "unchanged", "skipped", "unchanged", "new"]
    assert embedded_texts == ([] if client.model().in_database else ["She is called Ash"])
    assert count_vectors(client, resent[-1].id) == 1


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ("Hello", "messages must be"),
        ([{"role": "user", "content": "a"}, {"content": "\0"}], "message 2: content"),
    ],
)
def test_invalid_message_is_rejected_by_number(mind, messages, expected):
    with pytest.raises(pgmind.InvalidInput, match=f"^{expected}"):
        mind.store_messages(messages, "t", "chat")
    assert mind.recent() == []
