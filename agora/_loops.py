"""Running a user's async code from Agora's threads.

All the async code of one receiver runs on one event loop, so that a pool or a lock that was made
at start-up works in every task. That is the loop of the ASGI server if there is one, and otherwise
a loop that this process keeps on a thread of its own. `use_loop` says which.

A thread reaches the loop through a `Portal`, which is one asyncio task that awaits whatever the
thread hands it. One call uses one portal. So a provider is cleaned up in the asyncio task in which
it was entered, as cancel scopes and context variables require.
"""

import contextlib
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from agora._threads import shared, start_thread

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

P = ParamSpec("P")
T = TypeVar("T")

#: Is given a function that cancels an awaitable. Any thread may call that.
CancelBy = Callable[[Callable[[], None]], None]

_chosen_loop: contextvars.ContextVar["asyncio.AbstractEventLoop | None"] = contextvars.ContextVar(
    "loop", default=None
)
#: The thread of the loop on which this context's async code runs.
_loop_thread: contextvars.ContextVar[threading.Thread | None] = contextvars.ContextVar(
    "loop_thread", default=None
)
#: Whether that loop's thread is waiting for this one.
_is_awaited_by_loop = contextvars.ContextVar("is_awaited_by_loop", default=False)
_UNSET: Any = object()

#: For how long a portal whose asyncio task was cancelled still takes clean-ups.
CLEAN_UP_SECONDS = 30


class CoroutineCancelled(RuntimeError):
    """The awaitable that a portal was given was cancelled."""


def use_loop(loop: "asyncio.AbstractEventLoop | None") -> None:
    """Have this context's portals lead to a loop. None means the process's own."""
    _chosen_loop.set(loop)


def on_task_loop() -> bool:
    """Return whether this code is part of an async task, and so must not block."""
    return _loop_thread.get() is threading.current_thread()


def is_loop_blocked() -> bool:
    """Return whether this is blocking code for which an async task waits, and its loop with it."""
    return on_task_loop() or _is_awaited_by_loop.get()


def for_other_thread(work: Callable[P, T]) -> Callable[P, T]:
    """Wrap work for which this thread will wait, so that it knows if that blocks a loop."""
    is_blocked = is_loop_blocked()

    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        _is_awaited_by_loop.set(is_blocked)
        return work(*args, **kwargs)

    return wrapped


def running_loop() -> "asyncio.AbstractEventLoop | None":
    """Return the event loop that is running on this thread, if there is one."""
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def wait_for(awaitable: Awaitable[T]) -> T:
    """Block until an awaitable is done, and return its result."""
    with Portal() as portal:
        result: T = portal.resolve(awaitable)
        return result


class _Job:
    """One awaitable on its way through a portal."""

    def __init__(self, awaitable: Awaitable[Any]) -> None:
        from concurrent.futures import Future

        self.awaitable = awaitable
        self.outcome: Future[Any] = Future()
        #: The context variables of the thread that waits, and then those that the awaitable set.
        self.variables = dict(contextvars.copy_context())
        self.is_cancelled = False
        #: The portal's task, while that is awaiting this job.
        self.task: asyncio.Task[Any] | None = None

    def cancel(self) -> None:
        if self.task is None:
            self.fail(CoroutineCancelled("The coroutine was cancelled."))
        elif not self.is_cancelled:
            self.is_cancelled = True
            self.task.cancel()

    def fail(self, error: BaseException) -> None:
        from concurrent.futures import InvalidStateError

        if self.task is None and not self.outcome.done() and inspect.iscoroutine(self.awaitable):
            self.awaitable.close()  # or Python would warn that it was never awaited
        with contextlib.suppress(InvalidStateError):  # it has ended already
            self.outcome.set_exception(error)


