"""WhatsApp's "Export chat" text, from iOS or Android."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from pgmind.importers import dates, messages
from pgmind.importers.options import DateOrder, Options
from pgmind.importers.rows import AmbiguousInput, Row, Rows, Skipped
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

# "[14.03.25, 18:02:11] " on iOS, and "3/14/25, 6:02 PM - " on Android.
_HEADER = re.compile(
    r"[\u200e\u200f]?(?P<bracket>\[)?(?P<date>\d{1,4}[-/.] ?\d{1,2}[-/.] ?\d{1,4})\.?,?\s"
    r"(?:[a-zà]{1,3}\.?\s)?"
    r"(?P<period>[上下]午|午[前後]|오[전후])?\s?"
    r"(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d))?"
    r"(?:\s?(?P<meridiem>[AaPp])\.?\s?[Mm]\.?)?(?(bracket)\]|\s[-\u2013])\s"
)
_AFTERNOON_PERIODS = ("下午", "午後", "오후")
_SENDER = re.compile(r'([^:"\u201c]{1,100}):(?: |$)')
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
# iOS marks what is not the sender's own text with U+200E. Android writes a translated <Media omitted>.
_PLACEHOLDER = re.compile(r"\u200e.*|<[^<>]+ [^<>]+>|null|This message was deleted|You deleted this message")
_ANNOTATION = re.compile(r"\s?(?:\u200e<[^<>]++>|<This message was edited>)$")
_MAX_TITLE_LINES = 3


def matches_source(source: Source) -> bool:
    """A log file has timestamps too, but its lines seldom start this way and then name a sender."""
    lines = [line for line in source.first_text.splitlines() if line.strip()]
    headers = list(filter(None, map(_HEADER.match, lines)))
    return any(map(_HEADER.match, islice(lines, _MAX_TITLE_LINES))) and any(
        _SENDER.match(header.string, header.end()) for header in headers
    )


def read_rows(source: Source) -> Rows:
    options = replace(source.options, date_order=source.options.date_order or _infer_date_order(source))
    # The file on Android, and the archive on iOS, is named after the chat.
    name = source.path.parent.name if source.path.stem == "_chat" else source.path.stem
    name = re.sub(r" ?\(\d+\)$", "", name)
    thread = name if re.search(r"(?i)whatsapp\W+\w|\w\W+whatsapp", name) else None
    return messages.assign_thread(
        _parse_message(f"line {number}", header, lines, thread, options)
        for number, header, lines in _group_lines(source)
    )


def _infer_date_order(source: Source) -> DateOrder | None:
    """The year comes last unless it has four digits, so one day above 12 shows the order."""
    orders = {
        dates.infer_order(re.sub(r"(?<=\D)(\d\d)$", r"20\1", header["date"]))
        for _, header, _ in _group_lines(source)
        if header and not header["date"][:4].isdigit()
    } - {None}
    if len(orders) > 1:
        raise AmbiguousInput(
            "some dates have the day first, and some the month", "Give --date-order dmy, mdy or ymd."
        )
    return next(iter(orders), None)


def _group_lines(source: Source) -> Iterator[tuple[int, re.Match[str] | None, list[str]]]:
    """Yields each message's first line number, header and lines. Leading text has no header."""
    start, header, lines = 1, None, list[str]()
    for number, line in source.read_lines():
        if match := _HEADER.match(line):
            if "".join(lines).strip():
                yield start, header, lines
            start, header, lines = number, match, []
        lines.append(line)
    if "".join(lines).strip():
        yield start, header, lines


def _parse_message(
    location: str, header: re.Match[str] | None, lines: list[str], thread: str | None, options: Options
) -> Row | RejectedRow | Skipped:
    if not header:
        return Skipped("text above the first message")
    sender = _SENDER.match(lines[0], header.end())
    if not sender:
        return Skipped("system messages")
    text = _ANNOTATION.sub("", "".join(lines)[sender.end() :].strip())
    if _PLACEHOLDER.fullmatch(text):
        return Skipped("media and notices")
    hour = int(header["hour"])
    if (header["meridiem"] or header["period"]) and hour <= 12:
        is_afternoon = header["meridiem"] in ("P", "p") or header["period"] in _AFTERNOON_PERIODS
        hour = hour % 12 + 12 * is_afternoon
    data = {
        "role": "user",
        "name": _DIRECTION_MARKS.sub("", sender[1]).strip("~ \u202f"),
        "content": _DIRECTION_MARKS.sub("", text),
        "created_at": f"{header['date']} {hour:02}:{header['minute']}:{header['second'] or '00'}",
    }
    row = messages.parse_message(location, data, options, thread)
    return messages.add_previous_record(row, Row(location, {"content": lines[0].strip()}))
