"""Deciding whether a wait may suspend its run.

To suspend a run is to unwind its handler with an exception, and to call it again when the run
wakes. Whatever else the handler had in progress would be lost, or late. So a wait suspends only if
it is all that the handler is doing:

- It is made by the handler itself, and not by a thread or an asyncio task that the handler started.
- No step and no other wait is in progress.
- No other asyncio task that has used the run is still alive.

Any other wait keeps its thread, as in a run that never suspends.
"""

import contextvars
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from agora._runs.state.record import Run

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

#: Set on a thread that waits for an async handler, which is doing nothing else.
_acts_for_handler = contextvars.ContextVar("acts_for_handler", default=False)


class Wakeup(NamedTuple):
    """What a suspended run waits for."""

    #: When to wake at the latest.
    at: float
    #: How many controls the handler had seen. One more, and the run wakes at once.
    controls: int
    #: The child in this store that it waits for, as the handler last saw it.
    child: Run | None = None


class HandlerFlow:
    """Tells a handler's own flow of control from the others that it has started."""

    def __init__(self) -> None:
        #: Says whether the calling thread or asyncio task is the handler's own.
        self.is_current: Callable[[], bool] = lambda: False
        self._other_tasks: set[asyncio.Task[Any]] = set()

    @property
    def is_alone(self) -> bool:
        """Whether this code is the handler, or acts for it, and no task runs beside it."""
        return (self.is_current() or _acts_for_handler.get()) and not self._other_tasks

    async def hand_over(self, work: Callable[[], T]) -> Callable[[], T]:
        """Wrap work that another thread will do for the calling asyncio task."""
        import asyncio

        is_handler = self.is_current()
        if is_handler:
            await asyncio.sleep(0)  # lets a task that it has just created get as far as this
        elif task := asyncio.current_task():
            self._other_tasks.add(task)
            task.add_done_callback(self._other_tasks.discard)

        def wrapped() -> T:
            _acts_for_handler.set(is_handler)
            return work()

        return wrapped
