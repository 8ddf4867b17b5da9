"""Streams the values of a JSON Lines file, or the elements of a top-level JSON array."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import ijson

from pgmind.errors import InvalidInput, LimitExceeded
from pgmind.importers import text_files
from pgmind.importers.options import Options
from pgmind.results import RejectedRow

# The C backend turns a lone surrogate into another character, so its row could not be rejected.
_BACKEND = ijson.get_backend("python")
_BLOCK_LENGTH = 65_536
_MAX_DEPTH = 500
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_LIMIT_CAUSE = "its JSON is nested too deeply, or holds too long a number"
# Common mistakes in a line that has a syntax error, and their corrections.
_CORRECTIONS = {
    r"^\s*```": "remove the Markdown code fence",
    r"(?:^|\s)(?://|/\*|#)": "remove the comment",
    r"(?:^|[\[{:,])\s{0,9}['\u201c]": "use straight double quotes",
    r",\s{0,9}[\]}]|^\s*[\]}]|\},\s*$": "check for an extra comma",
}


class JsonValue(NamedTuple):
    location: str
    data: Any
    text: str | None = None  # the line, in JSON Lines


def read_values(path: Path, options: Options) -> Generator[JsonValue | RejectedRow]:
    """An invalid line of JSON Lines is rejected. Any other syntax error raises InvalidInput."""
    with path.open(encoding=options.encoding) as file:
        if not _is_json_lines(path, file.read(_BLOCK_LENGTH)):
            file.seek(0)
            yield from _read_document(file)
            return
    for number, line in text_files.read_numbered_lines(path, options):
        if text := line.strip():
            try:
                yield JsonValue(f"line {number}", json.loads(text), text)
            except json.JSONDecodeError as error:
                cause = _describe_syntax_error(text, error.msg.removesuffix(" at"))
                yield RejectedRow(f"line {number}", cause)
            except RecursionError, ValueError:
                yield RejectedRow(f"line {number}", _LIMIT_CAUSE)


def _is_json_lines(path: Path, start: str) -> bool:
    first_line, _, rest = start.lstrip().partition("\n")
    first_line = first_line.rstrip()
    if not first_line or (path.suffix.lower() in (".jsonl", ".ndjson") and first_line not in ("{", "[")):
        return True
    return first_line[-1] in "}]" and first_line[0] in "{[" and rest.lstrip()[:1] == first_line[0]


def _describe_syntax_error(line: str, parser_message: str) -> str:
    syntax = re.sub(r'"(?:[^"\\]|\\.)*+"?', '""', line)
    corrections = (advice for pattern, advice in _CORRECTIONS.items() if re.search(pattern, syntax))
    return f"it is not valid JSON ({next(corrections, parser_message)})"


def _read_document(file: TextIO) -> Iterator[JsonValue]:
    builder, start_line, depth, is_in_array = ijson.ObjectBuilder(), 0, 0, False
    length = 0
    for line_number, block_length, events in _parse_blocks(file):
        length += block_length
        for event, value in events:
            if depth == 0:
                if event == ("end_array" if is_in_array else "start_array"):
                    is_in_array = not is_in_array
                    continue
                builder, start_line = ijson.ObjectBuilder(), line_number
            builder.event(event, float(value) if isinstance(value, Decimal) else value)
            depth += _DEPTH_CHANGES.get(event, 0)
            if depth > _MAX_DEPTH:
                raise InvalidInput(f"line {line_number}: {_LIMIT_CAUSE}")
            if depth == 0:
                length = 0
                yield JsonValue(f"line {start_line}", builder.value)
        if length > text_files.MAX_RECORD_LENGTH:
            raise LimitExceeded(
                f"line {start_line if depth else line_number}: "
                f"a JSON value is longer than {text_files.MAX_RECORD_LENGTH:,} characters",
                "Make the file an array of smaller values, or JSON Lines.",
            )


def _parse_blocks(file: TextIO) -> Iterator[tuple[int, int, list[tuple[str, Any]]]]:
    """Yields a line number, a length and parser events. A block ends with its line, as ijson counts none."""
    events = ijson.sendable_list()
    parser = _BACKEND.basic_parse_coro(events, multiple_values=True)
    line_number, block = 1, ""
    try:
        while block := file.readline(_BLOCK_LENGTH):
            parser.send(block.encode())
            yield line_number, len(block), events
            events.clear()
            line_number += block.endswith("\n")
        parser.close()
    except (ijson.JSONError, json.JSONDecodeError) as error:
        cause = _describe_syntax_error(block, re.sub(r" at \d+$|(?: at)?: line .*", "", str(error))[:100])
        raise InvalidInput(f"line {line_number}: {cause}") from None
    except UnicodeError:
        raise
    except ArithmeticError, ValueError:
        raise InvalidInput(f"line {line_number}: {_LIMIT_CAUSE}") from None
    finally:
        with suppress(ijson.JSONError, ValueError):  # a reader that stops early leaves the JSON incomplete
            parser.close()
    yield line_number, 0, events
