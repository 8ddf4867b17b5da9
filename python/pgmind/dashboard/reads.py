"""Handlers of GET requests. All data comes from public SQL functions, called as the client's agent."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from starlette.datastructures import QueryParams

from pgmind import Mind
from pgmind.dashboard.parameters import get_filters, get_id, get_ids, parse_integer
from pgmind.errors import InvalidInput, NotFound

type Row = dict[str, Any]

PAGE_SIZE = 25
NEAREST_COUNT = 10
NEIGHBOUR_COUNT = 8
MAX_LIST_LENGTH = 100  # of tags, versions, restatements and retagged memories
MAX_FORGET_COUNT = 1000
MAX_VOTER_COUNT = 3  # shown for each inferred tag

_EXCERPT = "case when length(m.content) > 500 then left(m.content, 500) || '…' else m.content end as content"
_SELECT_SUMMARIES = f"""
    select
        m.id, {_EXCERPT}, m.source, m.discovered_on, m.created_at, m.category, m.tags, m.strength, m.recalls,
        m.pinned, m.dormant, m.visibility, m.author, m.speaker, m.replaced_by,
        d.state, d.outdated_by, d.explicit_tags,
        array(select json_build_array(lower(p), upper(p)) from unnest(d.valid_during) as p) as periods
    from pgmind.describe_memories(%s::bigint[], %s) as d
    cross join pgmind.get(d.id, %s) as m
