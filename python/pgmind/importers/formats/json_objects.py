"""JSON and JSON Lines: memories as objects or strings, chat messages, or whole conversations."""

from collections.abc import Iterator
from itertools import chain

from pgmind.importers import fields, messages
from pgmind.importers.json_values import JsonValue
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Row, Rows, Skipped, format_value, get_object
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

_LIST_KEYS = ("memories", "items", "results", "data", "conversations")


def matches_source(source: Source) -> bool:
    return source.is_json


def read_rows(source: Source) -> Rows:
    is_log = _is_chat_log(source)
    values = source.read_values()
    for value in values:
        if isinstance(value, RejectedRow):
            yield value
        elif is_log or messages.is_message(value.data):
            yield from messages.assign_thread(_parse_log(chain([value], values), source.options))
        else:
            yield from _parse_value(value.location, value.data, source.options)


def parse_object(location: str, data: Record, options: Options) -> Row | RejectedRow:
    cells = {key: value for key, value in data.items() if value is not None}
    return fields.build_row(location, cells, fields.match_columns(cells, options), options)


def find_list(data: object) -> list[object] | None:
    """Returns the elements of an array, or of the array that an API response wraps."""
    if isinstance(data, dict) and not {"content", "text"} & set(map(fields.normalize_name, data)):
        arrays = (value for key, value in data.items() if fields.normalize_name(key) in _LIST_KEYS)
        return next((array for array in arrays if isinstance(array, list)), None)
    return data if isinstance(data, list) else None


def _is_chat_log(source: Source) -> bool:
    """Whether only events, none of which could be a memory, precede the first message."""
    for value in source.read_values():
        if isinstance(value, JsonValue) and (
            not _is_event(value.data)
            or messages.find_messages(value.data)
            or "content" in fields.match_columns(value.data, source.options)
        ):
            return messages.is_message(value.data)
    return False


def _parse_log(values: Iterator[JsonValue | RejectedRow], options: Options) -> Rows:
    for value in values:
        if isinstance(value, RejectedRow):
            yield value
        elif _is_event(value.data):
            yield Skipped("log events")
        else:
            row = messages.parse_message(value.location, value.data, options)
            yield messages.add_external_id(row, get_object(value.data).get("external_id"))


def _is_event(data: object) -> bool:
    return (
        isinstance(data, dict) and "type" in data and "content" not in data and not messages.is_message(data)
    )


def _parse_value(location: str, data: object, options: Options, is_nested: bool = False) -> Rows:
    conversation = messages.find_messages(data)
    if conversation or (
        conversation == []
        and not find_list(data)
        and "content" not in fields.match_columns(get_object(data), options)
    ):
        yield from messages.parse_conversation(location, data, conversation, options)
    elif isinstance(data, str):
        yield Row(location, {"content": data.strip()})
    elif not is_nested and (elements := find_list(data)) is not None:
        for number, element in enumerate(elements, 1):
            yield from _parse_value(f"{location}, item {number}", element, options, is_nested=True)
    elif isinstance(data, dict):
        yield parse_object(location, data, options)
    else:
        yield RejectedRow(location, f"{format_value(data)} is neither an object nor text")
