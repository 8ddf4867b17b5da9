"""pgmind's exceptions: one for each of its SQLSTATEs, one for a full disk, and the client-side failures."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, ClassVar, Self

if TYPE_CHECKING:
    import psycopg

    from pgmind.results import Imported


class Error(Exception):
    """The base of every pgmind error. `hint`, if present, says how to correct it."""

    sqlstate: ClassVar[str | None] = None

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}" if self.hint else self.message

    def replace_message(self, message: str) -> Self:
        """Changes the message in place, and returns the error."""
        self.message, self.args = message, (message, self.hint)
        return self


class InvalidInput(Error, ValueError):
    """An argument is missing or malformed."""

    sqlstate = "PM001"


class RowsRejected(InvalidInput):
    """An import rejected some rows and stored the others. `report` has the details."""

    report: Imported


class LimitExceeded(Error, ValueError):
    """An argument exceeds a documented limit."""

    sqlstate = "PM002"


class ModelMismatch(Error):
    """The vectors or the client belong to another embedding model than the database's."""

    sqlstate = "PM003"


class NotFound(Error, LookupError):
    """The memory, agent or setting doesn't exist, or the caller may not read it."""

    sqlstate = "PM004"


class PermissionDenied(Error):
    """The agent or the database role lacks the required right."""

    sqlstate = "PM005"


class InvalidKey(Error):
    """The agent key is missing, unknown or revoked."""

    sqlstate = "PM006"


class EmbedderError(Error):
    """The embedding model could not be loaded or run."""

    sqlstate = "PM007"


class VersionMismatch(Error):
    """The schema and the client have incompatible versions."""

    sqlstate = "PM008"


class DiskFull(Error):
    """The server's disk is full, so the call stored nothing."""

    sqlstate = "53100"


class NotInstalled(Error):
    """The database has no pgmind schema."""


class ConnectionFailed(Error, ConnectionError):
    """The server can't be reached, or the connection was lost."""


_BY_SQLSTATE: dict[str | None, type[Error]] = {
    **{error_class.sqlstate: error_class for error_class in Error.__subclasses__() if error_class.sqlstate},
    "42501": PermissionDenied,  # insufficient_privilege
}


def translate(error: psycopg.Error) -> Exception:
    """Returns the pgmind exception for a psycopg error, or the error itself if there is none."""
    import psycopg

    error_class = InvalidInput if isinstance(error, psycopg.DataError) else _BY_SQLSTATE.get(error.sqlstate)
    if error_class is None:
        return error
    translated = error_class(error.diag.message_primary or str(error), error.diag.message_hint)
    translated.__cause__ = error
    return translated


def translate_lost_connection(error: psycopg.Error, writes: bool) -> ConnectionFailed:
    """Returns the exception for a statement whose connection was lost. `writes` says if it changes data."""
    hint = "The write may or may not have been committed, and was not repeated." if writes else None
    translated = ConnectionFailed(f"the connection was lost: {str(error).strip()}", hint)
    translated.__cause__ = error
    return translated


@contextmanager
def translate_connection_errors() -> Iterator[None]:
    """Raises ConnectionFailed or InvalidInput in place of psycopg's connection errors."""
    import psycopg

    try:
        yield
    except psycopg.OperationalError as error:
        raise ConnectionFailed(
            " ".join(str(error).split()), "Check the DSN, and that the server is running."
        ) from error
    except psycopg.ProgrammingError:
        # The driver's message quotes the DSN, which may contain a password.
        raise InvalidInput(
            "the DSN is malformed", "Write postgresql://user@host/database, or host=... dbname=..."
        ) from None
