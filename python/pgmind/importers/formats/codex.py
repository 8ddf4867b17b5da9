"""Codex's session transcripts (rollouts), from ~/.codex/sessions."""

import re
from functools import partial
from pathlib import Path

from pgmind.importers import transcripts
from pgmind.importers.masking import mask_secrets
from pgmind.importers.rows import Record, Rows, Skipped, compute_digest, get_object
from pgmind.importers.source import Source
from pgmind.importers.transcripts import Message, get_text
from pgmind.results import RejectedRow

# Codex sends its own context with the user's role. Each fragment is a whole part: nearly always one element.
_CONTEXT_FRAGMENT = re.compile(
    r"<(skill|[a-z]++(?:_\w++))(?: [^<>]*+)?>.*</\1>\Z|# AGENTS\.md instructions"
    r"|Warning: (?:apply_patch was requested|The maximum number of unified exec|Your account was flagged)",
    re.DOTALL,
)
_IMAGE_TAG = re.compile(r"</?image(?: [^<>]*+)?>\Z")
_IDE_REQUEST_HEADING = "## My request for Codex:"


def matches_source(source: Source) -> bool:
    return any(
        (data.get("type") in ("session_meta", "response_item") and "payload" in data)
        or data.get("record_type") == "state"
        for data in source.first_objects
    )


def read_rows(source: Source) -> Rows:
    session = _get_session(source.first_objects[0] if source.first_objects else {})
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
        elif isinstance(message := _parse_entry(session, source.path, value.data), Skipped):
            yield message
        else:
            yield transcripts.build_row(value.location, message, source.options)


def read_new_messages(path: Path, offset: int = 0) -> tuple[list[Message], int]:
    """Returns the masked messages after the byte `offset`, and the offset for the next call."""
    with path.open("rb") as file:
        session = _get_session(transcripts.parse_line(file.readline()))
    return transcripts.read_appended_messages(path, offset, partial(_parse_entry, session, path))


def _get_session(first_entry: Record) -> Record:
    """Early versions wrote the session and its items without an envelope."""
    if first_entry.get("type") == "session_meta":
        return get_object(first_entry, "payload")
    return {} if "type" in first_entry else first_entry


def _parse_entry(session: Record, path: Path, entry: Record) -> Message | Skipped:
    """Reads response items only, because the event_msg entries repeat them."""
    item = get_object(entry, "payload") if entry.get("type") == "response_item" else entry
    role = item.get("role")
    if item.get("type") != "message":
        return Skipped("log events" if item is entry else "tool calls and results")
    if "subagent" in get_object(session, "source"):
        return Skipped("subagent messages")
    parts = transcripts.list_text_parts(item.get("content"))
    if role == "user":
        parts = [
            part.rpartition(_IDE_REQUEST_HEADING)[2]
            for part in map(str.strip, parts)
            if not _CONTEXT_FRAGMENT.match(part) and not _IMAGE_TAG.match(part)
        ]
    content = transcripts.join_parts(parts)
    if role not in ("user", "assistant") or not content:
        return Skipped("harness messages")
    thread, timestamp = get_text(session, "id") or path.stem, get_text(entry, "timestamp")
    # Items have no ids, and several may share a timestamp.
    external_id = (
        timestamp and f"codex:{thread}:{compute_digest([timestamp, role, mask_secrets(content)])[:16]}"
    )
    return Message(role, content, thread, timestamp or get_text(session, "timestamp"), external_id)
