"""Lists the importable files of a directory or a zip archive."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pgmind.errors import InvalidInput, LimitExceeded
from pgmind.importers.formats import markdown
from pgmind.importers.options import Format
from pgmind.importers.source import JSON_SUFFIXES

# A directory's other JSON files are configuration or account data, not memories.
MEMBER_FORMATS: frozenset[Format] = frozenset(
    {
        "markdown",
        "lines",
        "whatsapp",
        "chatgpt",
        "claude",
        "claude-code",
        "codex",
        "mcp-memory",
        "mem0",
        "slack",
    }
)
_SUFFIXES = (*markdown.SUFFIXES, ".txt", *JSON_SUFFIXES)
_IGNORED_DIRECTORIES = ("node_modules", "__MACOSX", "tool-results")
_MAX_COMPRESSION_RATIO = 200
_UNCHECKED_ARCHIVE_BYTES = 100_000_000


def is_archive(path: Path) -> bool:
    """Office files are zip archives too, so another suffix rules a file out."""
    if path.suffix:
        return path.suffix.lower() == ".zip"
    with path.open("rb") as file:
        return file.read(4) == b"PK\3\4"


def list_files(directory: Path) -> Iterator[Path]:
    """Yields the files below `directory` in name order, without hidden ones and symbolic links."""
    with os.scandir(directory) as entries:
        visible_entries = sorted((entry for entry in entries if not _is_ignored(entry.name)), key=os.fspath)
    for entry in visible_entries:
        if entry.is_dir(follow_symlinks=False):
            yield from list_files(Path(entry))
        elif entry.is_file(follow_symlinks=False):
            yield Path(entry)


def has_importable_suffix(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def extract_archive(path: Path, output_directory: Path) -> int:
    """Extracts the files that may be importable, and returns the number of the others."""
    try:
        with zipfile.ZipFile(path) as archive:
            files = [info for info in archive.infolist() if not info.is_dir()]
            members = [
                info
                for info in files
                if has_importable_suffix(info.filename)
                and not any(map(_is_ignored, PurePosixPath(info.filename).parts))
            ]
            size = sum(info.file_size for info in members)
            if size > max(_UNCHECKED_ARCHIVE_BYTES, _MAX_COMPRESSION_RATIO * path.stat().st_size):
                raise LimitExceeded(
                    f"the archive expands to more than {_MAX_COMPRESSION_RATIO} times its size",
                    "Extract it, and import the directory.",
                )
            output_directory.mkdir()
            archive.extractall(output_directory, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise InvalidInput(f"the zip archive is unreadable: {error!s:.200}") from None
    return len(files) - len(members)


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_DIRECTORIES
