"""pgmind's own export, in any of its format versions."""

from pgmind.errors import InvalidInput
from pgmind.importers.rows import Row, Rows
from pgmind.importers.source import Source
from pgmind.results import RejectedRow


def matches_source(source: Source) -> bool:
    return any(
        data.get("type") == "pgmind" or {"tags_origin", "held_since"} <= data.keys()
        for data in source.first_objects[:3]
    )


def read_rows(source: Source) -> Rows:
    """The file may be a concatenation of several exports."""
    header, location, is_open = None, "line 1", False
    for value in source.read_objects():
        if isinstance(value, RejectedRow):
            yield value
            continue
        location, record_type = value.location, value.data.get("type")
        if not isinstance(record_type, str):
            yield RejectedRow(location, "the record has no type")
            continue
        if record_type == "pgmind":
            if is_open:
                yield RejectedRow(location, "the export before this one is cut short: it has no end record")
            header = value.data
        elif header is None:
            raise InvalidInput(f"{location}: expected the export's header, which states its format")
        is_open = record_type != "end"
        yield Row(location, value.data, str(header.get("space")), value.text)
    if is_open:
        yield RejectedRow(location, "the export is cut short: it has no end record")
