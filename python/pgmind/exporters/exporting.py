"""Chooses an export's format, and writes its file atomically."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from pgmind import errors

Destination = str | Path | IO[bytes]

# JSON allows these in a string, but some programs end a line at them, and a terminal interprets them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def choose_format(destination: Destination, format: str | None) -> str:
    """Returns `format`, or else the format that the destination's suffix implies."""
    suffix = Path(destination).suffix if isinstance(destination, str | Path) else ""
    if not format and suffix.lower() in (".csv", ".tsv", ".md", ".xlsx", ".gz", ".zip"):
        raise errors.InvalidInput(f"pgmind does not write {suffix}", "Name the file .jsonl or .graphml.")
    format = format or ("graphml" if suffix.lower() == ".graphml" else "jsonl")
    if format not in ("jsonl", "graphml"):
        raise errors.InvalidInput(f"format is {format!r}, and must be jsonl or graphml")
    return format


def check_empty_export(destination: Destination) -> None:
    """Raises NotFound if an export without memories would overwrite a file that has content."""
    if isinstance(destination, str | Path) and (path := Path(destination)).is_file() and path.stat().st_size:
        raise errors.NotFound(
            f"the space holds no memories, so {path} was left as it is",
            "Check the space's name, or remove the file first.",
        )


def format_line(record: str) -> str:
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", record) + "\n"


@contextmanager
def open_destination(destination: Destination) -> Iterator[IO[bytes]]:
    """Opens a temporary file with mode 0600, which replaces `destination` once it is complete."""
    if not isinstance(destination, str | Path):
        yield destination
        destination.flush()
        return
    if Path(destination).exists() and not Path(destination).is_file():  # a pipe or a device
        with Path(destination).open("wb") as device:
            yield device
        return
    path = Path(destination).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no directory {path.parent}")
    descriptor, temporary_path = tempfile.mkstemp(prefix=".pgmind-", suffix=".part", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(temporary_path).replace(path)
    finally:
        Path(temporary_path).unlink(missing_ok=True)
