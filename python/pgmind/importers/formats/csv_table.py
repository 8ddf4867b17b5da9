"""CSV, with any of the usual separators."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pgmind.errors import InvalidInput, LimitExceeded
from pgmind.importers import dates, fields
from pgmind.importers.options import Options
from pgmind.importers.rows import (
    MAX_LABEL_LENGTH,
    AmbiguousInput,
    Rows,
    Skipped,
    format_value,
)
from pgmind.importers.source import Source
from pgmind.importers.text_files import MAX_RECORD_LENGTH, read_numbered_lines
from pgmind.results import RejectedRow

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_MAX_TITLE_LINES = 30
_TOTAL_LABELS = ("total", "totals", "subtotal", "grandtotal")


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]
    columns: dict[str, str]


def matches_source(source: Source) -> bool:
    return source.suffix in (".csv", ".tsv")


def read_rows(source: Source) -> Rows:
    path, options = source.path, source.options
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_LENGTH))
    header = _find_header(path, options)
    if header is None:
        return
    if options.date_order is None:
        options = _infer_date_order(path, header, options)
    for _, line in islice(read_numbered_lines(path, options), header.line - 1):
        if line.strip(_SEPARATORS + '" \n'):
            yield Skipped("lines above the header")
    for row in _read_cells(path, header, options):
        yield row if isinstance(row, RejectedRow) else fields.build_row(*row, header.columns, options)


def _find_header(path: Path, options: Options) -> _Header | None:
    """Returns the early line that names `content` and the most other fields, or None for an empty file."""
    nonempty_lines = (
        entry for entry in read_numbered_lines(path, options) if entry[1].strip(_SEPARATORS + '" \n')
    )
    first_lines = list(islice(nonempty_lines, _MAX_TITLE_LINES))
    if not first_lines:
        return None
    candidates = []
    for separator in _SEPARATORS:
        max_width = 0
        for number, line in first_lines:
            names = [
                name.strip() for name in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            ]
            columns, width = fields.match_columns(names, options), sum(map(bool, names))
            # "fact" is also a category value, and a row below an equally wide row is data.
            is_category = len(columns) == 1 and "fact" in names[1:] and "content" not in options.columns
            is_unsplit = len(names) == 1 and any(character in line for character in _SEPARATORS)
            if (
                "content" in columns
                and not is_category
                and not is_unsplit
                and (max_width <= 1 or max_width < width)
            ):
                candidates.append(_Header(number, separator if names[1:] else _NO_SEPARATOR, names, columns))
            max_width = max(max_width, width)
    if not candidates:
        raise InvalidInput(
            f"no column is named {options.columns.get('content', 'content or text')}: "
            f"the file starts with {format_value(first_lines[0][1].strip())}",
            "Name the column with --column content=NAME, add a header, or use --format lines.",
        )
    best = max(
        candidates,
        key=lambda header: (
            len(header.columns),
            fields.normalize_name(header.columns["content"]) == "content",
            -header.line,
        ),
    )

    for field, column in options.columns.items():
        if column and field not in best.columns:
            raise InvalidInput(f"line {best.line}: the header has no column {format_value(column)}")
    seen: set[str] = set()
    for name in filter(None, best.names):
        if len(name) > MAX_LABEL_LENGTH:
            raise LimitExceeded(
                f"line {best.line}: a column's name is longer than {MAX_LABEL_LENGTH} characters"
            )
        if name.casefold() in seen:
            raise AmbiguousInput(
                f"line {best.line}: two columns are named {format_value(name)}", "Rename one of them."
            )
        seen.add(name.casefold())
    return best


def _read_cells(
    path: Path, header: _Header, options: Options
) -> Iterator[tuple[str, dict[str, str]] | RejectedRow]:
    lines = (line for _, line in islice(read_numbered_lines(path, options), header.line, None))
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    names = [name or f"column {number}" for number, name in enumerate(header.names, 1)]
    width = sum(map(bool, header.names))
    while True:
        location = f"line {header.line + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            yield RejectedRow(
                location, f"a quote is misplaced, by line {header.line + reader.line_num} ({error})"
            )
            continue
        if not any(cells) or cells in (header.names, ["```"]):  # or the end of a Markdown code block
            continue
        if any(cells[len(names) :]) or (len(cells) == 1 and width > 1):
            yield RejectedRow(location, f"the header has {len(names)} cells, and this row has {len(cells)}")
        elif width > 1 and fields.normalize_name(next(filter(None, cells))) in _TOTAL_LABELS:
            yield RejectedRow(location, "it looks like a row of totals, which is not a memory")
        else:
            yield location, dict(zip(names, cells, strict=False))


def _infer_date_order(path: Path, header: _Header, options: Options) -> Options:
    """One unambiguous date, such as 25/03/2026, determines the order for the whole file."""
    columns = [header.columns[field] for field in fields.DATE_FIELDS if field in header.columns]
    locations = {}
    for row in _read_cells(path, header, options) if columns else ():
        if not isinstance(row, RejectedRow):
            for column in columns:
                if order := dates.infer_order(row[1].get(column, "")):
                    locations[order] = row[0]
    if len(locations) > 1:
        raise AmbiguousInput(
            f"{locations['dmy']} has the day first, and {locations['mdy']} the month",
            "Say which is right with --date-order dmy or mdy.",
        )
    return replace(options, date_order=next(iter(locations), None))