"""


def get_session(mind: Mind, parameters: QueryParams) -> object:
    spaces = [row["space"] for row in mind.sql("select space from pgmind.spaces()")]
    (identity,) = mind.sql("select agent, space, can_write from pgmind.whoami()")
    space = next(name for name in (mind.space, identity["space"], "default") if name is not None)
    can_write = identity["can_write"] and (identity["agent"] is None or identity["space"] == space)
    return {"agent": identity["agent"], "can_write": can_write, "space": space, "spaces": spaces}


def get_overview(mind: Mind, parameters: QueryParams) -> object:
    def count_memories(*filters: object) -> list[Row]:
        return mind.sql("select * from pgmind.overview(%s, %s::text[], %s, %s)", [mind.space, *filters])

    tags, category, agent = get_filters(parameters)
    counts = count_memories(tags, category, agent)
    return {
        "counts": counts,
        # Choosing a category or an agent replaces that filter, so their counts apply only the others.
        "category_counts": counts if category is None else count_memories(tags, None, agent),
        "agent_counts": counts if agent is None else count_memories(tags, category, None),
        "tags": mind.sql(
            "select tag, memories from pgmind.tag_statistics(%s, %s::int, %s::text[], %s, %s)",
            [mind.space, MAX_LIST_LENGTH, tags, category, agent],
        ),
        "update_count": len(mind.list_inferred_updates(top_k=MAX_LIST_LENGTH)),
    }


def list_memories(mind: Mind, parameters: QueryParams) -> object:
    skip = PAGE_SIZE * (parse_integer(parameters.get("page", "1"), "page") - 1)
    rows = mind.sql(
        "select id from pgmind.browse(%s, %s::int, %s::int, %s, %s::text[], %s, %s)",
        [mind.space, PAGE_SIZE + 1, skip, parameters.get("sort"), *get_filters(parameters)],
    )
    summaries = _fetch_summaries(mind, (row["id"] for row in rows[:PAGE_SIZE]))
    return {"memories": list(summaries.values()), "has_more": len(rows) > PAGE_SIZE}


def search_memories(mind: Mind, parameters: QueryParams) -> object:
    query, time_zone = parameters.get("q", ""), parameters.get("time_zone")
    tags, category, _ = get_filters(parameters)
    top_k = NEAREST_COUNT if "nearest" in parameters else None
    hits = mind.recall(query, top_k=top_k, tags=tags, category=category, time_zone=time_zone, reinforce=False)
    hidden_ids = set()
    if tags or category:
        unfiltered_hits = mind.recall(query, time_zone=time_zone, reinforce=False)
        hidden_ids = {hit.id for hit in unfiltered_hits} - {hit.id for hit in hits}
    window = mind.time_window(query, time_zone=time_zone)
    return {
        "hits": _attach_summaries(mind, [{"id": h.id, "score": h.score, "why": h.why} for h in hits]),
        "hidden_count": len(hidden_ids),
        "window": None if window is None else {"since": window.lower, "until": window.upper},
    }


def get_memory(mind: Mind, parameters: QueryParams) -> object:
    id = get_id(parameters)
    memory, summary = mind.get(id), _fetch_summaries(mind, [id]).get(id)
    if memory is None or summary is None:
        raise NotFound(f"there is no memory {id} in this space")
    settings = {setting.name: setting.value for setting in mind.settings()}
    curve = mind.sql("select * from pgmind.get_decay_curve(%s, %s)", [id, mind.space])
    neighbours = mind.sql(
        "select id, relation, weight, direction from pgmind.related(%s, %s, %s::int)",
        [id, mind.space, NEIGHBOUR_COUNT],
    )
    versions = mind.sql("select id from pgmind.history(%s, %s)", [id, mind.space])
    restatements = mind.sql(
        "select left(content, 500) as content, source, discovered_on, created_at, count(*) over () as total"
        " from pgmind.restatements(%s, %s) order by created_at desc limit %s",
        [id, mind.space, MAX_LIST_LENGTH],
    )
    # Metadata is sent as text, because JavaScript would round a long number in it.
    metadata = json.dumps(memory.metadata, ensure_ascii=False, indent=2)
    return {
        "memory": asdict(memory) | summary | {"content": memory.content, "metadata": metadata},
        "versions": _attach_summaries(mind, versions[-MAX_LIST_LENGTH:]),
        "version_count": len(versions),
        "restatements": restatements[::-1],
        "neighbours": _attach_summaries(mind, neighbours),
        "decay": {
            "points": [(point["day"], point["strength"]) for point in curve],
            "idle_days": curve[0]["idle_days"] if curve else 0,
            "active_days_only": settings["decay_active_days_only"],
            "dormant_day": curve[0]["dormant_day"] if curve else None,
        },
    }


def list_updates(mind: Mind, parameters: QueryParams) -> object:
    cursor = [get_id(parameters, n) if n in parameters else None for n in ("after_newer", "after_older")]
    rows = mind.sql(
        "select * from pgmind.list_inferred_updates(%s, %s::int, %s, %s)",
        [mind.space, PAGE_SIZE + 1, *cursor],
    )
    summaries = _fetch_summaries(
        mind, {row[key] for row in rows for key in ("predecessor_id", "successor_id")}
    )
    updates = [
        {
            "older": summaries[row["predecessor_id"]],
            "newer": summaries[row["successor_id"]],
            "probability": row["probability"],
        }
        for row in rows[:PAGE_SIZE]
        if row["predecessor_id"] in summaries and row["successor_id"] in summaries
    ]
    return {"updates": updates, "has_more": len(rows) > PAGE_SIZE}


def preview_forget(mind: Mind, parameters: QueryParams) -> object:
    """Previews forgetting the memory `id`, or else the memories that match the filters."""
    filters = get_filters(parameters)
    if "id" in parameters:
        ids = get_ids(parameters)
    elif any(filters):
        rows = mind.sql(
            "select id from pgmind.browse(%s, %s::int, 0, null, %s::text[], %s, %s, inferred_tags => false)",
            [mind.space, MAX_FORGET_COUNT + 1, *filters],
        )
        ids = [row["id"] for row in rows]
    else:
        raise InvalidInput("id or a filter is required")
    memories = mind.sql(
        f"select m.id, {_EXCERPT}, m.state, m.action from pgmind.forget_memories(%s::bigint[], %s) as m",
        [ids[:MAX_FORGET_COUNT], mind.space],
    )
    return {"memories": memories, "has_more": len(ids) > MAX_FORGET_COUNT}


def preview_retag(mind: Mind, parameters: QueryParams) -> object:
    changes = mind.sql(
        "select *, count(*) over () as total from pgmind.retag(%s, dry_run => true, prune => %s)"
        " order by id desc limit %s",
        [mind.space, "prune" in parameters, MAX_LIST_LENGTH],
    )
    reasons = [reason for change in changes for reason in change["reasons"].values() if "voter_ids" in reason]
    voters = _fetch_summaries(
        mind, {id for reason in reasons for id in reason["voter_ids"][:MAX_VOTER_COUNT]}
    )
    for reason in reasons:
        reason["examples"] = [voters[id] for id in reason["voter_ids"][:MAX_VOTER_COUNT] if id in voters]
    return {"changes": _attach_summaries(mind, changes), "total": changes[0]["total"] if changes else 0}


def _fetch_summaries(mind: Mind, ids: Iterable[int]) -> dict[int, Row]:
    """Returns what a list shows of each memory that still exists, in the order of `ids`."""
    ids = list(ids)
    rows = {row["id"]: row for row in mind.sql(_SELECT_SUMMARIES, [ids, mind.space, mind.space])}
    return {id: rows[id] for id in ids if id in rows}


def _attach_summaries(mind: Mind, rows: list[Row]) -> list[Row]:
    summaries = _fetch_summaries(mind, (row["id"] for row in rows))
    return [summaries[row["id"]] | row for row in rows if row["id"] in summaries]
