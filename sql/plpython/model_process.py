"""The process that runs one model for all the backends of a server. model_client.py starts it.

A message is an 8-byte length and a marshalled value. A response is (error message or None, result).
The process has a thread for each connection, and exits with the postmaster or after an idle timeout.
"""

import marshal
import os
import resource
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

# Takes a request, and a function to call between steps, which raises if the client has disconnected.
RequestHandler = Callable[[Any, Callable[[], None]], Any]

POLL_SECONDS = 0.2
FAILED_IDLE_SECONDS = 1.0  # long enough to report a load failure to the clients that are queued
BACKGROUND_NICENESS = 10
GIL_SWITCH_SECONDS = 0.0002  # the default lets a bulk job delay a query by 5 ms at each acquisition


class ModelProcess:
    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self._listener = socket.socket(fileno=int(os.environ["PGMIND_MODEL_LISTENER"]))
        self._socket_path = Path(self._listener.getsockname())
        self._socket_inode = self._socket_path.stat().st_ino
        self._postmaster_pid = read_postmaster_pid()
        self._handler: RequestHandler | None = None
        self._load_error = ""
        self._busy_connections: set[socket.socket] = set()
        self._last_request_time = time.monotonic()

    def serve_requests(self, load_handler: Callable[..., RequestHandler]) -> NoReturn:
        """Calls `load_handler` with the process's arguments, and serves clients until it is time to exit."""
        try:
            reset_process_state()
            try:
                self._handler = load_handler(*sys.argv[2:])
            except Exception as error:
                self._load_error, self._idle_seconds = describe_error(error), FAILED_IDLE_SECONDS
                self._remove_socket()  # the next client starts a process that tries again
            self._last_request_time = time.monotonic()
            self._listener.settimeout(POLL_SECONDS)
            while self._is_needed():
                with suppress(TimeoutError, ConnectionError):
                    connection, _ = self._listener.accept()
                    self._last_request_time = time.monotonic()
                    threading.Thread(target=self._serve_connection, args=[connection]).start()
        finally:
            self._remove_socket()
            os._exit(0)

    def _is_needed(self) -> bool:
        is_active = self._busy_connections or time.monotonic() < self._last_request_time + self._idle_seconds
        return bool(is_active and self._postmaster_pid and read_postmaster_pid() == self._postmaster_pid)

    def _remove_socket(self) -> None:
        with suppress(OSError):
            if self._socket_path.stat().st_ino == self._socket_inode:
                self._socket_path.unlink()
        self._socket_inode = -1  # a successor's socket may reuse the inode

    def _serve_connection(self, connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as reader, suppress(EOFError, ConnectionError):
            while True:
                self._serve_request(connection, marshal.loads(reader.read(int.from_bytes(reader.read(8)))))

    def _serve_request(self, connection: socket.socket, request: Any) -> None:
        def check_connection() -> None:
            with suppress(BlockingIOError):
                if not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT):
                    raise ConnectionResetError

        self._busy_connections.add(connection)
        try:
            if self._handler:
                payload = marshal.dumps((None, self._handler(request, check_connection)))
            else:
                payload = marshal.dumps((self._load_error, None))
        except Exception as error:
            payload = marshal.dumps((describe_error(error), None))
        finally:
            self._last_request_time = time.monotonic()
            self._busy_connections.remove(connection)
        connection.sendall(len(payload).to_bytes(8) + payload)


def describe_error(error: Exception) -> str:
    return str(error) or type(error).__name__


def lower_cpu_priority() -> None:
    os.nice(BACKGROUND_NICENESS)
    # With Linux's autogroups, that applies only within the session, which has a niceness of its own.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(BACKGROUND_NICENESS))


def read_postmaster_pid() -> int | None:
    """Returns the pid in postmaster.pid, or None if the file or that process no longer exists."""
    try:
        pid = abs(
            int(Path("postmaster.pid").read_bytes().partition(b"\n")[0])
        )  # negative in single-user mode
        os.kill(pid, 0)
    except (OSError, ValueError):
        return None
    return pid


def reset_process_state() -> None:
    """Undoes the backend's signal mask and ignored signals, which survive exec, and raises the file limit."""
    for number in signal.valid_signals() - {signal.SIGPIPE}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    with suppress(ValueError, OSError):  # macOS rejects an unlimited soft limit
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    sys.setswitchinterval(GIL_SWITCH_SECONDS)
