"""The listening sockets, and the server thread."""

import errno
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Self

import uvicorn

from pgmind import Mind
from pgmind.dashboard import discovery
from pgmind.dashboard.app import build_application

DEFAULT_PORT = 3033


class Dashboard:
    """A dashboard on a daemon thread. Port 0 selects a free port; a port in use raises OSError.

    `connect` is called when a client is first needed, twice at most. Its clients stay the caller's to close.
    """

    def __init__(self, connect: Callable[[], Mind], port: int = DEFAULT_PORT) -> None:
        token = secrets.token_urlsafe(32)
        with ExitStack() as cleanup:
            sockets = _bind_sockets(port, cleanup)
            self.port: int = sockets[0].getsockname()[1]
            # Browsers send a fragment to no server, and put it in no Referer.
            self.url = f"http://localhost:{self.port}/ui#token={token}"
            with suppress(OSError):  # without a writable home directory, the URL still works
                cleanup.enter_context(discovery.publish_url(self.port, self.url))
            config = uvicorn.Config(
                build_application(connect, token),
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=1,
            )
            self._server = uvicorn.Server(config)
            self._thread = threading.Thread(
                target=self._serve, args=(sockets, cleanup.pop_all()), name="pgmind-dashboard", daemon=True
            )
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.should_exit = True
        self.wait()

    def wait(self) -> None:
        self._thread.join()

    def _serve(self, sockets: list[socket.socket], cleanup: ExitStack) -> None:
        with cleanup:
            self._server.run(sockets)


def _bind_sockets(port: int, cleanup: ExitStack) -> list[socket.socket]:
    """Binds both addresses of `localhost`, since a process on the other one could receive the token."""
    sockets = [cleanup.enter_context(socket.create_server(("127.0.0.1", port)))]
    try:
        address = ("::1", sockets[0].getsockname()[1])
        sockets.append(cleanup.enter_context(socket.create_server(address, family=socket.AF_INET6)))
    except OSError as error:
        if error.errno not in (errno.EAFNOSUPPORT, errno.EADDRNOTAVAIL):  # a machine without IPv6
            raise
    for listener in sockets:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sockets
