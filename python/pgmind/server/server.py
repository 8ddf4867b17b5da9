"""One home's server. It is usually running already, so slow imports are deferred."""

import hashlib
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from pgmind.server.paths import (
    ServerError,
    get_default_home,
    get_runtime_directory,
    get_runtime_prefix,
    hold_lock,
    is_private,
    read_seconds_variable,
)

POSTGRES_MAJOR = "18"  # for new homes; an existing one keeps the version that wrote its data
_SOCKET = ".s.PGSQL.5432"
_MAX_SOCKET_PATH_BYTES = 103  # on macOS; Linux allows 107


class Server:
    """The embedded Postgres whose data is in `home` (default: PGMIND_HOME, else the user's default)."""

    def __init__(self, home: Path | None = None) -> None:
        if sys.platform not in ("linux", "darwin"):
            raise ServerError(
                "The embedded server runs on Linux and Apple silicon. On Windows, run pgmind inside "
                "WSL or Docker, or set PGMIND_DSN to a Postgres that has pgvector."
            )
        self.home = Path(home or os.environ.get("PGMIND_HOME") or get_default_home()).expanduser().resolve()
        self.data = self.home / "data"
        self.log = self.home / "server.log"
        self.name = f"pgmind-{hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]}"
        self.socket = self.home / "socket" / _SOCKET
        # libpq reads a comma as a list of hosts, and a DSN must be printable text.
        path = str(self.socket)
        if len(os.fsencode(path)) > _MAX_SOCKET_PATH_BYTES or "," in path or not path.isprintable():
            self.socket = Path("/tmp", f"{self.name}-{os.geteuid()}", _SOCKET)

    @property
    def dsn(self) -> str:
        """The URI of the database `pgmind`, as its superuser."""
        return f"postgresql://postgres@/pgmind?host={quote(str(self.socket.parent))}&port=5432"

    @property
    def major(self) -> str:
        """The major version of Postgres that this home uses."""
        try:
            return (self.data / "PG_VERSION").read_text().strip()
        except FileNotFoundError:
            return POSTGRES_MAJOR

    @property
    def bin(self) -> Path:
        """The directory that holds psql, pg_dump and the other programs, once the server has started."""
        return get_runtime_prefix(self.home, self.major) / "bin"

    def is_running(self) -> bool:
        """Whether the server is taking connections."""
        try:
            ready = (self.data / "postmaster.pid").read_bytes().rstrip().endswith(b"\nready")
            if not ready or not is_private(self.socket.parent):
                return False
            with socket.socket(socket.AF_UNIX) as probe:
                probe.settimeout(5)
                probe.connect(str(self.socket))
        except BlockingIOError:
            return True  # its queue of new connections is full
        except OSError:
            return False
        return True

    def start(self, progress: Callable[[str], object] | None = None) -> str:
        """Install, create and start as needed, and return the DSN. `progress` reports slow steps."""
        if self.is_running():
            return self.dsn
        from pgmind.server import cluster, runtime

        progress = progress or (lambda step: None)
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._check_owner()
            with hold_lock(self.home / "server.lock") as lock:
                if not self.is_running():
                    runtime.install(self.bin.parent, self.major, progress)
                    if not self.data.exists():
                        progress(f"Creating a database in {self.home}")
                        cluster.create_cluster(self, lock)
                    for manifest in self.home.glob("models/[!.]*/pgmind.json"):
                        self.publish_model(manifest.parent)
                    cluster.start_cluster(self)
                    self.start_maintenance_worker()
        except OSError as error:
            raise ServerError(
                f"The embedded server did not start: {error}. PGMIND_HOME selects its data directory, "
                "and PGMIND_RUNTIME the directory for its programs."
            ) from error
        return self.dsn

    def start_maintenance_worker(self) -> None:
        """Start the running server's maintenance worker, unless it has one or maintenance is disabled."""
        from pgmind.server.maintenance_worker import start_worker

        if interval_seconds := read_seconds_variable("PGMIND_MAINTAIN_SECONDS", 60):
            start_worker(
                self.home, get_runtime_directory(self.home), self.bin / "psql", self.dsn, interval_seconds
            )

    def stop(self) -> None:
        """Shut the server down, if it is up. Open transactions roll back."""
        from pgmind.server import cluster

        if (self.data / "PG_VERSION").exists():
            with hold_lock(self.home / "server.lock"):
                cluster.stop_cluster(self)

    def update_runtime(self, progress: Callable[[str], object]) -> dict[str, str]:
        """Install the newest minor release of Postgres and pgvector, and return the versions that changed.

        The server is restarted on them. Other homes' servers follow when they next start.
        """
        from pgmind.server import runtime

        runtime.install(self.bin.parent, self.major, progress)
        changes = runtime.update(self.bin.parent, self.major, progress)
        self.stop()
        self.start(progress)
        return changes

    def publish_model(self, directory: Path) -> Path:
        """Copy a model from `models.fetch` to a directory that the server can read, and return it."""
        from pgmind.server import runtime

        # The home keeps a copy, as the runtime directory may not outlive it: a container's does not.
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        kept = runtime.publish(Path(directory), self.home / "models")
        return runtime.publish(kept, get_runtime_directory(self.home) / "models")

    def _check_owner(self) -> None:
        """Refuse another user's home or a foreign data directory, as under `sudo` or a wrong PGMIND_HOME."""
        lock = self.home / "server.lock"
        if lock.exists() and lock.stat().st_uid != os.geteuid():
            raise ServerError(f"{self.home} belongs to user {lock.stat().st_uid}. Run pgmind as that user.")
        if self.data.exists() and not (self.data / "PG_VERSION").exists():
            raise ServerError(f"{self.data} is not a Postgres data directory. Choose another PGMIND_HOME.")
