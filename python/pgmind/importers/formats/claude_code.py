"""Claude Code's session transcripts, from ~/.claude/projects."""

import re
from pathlib import Path

from pgmind.importers import messages, transcripts
from pgmind.importers.rows import Record, Rows, Skipped, get_object
from pgmind.importers.source import Source
from pgmind.importers.transcripts import Message, get_text
from pgmind.results import RejectedRow

_HARNESS_FLAGS = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage")
# Harness text that has no flag or element in some versions.
_HARNESS_NOTICE = re.compile(
    r"\[Request interrupted by user|Caveat: The messages below were generated|Stop hook feedback:"
    r"|This session is being continued from a previous conversation|Base directory for this skill:"
)


def matches_source(source: Source) -> bool:
    return any({"sessionId", "uuid", "type"} <= data.keys() for data in source.first_objects)


def read_rows(source: Source) -> Rows:
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
        elif isinstance(message := _parse_entry(value.data), Skipped):
            yield message
        else:
            yield messages.add_previous_record(
                transcripts.build_row(value.location, message, source.options),
                messages.parse_message(value.location, value.data, source.options),
            )


def read_new_messages(path: Path, offset: int = 0) -> tuple[list[Message], int]:
    """Returns the masked messages after the byte `offset`, and the offset for the next call."""
    return transcripts.read_appended_messages(path, offset, _parse_entry)


def _parse_entry(entry: Record) -> Message | Skipped:
    role, message = entry.get("type"), get_object(entry, "message")
    attachment = get_object(entry, "attachment")
    if attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        # The user typed it while the agent was working.
        entry, role, message = entry | attachment, "user", {"content": attachment.get("prompt")}
    if role not in ("user", "assistant"):
        return Skipped("log events")
    if entry.get("isSidechain"):
        return Skipped("subagent messages")
    is_generated = (
        get_object(entry, "origin").get("kind", "human") != "human" or message.get("model") == "<synthetic>"
    )
    if is_generated or any(map(entry.get, _HARNESS_FLAGS)):
        return Skipped("harness messages")
    parts = transcripts.list_text_parts(message.get("content"))
    if not parts or "toolUseResult" in entry:
        return Skipped("tool calls and results")
    content = transcripts.join_parts(
        part for part in parts if role != "user" or not _HARNESS_NOTICE.match(part)
    )
    if not content:
        return Skipped("harness messages")
    thread, uuid = get_text(entry, "sessionId"), get_text(entry, "uuid")
    # A forked session repeats its parent's entries, with the same uuid and a new sessionId.
    external_id = uuid and f"claude-code:{uuid}"
    return Message(role, content, thread, get_text(entry, "timestamp"), external_id)
