"""What the readers of coding agents' transcripts share. Hooks use it too."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pgmind.importers import masking, messages
from pgmind.importers.options import Options
from pgmind.importers.rows import Record, Row, Skipped, get_object
from pgmind.results import RejectedRow

# Elements that a harness, or pgmind's hook, inserts into a message.
_HARNESS_TAG = re.compile(
    r"<(pgmind-context|system-reminder|task-notification|teammate-message|user-prompt-submit-hook"
    r"|command-(?:name|message|args|contents)|(?:local-command|bash)-[a-z]{1,20}|ide_[a-z_]{1,20}"
    r"|environment_context|user_instructions|user_shell_command|turn_aborted|subagent_notification)"
    r"(?: [^<>\n]{0,500})?>"
)
_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-9;?]*+[A-Za-z]|\0")


@dataclass(frozen=True)
class Message:
    role: str  # "user" or "assistant"
    content: str
    thread: str | None
    created_at: str | None
    external_id: str | None

    def to_dict(self) -> Record:
        """Returns a message of `store_messages`."""
        fields = ("role", "content", "created_at", "external_id")
        return {field: value for field in fields if (value := getattr(self, field)) is not None}


def strip_harness_text(text: str) -> str:
    """Removes harness elements and terminal escapes. A tag that is merely mentioned stays."""
    parts, offset, unclosed_tags = [], 0, set()
    for match in _HARNESS_TAG.finditer(text):
        if match.start() < offset:
            continue
        end = -1 if match[1] in unclosed_tags else text.find(f"</{match[1]}>", match.end())
        if end >= 0:
            parts.append(text[offset : match.start()])
            offset = end + len(f"</{match[1]}>")
        elif text[match.start() - 1 : match.start()] in ("", "\n") and text.startswith("\n", match.end()):
            parts.append(text[offset : match.start()])  # a truncated element
            offset = len(text)
        else:
            unclosed_tags.add(match[1])
    return _TERMINAL_ESCAPE.sub("", "".join((*parts, text[offset:]))).strip()


def list_text_parts(content: object) -> list[str]:
    """Returns the text of a message's content, without tool calls, tool results, reasoning or images."""
    texts = (
        get_object(part).get("text")
        if get_object(part).get("type") in ("text", "input_text", "output_text")
        else part
        for part in (content if isinstance(content, list) else [content])
    )
    return [text for text in texts if isinstance(text, str)]


def join_parts(parts: Iterable[str]) -> str:
    return "\n".join(filter(None, map(strip_harness_text, parts)))


def get_text(data: Record, key: str) -> str | None:
    value = data.get(key)
    return value if isinstance(value, str) and value else None


def build_row(location: str, message: Message, options: Options) -> Row | RejectedRow | Skipped:
    data = message.to_dict() | {"thread": message.thread}
    return messages.add_external_id(messages.parse_message(location, data, options), message.external_id)


def read_appended_messages(
    path: Path, offset: int, parse_entry: Callable[[Record], Message | Skipped]
) -> tuple[list[Message], int]:
    """Returns the masked messages in the complete lines after the byte `offset`, and the next offset."""
    found = []
    offset = offset if offset <= path.stat().st_size else 0
    with path.open("rb") as file:
        file.seek(offset)
        for line in file:
            entry = parse_line(line)
            if not entry and not line.endswith(b"\n"):  # the agent is still writing it
                break
            offset += len(line)
            if isinstance(message := parse_entry(entry), Message):
                content = message.content.encode(errors="replace").decode()  # a split surrogate pair
                found.append(replace(message, content=masking.mask_secrets(content)))
    return found, offset


def parse_line(line: bytes) -> Record:
    """Returns the line's object, or an empty one if the line is invalid."""
    try:
        return get_object(json.loads(line))
    except RecursionError, ValueError:
        return {}
