"""An input file, and the samples by which its format is detected."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from pgmind.errors import InvalidInput
from pgmind.importers import json_values, text_files
from pgmind.importers.options import Options
from pgmind.importers.rows import Record
from pgmind.results import RejectedRow

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SAMPLE_CHARACTERS = 1000
_SAMPLE_VALUES = 50


@dataclass(frozen=True)
class Source:
    path: Path  # a regular file; for a stream, a temporary copy
    options: Options
    name: str | None = None  # the file name; None for a stream
    document: str | None = None  # the absolute path that identifies the file from one import to the next
    is_member: bool = False  # of an imported directory or archive

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def first_text(self) -> str:
        with self.path.open(encoding=self.options.encoding) as file:
            return file.read(_SAMPLE_CHARACTERS)

    @cached_property
    def is_json(self) -> bool:
        return self.suffix in JSON_SUFFIXES or "".join(self.first_text.split()).startswith(('{"', '[{"'))

    @cached_property
    def first_objects(self) -> list[Record]:
        """The objects among the first JSON values. A syntax error is left for the importer to report."""
        objects = []
        if self.is_json:
            with suppress(InvalidInput), closing(json_values.read_values(self.path, self.options)) as values:
                for value in islice(values, _SAMPLE_VALUES):
                    if isinstance(value, json_values.JsonValue) and isinstance(value.data, dict):
                        objects.append(value.data)
        return objects

    def read_lines(self) -> Iterator[tuple[int, str]]:
        return text_files.read_numbered_lines(self.path, self.options)

    def read_values(self) -> Iterator[json_values.JsonValue | RejectedRow]:
        return json_values.read_values(self.path, self.options)

    def read_objects(self) -> Iterator[json_values.JsonValue | RejectedRow]:
        """Like `read_values`, but rejects each value that is not an object."""
        for value in self.read_values():
            if isinstance(value, RejectedRow) or isinstance(value.data, dict):
                yield value
            else:
                yield RejectedRow(value.location, "expected a JSON object")
