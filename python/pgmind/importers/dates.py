"""Parses dates in the notations that people and spreadsheets use."""

import re
import warnings
from datetime import UTC, date, datetime

from dateutil import parser

from pgmind.errors import InvalidInput
from pgmind.importers.options import DateOrder
from pgmind.importers.rows import AmbiguousInput, format_value

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})(?!\d)\.?(.*)", re.ASCII | re.DOTALL)
_UNIX_TIME = re.compile(r"(\d{9,10}(?:\.\d+)?)|(\d{12,13})", re.ASCII)
_SERIAL_DAY = re.compile(r"[2-6]\d{4}(?:[.,]\d+)?", re.ASCII)
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC)(?=[+-]\d)")  # dateutil would reverse its sign, as POSIX does


def infer_order(text: str) -> DateOrder | None:
    """Returns the order of day and month, if the value allows only one."""
    match = _NUMERIC_DATE.fullmatch(text.strip())
    if not match or len(match[4]) != 4:
        return None
    first, second = int(match[1]), int(match[3])
    return "dmy" if second <= 12 < first <= 31 else "mdy" if first <= 12 < second <= 31 else None


def parse_date(value: object, field: str, order: DateOrder | None) -> date:
    """Returns a date, or a datetime if the value has a time of day."""
    text = " ".join(str(value).split())
    try:
        if unix := _UNIX_TIME.fullmatch(text):
            return datetime.fromtimestamp(float(unix[1] or int(unix[2]) / 1000), UTC)
        if numeric := _NUMERIC_DATE.fullmatch(text):
            text = _parse_numeric_date(numeric, field, order).isoformat() + numeric[5]
        return _parse_text_date(text)
    except AmbiguousInput:
        raise
    except ArithmeticError, ValueError, Warning:
        if _SERIAL_DAY.fullmatch(text):  # its epoch depends on the spreadsheet program
            raise InvalidInput(
                f"{field} is {format_value(value)}, a spreadsheet's day number; format the column as dates"
            ) from None
        raise InvalidInput(
            f"{field} is {format_value(value)}, which is not a date; "
            "write it as 2026-08-01 or 2026-08-01T09:30+02:00"
        ) from None


def _parse_numeric_date(match: re.Match[str], field: str, order: DateOrder | None) -> date:
    first, second, third = int(match[1]), int(match[3]), int(match[4])
    if len(match[1]) == 4:
        return date(first, second, third)
    if len(match[1]) > 2 or len(match[4]) in (1, 3):
        raise ValueError
    has_century = len(match[4]) == 4
    if order is None and (match[2] == "." or (has_century and first == second)):
        order = "dmy"  # no locale has the month first with dots
    if order is None and has_century:
        if min(first, second) > 12:
            raise ValueError
        order = infer_order(match[0])
    if order is None:
        raise AmbiguousInput(
            f"{field} is {format_value(match[0])}, which does not show the order of day, month and year",
            "Say which with --date-order dmy, mdy or ymd.",
        )
    parts = dict(zip(order, (first, second, third), strict=True))
    return date(
        parts["y"] if has_century else parser.parserinfo().convertyear(parts["y"]), parts["m"], parts["d"]
    )


def _parse_text_date(text: str) -> date:
    if len(text) > 100 or not re.search(r"\d{4}|\d[- ][^\W\d]{3,}[- ]\d", text):
        raise ValueError
    text = _NAMED_OFFSET.sub("", text)
    with warnings.catch_warnings(action="error"):  # an unknown zone is only a warning
        # Omitted components come from the default, so two different defaults reveal them.
        one, other = (
            parser.parse(text, default=datetime(*default)) for default in ((4, 1, 1, 0), (8, 3, 2, 1))
        )
    if one.date() != other.date():
        raise ValueError
    one.utcoffset()  # raises for an offset of a day or more
    return one if one.hour == other.hour else one.date()
