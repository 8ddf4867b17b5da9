"""Filters, pages and searches of several spaces, through the client."""

import asyncio
import inspect

import pytest

import pgmind
from pgmind.client.arguments import ExplicitFilters, Filters

ITEMS = [
    {
        "content": "The Atlas deploy needs a database backup",
        "source": "wiki",
        "tags": ["atlas", "ops"],
        "metadata": {"customer": "Ann", "priority": 3},
        "category": "strategy",
        "created_at": "2026-01-05",
    },
    {
        "content": "The Borealis deploy failed on Friday",
        "source": "chat",
        "tags": ["borealis"],
        "metadata": {"customer": "Bob", "priority": 1},
        "thread": "t1",
        "speaker": "Bo",
        "created_at": "2026-03-05",
    },
]
# Each filter with the index of the one item that it matches.
FILTER_CASES = [
    ({"tags": {"atlas", "ops"}}, 0),
    ({"any_tags": ("borealis", "other")}, 1),
    ({"exclude_tags": "ops", "since": "2020-01-01"}, 1),
    ({"category": "strategy"}, 0),
    ({"since": "2026-02-01"}, 1),
    ({"until": "2026-01-05"}, 0),
    ({"discovered_since": "2026-02-01"}, 1),
    ({"discovered_until": "2026-02-01"}, 0),
    ({"as_of": "2026-02-01"}, 0),
    ({"metadata": {"customer": "Ann"}}, 0),
    ({"metadata_path": "$.priority < 2"}, 1),
    ({"thread": "t1"}, 1),
    ({"speaker": "Bo"}, 1),
    ({"source": "wiki"}, 0),
]


def test_every_filter_applies_to_every_method(mind):
    ids = [stored.id for stored in mind.store_many(ITEMS)]
    assert {name for filters, _ in FILTER_CASES for name in filters} == ExplicitFilters.__optional_keys__
    for filters, index in FILTER_CASES:
        for rows in (
            mind.recall("deploy", top_k=5, **filters),
            mind.recent(**filters),
            mind.list_memories(inferred_tags=False, **filters),
            mind.forget_matching(**filters),
        ):
            assert [row.id for row in rows] == [ids[index]], filters
        assert mind.why_not("deploy", ids[1 - index], **filters).rank is None


@pytest.mark.parametrize("method", ["recall", "why_not", "recent", "list_memories", "forget_matching"])
def test_method_takes_every_sql_parameter(db, method):
    [(sql_names,)] = db.execute(
        "select proargnames[1:pronargs] from pg_proc where oid = %s::regproc", [f"pgmind.{method}"]
    ).fetchall()
    filter_class = ExplicitFilters if method == "forget_matching" else Filters
    python_names = {
        *inspect.signature(getattr(pgmind.Mind, method)).parameters,
        *filter_class.__optional_keys__,
    }
    assert python_names - {"self", "filters", "rerank"} == set(sql_names) - {"model", "question_embedding"}


def test_unknown_or_invalid_filter_is_rejected(mind):
    with pytest.raises(TypeError, match=r"'tag'.*any_tags"):
        mind.recall("deploy", tag="ops")
    with pytest.raises(TypeError, match="inferred_tags"):
        mind.forget_matching(tags="ops", inferred_tags=True)
    with pytest.raises(pgmind.InvalidInput, match=r"metadata\['a'\] holds a NUL"):
        mind.recent(metadata={"a": "\0"})
    with pytest.raises(pgmind.InvalidInput, match="metadata_path"):
        mind.list_memories(metadata_path="$.a >")


def test_pages_cover_every_memory_once(mind):
    stored = mind.store_many({"content": f"Message {n}", "source": "s", "thread": "t"} for n in range(5))
    ids = []
    while page := mind.list_memories(top_k=2, after_id=ids[-1] if ids else None):
        ids += [memory.id for memory in page]
    assert ids == [row.id for row in reversed(stored)]


def test_forget_matching_deletes_only_with_a_filter_and_without_dry_run(mind):
    first, second = mind.store_many(ITEMS)
    for filters in ({}, {"tags": []}, {"metadata": {}}, {"source": None}, {"exclude_tags": "ops"}):
        with pytest.raises(pgmind.InvalidInput):
            mind.forget_matching(dry_run=False, **filters)
    expected = [pgmind.Forgotten(first.id, ITEMS[0]["content"], "live")]
    assert mind.forget_matching(tags="ops") == mind.forget_matching(tags="ops", dry_run=False) == expected
    assert [memory.id for memory in mind.list_memories()] == [second.id]


def test_spaces_replace_the_default_space_and_add_to_an_explicit_one(mind, dsn, space):
    team_space = f"{space}_team"
    mind.store_many(ITEMS[:1])
    mind.store_many(ITEMS[1:], space=team_space)
    key = mind.register_agent("ana", read_spaces=team_space)
    assert [agent.read_spaces for agent in mind.agents()] == [[team_space]]

    async def recall_spaces(**arguments):
        async with pgmind.connect_async(dsn, key=key, space=space) as client:
            return {hit.space for hit in await client.recall("deploy", top_k=5, **arguments)}

    assert asyncio.run(recall_spaces(spaces=team_space)) == {team_space}
    assert asyncio.run(recall_spaces(space=space, spaces=[team_space])) == {space, team_space}
    with pytest.raises(pgmind.PermissionDenied):
        mind.using(key=key).recall("deploy", spaces=[f"{space}_other"])
