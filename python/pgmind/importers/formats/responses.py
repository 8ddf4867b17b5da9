"""OpenAI's Responses API: items, lists of items, requests and responses."""

from collections.abc import Iterator

from pgmind.importers import messages
from pgmind.importers.json_values import JsonValue
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Rows, Skipped, get_array, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

_ITEM_TYPES = ("function_call", "function_call_output", "reasoning")


def matches_source(source: Source) -> bool:
    return any(
        item.get("type") in _ITEM_TYPES
        or any(
            get_object(part).get("type") in ("input_text", "output_text")
            for part in get_array(item, "content")
        )
        for data in source.first_objects
        for item in map(get_object, _list_items(data))
    )


def read_rows(source: Source) -> Rows:
    return messages.assign_thread(_parse_values(source.read_objects(), source.options))


def _list_items(data: Record) -> list[object]:
    if "role" in data or not data.keys() & {"input", "output", "data", "items"} or "type" in data:
        return [data]
    prompt = [{"role": "user", "content": data["input"]}] if isinstance(data.get("input"), str) else []
    return [*prompt, *(item for key in ("input", "output", "data", "items") for item in get_array(data, key))]


def _parse_values(values: Iterator[JsonValue | RejectedRow], options: Options) -> Rows:
    for value in values:
        if isinstance(value, RejectedRow):
            yield value
            continue
        conversation = value.data.get("conversation")
        thread = conversation.get("id") if isinstance(conversation, dict) else conversation
        for number, item in enumerate(_list_items(value.data), 1):
            location = value.location if item is value.data else f"{value.location}, item {number}"
            if get_object(item).get("type", "message") != "message":
                yield Skipped("tool calls and reasoning")
            else:
                yield messages.parse_message(location, item, options, thread, value.data.get("created_at"))
