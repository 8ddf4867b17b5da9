"""Converts chat messages to rows. Each message becomes a memory in its conversation's thread."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

from pgmind.importers import fields
from pgmind.importers.options import Options
from pgmind.importers.rows import (
    MAX_LABEL_LENGTH,
    Row,
    Rows,
    Skipped,
    compute_digest,
    format_value,
    get_object,
)
from pgmind.results import RejectedRow

_ROLE_KEYS = ("role", "sender", "from")
_CONTENT_KEYS = ("content", "parts", "text", "value")
_TIME_KEYS = ("createdat", "timestamp", "createtime", "created", "date")
_THREAD_KEYS = ("thread", "threadid", "conversationid", "sessionid")
_MESSAGES_KEYS = ("messages", "chatmessages", "conversation", "conversations", "contents")
_NON_PARTICIPANT_ROLES = ("system", "developer", "tool", "function")
_OPENING_LENGTH = 2

type ParsedRow = Row | RejectedRow | Skipped


def _get_first(data: object, keys: Iterable[str]) -> Any:
    """Returns the value of the first of `keys` that `data` has, in any case and with any punctuation."""
    values = {fields.normalize_name(key): value for key, value in get_object(data).items()}
    return next((values[key] for key in keys if values.get(key) is not None), None)


def _unwrap_event(data: Any) -> Any:
    """A log wraps a message in an event, which has its time."""
    message = _get_first(data, ["message"])
    return data | message if isinstance(message, dict) else data


def is_message(data: object) -> bool:
    return _get_first(_unwrap_event(data), _ROLE_KEYS) is not None


def find_messages(data: object) -> list[Any] | None:
    """Returns the messages if `data` is a conversation, which may be an object with none."""
    messages = data if isinstance(data, list) else _get_first(data, _MESSAGES_KEYS)
    return (
        messages if isinstance(messages, list) and (not messages or any(map(is_message, messages))) else None
    )


def parse_conversation(location: str, data: object, messages: list[Any], options: Options) -> Rows:
    thread, start_time = _get_first(data, (*_THREAD_KEYS, "uuid", "id")), _get_first(data, _TIME_KEYS)
    if max(len(str(thread)), len(str(start_time))) > MAX_LABEL_LENGTH:
        yield RejectedRow(
            location, f"the conversation's id or date is longer than {MAX_LABEL_LENGTH} characters"
        )
    elif not messages:
        yield Skipped("empty conversations")
    else:
        yield from assign_thread(
            add_external_id(
                parse_message(f"{location}, message {number}", message, options, thread, start_time),
                _get_first(message, ["externalid"]),
            )
            for number, message in enumerate(messages, 1)
        )


def parse_message(
    location: str, data: Any, options: Options, thread: object = None, start_time: object = None
) -> ParsedRow:
    data = _unwrap_event(data)
    role, content = _get_first(data, _ROLE_KEYS), _get_first(data, _CONTENT_KEYS)
    if not isinstance(role, str):
        return RejectedRow(location, f"{format_value(data)} is not a message: it has no role")
    if role.casefold() in _NON_PARTICIPANT_ROLES:
        return Skipped("system and tool messages")
    if content is None and not any(
        fields.normalize_name(key) in (*_CONTENT_KEYS, "toolcalls") for key in data
    ):
        return RejectedRow(location, "the message has no content")
    parts = [_get_part_text(part) for part in (content if isinstance(content, list) else [content])]
    if not all(isinstance(part, str) for part in parts):
        return RejectedRow(
            location, f"content is {format_value(content)}, and must be text or a list of parts"
        )
    text = "\n".join(filter(None, parts))
    if not text.strip():
        return Skipped("messages without text")
    cells = {
        "content": text,
        "speaker": _get_first(data, ("name", "speaker")) or role.casefold(),
        "created_at": _get_first(data, _TIME_KEYS) or start_time,
        "thread": options.thread or _get_first(data, _THREAD_KEYS) or thread,
        "source": _get_first(data, ["source"]),
        "visibility": _get_first(data, ["visibility"]),
    }
    row = fields.build_row(location, cells, {field: field for field in cells}, options)
    return replace(row, kind="message") if isinstance(row, Row) else row


def _get_part_text(part: Any) -> Any:
    """Images, tool calls and reasoning have no text."""
    if isinstance(part, dict):
        return "" if part.get("thought") else _get_first(part, ["text"]) or ""
    return "" if part is None else part


def add_external_id(row: ParsedRow, external_id: object) -> ParsedRow:
    if not isinstance(row, Row) or external_id is None:
        return row
    record = row.record | {"external_id": external_id}
    return replace(row, record=record, previous_record=row.previous_record or row.record)


def add_previous_record(row: ParsedRow, previous_row: ParsedRow) -> ParsedRow:
    """`previous_row` is what a generic importer, and so 0.1.0, reads from the same part of the file."""
    if isinstance(row, Row) and isinstance(previous_row, Row):
        return replace(row, previous_record=previous_row.record)
    return row


def assign_thread(rows: Rows) -> Rows:
    """Names a conversation that has no id after its first messages, which stay the same as it grows."""
    opening: list[Row] = []
    for row in rows:
        if isinstance(row, Row) and "thread" not in row.record:
            opening.append(row)
            if len(opening) == _OPENING_LENGTH:
                break
        else:
            yield row
    name = (
        f"chat {compute_digest([(row.record.get('speaker'), row.record['content']) for row in opening])[:12]}"
    )
    created_at = None
    for index, row in enumerate(chain(opening, rows)):
        if isinstance(row, Row) and "thread" not in row.record:
            created_at = row.record.get("created_at", created_at)  # keeps an undated message in order
            added = {"thread": name, "created_at": created_at}
            previous_record = row.previous_record
            if previous_record and "speaker" in previous_record:
                previous_record = previous_record | added
            yield replace(
                row,
                record=row.record | added,
                previous_record=previous_record,
                conversation=(name, index == 0),
            )
        else:
            yield row
