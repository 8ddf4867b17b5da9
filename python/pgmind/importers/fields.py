"""Maps a table's columns, or an object's keys, to the arguments of `store`."""

import json
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from pgmind.errors import InvalidInput
from pgmind.importers import dates
from pgmind.importers.options import Options
from pgmind.importers.rows import AmbiguousInput, Row, format_value
from pgmind.results import RejectedRow

# Each field's column names, in order of preference, without case or punctuation.
# Any other column becomes metadata.
COLUMN_NAMES = {
    "content": ("content", "text", "memory", "fact", "note", "message", "body", "notes", "memories", "facts"),
    "source": ("source",),
    "tags": ("tags", "tag", "labels"),
    "category": ("category",),
    "importance": ("importance",),
    "created_at": ("createdat", "created", "createdon", "timestamp", "datetime", "date"),
    "discovered_on": ("discoveredon", "discovered"),
    "expires_at": ("expiresat", "expires", "expireson", "expiry"),
    "visibility": ("visibility",),
    "private": ("private", "isprivate"),
    "thread": ("thread", "threadid", "conversationid"),
    "speaker": ("speaker",),
    "metadata": ("metadata",),
    "space": ("space", "namespace", "userid"),
}
DATE_FIELDS = ("created_at", "discovered_on", "expires_at")

_NULL_VALUES = frozenset({"", "-", "n/a", "#n/a", "na", "nan", "null", "none", "\\n"})
_MAX_LOCAL_ID_LENGTH = 200
_TRUE_VALUES, _FALSE_VALUES = ("true", "yes", "y", "1", "x"), ("false", "no", "n", "0")


def normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def match_columns(names: Iterable[str], options: Options) -> dict[str, str]:
    """Maps each field that has a column to that column's name."""
    present = {normalize_name(name): name for name in reversed(list(names))}
    explicit = {field: normalize_name(column) for field, column in options.columns.items()}
    found = {field: present[column] for field, column in explicit.items() if column and column in present}
    for field, aliases in COLUMN_NAMES.items():
        best = next((name for name in aliases if name in present and name not in explicit.values()), None)
        if best and field not in explicit:
            found[field] = present[best]
    return found


def build_row(
    location: str, cells: Mapping[str, Any], columns: Mapping[str, str], options: Options
) -> Row | RejectedRow:
    item: dict[str, Any] = {}
    try:
        for field, column in columns.items():
            value = cells.get(column)
            if isinstance(value, str):
                value = value.strip()
                if not value or (field != "content" and value.casefold() in _NULL_VALUES):
                    continue
            if value is not None:
                item[field] = _parse_field(field, value, item, options)
    except AmbiguousInput as error:
        raise error.replace_message(f"{location}: {error.message}") from None
    except InvalidInput as error:
        return RejectedRow(location, error.message)
    if "content" not in item:
        return RejectedRow(
            location, "content is empty" if "content" in columns else "it has no content or text"
        )

    if item.pop("private", False):
        item["visibility"] = "private"
    other_cells = {
        name: value for name, value in cells.items() if name not in columns.values() and value != ""
    }
    if other_cells:
        item["metadata"] = other_cells | item.get("metadata", {})
    owner = item.pop("space", None)
    return _identify_row(Row(location, item, owner), other_cells)


def _identify_row(row: Row, other_cells: Mapping[str, Any]) -> Row:
    """An `external_id` column identifies a row in the space, and an `id` column within its file."""
    ids = {normalize_name(name): name for name, value in other_cells.items() if _is_id(value)}
    if name := ids.get("externalid"):
        metadata = {key: value for key, value in row.record["metadata"].items() if key != name}
        record = row.record | {"external_id": str(other_cells[name]).strip(), "metadata": metadata or None}
        return replace(row, record=record, previous_record=row.record)
    # Without an id, an edit keeps the fields that say whose fact it is and when it was stated.
    subject = [row.owner, *map(row.record.get, ("metadata", "speaker", "thread", "created_at"))]
    local_id = str(other_cells[ids["id"]]) if "id" in ids else None
    return replace(row, section=repr(subject), local_id=local_id if _is_local_id(local_id) else None)


def _is_id(value: object) -> bool:
    return isinstance(value, str | int) and str(value).strip().casefold() not in _NULL_VALUES


def _is_local_id(text: str | None) -> bool:
    """It must fit into an external_id, after the file's prefix."""
    return text is not None and len(text) <= _MAX_LOCAL_ID_LENGTH and text.isprintable()


def _parse_field(field: str, value: Any, item: dict[str, Any], options: Options) -> Any:
    if field in DATE_FIELDS:
        timestamp = dates.parse_date(value, field, options.date_order)
        day = timestamp.date() if isinstance(timestamp, datetime) else timestamp
        if field == "created_at" and day is timestamp:  # midnight here may be the day before in the database
            item.setdefault("discovered_on", day.isoformat())
        return (day if field == "discovered_on" else timestamp).isoformat()
    if field == "tags":
        return parse_tags(value)
    if field == "metadata":
        value = _parse_json(field, value) if isinstance(value, str) else value
        if not isinstance(value, dict):
            raise InvalidInput(f"metadata is {format_value(value)}, which is not a JSON object")
        return value
    if isinstance(value, dict | list):
        raise InvalidInput(f"{field} is {format_value(value)}, and must be a single value")
    if field == "importance":
        return _parse_importance(unicodedata.normalize("NFKC", str(value)))
    if field == "private":
        if str(value).casefold() not in _TRUE_VALUES + _FALSE_VALUES:
            raise InvalidInput(f"private is {format_value(value)}, and must be yes or no")
        return str(value).casefold() in _TRUE_VALUES
    return str(value).casefold() if field in ("category", "visibility") else str(value)


def parse_tags(value: object) -> list[str]:
    if isinstance(value, str):
        value = (
            _parse_json("tags", value)
            if value.startswith('["')
            else [
                tag.strip().strip("'\"")
                for tag in re.split("[,;|]", re.sub(r"^[\[{](.*)[\]}]$", r"\1", value))
            ]
        )
    tags = value if isinstance(value, list) else [value]
    if any(isinstance(tag, dict | list) for tag in tags):
        raise InvalidInput(f"tags is {format_value(value)}, and must be a list of strings")
    return [str(tag) for tag in tags if tag not in (None, "")]


def _parse_importance(text: str) -> float:
    """A comma is a decimal separator, because the range is 0 to 1."""
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        raise InvalidInput(f"importance is {format_value(text)}, and must be a number from 0 to 1") from None
    return round(number / 100, 12) if text.endswith("%") else number


def _parse_json(field: str, text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError, ValueError:
        raise InvalidInput(f"{field} is {format_value(text)}, which is not valid JSON") from None
