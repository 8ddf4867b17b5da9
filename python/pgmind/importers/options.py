"""The options of an import. The client and the CLI import this module at start-up, so it stays light."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Format = Literal[
    "pgmind",
    "json",
    "csv",
    "lines",
    "markdown",
    "compartment",
    "yourmemory",
    "chatgpt",
    "claude",
    "claude-code",
    "codex",
    "responses",
    "mcp-memory",
    "mem0",
    "whatsapp",
    "slack",
]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Options:
    format: Format | None = None
    source: str | None = None  # for rows that name none
    tags: Sequence[str] = ()
    private: bool = False
    thread: str | None = None
    only: Sequence[str] = ()  # namespaces, users or channels
    columns: Mapping[str, str] = field(default_factory=dict)  # maps a field to its column
    encoding: str = "utf-8-sig"
    date_order: DateOrder | None = None
    time_zone: str | None = None
