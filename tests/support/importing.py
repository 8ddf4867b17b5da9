"""Runs the importers without a database."""

import io
import json
from contextlib import closing

from pgmind.importers.options import Options
from pgmind.importers.reading import fill_spool
from pgmind.importers.spool import Spool


def read_path(origin, format=None, **options):
    """Returns each record, or the cause of its rejection, without those that only track documents."""
    with closing(Spool(Options(format, **options), "model")) as spool:
        fill_spool(spool, origin)
        for name in spool.list_provisional_threads():
            spool.assign_threads(name, {})
        entries = [entry for chunk in spool.read_chunks() for entry in chunk]
    return [
        entry.text if entry.kind == "problem" else json.loads(entry.text)
        for entry in entries
        if entry.kind not in ("document", "directory", "end")
    ]


def read_text(text, format=None, **options):
    return read_path(io.BytesIO(text.encode()), format, **options)


def format_json_lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def select_fields(records, *fields):
    return [tuple(record.get(field) for field in fields) for record in records]
