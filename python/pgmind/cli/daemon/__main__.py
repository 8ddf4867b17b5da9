"""The daemon's side. It serves one call at a time, until it is idle or outdated, or the server stops."""

import fcntl
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pgmind
from pgmind.cli import daemon
from pgmind.cli.daemon import protocol
from pgmind.server import Server
from pgmind.server.paths import open_descriptor

if TYPE_CHECKING:
    from psycopg import Connection

type ClientFactory = Callable[[str | None], pgmind.Mind]  # takes the key

_REQUEST_TIMEOUT_SECONDS = 5
# DROP DATABASE and CREATE DATABASE ... TEMPLATE wait 5 seconds for other connections to close.
_POLL_INTERVAL_SECONDS = 2
_FIND_DATABASE_LOCKS = """
    select from pg_locks as l inner join pg_database as d on l.objid = d.oid and l.classid = d.tableoid
    where d.datname = current_database() and l.mode in ('ShareLock', 'AccessExclusiveLock')
"""


def main(database: daemon.Database) -> None:
    fingerprint = daemon.compute_fingerprint()  # before the imports, so that it is never newer than the code
    path = daemon.get_directory(database) / daemon.SOCKET_NAME
    with open_descriptor(path.parent) as lock, socket.socket(socket.AF_UNIX) as listener:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails if another daemon started first
        path.unlink(missing_ok=True)
        listener.bind(str(path))
        listener.listen()
        try:
            _serve_calls(listener, database, fingerprint)
        finally:
            path.unlink(missing_ok=True)


def _serve_calls(listener: socket.socket, database: daemon.Database, fingerprint: str) -> None:
    import psycopg

    with psycopg.connect(
        database if isinstance(database, str) else database.dsn,
        autocommit=True,
        client_encoding="utf8",
        application_name="pgmind daemon",
        prepare_threshold=None,  # there may be a pooler
        tcp_user_timeout=10_000,  # the host may have changed networks
    ) as connection:
        # Caches the last key's client, with any model that it has loaded.
        get_client = lru_cache(maxsize=1)(lambda key: pgmind.connect(connection, key=key))
        _run_call(get_client, protocol.Call("recall", {"query": "warm up", "reinforce": False}, None, None))
        while _wait_for_command(listener, connection, daemon.get_idle_timeout(database)):
            peer, _ = listener.accept()
            peer.settimeout(_REQUEST_TIMEOUT_SECONDS)
            with suppress(OSError, ValueError), peer, peer.makefile("rb") as reader:
                peer.sendall(protocol.READY)
                call = protocol.decode_request(reader.readline(), fingerprint)
                if call is None:
                    peer.sendall(protocol.DECLINED)
                    return  # the command starts a daemon with its own fingerprint
                peer.settimeout(None)
                with _cancel_on_disconnect(connection, peer):
                    response = _run_call(get_client, call)
                peer.sendall(response)


def _wait_for_command(listener: socket.socket, connection: Connection[Any], idle_timeout: int) -> bool:
    """Returns True when a command connects, and False when the daemon must exit."""
    deadline = time.monotonic() + idle_timeout
    while not connection.closed and time.monotonic() < deadline:
        # An idle database connection becomes readable only when the server closes it.
        if readable := select.select(
            [listener.fileno(), connection.fileno()], [], [], _POLL_INTERVAL_SECONDS
        )[0]:
            return connection.fileno() not in readable
        if connection.execute(_FIND_DATABASE_LOCKS).rowcount:
            break
    return False


def _run_call(get_client: ClientFactory, call: protocol.Call) -> bytes:
    """Returns the encoded response."""
    try:
        mind = get_client(call.key).using(space=call.space)
        model = mind.model()  # verifies the version and the key again
        if not model.in_database:
            mind.embed([])
    except Exception:
        return protocol.DECLINED  # the command can install, upgrade or report the error
    if not model.calibrated:
        return protocol.DECLINED
    try:
        return protocol.encode_result(getattr(mind, call.method)(**call.arguments))
    except Exception as error:
        return protocol.encode_error(error)


@contextmanager
def _cancel_on_disconnect(connection: Connection[Any], peer: socket.socket) -> Iterator[None]:
    """Cancels the running statement if the command exits, for example on Ctrl-C."""
    finished = threading.Event()

    def watch_peer() -> None:
        with suppress(OSError):
            peer.recv(1)
        while not finished.is_set():  # a cancel request that arrives between two statements has no effect
            connection.cancel_safe()
            finished.wait(0.05)

    watcher = threading.Thread(target=watch_peer)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        with suppress(OSError):
            peer.shutdown(socket.SHUT_RD)
        watcher.join()


if __name__ == "__main__":
    main(os.environ.get("PGMIND_DSN") or Server())
