"""Long-term memory for AI agents, inside Postgres."""

from importlib import import_module
from typing import TYPE_CHECKING

from pgmind.errors import (
    ConnectionFailed,
    DiskFull,
    EmbedderError,
    Error,
    InvalidInput,
    InvalidKey,
    LimitExceeded,
    ModelMismatch,
    NotFound,
    NotInstalled,
    PermissionDenied,
    RowsRejected,
    VersionMismatch,
)

# These import psycopg, which takes longer than most commands run, so they are loaded on first use.
# So are the result classes, whose creation would delay every hook.
_LAZY_MODULES = {
    "AsyncMind": "pgmind.client.aio.mind",
    "Mind": "pgmind.client.sync.mind",
    "connect": "pgmind.client.factory",
    "connect_async": "pgmind.client.factory",
}

if TYPE_CHECKING:
    from pgmind.client.aio.mind import AsyncMind
    from pgmind.client.factory import connect, connect_async
    from pgmind.client.sync.mind import Mind
    from pgmind.results import (
        Agent,
        ContextMemory,
        Dormant,
        Forgotten,
        Hit,
        Identity,
        Imported,
        InferredUpdate,
        Memory,
        Model,
        Neighbour,
        Problem,
        Restatement,
        Retagged,
        Setting,
        Stored,
        StoredMessage,
        Task,
        Verdict,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'pgmind' has no attribute {name!r}")
        return getattr(import_module(_LAZY_MODULES.get(name, "pgmind.results")), name)

    def __dir__() -> list[str]:
        return list({*globals(), *__all__})


__version__ = "0.2.0"
__all__ = [
    "Agent",
    "AsyncMind",
    "ConnectionFailed",
    "ContextMemory",
    "DiskFull",
    "Dormant",
    "EmbedderError",
    "Error",
    "Forgotten",
    "Hit",
    "Identity",
    "Imported",
    "InferredUpdate",
    "InvalidInput",
    "InvalidKey",
    "LimitExceeded",
    "Memory",
    "Mind",
    "Model",
    "ModelMismatch",
    "Neighbour",
    "NotFound",
    "NotInstalled",
    "PermissionDenied",
    "Problem",
    "Restatement",
    "Retagged",
    "RowsRejected",
    "Setting",
    "Stored",
    "StoredMessage",
    "Task",
    "Verdict",
    "VersionMismatch",
    "connect",
    "connect_async",
]
