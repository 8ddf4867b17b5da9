"""PgmindStore, against LangGraph's in-memory store and in a real graph."""

import asyncio
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

import pgmind
from pgmind.integrations.langgraph import PgmindStore

LABELS = ["user", "1", "10", "1%", "_", 'é"\\']
KEYS = ["a", "A", "b.c", ""]
# No 0 or 1, which Python considers equal to False and True.
VALUES = [None, True, 2, 2.5, "2", "x", '" || true', [], [2], [2, "x"], {}, {"k": 2}, {"k": 2, "j": None}]


@pytest.fixture
def store(mind):
    return PgmindStore(mind)


def summarize_items(items):
    return sorted((item.namespace, item.key, item.value) for item in items)


def draw_namespace(draw, min_length):
    return tuple(draw.choices(LABELS, [6, 4, 2, 1, 1, 1], k=draw.randint(min_length, 3)))


def draw_filter(draw):
    expected = draw.choice(VALUES)
    comparison = {draw.choice(["$gt", "$gte", "$lt", "$lte"]): draw.randint(-1, 4)}
    conditions = [{"v": expected}, {"v": {"$eq": expected}}, {"v": {"$ne": expected}}, {"n": comparison}, {}]
    return draw.choice(conditions) | draw.choice([{}, {}, {"missing": None}, {"n": {"$gt": 0, "$lt": 4}}])


@pytest.mark.parametrize("seed", range(2))
def test_random_operations_give_the_results_of_the_in_memory_store(store, seed):
    draw = random.Random(seed)
    reference = InMemoryStore()
    addresses = [(draw_namespace(draw, 1), draw.choice(KEYS)) for _ in range(25)]
    for _ in range(100):
        address = draw.choice(addresses)
        value = {"n": draw.randint(-1, 4), **draw.choice([{}, *({"v": value} for value in VALUES)])}
        write = PutOp(*address, draw.choice([value, value, value, None]), draw.choice([None, False, ["v"]]))
        read = GetOp(*draw.choice([address, draw.choice(addresses)]))
        (_, item), (_, expected_item) = store.batch([write, read]), reference.batch([write, read])
        assert summarize_items(filter(None, [item])) == summarize_items(filter(None, [expected_item]))

        prefix, search_filter = draw_namespace(draw, 0)[: draw.randint(0, 2)], draw_filter(draw)
        query = draw.choice([None, None, None, "what was the previous value?"])
        assert summarize_items(store.search(prefix, query=query, filter=search_filter, limit=50)) == (
            summarize_items(reference.search(prefix, filter=search_filter, limit=50))
        ), search_filter

    # InMemoryStore also lists namespaces that have become empty, so its items are copied first.
    compacted = InMemoryStore()
    compacted.batch(PutOp(item.namespace, item.key, item.value) for item in reference.search((), limit=50))
    for _ in range(30):
        arguments = {
            "prefix": draw.choice([None, ("user",), ("*", "1"), ("1",)]),
            "suffix": draw.choice([None, None, ("1",), ("user", "*")]),
            "max_depth": draw.choice([None, 1, 2]),
            "offset": draw.randint(0, 2),
            "limit": draw.randint(0, 9),
        }
        assert store.list_namespaces(**arguments) == compacted.list_namespaces(**arguments)


def test_every_filter_matches_the_values_that_the_in_memory_store_matches(store):
    reference = InMemoryStore()
    writes = [PutOp(("values",), str(index), {"v": value}, False) for index, value in enumerate(VALUES)]
    for target in (store, reference):
        target.batch([*writes, PutOp(("values",), "missing", {})])
    for value in [*VALUES, {"j": None}, {"k": {"$ne": 3}}, [{"$ne": 3}]]:
        for condition in (value, {"$eq": value}, {"$ne": value}):
            found, expected = (
                summarize_items(target.search((), filter={"v": condition}, limit=50))
                for target in (store, reference)
            )
            assert found == expected, condition


def test_search_ranks_by_meaning_within_the_prefix(store):
    store.put(("user", "1", "notes"), "food", {"text": "Loves spaghetti and lasagne"})
    store.put(("user", "1", "notes"), "job", {"text": "Works as a plumber"})
    store.put(("user", "1", "notes"), "raw", {"text": "Italian cuisine"}, index=False)
    store.put(("user", "10", "notes"), "other", {"text": "Italian cuisine"})
    items = store.search(("user", "1"), query="Italian cuisine")
    assert [item.key for item in items] == ["food", "job", "raw"]
    assert items[0].score > items[1].score and items[2].score is None
    pages = [store.search(("user", "1"), query="Italian cuisine", limit=1, offset=n) for n in range(4)]
    assert [item.key for page in pages for item in page] == ["food", "job", "raw"]


