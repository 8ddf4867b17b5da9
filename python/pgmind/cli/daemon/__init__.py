"""The CLI daemon: a process that keeps psycopg imported, a connection open and the model loaded.

Those take most of a command's time. A command sends the daemon one call of a client method, and handles
its own input, output and exit status. This module is the command's side, and `__main__` is the daemon's.
"""

import hashlib
import os
import re
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from pgmind.cli.daemon import protocol
from pgmind.cli.daemon.protocol import Call, DaemonUnavailable
from pgmind.errors import ConnectionFailed
from pgmind.server import Server
from pgmind.server.paths import is_locked, read_seconds_variable, start_detached

SOCKET_NAME = "call"
ACCEPT_TIMEOUT_SECONDS = 0.5  # about the time that a command needs to run without the daemon

_IDLE_TIMEOUT_VARIABLE = "PGMIND_STANDBY_SECONDS"
_SOURCE_DIRECTORIES = (".", "cli/daemon", "client", "client/sync", "embedding")  # the code that it runs

type Database = Server | str  # the embedded server, or a DSN


def send_call(database: Database, call: Call, as_json: bool = False) -> Any:
    """Runs `call` in the daemon, and returns its result (undecoded if `as_json`) or raises its error."""
    if not _is_enabled(database):
        raise DaemonUnavailable
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
        try:
            # A request contains the agent's key, and the daemon acts with the database role's rights.
            if not all(map(_is_private, _list_directories(database))):
                raise DaemonUnavailable
            connection.settimeout(ACCEPT_TIMEOUT_SECONDS)
            connection.connect(str(get_directory(database) / SOCKET_NAME))
            if reader.read(1) != protocol.READY:
                raise DaemonUnavailable
            connection.settimeout(None)
            connection.sendall(protocol.encode_request(compute_fingerprint(), call))
        except (OSError, RecursionError) as error:
            raise DaemonUnavailable from error
        response = b""
        with suppress(OSError):
            response = reader.readline()
    if not response.endswith(b"\n"):
        raise ConnectionFailed(
            "the CLI daemon exited during the call",
            "A write may or may not have been committed, and was not repeated.",
        )
    return protocol.decode_response(response, as_json)


def start_daemon(database: Database) -> None:
    """Starts a daemon for later commands unless one is running. It is optional, so failures are ignored."""
    if not _is_enabled(database):
        return
    # In the environment, because a DSN may contain a password and any user can read a command line.
    target = {"PGMIND_DSN": database} if isinstance(database, str) else {"PGMIND_HOME": str(database.home)}
    with suppress(OSError):
        for directory in _list_directories(database):
            directory.mkdir(mode=0o700, exist_ok=True)
            if not _is_private(directory):
                return
        if not is_locked(get_directory(database)):
            start_detached([sys.executable, "-P", "-m", __name__], _get_environment() | target)


def get_idle_timeout(database: Database) -> int:
    """Returns the timeout in seconds. It is shorter for a DSN, whose server may be shared or metered."""
    return read_seconds_variable(_IDLE_TIMEOUT_VARIABLE, 60 if isinstance(database, str) else 600)


def get_directory(database: Database) -> Path:
    """Returns the directory that contains the daemon's socket, and that the daemon locks."""
    return _list_directories(database)[-1]


def compute_fingerprint() -> str:
    """Returns a digest of what the daemon must share with a command: interpreter, code and environment."""
    package = Path(__file__).resolve().parents[2]
    change_times = sorted(
        (entry.path, entry.stat().st_ctime_ns)
        for directory in _SOURCE_DIRECTORIES
        for entry in os.scandir(package / directory)
        if entry.name.endswith(".py")
    )
    state = sys.prefix, sys.version, change_times, sorted(_get_environment().items())
    return hashlib.sha256(ascii(state).encode()).hexdigest()


def _list_directories(database: Database) -> list[Path]:
    """Returns the directories that must be private, outermost first."""
    if isinstance(database, str):  # the parent hides the DSN's digest, from which a password could be guessed
        parent = Path(f"/tmp/pgmind-daemon-{os.geteuid()}")
        return [parent, parent / hashlib.sha256(os.fsencode(database)).hexdigest()[:32]]
    # Beside the server's socket directory, which belongs to an unprivileged user when pgmind runs as root.
    return [Path(f"{database.socket.parent}-daemon")]


def _is_enabled(database: Database) -> bool:
    # A libpq service file can be edited to name another database while the daemon stays connected.
    uses_service = isinstance(database, str) and (
        re.search(r"\bservice\s*=", database) or "PGSERVICE" in os.environ
    )
    return os.name == "posix" and not uses_service and get_idle_timeout(database) > 0


def _is_private(directory: Path) -> bool:
    status = directory.lstat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _get_environment() -> dict[str, str]:
    """Returns the variables that Python, libpq and the client read. The key is sent with each call."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in (_IDLE_TIMEOUT_VARIABLE, "HOME", "XDG_CACHE_HOME")
        or (name.startswith(("PG", "PYTHON")) and not name.startswith("PGMIND_"))
    }
    if paths := environment.get("PYTHONPATH"):
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    return environment
