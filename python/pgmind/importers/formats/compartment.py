"""Compartment's JSON Lines export."""

import re
from datetime import date, datetime, timedelta
from typing import Any

from pgmind.errors import InvalidInput
from pgmind.importers import dates
from pgmind.importers.options import Options
from pgmind.importers.rows import Row, Rows, Skipped
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

_DAY = r"\d{4}-\d\d-\d\d"
# "[web search, 2026-08-01, until 2026-08-15]". The source and the expiry may be missing.
_CLAUSE = re.compile(rf"\[(?:([^\[\]]*?), )??({_DAY})(?:, until ({_DAY}))?\]")


def matches_source(source: Source) -> bool:
    return any({"text", "namespace", "provenance"} <= data.keys() for data in source.first_objects[:3])


def read_rows(source: Source) -> Rows:
    yield Row("line 1", {"type": "pgmind", "format": 1})
    for value in source.read_values():
        if isinstance(value, RejectedRow):
            yield value
        elif not isinstance(value.data, dict) or not isinstance(value.data.get("text"), str):
            yield RejectedRow(value.location, "it has no text")
        elif kind := _get_skip_reason(value.data):
            yield Skipped(kind)
        else:
            try:
                yield Row(
                    value.location,
                    _build_memory(value.data, value.location, source.options),
                    _get_namespace(value.data),
                )
            except InvalidInput as error:
                yield RejectedRow(value.location, error.message)

    for value in source.read_values():  # a version record must follow both of its memories
        if isinstance(value, RejectedRow):
            continue
        data = value.data
        if isinstance(data, dict) and data.get("superseded_by") and not _get_skip_reason(data):
            version = {"type": "version", "id": data.get("id"), "replaced_by": data["superseded_by"]}
            yield Row(value.location, version, _get_namespace(data))
    yield Row("the end", {"type": "end"})


def _get_namespace(data: dict[str, Any]) -> str:
    return str(data.get("namespace"))


def _get_skip_reason(data: dict[str, Any]) -> str | None:
    if data.get("pack"):
        return "memories of Compartment's packs"
    return "quarantined memories" if data.get("quarantined") else None


def _build_memory(data: dict[str, Any], location: str, options: Options) -> dict[str, Any]:
    text, source, discovered, expires = _split_provenance(data)
    created, affirmed = (_format_timestamp(data.get(key), key) for key in ("created", "affirmed"))
    metadata = {key: data.get(key) for key in ("namespace", "kind", "provenance")}
    if discovered and not re.fullmatch(_DAY, str(discovered)):  # it keeps "last spring" as written
        metadata["discovered"], discovered = discovered, None
    return {
        "type": "memory",
        "id": data.get("id") or location,
        "content": text,
        "source": source or options.source or "Compartment",
        "tags_origin": data.get("tags"),
        "importance": data.get("importance"),
        "created_at": created,
        "discovered_on": discovered,
        "expires_at": expires and _compute_expiry(expires),
        "confirmed_at": affirmed,
        # Never live, even if its successor is gone. The "version" record has the actual time.
        "replaced_at": created if data.get("superseded_by") else None,
        "metadata": {"compartment": metadata},
    }


def _split_provenance(data: dict[str, Any]) -> tuple[str, Any, Any, Any]:
    """Returns the text without its provenance clause, and its source, discovery date and expiry."""
    text = data["text"].rstrip()
    source, discovered, expires = (data.get(key) for key in ("source", "discovered", "expires"))
    clause_text = ", ".join(
        str(part) for part in (source, discovered, expires and f"until {expires}") if part
    )
    if text.endswith(f" [{clause_text}]"):
        return text.removesuffix(f" [{clause_text}]"), source, discovered, expires
    # A clause that differs from the fields was part of the original text, so it takes precedence.
    start = text.rfind("[")
    if start > 0 and (clause := _CLAUSE.fullmatch(text, start)):
        return text[:start].rstrip(), clause[1] or source, clause[2], expires or clause[3]
    return text, source, discovered, expires


def _format_timestamp(value: object, field: str) -> str | None:
    return None if value is None else dates.parse_date(value, field, "ymd").isoformat()


def _compute_expiry(last_day: object) -> str:
    """Compartment keeps a memory through the day that it names."""
    day = dates.parse_date(last_day, "expires", "ymd")
    return (day if isinstance(day, datetime) or day == date.max else day + timedelta(1)).isoformat()