def test_stores_in_different_spaces_share_nothing(store, mind, space):
    store.put(("user",), "a", {"text": "mine"})
    mind.store("A memory that is not an item", "test")
    other = PgmindStore(mind.using(space=f"{space}-other"))
    assert (other.get(("user",), "a"), other.search(()), other.list_namespaces()) == (None, [], [])
    assert [item.key for item in store.search((), query="memory")] == ["a"]


@pytest.mark.parametrize("uses_key", [False, True])
def test_a_client_without_a_default_space_lists_its_namespaces(dsn, mind, space, uses_key):
    with pgmind.connect(dsn, key=mind.register_agent("graph") if uses_key else None) as client:
        store = PgmindStore(client)
        store.put((space,), "a", {}, index=False)
        assert store.list_namespaces(prefix=(space,)) == [(space,)]
        store.delete((space,), "a")


def test_delete_removes_every_version(store, mind, space):
    for ttl in (None, 1e-9, None):
        store.put(("user",), "a", {"text": f"secret {ttl}"}, ttl=ttl)
    store.delete(("user",), "a")
    assert mind.sql("select id from pgmind.memories where space = %s", [space]) == []


def test_an_expired_item_is_gone_and_its_earlier_value_stays_replaced(store):
    store.put(("user",), "a", {"text": "first"})
    store.put(("user",), "a", {"text": "second"}, ttl=1e-9)
    assert store.get(("user",), "a") is None
    assert store.search((), query="first") == store.search(()) == store.list_namespaces() == []
    assert [store.sweep_ttl(), store.sweep_ttl()] == [1, 0]


def test_a_read_refreshes_the_ttl_unless_told_not_to(mind):
    store = PgmindStore(mind, ttl={"default_ttl": 60})
    store.put(("user",), "a", {"text": "session"})
    [memory] = mind.list_memories()
    soon = datetime.now(UTC) + timedelta(minutes=5)
    for read in (lambda **options: store.get(("user",), "a", **options), lambda **o: store.search((), **o)):
        mind.update_memory(memory.id, expires_at=soon)
        read(refresh_ttl=False)
        assert mind.get(memory.id).expires_at == soon
        read()
        assert mind.get(memory.id).expires_at > soon + timedelta(minutes=50)


def test_invalid_input_is_refused_with_its_cause(store):
    with pytest.raises(pgmind.InvalidInput, match=r"\$regex"):
        store.search((), filter={"a": {"$regex": "x"}})
    with pytest.raises(pgmind.InvalidInput, match="value"):
        store.put(("user",), "a", {"text": object()})
    with pytest.raises(InvalidNamespaceError):
        store.batch([GetOp(("user.1",), "a")])


class State(TypedDict, total=False):
    message: str
    reply: str


@dataclass
class Context:
    user: str


def reply(state: State, runtime: Runtime[Context]):
    namespace = ("memories", runtime.context.user)
    items = runtime.store.search(namespace, query=state["message"], limit=1)
    runtime.store.put(namespace, state["message"], {"text": state["message"]})
    return {"reply": "".join(item.value["text"] for item in items)}


async def reply_async(state: State, runtime: Runtime[Context]):
    items = await runtime.store.asearch(("memories", runtime.context.user), query=state["message"], limit=1)
    return {"reply": "".join(item.value["text"] for item in items)}


def test_a_graph_remembers_across_runs_for_each_user(store):
    graph, async_graph = (
        StateGraph(State, Context).add_node("reply", node).add_edge(START, "reply").compile(store=store)
        for node in (reply, reply_async)
    )
    for message in ("I have a beagle called Pip", "I work night shifts"):
        graph.invoke({"message": message}, context=Context("ann"))

    async def ask_concurrently():
        question = {"message": "What is my dog's name?"}
        return await asyncio.gather(
            *(async_graph.ainvoke(question, context=Context(u)) for u in ("ann", "bo"))
        )

    assert [state["reply"] for state in asyncio.run(ask_concurrently())] == ["I have a beagle called Pip", ""]