class Portal:
    """Awaits things for one thread, in one asyncio task. It costs nothing until it is first used.

    Context variables pass both ways, as if the thread had run the async code itself.

    Args:
        on_cancelled: Called if the asyncio task is cancelled between two awaitables: by a task
            group or a timeout that is still open in it, or because the loop is ending.

    Attributes:
        is_abandoned: Whether `abandon` has been called.
    """

    def __init__(self, on_cancelled: Callable[[], None] = lambda: None) -> None:
        self.is_abandoned = False
        self._on_cancelled = on_cancelled
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        self._thread = threading.current_thread()
        return self

    def __exit__(self, *_: object) -> None:
        if self._loop is not None:
            self._on_loop(self._jobs.put_nowait, None)

    def resolve(self, value: Any, cancel_by: CancelBy | None = None) -> Any:
        """Return the result of an awaitable, and any other value as it is."""
        if not inspect.isawaitable(value):
            return value
        job = _Job(value)
        self._latest = job
        if self._loop is None:
            self._open(job)
        else:
            self._on_loop(self._jobs.put_nowait, job)
        if self._serving.done():
            self._fail_latest()
        if cancel_by is not None:
            cancel_by(lambda: self._on_loop(job.cancel))
        result = job.outcome.result()
        for variable, setting in job.variables.items():
            variable.set(setting)
        return result

    def is_current(self) -> bool:
        """Return whether the calling code is on this portal's thread, or in its asyncio task."""
        if not on_task_loop():
            return self._thread is threading.current_thread()
        import asyncio

        return self._loop is not None and self._latest.task is asyncio.current_task()

    def abandon(self) -> None:
        """Say that nobody waits for this thread's work, and cancel what it is awaiting."""
        self.is_abandoned = True
        if self._loop is not None:
            self._on_loop(self._latest.cancel)

    def _open(self, first: _Job) -> None:
        import asyncio

        self._jobs: asyncio.Queue[_Job | None] = asyncio.Queue()
        self._jobs.put_nowait(first)
        loop = _chosen_loop.get() or shared.once(_start_lasting_loop)
        # Async code may make a blocking call to an async task. Its own loop cannot run that.
        is_blocked = is_loop_blocked() or loop is running_loop()
        self._loop = asyncio.new_event_loop() if is_blocked else loop
        self._serving: Future[None] = asyncio.run_coroutine_threadsafe(self._serve(), self._loop)
        self._serving.add_done_callback(lambda _: self._fail_latest())
        if is_blocked:
            start_thread("agora-nested-task", _run_until, self._loop, self._serving)

    def _on_loop(self, work: Callable[..., object], *arguments: Any) -> None:
        assert self._loop is not None
        with contextlib.suppress(RuntimeError):  # the loop has closed, which has ended the portal
            self._loop.call_soon_threadsafe(work, *arguments)

    def _fail_latest(self) -> None:
        self._latest.fail(CoroutineCancelled("The event loop has stopped."))

    async def _serve(self) -> None:
        import asyncio

        was_cancelled = False
        while True:
            try:
                job = await self._jobs.get()
            except asyncio.CancelledError:
                if not was_cancelled:  # What was entered in this task must still be left in it.
                    was_cancelled = True
                    loop = asyncio.get_running_loop()
                    loop.call_later(CLEAN_UP_SECONDS, self._jobs.put_nowait, None)
                    self._on_cancelled()
                continue
            if job is None:
                return
            if not job.outcome.done():
                await self._do(job)

    async def _do(self, job: _Job) -> None:
        import asyncio

        for variable, setting in job.variables.items():
            variable.set(setting)
        _chosen_loop.set(self._loop)
        _loop_thread.set(threading.current_thread())
        _is_awaited_by_loop.set(False)
        before = contextvars.copy_context()
        task = asyncio.current_task()
        assert task is not None
        job.task = task
        try:
            result = await job.awaitable
        except asyncio.CancelledError:
            job.fail(CoroutineCancelled("The coroutine was cancelled."))
        except (SystemExit, KeyboardInterrupt) as error:
            job.fail(RuntimeError(f"The coroutine raised {error!r}."))
        except BaseException as error:
            job.fail(error)
        else:
            job.variables = _set_since(before)
            job.outcome.set_result(result)
        job.task = None
        if job.is_cancelled:
            task.uncancel()


def _set_since(before: contextvars.Context) -> dict[contextvars.ContextVar[Any], Any]:
    return {
        variable: setting
        for variable, setting in contextvars.copy_context().items()
        if before.get(variable, _UNSET) is not setting
    }


def _start_lasting_loop() -> "asyncio.AbstractEventLoop":
    """Start the process's own event loop, on a thread of its own."""
    import asyncio

    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:  # asyncio stops a loop when any task on it raises one of these
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    start_thread("agora-async-tasks", run)
    return loop


def _run_until(loop: "asyncio.AbstractEventLoop", end: "Future[None]") -> None:
    """Run a new event loop on this thread until a future is done, and close it."""
    import asyncio

    async def wait() -> None:
        await asyncio.wrap_future(end)

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(wait())
