"""Prints tables, JSON and progress. Users' text is never interpreted as markup or terminal escapes."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from datetime import date, datetime
from typing import Any

import click

# Control characters except the newline, bidirectional overrides, and lone surrogates.
_UNSAFE_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_MAX_CELL_LENGTH = 600


def escape_text(text: str) -> str:
    """Replaces each character that a terminal would interpret with its backslash escape."""
    return _UNSAFE_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def print_text(text: str) -> None:
    click.echo(escape_text(text))


def print_status(text: str) -> None:
    """Prints to stderr, so that stdout contains only the result."""
    click.echo(escape_text(text), err=True)


def print_json(value: object) -> None:
    text = json.dumps(value, ensure_ascii=False, indent=2, default=_convert_to_json)
    click.echo(_UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def _convert_to_json(value: Any) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.isoformat() if isinstance(value, date) else str(value)


def format_value(value: object) -> str:
    """Returns a value's human-readable form."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.2f}"
        case datetime():
            return value.isoformat(" ", "seconds").replace("+00:00", " UTC")
        case list():
            return ", ".join(map(format_value, value))
        case dict():
            return json.dumps(value, ensure_ascii=False) if value else ""
    return str(value)


def format_memory_count(count: int) -> str:
    return f"{count:,} {'memory' if count == 1 else 'memories'}"


def print_table(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    """Wraps to the width of a terminal. If stdout is not a terminal, each row stays on one line."""
    from pgmind.cli.table import format_unwrapped_table, format_wrapped_table

    values = list(rows)
    if not values:
        return
    is_numeric = [header is not None and type(value) in (int, float) for value in values[0]]
    cells = [[escape_text(format_value(value)) for value in row] for row in values]
    if header:  # a list is an overview; `get` and --json print the complete text
        cells = [list(header), *([_truncate_cell(text) for text in row] for row in cells)]
    if sys.stdout.isatty():
        lines = format_wrapped_table(cells, is_numeric, shutil.get_terminal_size().columns)
        if header:
            lines[0] = click.style(lines[0], bold=True)
    else:
        lines = format_unwrapped_table(cells, is_numeric)
    click.echo("\n".join(lines))


def _truncate_cell(text: str) -> str:
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}…"


def print_rows(rows: Sequence[object], columns: Sequence[str], as_json: bool, empty_message: str) -> None:
    """Prints results as JSON with every field, or as a table of `columns`."""
    if as_json:
        print_json(rows)
    elif rows:
        print_table(columns, ([getattr(row, column) for column in columns] for row in rows))
    else:
        print_status(empty_message)


def print_fields(fields: Mapping[str, object], as_json: bool) -> None:
    """Prints one result, with a line for each field that is not empty."""
    if as_json:
        print_json(fields)
    else:
        print_table(None, ((name, value) for name, value in fields.items() if format_value(value)))


@contextmanager
def show_progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Shows a progress bar if stderr is a terminal. Yields a function that takes the amount completed."""
    if not sys.stderr.isatty():
        yield lambda completed: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    count = TaskProgressColumn(text_format_no_percentage="{task.fields[count]}")
    columns = TextColumn("{task.description}", markup=False), BarColumn(), count, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape_text(description), total=total, count="")
        yield lambda completed: bar.update(task, completed=completed, count=f"{completed:,.0f}")
