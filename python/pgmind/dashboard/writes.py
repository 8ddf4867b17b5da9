"""Handlers of POST requests. Each calls one public SQL function."""

from starlette.datastructures import QueryParams

from pgmind import Mind
from pgmind.dashboard.parameters import get_id, get_ids
from pgmind.errors import NotFound

DEFAULT_SOURCE = "dashboard"


def store_memory(mind: Mind, parameters: QueryParams) -> object:
    stored = mind.store(
        parameters.get("content", ""),
        parameters.get("source") or DEFAULT_SOURCE,
        tags=_get_tags(parameters),
        category=parameters.get("category"),
    )
    return {"id": stored.id, "action": stored.action}


def update_memory(mind: Mind, parameters: QueryParams) -> object:
    content = parameters.get("content")
    stored = mind.update_memory(
        get_id(parameters),
        content=content,
        source=None if content is None else DEFAULT_SOURCE,
        tags=_get_tags(parameters),
        category=parameters.get("category"),
    )
    return {"id": stored.id, "action": stored.action}


def supersede_memory(mind: Mind, parameters: QueryParams) -> object:
    return {"changed": mind.supersede_memory(get_id(parameters), get_id(parameters, "replaced_by"))}


def restore_memory(mind: Mind, parameters: QueryParams) -> object:
    return {"changed": mind.restore(get_id(parameters))}


def retract_memory(mind: Mind, parameters: QueryParams) -> object:
    return {"changed": mind.retract_memory(get_id(parameters))}


def pin_memory(mind: Mind, parameters: QueryParams) -> object:
    id, pinned = get_id(parameters), "off" not in parameters
    if not mind.pin(id, pinned=pinned):
        raise NotFound(f"there is no memory {id} in this space")
    return {"pinned": pinned}


def forget_memories(mind: Mind, parameters: QueryParams) -> object:
    query = (
        "select count(*) as removed from pgmind.forget_memories(%s::bigint[], %s, dry_run => false)"
        " where action <> 'kept'"
    )
    return mind.sql(query, [get_ids(parameters), mind.space], writes=True)[0]


def apply_retag(mind: Mind, parameters: QueryParams) -> object:
    query = "select pgmind.apply_retag(%s::jsonb, %s, %s) as total"
    return mind.sql(query, [parameters.get("changes"), mind.space, "prune" in parameters], writes=True)[0]


def _get_tags(parameters: QueryParams) -> list[str] | None:
    """Parses `tags`, which has a tag on each line. None if the parameter is absent."""
    if "tags" not in parameters:
        return None
    return [tag for line in parameters["tags"].splitlines() if (tag := line.strip())]
