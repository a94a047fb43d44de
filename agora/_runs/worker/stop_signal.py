"""Telling a handler to stop, and waking its threads when there is something for them."""

import contextlib
import contextvars
import math
import threading
from collections.abc import Callable
from typing import TypeVar

from agora import _clock
from agora._errors import ErrorCode, TaskError
from agora._runs.state.change import timed_out
from agora._threads import threads

T = TypeVar("T")

#: Set when the `await` on whose behalf this thread waits has been cancelled.
_await_cancelled: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "await_cancelled", default=None
)


class AbandonedWaitError(TaskError):
    """Ends a wait whose handler has returned, or whose `await` was cancelled."""


class Suspended(BaseException):
    """Unwinds a handler whose run is being suspended. `except Exception` lets it pass."""


class StopSignal:
    """Says whether one attempt's handler should end, and why.

    Python cannot kill a thread, so a handler stops only when it looks at this signal, which every
    step and wait does for it. A handler that never looks ends in its own way. One that has seen the
    signal ends as stopped, whatever it returns, since it may have left its work half done.

    Every wait of the handler's threads goes through `wait_until`, so that the signal can end it.
    """

    def __init__(self) -> None:
        #: Why the handler should end, once it should.
        self.reason: TaskError | None = None
        #: Whether the handler has been given `reason`.
        self.was_seen = False
        #: Whether it is being unwound, so that its run can be suspended.
        self.is_suspending = False
        #: Whether the handler has returned.
        self.is_finished = False
        #: When the run times out, in Unix seconds.
        self.deadline = math.inf
        #: Guards whatever the handler's threads wait for, and is notified when that changes.
        self.changed = threading.Condition()
        self._callbacks: list[Callable[[], None]] = []

    def request(self, reason: TaskError) -> None:
        """Ask the handler to end. The first reason stands."""
        with self.changed:
            if self.reason is not None:
                return
            self.reason = reason
            callbacks = list(self._callbacks)
            self.changed.notify_all()
        for callback in callbacks:
            threads().run_soon(callback)

    def add_callback(self, callback: Callable[[], None]) -> None:
        """Have a function called once when a stop is requested, or now if one has been."""
        with self.changed:
            if self.reason is None:
                self._callbacks.append(callback)
                return
        callback()

    def remove_callback(self, callback: Callable[[], None]) -> None:
        with self.changed, contextlib.suppress(ValueError):
            self._callbacks.remove(callback)

    def poll(self) -> bool:
        """Return whether the handler should end. If it should, it counts as having seen that."""
        if self.reason is None and _clock.now() > self.deadline:
            self.request(timed_out())
        if self.reason is None:
            return False
        self.was_seen = True
        return True

    def check(self) -> None:
        """Raise the reason to stop, if there is one."""
        if self.is_suspending:
            raise Suspended
        if self.poll():
            raise self.error()

    def error(self) -> TaskError:
        """Return a copy of the reason, to raise. Each of the handler's threads needs its own."""
        assert self.reason is not None
        self.was_seen = True
        return TaskError(self.reason.message, code=self.reason.code, details=self.reason.details)

    def finish(self) -> None:
        """Mark that the handler has returned, so that any thread it left waiting gives up."""
        self.is_finished = True
        self.notify()

    def notify(self) -> None:
        """Have each waiting thread look again at what it waits for."""
        with self.changed:
            self.changed.notify_all()

    def wait_until(self, is_done: Callable[[], object], seconds: float | None = None) -> bool:
        """Wait for a condition. Return False if the time passes first, and raise on a stop."""
        with self.changed:
            has_woken = self.changed.wait_for(
                lambda: self.reason or self._is_abandoned() or is_done(), seconds
            )
        self.check_may_wait()
        return bool(has_woken)

    def check_may_wait(self) -> None:
        """Raise if the handler should end, or if nothing needs this thread's wait any more."""
        if self.reason is not None:
            raise self.error()
        if self._is_abandoned():
            raise AbandonedWaitError("Nothing waits for this any more.", code=ErrorCode.CANCELLED)

    def _is_abandoned(self) -> bool:
        cancelled = _await_cancelled.get()
        return self.is_finished or (cancelled is not None and cancelled.is_set())

    async def wait_in_thread(self, work: Callable[[], T]) -> T:
        """Await work that only waits.

        If the await is cancelled, so is the wait, and the run has its slot back before the
        cancellation goes on.
        """
        import asyncio

        cancelled = threading.Event()
        token = _await_cancelled.set(cancelled)
        future = asyncio.wrap_future(threads().submit(work, may_wait=True))
        _await_cancelled.reset(token)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            cancelled.set()
            self.notify()
            await asyncio.gather(future, return_exceptions=True)
            raise
