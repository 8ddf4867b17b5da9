"""Plain text: a memory for each line."""

import re

from pgmind.importers.list_items import HORIZONTAL_RULE, LIST_MARKER, split_checkbox
from pgmind.importers.rows import MAX_LABEL_LENGTH, Row, Rows, Skipped
from pgmind.importers.source import Source

_HEADING = re.compile(r"#{1,6}\s")


def matches_source(source: Source) -> bool:
    return source.suffix == ".txt"


def read_rows(source: Source) -> Rows:
    section = ""
    for number, line in source.read_lines():
        text = line.strip()
        if _HEADING.match(text):
            section = text
            yield Skipped("headings")
        elif not HORIZONTAL_RULE.fullmatch(text):
            marker = LIST_MARKER.match(text)
            content, metadata = split_checkbox(text[marker.end() :]) if marker else (text, {})
            if content:
                record = {"content": content, "metadata": metadata or None}
                yield Row(f"line {number}", record, kind="note", section=section[:MAX_LABEL_LENGTH])
