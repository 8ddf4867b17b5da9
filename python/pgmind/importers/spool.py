"""Buffers an import's records in a temporary database, so that memory use does not depend on its size."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from pgmind.errors import InvalidInput
from pgmind.importers import threads
from pgmind.importers.options import Format, Options
from pgmind.importers.records import RecordEncoder, extend_object
from pgmind.importers.rows import AmbiguousInput, Record, Row, Rows, Skipped, compute_digest, format_value
from pgmind.importers.source import Source
from pgmind.results import RejectedRow

CHUNK_ROWS = 200
CHUNK_CHARACTERS = 4_000_000
MAX_DOCUMENT_ROWS = 100_000  # a longer file is only added to
_MAX_LISTED_OWNERS = 20
_NOTE_FORMATS = ("markdown", "lines", "mcp-memory")
_SCHEMA = """
    create table entry (
        id integer primary key, location, kind, text, content,
        key, previous_key, section, local_id, external_id, conversation_id, message_digest
    );
    create index entry_conversation on entry (conversation_id) where conversation_id is not null;
    create table conversation (id integer primary key, name, thread);
    create index conversation_name on conversation (name);
    create table occurrence (scope, digest, count, primary key (scope, digest)) without rowid;
"""


class Entry(NamedTuple):
    location: str
    kind: str  # the record's type, or "problem"
    text: str  # the record's JSON, or the problem's cause
    content: str | None  # the text to embed


class Spool:
    def __init__(self, options: Options, model: str) -> None:
        self.options = options
        self.formats: list[Format] = []
        self.skipped: Counter[str] = Counter()
        self._model = model
        self._owners: set[str] = set()
        self._conversation_id: int | None = None
        self._database = sqlite3.connect("", check_same_thread=False)  # a private, unlinked file
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    @property
    def entry_count(self) -> int:
        return int(self._database.execute("select count(*) from entry").fetchone()[0])

    def add_rows(
        self, format: Format, rows: Rows, source: Source | None = None, directory: str | None = None
    ) -> None:
        """Adds all rows of one file or, if reading it raises an error, none."""
        name = _replace_surrogates(source.name) if source and source.name else None
        encoder = RecordEncoder(self.options, format, self._model, f"import of {name}" if name else "import")
        prefix = f"{name}, " if source and source.is_member else ""
        with self._database:
            self._database.execute("delete from occurrence")
            first_id = self._insert_entry(location=name or "the file", kind="document")
            for row in rows:
                if isinstance(row, Skipped):
                    self.skipped[row.kind] += 1
                elif isinstance(row, RejectedRow):
                    self._insert_problem(prefix + row.where, row.cause)
                elif self._select_owner(row):
                    self._insert_row(prefix + row.location, row, encoder)
            self._complete_document(first_id, format, source.document if source else None, directory)
        if format not in self.formats:
            self.formats.append(format)

    def add_problem(self, problem: RejectedRow) -> None:
        with self._database:
            self._insert_problem(_replace_surrogates(problem.where), problem.cause)

    def add_directory(self, path: str, documents: list[str]) -> None:
        digests = list(map(compute_digest, documents))
        record = {"type": "directory", "path": compute_digest(path), "documents": digests}
        self._insert_entry(location="the directory", kind="directory", text=json.dumps(record))

    def check_owners(self) -> None:
        only = self.options.only
        names = ", ".join(map(format_value, sorted(self._owners))) or "none"
        if missing := set(only) - self._owners:
            raise InvalidInput(f"it has no namespace or user {format_value(min(missing))}; it has {names}")
        if len(self._owners) > 1 and not only:
            raise AmbiguousInput(
                f"it keeps memories apart under {names}, and one space would show each to all the others",
                "Import each into its own space with --only NAME, or repeat --only to merge them.",
            )

    def list_provisional_threads(self) -> list[str]:
        """Returns the provisional names of the conversations that have no id."""
        return [name for (name,) in self._database.execute("select distinct name from conversation")]

    def assign_threads(self, name: str, stored: Mapping[str, threads.Digests]) -> None:
        """Chooses the threads for the provisional `name`, given the stored threads that begin with it."""
        rows = self._database.execute(
            "select c.id, e.message_digest from conversation as c join entry as e on e.conversation_id = c.id"
            " where c.name = ? order by c.id, e.id",
            [name],
        )
        conversations = {id: tuple(map(itemgetter(1), group)) for id, group in groupby(rows, itemgetter(0))}
        chosen = threads.choose_threads(name, list(conversations.values()), stored)
        self._database.executemany(
            "update conversation set thread = ? where id = ?", zip(chosen, conversations, strict=True)
        )

    def read_chunks(self) -> Iterator[list[Entry]]:
        chunk: list[Entry] = []
        row_count = size = 0
        for entry in self._read_entries():
            is_full = row_count == CHUNK_ROWS or size + len(entry.text) > CHUNK_CHARACTERS
            if chunk and (is_full or entry.kind == "pgmind"):  # a header resets the id mapping
                yield chunk
                chunk, row_count, size = [], 0, 0
            chunk.append(entry)
            row_count += entry.kind != "document"
            size += len(entry.text)
        if chunk:
            yield chunk

    def _read_entries(self) -> Iterator[Entry]:
        for location, kind, text, content, key, previous_key, external_id, thread in self._database.execute(
            "select location, kind, text, content, key, previous_key, external_id, thread"
            " from entry as e left join conversation as c on c.id = e.conversation_id order by e.id"
        ):
            key = f"{thread}/{key}" if thread else key
            identity = {
                "key": key,
                "previous_key": None if previous_key == key else previous_key,
                "external_id": external_id,
                "thread": thread,
            }
            text = extend_object(text, {field: value for field, value in identity.items() if value})
            yield Entry(location, kind, text, content)

    def _select_owner(self, row: Row) -> bool:
        """Records the row's owner, and returns whether the option `only` selects it."""
        only = self.options.only
        if row.owner is None:
            return True
        if len(self._owners) < _MAX_LISTED_OWNERS or row.owner in only:
            self._owners.add(row.owner)
        is_selected = not only or row.owner in only
        if not is_selected and row.record.get("type", "memory") == "memory":
            self.skipped["memories of other namespaces or users"] += 1
        return is_selected

    def _insert_row(self, location: str, row: Row, encoder: RecordEncoder) -> None:
        name, is_first = row.conversation or (None, False)
        if is_first:
            cursor = self._database.execute("insert into conversation (name) values (?)", [name])
            self._conversation_id = cursor.lastrowid
        try:
            record = encoder.encode_row(row)
        except InvalidInput as error:
            self._insert_problem(location, error.message.replace("the row['", "", 1).replace("']", "", 1))
            return
        columns: Record = {}
        if name:
            columns["conversation_id"] = self._conversation_id
            speaker = row.record.get("speaker", "")
            columns["message_digest"] = threads.compute_message_digest(speaker, record.content or "")
        if record.digest and record.previous_digest:
            columns["key"] = self._build_key(f"key {columns.get('conversation_id')}", record.digest)
            columns["previous_key"] = self._build_key("previous key", record.previous_digest)
            if row.kind != "message" and "external_id" not in row.record:
                columns |= {"section": compute_digest(row.section)[:12], "local_id": row.local_id}
        self._insert_entry(
            location=location, kind=record.type, text=record.text, content=record.content, **columns
        )

    def _build_key(self, scope: str, digest: str) -> str:
        """Numbers equal rows, so that a key does not depend on the file's other rows."""
        (count,) = self._database.execute(
            "insert into occurrence values (?, ?, 1)"
            " on conflict do update set count = count + 1 returning count",
            [scope, digest],
        ).fetchone()
        return f"{digest}/{count}"

    def _complete_document(
        self, entry_id: int, format: Format, path: str | None, directory: str | None
    ) -> None:
        """Identifies the file's rows by their ids if those are unique, and otherwise by a document record."""
        row_count, id_count, distinct_id_count = self._database.execute(
            "select count(section), count(local_id), count(distinct local_id) from entry where id > ?",
            [entry_id],
        ).fetchone()
        if path and id_count and id_count == distinct_id_count:
            self._database.execute(
                "update entry set external_id = ? || local_id, section = null"
                " where id > ? and local_id is not null",
                [f"file:{compute_digest(path)[:16]}:", entry_id],
            )
            row_count -= id_count
        is_complete = format in _NOTE_FORMATS
        if not path or row_count > MAX_DOCUMENT_ROWS or not (row_count or is_complete):
            self._database.execute("delete from entry where id = ?", [entry_id])
            return
        rows = self._database.execute(
            "select key, section from entry where id > ? and section is not null order by id", [entry_id]
        ).fetchall()
        record = {
            "type": "document",
            "path": compute_digest(path),
            "directory": directory and compute_digest(directory),
            "is_complete": is_complete,
            "keys": [key for key, _ in rows],
            "sections": [section for _, section in rows],
        }
        self._database.execute("update entry set text = ? where id = ?", [json.dumps(record), entry_id])

    def _insert_problem(self, location: str, cause: str) -> None:
        self._insert_entry(
            location=location, kind="problem", text=cause.encode(errors="backslashreplace").decode()
        )

    def _insert_entry(self, **columns: object) -> int:
        statement = f"insert into entry ({', '.join(columns)}) values ({', '.join('?' * len(columns))})"
        return self._database.execute(statement, list(columns.values())).lastrowid or 0


def _replace_surrogates(name: str) -> str:
    """A file name may hold bytes that are not UTF-8."""
    return name.encode(errors="replace").decode()
