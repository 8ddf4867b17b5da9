"""The values that an importer yields."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pgmind.errors import InvalidInput
from pgmind.results import RejectedRow

# The limit of text that is repeated in every row below it, which bounds the output of a small file.
MAX_LABEL_LENGTH = 400

type Record = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """A record for `pgmind.import`, and how it is identified."""

    location: str
    record: Record
    owner: str | None = None  # the namespace or user, which the option `only` selects
    verbatim: str | None = None  # the record's own JSON, whose numbers may be more exact than floats
    previous_record: Record | None = None  # the record that 0.1.0 read, if it differs: its key stays known
    # A message has its secrets masked, and is only ever added. A note becomes history when it leaves its
    # document. A table row does so only when it is edited.
    kind: Literal["message", "note", "table row"] = "table row"
    section: str = ""  # an edit never crosses sections
    local_id: str | None = None  # an id that holds only within the file
    # For a conversation without an id: its provisional thread, and whether this is its first message.
    conversation: tuple[str, bool] | None = None


@dataclass(frozen=True)
class Skipped:
    """A part of the file that is not a memory, such as a heading."""

    kind: str


type Rows = Iterator[Row | RejectedRow | Skipped]


class AmbiguousInput(InvalidInput):
    """The input has two interpretations, so none of it is imported."""


def format_value(value: object) -> str:
    """Returns a short representation for an error message."""
    return f"{value!r:.60}"


def compute_digest(value: object) -> str:
    """Returns 32 hexadecimal digits. Stored keys depend on this exact serialization."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def get_object(data: object, *keys: str) -> Record:
    """Returns the JSON object at the path `keys`, or an empty one if there is none."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def get_array(data: object, key: str) -> list[Any]:
    """Returns the JSON array under `key`, or an empty one if there is none."""
    value = get_object(data).get(key)
    return value if isinstance(value, list) else []
