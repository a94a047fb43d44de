"""Threads on demand, and the way from async code to them.

Agora's core is synchronous. Its background work runs on one pool for the process, `threads()`.
Async code reaches the core through `in_thread`, which awaits blocking work on that pool. The way
back, from a thread to an event loop, is in `_loops.py`.

Threads do not survive a fork, so the pool is kept in `shared`, and a child process makes its own.
asyncio is slow to import, so it is loaded only when it is first needed.
"""

import contextvars
import functools
import os
import queue
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from agora._errors import ErrorCode, NotExecutedError

if TYPE_CHECKING:
    from concurrent.futures import Future

T = TypeVar("T")

_IDLE_SECONDS = 10


class PerProcess(dict[str, Any]):
    """Holds objects that own threads or child processes, and forgets them after a fork."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    @property
    def pid(self) -> int:
        return os.getpid()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self.clear()

    def once(self, make: Callable[[], T]) -> T:
        """Return this process's result of `make`, which is called only the first time."""
        with self._lock:
            if make.__qualname__ not in self:
                self[make.__qualname__] = make()
            made: T = self[make.__qualname__]
            return made


shared = PerProcess()


class NoThreadError(NotExecutedError):
    """The process cannot start another thread just now."""

    def __init__(self) -> None:
        message = "The process cannot start another thread just now."
        super().__init__(message, code=ErrorCode.OVERLOADED, retryable=True, status=503)


def start_thread(name: str, work: Callable[..., object], *arguments: Any) -> threading.Thread:
    """Start a daemon thread, or raise `NoThreadError`."""
    thread = threading.Thread(target=work, args=arguments, name=name, daemon=True)
    try:
        thread.start()
    except RuntimeError as error:
        # The system has a limit on threads, and Python 3.12.0 to 3.12.2 start none during exit.
        raise NoThreadError from error
    return thread


class Threads:
    """A thread pool with no bound, since a bound would deadlock work that waits for other work.

    Callers bound how much they start. An idle thread is reused, and ends after a while.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        #: The inbox of each idle thread.
        self._idle: list[queue.SimpleQueue[Callable[[], object]]] = []
        #: Work for which the system had no thread.
        self._backlog: deque[Callable[[], object]] = deque()

    def run(self, work: Callable[..., object], *arguments: Any) -> None:
        """Start work on another thread at once, or raise `NoThreadError`."""
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = queue.SimpleQueue()
            start_thread("agora", self._serve, inbox)
        inbox.put(functools.partial(work, *arguments))

    def run_soon(self, work: Callable[..., object], *arguments: Any) -> None:
        """Start work at once or, if the system has no thread for it, as soon as there is one.

        This is for the work of a run that has been accepted, which must not fail for lack of one.
        """
        self._backlog.append(functools.partial(work, *arguments))
        self.start_backlog()

    def start_backlog(self) -> None:
        """Start as much of the work that has been waiting as there are threads for."""
        while work := self._next_in_backlog():
            try:
                self.run(work)
            except NoThreadError:
                self._backlog.appendleft(work)
                return

    def submit(self, work: Callable[[], T], *, may_wait: bool = False) -> "Future[T]":
        """Start work with a copy of this thread's context variables, and return its future.

        Args:
            may_wait: If the system has no thread, queue the work instead of raising
                `NoThreadError`.
        """
        from concurrent.futures import Future

        future: Future[T] = Future()

        def settle() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)

        start = self.run_soon if may_wait else self.run
        start(contextvars.copy_context().run, settle)
        return future

    def _next_in_backlog(self) -> Callable[[], object] | None:
        try:
            return self._backlog.popleft()
        except IndexError:
            return None

    def _serve(self, inbox: "queue.SimpleQueue[Callable[[], object]]") -> None:
        """Run one thread of the pool, which does its work and the backlog, and waits for more."""
        while True:
            try:
                work: Callable[[], object] | None = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if inbox in self._idle:
                        self._idle.remove(inbox)
                        return
                continue  # it has just been chosen, and its work is on the way
            while work is not None:
                work()
                work = self._next_in_backlog()
            with self._lock:
                self._idle.append(inbox)


def threads() -> Threads:
    """Return this process's thread pool."""
    return shared.once(Threads)


def shielded(work: Callable[[], T]) -> T:
    """Do work where Ctrl-C cannot interrupt it halfway, and return its result.

    Python raises `KeyboardInterrupt` only on the main thread, between any two statements. So the
    main thread hands the work to another and only waits.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    try:
        future = threads().submit(work)
    except NoThreadError:
        return work()
    return future.result()


async def in_thread(work: Callable[[], T], *, may_wait: bool = False) -> T:
    """Await blocking work without blocking the caller's loop. `may_wait` is as for `submit`."""
    import asyncio

    return await asyncio.wrap_future(threads().submit(work, may_wait=may_wait))


async def each_in_thread(groups: Generator[list[T], None, None]) -> AsyncGenerator[T, None]:
    """Yield the items of a blocking generator of lists, and close it however the loop ends."""
    import asyncio

    while True:
        reading = threads().submit(lambda: next(groups, None), may_wait=True)
        try:
            group = await asyncio.wrap_future(reading)
            if group is None:
                return
            for item in group:
                yield item
        except BaseException:
            # A generator cannot be closed while a thread is inside it.
            reading.add_done_callback(lambda _: groups.close())
            raise
