"""The server's connections: opened in the background, so that a first run never delays the handshake."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, LifoQueue

import anyio

import pgmind
from pgmind.results import ProgressCallback

STARTUP_TIMEOUT_SECONDS = 25.0  # clients commonly time out after 30 or 60
MAX_CONNECTIONS = 4
# A new connection loads the model again, which is faster only than waiting for a slow call.
_IDLE_CLIENT_TIMEOUT_SECONDS = 0.25


class Backend:
    def __init__(self, dsn: str | None, log: ProgressCallback) -> None:
        self.log = log
        self._dsn = dsn
        self._last_step = "Connecting to the database"
        self._startup: Future[None] | None = None
        self._idle_clients: LifoQueue[pgmind.Mind] = LifoQueue()
        self._limiter = anyio.CapacityLimiter(MAX_CONNECTIONS)

    def start(self) -> Future[None]:
        """Starts connecting, unless an attempt is in progress or has succeeded."""
        if self._startup is None or (self._startup.done() and self._startup.exception()):
            self._startup = Future()
            threading.Thread(target=self._run_startup, args=[self._startup], daemon=True).start()
        return self._startup

    async def run[T](self, operation: Callable[[pgmind.Mind], T]) -> T:
        """Runs `operation` in a thread, with a client that no other call is using."""
        startup = self.start()
        if not startup.done():
            # Each call waits on a future of its own. Unlike wait_for, wait leaves it running.
            waiter = asyncio.wrap_future(startup)
            waiter.add_done_callback(asyncio.Future.exception)
            await asyncio.wait([waiter], timeout=STARTUP_TIMEOUT_SECONDS)
        if not startup.done():
            raise pgmind.ConnectionFailed(
                f"pgmind is still starting, so this call did nothing. Its last step: {self._last_step}",
                "A first run downloads Postgres and a model. Repeat the call in a minute.",
            )
        startup.result()
        return await anyio.to_thread.run_sync(self._run_with_client, operation, limiter=self._limiter)

    def _run_with_client[T](self, operation: Callable[[pgmind.Mind], T]) -> T:
        try:
            mind = self._idle_clients.get(timeout=_IDLE_CLIENT_TIMEOUT_SECONDS)
        except Empty:
            mind = self._connect()
        try:
            return operation(mind)
        finally:
            self._idle_clients.put(mind)

    def _connect(self) -> pgmind.Mind:
        return pgmind.connect(self._dsn, progress=self._report_progress)

    def _report_progress(self, step: str) -> None:
        self._last_step = step
        self.log(step)

    def _run_startup(self, startup: Future[None]) -> None:
        try:
            mind = self._connect()
            with suppress(pgmind.Error):  # only to load the model: the key may lack read permission
                mind.recall("warm up", top_k=1, reinforce=False)
        except Exception as error:
            startup.set_exception(error)
            self.log(f"Could not connect, and will try again at the next call: {error}")
        else:
            self._idle_clients.put(mind)
            startup.set_result(None)
