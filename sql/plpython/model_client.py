"""A backend's connection to a model process (model_process.py), which it starts if none is running.

Every backend that uses a model executes this module, so it imports little until it must start a process.
"""

import _socket  # socket and the modules that it imports would cost each backend 1 MB and 8 ms
import hashlib
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Relative to the data directory, a backend's working directory. Backup tools skip this directory's contents.
SOCKET_DIRECTORY = "pg_stat_tmp"
INTERRUPT_CHECK_SECONDS = 0.02
MAX_ATTEMPTS = 4  # a killed process can cost two, and an input that crashes it must not restart it forever
PARTIALLY_SENT = object()  # equals no request, so the connection is not reused
# Postgres as PID 1 adopts orphans, and treats one that a signal killed as a crashed backend. So the orphan is
# this subshell, which waits for the model process and always exits with 0.
SUPERVISOR_SCRIPT = '(trap : HUP INT QUIT TERM; eval "$PGMIND_MODEL_COMMAND"; exit 0) &'

Request = tuple[list[object] | str, ...]


class ModelError(Exception):
    """The model could not be loaded or run."""


class ModelClient:
    """Sends one request at a time. Requests have no side effects, so a lost one is sent again.

    `source` is the process's program, and `arguments` are its own: the model's directory comes first.
    `check_interrupts` is called while waiting, and cancels the request by raising: Postgres acts on a cancel
    request or a timeout only while it executes SQL.
    """

    def __init__(
        self, title: str, source: str, arguments: list[str], check_interrupts: "Callable[[], object]"
    ) -> None:
        self._title = title
        self._arguments = arguments
        self._source = source
        self._check_interrupts = check_interrupts
        self._connection: _socket.socket | None = None
        self._pending_request: object = None

    def prefetch_response(self, request: Request) -> None:
        """Sends `request` without waiting. `fetch_response` collects the response, or reports a failure."""
        try:
            self._send_request(request)
        except (OSError, ImportError, ModelError):
            self.disconnect()

    def fetch_response(self, request: Request) -> object:
        """Returns the response to `request`, or raises ModelError."""
        for _ in range(MAX_ATTEMPTS):
            try:
                self._send_request(request)
                error_message, response = self._receive_response()
            except ConnectionError:
                self.disconnect()
                continue
            except (OSError, ImportError) as error:  # Windows has no fcntl
                self.disconnect()
                raise ModelError(str(error)) from None
            except BaseException:
                self.disconnect()  # the process then abandons the request
                raise
            if error_message is None:
                return response
            self.disconnect()
            raise ModelError(error_message)
        raise ModelError(f"the process {self._title} exited {MAX_ATTEMPTS} times without a response")

    def _send_request(self, request: Request) -> None:
        if request == self._pending_request:
            return
        if self._pending_request is not None:
            self.disconnect()
        self._connection = self._connection or self._connect()
        self._pending_request = PARTIALLY_SENT
        payload = marshal.dumps(request)
        unsent = memoryview(len(payload).to_bytes(8) + payload)
        while unsent:
            unsent = unsent[self._wait_for(self._connection.send, unsent) :]
        self._pending_request = request

    def _receive_response(self) -> tuple[str | None, object]:
        payload = self._receive_bytes(int.from_bytes(self._receive_bytes(8)))
        self._pending_request = None
        return marshal.loads(payload)  # type: ignore[no-any-return]

    def _receive_bytes(self, size: int) -> bytearray:
        assert self._connection
        buffer = bytearray(size)
        unfilled = memoryview(buffer)
        while unfilled:
            if not (byte_count := self._wait_for(self._connection.recv_into, unfilled)):
                raise ConnectionResetError
            unfilled = unfilled[byte_count:]
        return buffer

    def _wait_for(self, transfer: "Callable[[memoryview], int]", buffer: memoryview) -> int:
        while True:
            try:
                return transfer(buffer)
            except TimeoutError:
                pass
            self._check_interrupts()

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._pending_request = None

    def _connect(self) -> _socket.socket:
        import fcntl
        import time

        # New code, or new files in the model's directory, get a new process.
        manifest = os.stat(f"{self._arguments[0]}/pgmind.json")  # noqa: PTH116 (pathlib is slow to import)
        identity = (self._source, self._arguments, manifest.st_ino, manifest.st_mtime_ns)
        digest = hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]
        path = f"{SOCKET_DIRECTORY}/{self._title}-{digest}.sock"

        lock = os.open(SOCKET_DIRECTORY, os.O_RDONLY)
        try:
            while True:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    try:
                        return connect_socket(path)
                    except (FileNotFoundError, ConnectionRefusedError):
                        return self._start_process(path)
                except BlockingIOError:  # another backend has the lock, or the listen queue is full
                    fcntl.flock(lock, fcntl.LOCK_UN)
                time.sleep(0.002)
                self._check_interrupts()
        finally:
            os.close(lock)

    def _start_process(self, path: str) -> _socket.socket:
        """Starts a process that inherits a listening socket, where clients queue while it loads the model."""
        import shlex
        import subprocess
        from contextlib import closing
        from pathlib import Path

        with closing(_socket.socket(_socket.AF_UNIX)) as listener:
            Path(path).unlink(missing_ok=True)
            listener.bind(path)
            Path(path).chmod(0o600)
            listener.listen(_socket.SOMAXCONN)
            connection = connect_socket(path)
            program = "import os; exec(os.environ.pop('PGMIND_MODEL_SOURCE'))"
            command = [find_interpreter(), "-SPc", program, self._title, *self._arguments]
            variables = {
                "PGMIND_MODEL_COMMAND": shlex.join(command),
                "PGMIND_MODEL_SOURCE": f"exec({self._source!a})",
                "PGMIND_MODEL_LISTENER": str(listener.fileno()),
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                "OPENBLAS_NUM_THREADS": "1",  # by default numpy starts a busy-waiting thread for each core
                "TOKENIZERS_PARALLELISM": "false",
            }
            subprocess.run(
                ["/bin/sh", "-c", SUPERVISOR_SCRIPT],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | variables,
                pass_fds=[listener.fileno()],
                start_new_session=True,
            )
        return connection


def connect_socket(path: str) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(INTERRUPT_CHECK_SECONDS)
    try:
        connection.connect(path)
    except OSError:
        connection.close()
        raise
    return connection


def find_interpreter() -> str:
    """Returns the executable of PL/Python's own Python. sys.executable is any python3 on PATH, or empty."""
    import shutil
    import sysconfig

    name = f"python{sysconfig.get_config_var('LDVERSION')}"
    directories = [f"{sys.base_exec_prefix}/bin", sysconfig.get_config_var("BINDIR"), *os.get_exec_path()]
    if interpreter := shutil.which(name, path=os.pathsep.join(directories)):
        return interpreter
    raise ModelError(f"the executable {name} is not in {directories[0]} or on the server's PATH")
