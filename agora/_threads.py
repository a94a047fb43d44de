"""The two bridges between the synchronous core and asyncio, which loads only when needed."""

import contextlib
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

T = TypeVar("T")

MAX_ASYNC_CALLS = 256


class PerProcess(dict[str, Any]):
    """Objects that own threads or child processes: made on first use, and again after a fork."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self.clear()

    def once(self, make: Callable[[], T]) -> T:
        with self._lock:
            if make.__qualname__ not in self:
                self[make.__qualname__] = make()
            made: T = self[make.__qualname__]
            return made


shared = PerProcess()


def _task_loop() -> "asyncio.AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:  # asyncio stops a loop when any task on it raises one of these
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=run, name="agora-async-tasks", daemon=True).start()
    return loop


def _call_pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    # asyncio's default pool has a few threads per core, which would queue gathered calls.
    return ThreadPoolExecutor(MAX_ASYNC_CALLS, thread_name_prefix="agora-call")


async def in_thread(work: Callable[[], T]) -> T:
    """Await blocking work without blocking the caller's loop."""
    import asyncio

    return await asyncio.wrap_future(
        shared.once(_call_pool).submit(contextvars.copy_context().run, work)
    )


def wait_for(awaitable: Awaitable[T]) -> T:
    """Block on an awaitable. All share one loop, so tasks can share async clients and locks."""
    import asyncio

    async def guarded() -> T:
        try:
            return await awaitable
        except (SystemExit, KeyboardInterrupt, asyncio.CancelledError) as error:
            raise RuntimeError("The coroutine ended without a result.") from error

    if threading.current_thread().name == "agora-async-tasks":
        # An async task made a blocking call to another: the shared loop is the one waiting.
        return shared.once(_call_pool).submit(asyncio.run, guarded()).result()
    return asyncio.run_coroutine_threadsafe(guarded(), shared.once(_task_loop)).result()
