"""Runs maintenance for an embedded server, so that it happens while no client is connected.

This file is run as a script, with only the standard library. Each round is a separate psql process, so
between rounds no connection is open and no model is in memory.
"""

import fcntl
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 1.0
_FIRST_ROUND_SECONDS = 15.0  # so that a server that runs only briefly is maintained too
_DOWNLOAD_RETRY_SECONDS = 600.0
# What the classifier's download needs. The worker outlives its parent, so it inherits nothing else.
_INHERITED_VARIABLE = re.compile(
    r"HOME|PATH|PYTHONPATH|TMPDIR|(XDG|HF|HUGGINGFACE|SSL_CERT)_\w+|\w+_(PROXY|proxy|CA_BUNDLE)"
)

MAINTENANCE_SCRIPT = r"""
call pgmind._keep_up(can_build_index => true);
select statement from pgmind._list_due_spaces() as due (space)
cross join pgmind.prepare_index_build(due.space) \gexec
"""
_HAS_CLASSIFIER_LAYER = "select to_regproc('pgmind._run_classifier') is not null"
_NEEDS_CLASSIFIER = (
    f"{_HAS_CLASSIFIER_LAYER} and not pgmind._can_classify()"
    " and exists (select from pgmind._list_update_backlogs() where pending_count > 0)"
)
_REGISTER_CLASSIFIER = (
    "select pgmind.register_classifier(:'location')"
    " where not exists (select from pgmind._classifier where location = :'location' and failed_at is null)"
)
_PUBLISH_CLASSIFIER = (
    "import sys; from pgmind.server import Server;"
    "from pgmind.embedding.update_model import fetch_classifier;"
    "print(Server(sys.argv[1]).publish_model(fetch_classifier()))"
)


def start_worker(home: Path, runtime_directory: Path, psql: Path, dsn: str, interval_seconds: int) -> None:
    """Starts the worker of a running server, detached. It exits with the server, or at once if it has one."""
    from pgmind.server.paths import start_detached

    environment = {name: value for name, value in os.environ.items() if _INHERITED_VARIABLE.fullmatch(name)}
    start_detached(
        [sys.executable, "-I", "-S", __file__, str(home / "data"), str(psql), dsn, str(interval_seconds)],
        environment | {"PGMIND_RUNTIME": str(runtime_directory)},
    )


class _Worker:
    def __init__(self, data_directory: Path, psql: str, dsn: str, interval_seconds: float) -> None:
        self._data_directory = data_directory
        self._psql = psql
        self._dsn = dsn
        self._interval_seconds = interval_seconds
        self._server_stopped = threading.Event()
        self._download: subprocess.Popen[bytes] | None = None
        self._next_download_time = 0.0

    def run(self) -> None:
        # After a quick restart the new server has a new worker, so the lock is on the byte at its pid.
        server_pid = self._read_server_pid()
        lock = os.open(self._data_directory.with_name("maintenance.lock"), os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, server_pid)
        threading.Thread(target=self._wait_for_server_exit, daemon=True).start()

        next_round_time = time.monotonic() + min(self._interval_seconds, _FIRST_ROUND_SECONDS)
        last_write_time = None
        is_classifier_checked = False
        try:
            while not self._server_stopped.wait(_POLL_SECONDS) and self._read_server_pid() == server_pid:
                self._register_downloaded_classifier()
                if (write_time := self._read_last_write_time()) != last_write_time:
                    last_write_time = write_time
                    if self._execute(f"call pgmind._keep_up_updates(); {_NEEDS_CLASSIFIER}") == b"t":
                        self._start_download()
                if time.monotonic() >= next_round_time:
                    self._execute(MAINTENANCE_SCRIPT)
                    next_round_time = time.monotonic() + self._interval_seconds
                    # Once, whether or not a pair is pending: this package may have a newer classifier.
                    if not is_classifier_checked and self._execute(_HAS_CLASSIFIER_LAYER) == b"t":
                        is_classifier_checked = True
                        self._start_download()
        finally:
            if self._download:
                self._download.terminate()

    def _execute(self, script: str, *options: str) -> bytes:
        """Returns the script's output. After an error, as before the install, a later round tries again."""
        return subprocess.run(
            [self._psql, "--no-psqlrc", "--quiet", "--tuples-only", *options, self._dsn],
            input=script.encode(),
            stdout=subprocess.PIPE,
            env={"PGAPPNAME": "pgmind maintenance worker", "PGCLIENTENCODING": "UTF8"},
        ).stdout.strip()

    def _start_download(self) -> None:
        if self._download is None and time.monotonic() >= self._next_download_time:
            command = [sys.executable, "-P", "-c", _PUBLISH_CLASSIFIER, str(self._data_directory.parent)]
            with suppress(OSError):  # the Python environment may have been removed
                self._download = subprocess.Popen(command, stdout=subprocess.PIPE)
            self._next_download_time = time.monotonic() + _DOWNLOAD_RETRY_SECONDS

    def _register_downloaded_classifier(self) -> None:
        if self._download is not None and self._download.poll() is not None:
            location = os.fsdecode(self._download.communicate()[0]).removesuffix("\n")
            if self._download.returncode == 0:
                self._execute(_REGISTER_CLASSIFIER, f"--set=location={location}")
            self._download = None

    def _read_last_write_time(self) -> int | None:
        """The write-ahead log's modification time, which shows a commit without a connection."""
        try:
            return max(path.stat().st_mtime_ns for path in (self._data_directory / "pg_wal").iterdir())
        except FileNotFoundError:  # a checkpoint has just recycled a segment
            return None

    def _read_server_pid(self) -> int:
        return int((self._data_directory / "postmaster.pid").read_bytes().partition(b"\n")[0])

    def _wait_for_server_exit(self) -> None:
        try:
            # The server holds an exclusive lock on its data directory while it runs.
            fcntl.flock(os.open(self._data_directory, os.O_RDONLY), fcntl.LOCK_SH)
        finally:
            self._server_stopped.set()


if __name__ == "__main__":
    _Worker(Path(sys.argv[1]), sys.argv[2], sys.argv[3], float(sys.argv[4])).run()
