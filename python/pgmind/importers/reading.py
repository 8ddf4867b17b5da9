"""Reads a file, stream, directory, archive or database into a spool."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, get_args

from pgmind import validation
from pgmind.errors import InvalidInput, LimitExceeded
from pgmind.importers import containers, fields, registry
from pgmind.importers.formats import yourmemory
from pgmind.importers.options import DateOrder, Format, Options
from pgmind.importers.rows import AmbiguousInput, format_value
from pgmind.importers.source import Source
from pgmind.importers.spool import Spool
from pgmind.results import RejectedRow

type Origin = str | Path | IO[bytes]


def fill_spool(spool: Spool, origin: Origin) -> None:
    """Reads and checks all of `origin`, so that nothing is stored from input that is ambiguous."""
    options = spool.options
    _validate_options(options)
    if isinstance(origin, str) and yourmemory.is_connection_string(origin, options):
        spool.add_rows("yourmemory", yourmemory.read_database(origin, options))
    elif isinstance(origin, str | Path) and Path(origin).is_dir():
        _read_directory(spool, Path(origin).resolve(), is_persistent=True)
    else:
        with tempfile.TemporaryDirectory(prefix="pgmind-") as temporary_directory:
            source = _open_source(origin, options, Path(temporary_directory))
            if containers.is_archive(source.path):
                # The directory has the archive's name, which may be all that names a chat.
                directory = Path(
                    temporary_directory, "members", Path(source.name or "input").stem.strip(".") or "input"
                )
                directory.parent.mkdir()
                if other_count := containers.extract_archive(source.path, directory):
                    spool.skipped["other files"] += other_count
                _read_directory(spool, directory, is_persistent=False)
            else:
                with _translate_decoding_errors(options):
                    _read_source(spool, source, options.format or registry.detect_format(source))
    spool.check_owners()


def _open_source(origin: Origin, options: Options, temporary_directory: Path) -> Source:
    """Importers read a file more than once, so a stream or a pipe is copied."""
    if not isinstance(origin, str | Path):
        return Source(_copy_stream(origin, temporary_directory / "input"), options)
    path = Path(origin)
    if path.is_file():
        # /dev/stdin is a regular file if the shell redirects one, but it is still a stream.
        document = None if str(path.parent) in ("/dev", "/dev/fd", "/proc/self/fd") else str(path.resolve())
        return Source(path, options, path.name, document)
    with path.open("rb") as pipe:
        return Source(_copy_stream(pipe, temporary_directory / f"input{path.suffix}"), options, path.name)


def _copy_stream(stream: IO[bytes], path: Path) -> Path:
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path


def _read_source(spool: Spool, source: Source, format: Format, directory: str | None = None) -> None:
    spool.add_rows(format, registry.IMPORTERS[format].read_rows(source), source, directory)


def _read_directory(spool: Spool, directory: Path, is_persistent: bool) -> None:
    """An unreadable file is rejected, and its memories stay as they are. `format` selects the files."""
    options = spool.options
    formats = {options.format} if options.format else containers.MEMBER_FORMATS
    documents = []
    for path in containers.list_files(directory):
        documents.append(str(path))
        name = path.relative_to(directory).as_posix()
        source = Source(path, options, name, str(path) if is_persistent else None, is_member=True)
        try:
            with _translate_decoding_errors(options):
                is_candidate = containers.has_importable_suffix(name) or (
                    options.format and registry.IMPORTERS[options.format].matches_source(source)
                )
                if is_candidate and (format := registry.detect_format(source)) in formats:
                    _read_source(spool, source, format, str(directory))
                else:
                    spool.skipped["other files"] += 1
        except AmbiguousInput as error:
            raise error.replace_message(f"{name}: {error.message}") from None
        except (InvalidInput, LimitExceeded) as error:
            spool.add_problem(RejectedRow(name, f"{error.message}. {error.hint or ''}".strip()))
        except PermissionError as error:
            spool.add_problem(RejectedRow(name, str(error.strerror)))
    if not spool.formats and not spool.entry_count:
        raise InvalidInput(
            "it holds no notes, transcripts or chat exports", "Import a CSV or JSON file by its own path."
        )
    if is_persistent:
        spool.add_directory(str(directory), documents)


@contextmanager
def _translate_decoding_errors(options: Options) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        encoding = options.encoding.removesuffix("-sig")
        raise InvalidInput(
            f"the file is not {encoding} text ({getattr(error, 'reason', error)})",
            "Name its encoding, as in --encoding cp1252 or --encoding utf-16.",
        ) from None


def _validate_options(options: Options) -> None:
    choices = [
        ("format", options.format, registry.IMPORTERS),
        ("date_order", options.date_order, get_args(DateOrder)),
        *(("a column's field", field, fields.COLUMN_NAMES) for field in options.columns),
    ]
    for name, value, allowed in choices:
        if value is not None and value not in allowed:
            raise InvalidInput(f"{name} is {format_value(value)}, and must be one of: {', '.join(allowed)}")
    try:
        "".encode(options.encoding)
    except LookupError:
        raise InvalidInput(f"{format_value(options.encoding)} is not a text encoding") from None
    validation.resolve_timestamp("2000-01-01", "a time", options.time_zone)
    validation.convert_to_json([options.source, options.thread, list(options.tags)], "an option")
