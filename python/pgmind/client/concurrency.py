"""Concurrency primitives in pairs. The generator maps `AsyncName` to `Name`, and `name_async` to `name`."""

import asyncio
import queue
import threading
import time
from collections.abc import Awaitable, Callable

type AsyncResult[T] = Awaitable[T]
type Result[T] = T

AsyncLock = asyncio.Lock
Lock = threading.RLock  # a callback may read through the client whose call holds the lock

AsyncSemaphore = asyncio.Semaphore
Semaphore = threading.Semaphore

sleep_async = asyncio.sleep
sleep = time.sleep

run_blocking_async = asyncio.to_thread


def run_blocking[**P, T](function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    return function(*args, **kwargs)


class AsyncStack[T](asyncio.LifoQueue[T]):
    async def pop(self, timeout: float) -> T | None:
        """Returns the newest item, or None if none arrives within `timeout` seconds."""
        if not self.empty():
            return self.get_nowait()
        try:
            return await asyncio.wait_for(self.get(), timeout)
        except TimeoutError:
            return None


class Stack[T](queue.LifoQueue[T]):
    def pop(self, timeout: float) -> T | None:
        """Returns the newest item, or None if none arrives within `timeout` seconds."""
        try:
            return self.get(timeout=timeout)
        except queue.Empty:
            return None
