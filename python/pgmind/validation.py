"""Converts Python values to forms that Postgres accepts, and raises InvalidInput for those it can't store."""

import math
import sys
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo

from pgmind.errors import InvalidInput

MAX_JSON_DEPTH = 100


def validate_text(value: object, field: str) -> str:
    """Returns `value` if it is a string that a Postgres text column can store."""
    if not isinstance(value, str):
        raise InvalidInput(f"{field} must be text, not {type(value).__name__}")
    if "\0" in value:
        raise InvalidInput(
            f"{field} holds a NUL byte at character {value.index('\0') + 1}",
            "Postgres text can't contain NUL bytes: remove them.",
        )
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InvalidInput(
            f"{field} holds a lone surrogate ({value[error.start]!r}) at character {error.start + 1}",
            "The text was truncated inside a character, or decoded with the wrong encoding.",
        ) from None
    return value


def convert_to_json(value: object, field: str, depth: int = 0) -> Any:
    """Returns `value` in the types that `json` serializes, with every string validated."""
    if isinstance(value, str):
        return validate_text(value, field)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Integral):
        if abs(int(value)) > sys.float_info.max:
            raise InvalidInput(f"{field} is a number beyond 1.8e308")
        return int(value)
    if isinstance(value, Real):
        if not math.isfinite(value):
            raise InvalidInput(f"{field} must be a finite number, not {value}")
        return float(value)
    if depth > MAX_JSON_DEPTH:
        raise InvalidInput(f"{field.partition('[')[0]} is nested more than {MAX_JSON_DEPTH} deep")
    if isinstance(value, Mapping):
        return {
            validate_text(key, f"a key of {field}"): convert_to_json(
                child, f"{field}[{key!r:.40}]", depth + 1
            )
            for key, child in value.items()
        }
    if isinstance(value, list | tuple):
        return [convert_to_json(child, f"{field}[{index}]", depth + 1) for index, child in enumerate(value)]
    raise InvalidInput(f"{field} is of type {type(value).__name__}, which JSON can't represent")


def convert_to_list(value: object, field: str) -> list[Any]:
    """Returns a scalar or an iterable as a list of JSON values. A string counts as a scalar."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(convert_to_json(list(value), field))
    return list(convert_to_json([value], field))


def format_timestamp(value: object, field: str) -> str:
    """Returns a date or time in ISO 8601. SQL resolves a date or string that has no UTC offset."""
    parsed = _parse_datetime(value, field)
    if isinstance(value, datetime):  # a naive datetime is local time, like datetime.now()
        return resolve_timestamp(value, field).isoformat()
    return (parsed.date() if len(str(value)) <= len("2026-08-01") else parsed).isoformat()


def resolve_timestamp(value: object, field: str, time_zone: str | None = None) -> datetime:
    """Returns an aware datetime. A value without a UTC offset is in `time_zone`, else in local time."""
    parsed = _parse_datetime(value, field)
    if parsed.utcoffset() is not None:
        return parsed
    try:
        return parsed.replace(tzinfo=ZoneInfo(time_zone)) if time_zone else parsed.astimezone()
    except KeyError, OSError, OverflowError, ValueError:
        zone_name = time_zone or "of this host"
        raise InvalidInput(
            f"{field} has no UTC offset, and can't be resolved in the time zone {zone_name:.60}",
            "Add an offset, or use an IANA time zone name such as Europe/Paris.",
        ) from None


def format_date(value: object, field: str) -> str:
    """Returns a calendar date in ISO 8601."""
    return _parse_datetime(value, field).date().isoformat()


def _parse_datetime(value: object, field: str) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    try:
        return datetime.fromisoformat(value)  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise InvalidInput(
            f"{field} is not a date: {value!r:.80}", "Write it as 2026-08-01 or 2026-08-01T09:30:00+02:00."
        ) from None
