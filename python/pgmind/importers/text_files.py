"""Reads the lines of a text file, up to a length limit."""

from collections.abc import Iterator
from pathlib import Path

from pgmind.errors import LimitExceeded
from pgmind.importers.options import Options

MAX_RECORD_LENGTH = 32_000_000


def read_numbered_lines(path: Path, options: Options) -> Iterator[tuple[int, str]]:
    with path.open(encoding=options.encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_LENGTH), ""), 1):
            if len(line) == MAX_RECORD_LENGTH:
                raise LimitExceeded(f"line {number} is longer than {MAX_RECORD_LENGTH:,} characters")
            yield number, line
