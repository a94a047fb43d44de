"""A receiver's start-up and shutdown code, and the event loop on which its async code runs.

The lifespan is entered and left on one thread of its own, which waits in between. An async one
goes through that thread's portal, so it too stays in one asyncio task. While it is entered, the
receiver keeps to the loop on which that happened. If its asyncio task is cancelled, as when a task
group in it fails, it is left, and the next call enters it again.
"""

import contextlib
import contextvars
import inspect
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from agora._errors import ErrorCode, NotExecutedError, setting_error
from agora._loops import CoroutineCancelled, Portal, is_loop_blocked, use_loop
from agora._receiver.dependencies import enter, enter_context
from agora._receiver.hooks import Hooks
from agora._schema.functions.signature import innermost, is_generator
from agora._threads import shared, start_thread

if TYPE_CHECKING:
    import asyncio

LifespanFunction = Callable[[], Any]

#: How long a shutdown waits for a lifespan's exit.
EXIT_SECONDS = 30

#: The lifespan whose own code is running. That code may call the receiver's tasks.
_running: contextvars.ContextVar["Lifespan | None"] = contextvars.ContextVar("up", default=None)

log = logging.getLogger("agora.receiver")


class BlockedLoopError(NotExecutedError):
    """The call that needs the lifespan is blocking the loop on which that would be entered."""


class Lifespan:
    """Enters and leaves the lifespans of one receiver, and of those that it has included.

    Args:
        on_entered: Called each time that they have been entered.

    Attributes:
        loop: The event loop of the ASGI server, if one serves the receiver.
    """

    def __init__(self, hooks: Hooks, on_entered: Callable[[], None]) -> None:
        self.functions: list[LifespanFunction] = []
        self.loop: asyncio.AbstractEventLoop | None = None
        self._values = hooks.lifespan_values
        self._on_entered = on_entered
        self._lock = threading.Lock()
        self._should_leave = threading.Event()
        self._thread: threading.Thread | None = None
        self._entered_in_pid = 0

    @property
    def is_entered(self) -> bool:
        return self._entered_in_pid == shared.pid and not self._should_leave.is_set()

    def add(self, function: LifespanFunction) -> None:
        try:
            inspect.signature(function).bind()
        except TypeError:
            raise setting_error(
                "lifespan must be a function of no arguments that yields once, such as one with "
                "@contextlib.asynccontextmanager. Pass the function, and do not call it."
            ) from None
        if self.is_entered:
            raise setting_error("A receiver that has started cannot take another lifespan.")
        if function not in self.functions:
            self.functions.append(function)

    def adopt(self, loop: "asyncio.AbstractEventLoop") -> None:
        """Run async code on a server's loop from now on, unless it already has another."""
        self._forget_stopped_loop()
        if self.loop is None and not self.is_entered:
            self.loop = loop

    def prepare(self) -> None:
        """Make this context ready for a task: choose the loop, and enter the lifespan if need be.

        Raises whatever the lifespan does. The next call then tries it again.
        """
        self._forget_stopped_loop()
        use_loop(self.loop)
        if not self.functions or self.is_entered or _running.get() is self:
            return
        if is_loop_blocked() and not all(map(_is_sync, self.functions)):
            raise BlockedLoopError(
                "An async task made a blocking call, so the event loop cannot enter the lifespan "
                "that the call needs. Make the stub an `async def`, and await it.",
                code=ErrorCode.UNAVAILABLE,
                status=503,
            )
        with self._lock:
            if self.is_entered:
                return
            self._wait_for_exit()
            entered: Future[None] = Future()
            self._should_leave = threading.Event()
            self._thread = start_thread("agora-lifespan", self._hold, entered, self._should_leave)
            entered.result()
            self._entered_in_pid = shared.pid
        self._on_entered()

    def leave(self) -> None:
        """Leave the lifespan, if it has been entered. A failure is logged."""
        with self._lock:
            self._should_leave.set()
            self._wait_for_exit()

    def _wait_for_exit(self) -> None:
        if self._entered_in_pid == shared.pid and self._thread is not None:
            self._entered_in_pid = 0
            self._thread.join(EXIT_SECONDS)
            if self._thread.is_alive():
                log.warning("The lifespan has not ended in %d seconds.", EXIT_SECONDS)

    def _forget_stopped_loop(self) -> None:
        """Start afresh if the server's loop has ended, as it does between two test clients."""
        if self.loop is not None and not self.loop.is_running():
            self.leave()
            self.loop = None

    def _hold(self, entered: Future[None], should_leave: threading.Event) -> None:
        use_loop(self.loop)
        _running.set(self)
        try:
            with Portal(on_cancelled=should_leave.set) as portal, contextlib.ExitStack() as stack:
                stack.callback(self._values.clear)
                for function in self.functions:
                    self._values[function] = _enter(function, stack, portal)
                entered.set_result(None)
                should_leave.wait()
        except BaseException as error:
            if not entered.done():
                entered.set_exception(error)
            elif isinstance(error, CoroutineCancelled):
                log.warning("The lifespan could not be left, since its event loop had stopped.")
            else:
                log.exception("The lifespan failed.")


def _is_sync(function: LifespanFunction) -> bool:
    inner, _ = innermost(function)
    return inspect.isgeneratorfunction(inner)


def _enter(function: LifespanFunction, stack: contextlib.ExitStack, portal: Portal) -> Any:
    made = function()
    if is_generator(function):
        return enter(function, made, stack, portal)
    if not (hasattr(made, "__aenter__") or hasattr(made, "__enter__")):
        getattr(made, "close", lambda: None)()  # or Python would warn of a coroutine
        raise setting_error("The lifespan must yield once, or return a context manager.")
    return enter_context(made, stack, portal)
