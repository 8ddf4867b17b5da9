"""Formats rows of text as a table."""

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len

type Rows = Sequence[Sequence[str]]

_COLUMN_GAP = 2


def format_wrapped_table(rows: Rows, is_numeric: Sequence[bool], width: int) -> list[str]:
    """Returns lines of at most `width` terminal cells. Numeric columns are right-aligned and never wrap."""
    # Imported here, because it takes as long as a whole recall and output to a pipe doesn't need it.
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(justify="right", no_wrap=True) if numeric else Column(overflow="fold")
        for numeric in is_numeric
    )
    table = Table.grid(*columns, padding=(0, _COLUMN_GAP, 0, 0))
    for row in rows:
        table.add_row(*map(Text, row))  # a Text is never parsed as markup
    lines = Console(width=width).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip(" ") for line in lines]


def format_unwrapped_table(rows: Rows, is_numeric: Sequence[bool]) -> list[str]:
    """Returns aligned lines of any length, so that a program such as grep sees a row on one line."""
    lines = [line for row in rows for line in zip_longest(*(text.split("\n") for text in row), fillvalue="")]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    gap = " " * _COLUMN_GAP
    return [gap.join(map(_pad_cell, line, widths, is_numeric, strict=True)).rstrip(" ") for line in lines]


def _pad_cell(text: str, width: int, is_right_aligned: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_right_aligned else text + padding
