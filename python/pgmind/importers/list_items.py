"""List syntax that plain text and Markdown share."""

import re

from pgmind.importers.rows import Record

LIST_MARKER = re.compile(r"(?:[-*+•◦▪\u2013]|\d{1,3}[.)])(?:\s+|$)")
HORIZONTAL_RULE = re.compile(r"[-=*_|:\s]{3,}")
_CHECKBOX = re.compile(r"\[([ xX])\]\s+")


def split_checkbox(text: str) -> tuple[str, Record]:
    """Returns a list item's text without its checkbox, and the checkbox as metadata."""
    checkbox = _CHECKBOX.match(text)
    return (text[checkbox.end() :], {"done": checkbox[1] != " "}) if checkbox else (text, {})
