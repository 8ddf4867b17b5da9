"""store_many: any number of items, all or nothing, embedded before the space is locked."""

import asyncio
import json

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgmind
from pgmind.client import chunks
from pgmind.client.model_cache import ModelCache
from pgmind.embedding import models


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_CHUNK_ITEMS", 4)


def generate_items(count, **last_item_fields):
    for number in range(1, count + 1):
        item = {"content": f"Rack {number} holds the backups", "source": "s"}
        yield item | last_item_fields if number == count else item


def test_results_and_progress_follow_the_input(mind):
    counts = []
    stored = mind.store_many(generate_items(10), progress=counts.append)
    assert [mind.get(row.id).content for row in stored] == [item["content"] for item in generate_items(10)]
    assert counts == [4, 8, 10]
    assert mind.recall("rack 9")[0].id == stored[8].id
    assert mind.store_many([]) == []


@pytest.mark.parametrize(
    "invalid_fields", [{"category": "rumour"}, {"tags": "\0"}, {"colour": "red"}, {"content": 5j}]
)
@pytest.mark.parametrize("count", [9, 10])
def test_invalid_item_is_numbered_over_the_whole_input_and_stores_nothing(mind, count, invalid_fields):
    with pytest.raises(pgmind.InvalidInput, match=rf"^item {count}: "):
        mind.store_many(generate_items(count, **invalid_fields))
    assert mind.recent() == []


def test_interrupted_batch_stores_nothing(mind):
    def generate_then_interrupt():
        yield from generate_items(14)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mind.store_many(generate_then_interrupt())
    assert mind.recent() == []


def test_write_made_by_the_iterable_survives_a_failed_batch(mind):
    def generate_and_store():
        yield from generate_items(9)
        mind.store("Lunch is at noon", "s")
        yield {"content": "No source"}

    with pytest.raises(pgmind.InvalidInput, match=r"^item 10: "):
        mind.store_many(generate_and_store())
    assert [memory.content for memory in mind.recent()] == ["Lunch is at noon"]


def test_progress_callback_may_read_but_not_write(mind, dsn, space):
    with pgmind.connect(dsn, space=space) as dsn_client:
        for client in (mind, dsn_client):
            with pytest.raises(pgmind.InvalidInput, match="progress callback"):
                client.store_many(generate_items(5), progress=lambda _: client.pin(1))  # noqa: B023
            assert client.recent() == []
            stored = client.store_many(generate_items(5), progress=lambda _: client.recent())  # noqa: B023
            assert client.forget_space(space) == len(stored) == 5


def test_space_is_not_locked_while_items_are_embedded(bare_dsn, monkeypatch):
    embed_passages = ModelCache.embed_passages
    with psycopg.connect(bare_dsn, autocommit=True) as other, pgmind.connect(bare_dsn) as mind:
        other.execute("set lock_timeout = '2s'")

        def store_then_embed(cache, model, texts):
            other.execute("select pgmind.store(%s, 's', thread => 'other')", [f"Before {texts[0]}"])
            return embed_passages(cache, model, texts)

        monkeypatch.setattr(ModelCache, "embed_passages", store_then_embed)
        assert len(mind.store_many(generate_items(10))) == 10
        assert len(mind.recent(thread="other")) == 3


@pytest.mark.plpython
def test_database_embeds_all_chunks_first_if_the_client_cannot(mind, db, space, monkeypatch):
    def fail_to_load(name, directory):
        raise pgmind.EmbedderError("no runtime")

    def record_chunk(buffer, chunk):
        buffered_items.extend(map(json.loads, chunk.items))
        append(buffer, chunk)

    append, buffered_items = chunks.ChunkBuffer.append, []
    monkeypatch.setattr(models, "load", fail_to_load)
    monkeypatch.setattr(chunks.ChunkBuffer, "append", record_chunk)
    stored = mind.store_many(generate_items(6, content="The cat sleeps on the sofa. " * 80))
    assert [len(item["embedding"]) > 1 for item in buffered_items] == [False] * 5 + [True]
    assert mind.recall("kitten napping couch")[0].id == stored[5].id


def test_failed_batch_leaves_the_callers_transaction_usable(bare_dsn):
    with psycopg.connect(bare_dsn) as conn, pgmind.connect(conn) as mind:
        kept = mind.store("Lunch is at noon", source="s")
        with pytest.raises(pgmind.InvalidInput):
            mind.store_many(generate_items(9, category="rumour"))
        assert [memory.id for memory in mind.recent()] == [kept.id]


def test_cancelled_async_batch_stores_nothing(bare_dsn):
    async def run_scenario():
        async with pgmind.connect_async(bare_dsn) as mind:
            task = asyncio.create_task(mind.store_many(generate_items(20), progress=lambda _: task.cancel()))
            with pytest.raises(asyncio.CancelledError):
                await task
            assert await mind.recent() == []
            assert len(await mind.store_many(generate_items(10))) == 10

    asyncio.run(run_scenario())


@pytest.mark.parametrize("items", ["text", {"content": "a", "source": "s"}, None, ["text"]])
def test_items_must_be_mappings(mind, items):
    with pytest.raises(pgmind.InvalidInput, match="mapping"):
        mind.store_many(items)


@given(st.lists(st.integers(0, 150), max_size=30))
def test_chunks_are_bounded_and_lose_nothing(monkeypatch, lengths):
    monkeypatch.setattr(chunks, "MAX_CHUNK_CHARACTERS", 120)
    items = [{"content": "x" * length} for length in lengths]
    decoded_items = []
    for chunk, _ in chunks.split_items(items, dimensions=1):
        assert chunk.offset == len(decoded_items)
        assert len(chunk.items) == 1 or (len(chunk.items) <= 4 and sum(map(len, chunk.items)) <= 120)
        decoded_items += map(json.loads, chunk.items)
    assert decoded_items == items
