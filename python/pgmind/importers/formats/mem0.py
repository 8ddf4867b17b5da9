"""mem0's memories as JSON: the result of get_all, or OpenMemory's export."""

from dataclasses import replace

from pgmind.importers import fields, messages
from pgmind.importers.formats import json_objects
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Row, Rows, Skipped, get_array, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

_OWN_KEYS = frozenset({"hash", "user_id", "agent_id", "run_id", "categories"})
_SCOPE_KEYS = ("agent_id", "app_id", "run_id")


def matches_source(source: Source) -> bool:
    return any(
        "id" in memory and (("memory" in memory and memory.keys() & _OWN_KEYS) or "category_ids" in memory)
        for data in source.first_objects
        for memory in map(get_object, _list_memories(data))
    )


def read_rows(source: Source) -> Rows:
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
            continue
        for number, memory in enumerate(map(get_object, _list_memories(value.data)), 1):
            location = value.location if memory is value.data else f"{value.location}, item {number}"
            if memory.get("state") == "deleted":
                yield Skipped("deleted memories")
            else:
                yield _parse_memory(location, memory, source.options)


def _list_memories(data: Record) -> list[object]:
    memories = json_objects.find_list(data)
    return [data] if memories is None else memories


def _parse_memory(location: str, memory: Record, options: Options) -> messages.ParsedRow:
    """mem0 rewrites a memory in place, so its text dates from `updated_at`."""
    scope = {key: memory[key] for key in _SCOPE_KEYS if memory.get(key)}
    cells = {
        "content": memory.get("memory") or memory.get("content"),
        "tags": get_array(memory, "categories") or None,
        "created_at": memory.get("updated_at") or memory.get("created_at"),
        "discovered_on": memory.get("created_at"),
        "expires_at": memory.get("expiration_date"),
        "metadata": get_object(memory, "metadata") | scope or None,
        "space": memory.get("user_id"),
    }
    row = fields.build_row(location, cells, {field: field for field in cells}, options)
    if isinstance(row, Row) and row.owner:
        metadata = row.record.get("metadata", {}) | {"user_id": row.owner}
        row = replace(row, record=row.record | {"metadata": metadata})
    identified_row = messages.add_external_id(row, f"mem0:{memory['id']}" if memory.get("id") else None)
    return messages.add_previous_record(identified_row, json_objects.parse_object(location, memory, options))
