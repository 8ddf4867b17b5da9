"""The importer interface, and the importer of each format."""

from typing import Protocol

from pgmind.errors import InvalidInput
from pgmind.importers.formats import (
    chatgpt,
    claude,
    claude_code,
    codex,
    compartment,
    csv_table,
    json_objects,
    lines,
    markdown,
    mcp_memory,
    mem0,
    pgmind_export,
    responses,
    slack,
    whatsapp,
    yourmemory,
)
from pgmind.importers.options import Format
from pgmind.importers.rows import Rows
from pgmind.importers.source import Source


class Importer(Protocol):
    """To add a format, write a module with these functions, and list it in IMPORTERS and `options.Format`."""

    def matches_source(self, source: Source) -> bool:
        """Whether the file's name or first content shows this format."""

    def read_rows(self, source: Source) -> Rows:
        """Yields the file's rows. Raises InvalidInput if the file as a whole is unreadable."""


# In the order of detection: binary files, other programs' formats, then the generic ones.
IMPORTERS: dict[Format, Importer] = {
    "yourmemory": yourmemory,
    "pgmind": pgmind_export,
    "compartment": compartment,
    "chatgpt": chatgpt,
    "claude": claude,
    "claude-code": claude_code,
    "codex": codex,
    "responses": responses,
    "mcp-memory": mcp_memory,
    "mem0": mem0,
    "slack": slack,
    "json": json_objects,
    "csv": csv_table,
    "markdown": markdown,
    "whatsapp": whatsapp,
    "lines": lines,
}
_UNSUPPORTED_SUFFIXES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "Save the sheet as CSV in UTF-8."),
    **dict.fromkeys((".docx", ".odt", ".pdf"), "Save it as plain text or Markdown."),
    **dict.fromkeys((".gz", ".bz2", ".xz", ".zst"), "Unpack it first."),
}


def detect_format(source: Source) -> Format:
    if advice := _UNSUPPORTED_SUFFIXES.get(source.suffix):
        raise InvalidInput(f"pgmind does not read {source.suffix}", advice)
    for name, importer in IMPORTERS.items():
        if importer.matches_source(source):
            return name
    raise InvalidInput("its name does not show its format", f"Give --format: one of {', '.join(IMPORTERS)}.")
