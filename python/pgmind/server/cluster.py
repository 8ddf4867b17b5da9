"""Creates, starts and stops the Postgres processes of one home.

The server inherits a lock on its data directory, and so does each process that it forks. That lock, unlike a
pid file, is accurate after kill -9 or a reboot: it is held exactly as long as one of them runs.
"""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pgmind.server.paths import (
    ServerError,
    change_owner,
    get_server_uid,
    hold_lock,
    is_locked,
    is_private,
    open_descriptor,
)

if TYPE_CHECKING:
    from pgmind.server.server import Server

_TIMEOUT_SECONDS = 600  # replaying the log after a crash can take minutes
_MIN_FREE_MB = 64  # a new data directory needs about this much, and a recovery less

_SETTINGS = """
# pgmind's defaults. ALTER SYSTEM overrides them.
shared_buffers = {buffers}MB        # an HNSW search is quick only while its pages are here
maintenance_work_mem = {maintenance}MB
work_mem = 16MB
random_page_cost = 1.1
jit = off
max_wal_size = 2GB
dynamic_shared_memory_type = mmap   # /dev/shm is tiny in containers, and emptied at logout
client_connection_check_interval = 1s   # a killed client's statement ends, and frees its locks
log_min_messages = log              # errors go to the client: they can quote a memory
log_min_error_statement = panic
log_checkpoints = off
"""


