"""Threads on demand, and the two bridges between them and asyncio, which loads when needed."""

import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

T = TypeVar("T")

_IDLE_SECONDS = 10
_LOOP_THREAD = "agora-async-tasks"


class PerProcess(dict[str, Any]):
    """Objects that own threads or child processes: made on first use, and again after a fork."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: Without a system call.
        self.pid = os.getpid()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self.pid = threading.Lock(), os.getpid()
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

    threading.Thread(target=run, name=_LOOP_THREAD, daemon=True).start()
    return loop


class Threads:
    """Work never queues here: a pool with a bound would deadlock work that waits for other work.

    Callers bound how much they start. An idle thread is reused, and ends after a while.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[queue.SimpleQueue[Any]] = []
        self._late: list[Any] = []

    def run(self, work: Callable[..., object], *arguments: Any) -> None:
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = queue.SimpleQueue()
            thread = threading.Thread(target=self._serve, args=(inbox,), name="agora", daemon=True)
            try:
                thread.start()
            except RuntimeError as error:
                if "shutdown" not in str(error):
                    raise
                # Python 3.12.0 to 3.12.2 start no thread during exit, when runs are drained.
                with self._lock:
                    if not self._idle:
                        return self._late.append((work, arguments))
                    inbox = self._idle.pop()
        return inbox.put((work, arguments))

    def submit(self, work: Callable[[], T]) -> "Future[T]":
        """Run it with this thread's context variables."""
        from concurrent.futures import Future

        future: Future[T] = Future()

        def settle() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

        self.run(contextvars.copy_context().run, settle)
        return future

    def _serve(self, inbox: "queue.SimpleQueue[Any]") -> None:
        while True:
            try:
                work, arguments = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if inbox in self._idle:
                        self._idle.remove(inbox)
                        return
                continue
            work(*arguments)
            del work, arguments
            with self._lock:
                if self._late:
                    inbox.put(self._late.pop(0))
                else:
                    self._idle.append(inbox)


def threads() -> Threads:
    return shared.once(Threads)


async def in_thread(work: Callable[[], T]) -> T:
    """Await blocking work without blocking the caller's loop."""
    import asyncio

    return await asyncio.wrap_future(threads().submit(work))


def on_task_loop() -> bool:
    return threading.current_thread().name == _LOOP_THREAD


def wait_for(
    awaitable: Awaitable[T], cancel_by: Callable[[Callable[[], None]], None] | None = None
) -> T:
    """Block on an awaitable. All share one loop, so tasks can share async clients and locks.

    `cancel_by` is given a function that cancels it, for any thread to call.
    """
    import asyncio

    async def guarded() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        if cancel_by is not None and task is not None:

            def cancel() -> None:
                loop.call_soon_threadsafe(task.cancel)

            cancel_by(cancel)
        try:
            return await awaitable
        except asyncio.CancelledError as error:
            raise CoroutineCancelled("The coroutine was cancelled.") from error
        except (SystemExit, KeyboardInterrupt) as error:
            raise RuntimeError("The coroutine ended without a result.") from error

    if on_task_loop():
        # An async task made a blocking call to another: the shared loop is the one waiting.
        return threads().submit(lambda: asyncio.run(guarded())).result()
    return asyncio.run_coroutine_threadsafe(guarded(), shared.once(_task_loop)).result()


class CoroutineCancelled(RuntimeError):
    pass
