"""The paths, ownership and locks of the server's files."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pgmind.errors import Error

# Postgres refuses to run as root, and `nobody` is shared with other services. Root's server takes
# an id that no account has, from a range that systemd leaves unused and rootless containers map.
_UNASSIGNED_IDS = range(60900, 61000)


class ServerError(Error, RuntimeError):
    """The embedded server could not be installed, started or stopped."""


def get_default_home() -> Path:
    if sys.platform == "darwin":
        return Path("~/Library/Application Support/pgmind").expanduser()
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser() / "pgmind"


def get_runtime_directory(home: Path) -> Path:
    """Returns the directory of programs and models, which all of a user's homes share."""
    if configured := os.environ.get("PGMIND_RUNTIME"):
        return Path(configured).expanduser().resolve()
    if os.geteuid() == 0:
        return Path("/var/lib/pgmind")  # the server's user cannot read /root
    shared = get_default_home() / "runtime"
    nearest = next(directory for directory in (shared, *shared.parents) if os.access(directory, os.F_OK))
    return shared if os.access(nearest, os.W_OK) else home / "runtime"


def get_runtime_prefix(home: Path, major: str) -> Path:
    """Returns the directory of the newest installed programs of a major version."""
    prefix = get_runtime_directory(home) / f"postgres-{major}"
    link = prefix.with_suffix(".current")
    return link.resolve() if link.exists() else prefix


def get_server_uid() -> int:
    """Returns the user id that the server runs under."""
    import grp
    import pwd

    def is_assigned(number: int) -> bool:
        for look_up in (pwd.getpwuid, grp.getgrgid):
            try:
                return bool(look_up(number))
            except KeyError:
                continue
        return False

    return os.geteuid() or next(number for number in _UNASSIGNED_IDS if not is_assigned(number))


def is_private(directory: Path) -> bool:
    """Returns whether this is a directory, not a link, that only the server's user can access."""
    status = directory.lstat()
    is_owned = status.st_uid == os.geteuid() or (os.geteuid() == 0 and status.st_uid in _UNASSIGNED_IDS)
    return is_owned and stat.S_ISDIR(status.st_mode) and not status.st_mode & 0o077


def create_readable_directory(directory: Path) -> None:
    """Creates a directory and its missing parents with mode 755, regardless of the umask."""
    for ancestor in (*reversed(directory.parents), directory):
        if not ancestor.exists():
            ancestor.mkdir(exist_ok=True)
            ancestor.chmod(0o755)


def change_owner(directory: Path, uid: int) -> None:
    """Changes a tree's owner. The root is last, so its owner shows whether the change completed."""
    if os.geteuid() == 0 and directory.stat().st_uid != uid:
        for path in (*directory.rglob("*"), directory):
            os.chown(path, uid, uid, follow_symlinks=False)


def read_seconds_variable(variable: str, default: int) -> int:
    seconds = os.environ.get(variable) or str(default)
    if not seconds.isdecimal():
        raise ServerError(f"{variable} is {seconds!r}, and must be a whole number, or 0 for never.")
    return int(seconds)


def start_detached(command: list[str], environment: dict[str, str]) -> None:
    """Starts a daemon that inherits no terminal, pipe or working directory from this process."""
    import subprocess

    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env=environment | {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        start_new_session=True,
        check=True,
    )


@contextmanager
def open_descriptor(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def hold_lock(path: Path, flags: int = os.O_RDWR | os.O_CREAT) -> Iterator[int]:
    """Acquires an exclusive lock, held until every process that inherits the descriptor closes it."""
    import fcntl

    with open_descriptor(path, flags) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor


def is_locked(path: Path) -> bool:
    import fcntl

    with open_descriptor(path) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False