def create_cluster(server: Server, lock: int) -> None:
    """Creates the data directory atomically."""
    staging = server.home / "data.new"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(mode=0o700)
    # initdb, unlike the server, requires a named account. Root uses `bin`, which nothing runs as.
    uid = os.geteuid() or pwd.getpwnam("bin" if sys.platform == "linux" else "daemon").pw_uid
    change_owner(staging, uid)
    ctype = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
    with open_descriptor(staging) as directory:
        data = _get_accessible_path(staging, directory)
        initdb = [str(server.bin / "initdb"), "-D", data, "--username=postgres", "--encoding=UTF8"]
        initdb += [
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
            "--locale=C",
            f"--lc-ctype={ctype}",
        ]
        initdb += ["--auth-local=trust", "--auth-host=reject"]
        _run_program(server, initdb, uid, [directory, lock])
        single = [str(server.bin / "postgres"), "--single", "-D", data, "-c", "exit_on_error=on", "postgres"]
        _run_program(server, single, uid, [directory, lock], stdin=b"create database pgmind\n")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    with (staging / "postgresql.conf").open("a") as settings:
        settings.write(_SETTINGS.format(buffers=min(memory // 8, 2048), maintenance=min(memory // 16, 1024)))
    staging.rename(server.data)
    with open_descriptor(server.home) as home:
        os.fsync(home)


def start_cluster(server: Server) -> None:
    """Cleans up after any earlier server, starts a new one, and waits until it accepts connections."""
    if is_locked(server.data):
        if _find_postmaster(server) and (server.socket.exists() or _read_status(server) == "starting"):
            _wait_until(server, lambda: server.is_running() or not _find_postmaster(server), "start")
            if server.is_running():
                return
        stop_cluster(server)

    uid = get_server_uid()
    sockets = server.socket.parent
    sockets.mkdir(mode=0o700, exist_ok=True)
    if sockets.parent != server.home and not is_private(sockets):
        raise ServerError(f"{sockets} is not private to this user. Remove it, or shorten PGMIND_HOME.")
    for directory in (server.data, sockets):
        directory.chmod(0o700)
        change_owner(directory, uid)
    for stale_file in sockets.glob(f"{server.socket.name}*"):
        stale_file.unlink()
    if not (stale_pid := _read_pid(server)):
        (server.data / "postmaster.pid").unlink(missing_ok=True)  # truncated by a power failure
    with suppress(FileNotFoundError):
        server.log.replace(server.log.with_suffix(".log.old"))

    with hold_lock(server.data, os.O_RDONLY) as data, open_descriptor(sockets) as socket_directory:
        quoted_sockets = _get_accessible_path(sockets, socket_directory).replace('"', '""')
        command = [str(server.bin / "postgres"), "-D", _get_accessible_path(server.data, data)]
        command += [f"--cluster_name={server.name}", "--listen_addresses=", "--port=5432"]
        command += [f'--unix_socket_directories="{quoted_sockets}"', "--unix_socket_permissions=0700"]
        # Another program may have the old pid by now. Postgres ignores the pid named in this variable,
        # and still checks that no process is attached to the old shared memory.
        variables = {"PG_GRANDPARENT_PID": str(stale_pid)}
        # The shell exits at once, so the server is not our child and outlives us.
        _run_program(
            server,
            ["/bin/sh", "-c", '"$@" &', "sh", *command],
            uid,
            [data, socket_directory],
            variables=variables,
        )
    _wait_until(server, lambda: server.is_running() or not is_locked(server.data), "start")
    if not server.is_running():
        raise _build_error(server, "did not start")


def stop_cluster(server: Server) -> None:
    """Shuts the server down cleanly, then kills any orphaned backends."""
    if pid := _find_postmaster(server):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGINT)
        _wait_until(server, lambda: not is_locked(server.data) or not _find_postmaster(server), "stop")
    if is_locked(server.data):
        for orphan in _list_processes(server):
            with suppress(ProcessLookupError):
                os.kill(orphan, signal.SIGKILL)
        _wait_until(server, lambda: not is_locked(server.data), "stop: is another container using it?", 10)
    # A model process notices the shutdown only a moment later, and its socket would fail a copy of the home.
    for model_socket in server.data.glob("pg_stat_tmp/*.sock"):
        model_socket.unlink(missing_ok=True)


def build_disk_hint(server: Server) -> str | None:
    """Returns a hint if the server's disk is full, which its log and a lost connection can't report."""
    free_mb = shutil.disk_usage(server.home).free >> 20
    if free_mb >= _MIN_FREE_MB:
        return None
    return f"The disk that holds {server.home} is full ({free_mb} MB free). Make room, and try again."


def _get_accessible_path(directory: Path, descriptor: int) -> str:
    """Returns a path for the server's user, who may lack permission to traverse the parent directories."""
    return f"/proc/self/fd/{descriptor}" if os.geteuid() == 0 and sys.platform == "linux" else str(directory)


def _run_program(
    server: Server,
    command: list[str],
    uid: int,
    descriptors: Sequence[int],
    *,
    stdin: bytes = b"",
    variables: dict[str, str] | None = None,
) -> None:
    """Runs a program as `uid`, without the caller's terminal, working directory or environment."""
    environment = {
        "PATH": f"{server.bin}:/usr/bin:/bin",
        "PYTHONNOUSERSITE": "1",
        "OPENBLAS_NUM_THREADS": "1",  # else numpy starts a thread per core in every backend
        "LC_ALL": "C",
        "PYTHONUTF8": "1",
        **(variables or {}),
    }
    root = os.geteuid() == 0
    with open_descriptor(server.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND) as log:
        try:
            process = subprocess.run(
                command,
                input=stdin,
                stdout=log,
                stderr=log,
                cwd="/",
                env=environment,
                pass_fds=descriptors,
                start_new_session=True,
                user=uid if root else None,
                group=uid if root else None,
                extra_groups=[] if root else None,
            )
        except PermissionError as error:
            raise ServerError(
                f"User {uid} may not run {command[0]}. Set PGMIND_RUNTIME to a world-readable directory."
            ) from error
    if process.returncode:
        raise _build_error(server, f"could not be set up ({Path(command[0]).name} failed)")


def _read_pid_file(server: Server) -> list[str]:
    try:
        return (server.data / "postmaster.pid").read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return []


def _read_pid(server: Server) -> int:
    first = "".join(_read_pid_file(server)[:1])
    return int(first) if first.isdecimal() else 0


def _read_status(server: Server) -> str:
    return "".join(_read_pid_file(server)[7:8]).strip() or "starting"


def _find_postmaster(server: Server) -> int | None:
    """Returns the pid in the pid file, if that process is still this home's server."""
    pid = _read_pid(server)
    return pid if pid and _list_processes(server, [pid]) else None


def _list_processes(server: Server, candidate_pids: Sequence[int] = ()) -> list[int]:
    """Returns this home's processes, identified by their owner and the cluster name in their titles."""
    import psutil

    owner, pids = server.data.stat().st_uid, []
    for pid in candidate_pids or psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.uids().real == owner and process.name().startswith("postgres"):
                pids += [pid] if server.name in " ".join(process.cmdline()) else []
    return pids


def _wait_until(
    server: Server, condition: Callable[[], bool], action: str, seconds: float = _TIMEOUT_SECONDS
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise _build_error(server, f"did not {action}")
        time.sleep(0.01)


def _build_error(server: Server, problem: str) -> ServerError:
    last_lines = server.log.read_text(errors="replace").splitlines()[-8:] if server.log.exists() else []
    message = "\n".join([f"The embedded server {problem}. From {server.log}:", *last_lines])
    return ServerError(message, build_disk_hint(server))
