"""What the router needs from a route."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import Any

from agora._errors import NotExecutedError
from agora._sender.call import Call
from agora._wire.task_spec import TaskSpec


class Route(ABC):
    """A way to carry calls of one task to one target. Any number of threads may use it at once.

    Attributes:
        rung: Its name in `Sender.usage`.
        stale_at: When, by `time.monotonic`, the router should look for the route again. A stored
            binding may have been forgotten or improved by then.
    """

    rung: str
    stale_at = math.inf

    def choose(self, call: Call) -> "Route | None":
        """Return the route that should carry this call, which is usually this one.

        A costly route uses the occasion to learn a cheaper one. It returns None if the stored
        binding has changed, so that the router looks again.
        """
        return self

    @abstractmethod
    def carry(self, call: Call) -> Any:
        """Make the call, and return its result as JSON data in the sender's own form."""

    def stream(self, call: Call) -> Generator[Any, None, None]:
        """Make a call whose result is a list, and yield that in parts, as `Target.stream` does."""
        yield self.carry(call)

    def carry_some(self, calls: Sequence[Call]) -> list[Any]:
        """Make the first so many of these calls, and return each one's result or error.

        The others have not run. An error that is raised is that of the first alone.
        """
        return [self.carry(calls[0])]


class TypedRoute(Route):
    """A route that makes one request to a typed task.

    Its work has two halves, so the router can also start the task as a run, and convert the run's
    output later.
    """

    task: TaskSpec

    @abstractmethod
    def prepare(self, call: Call) -> bytes:
        """Convert the call's arguments into those of the target's task."""

    @abstractmethod
    def finish(self, call: Call, reply: Any) -> Any:
        """Convert the result of the target's task into that of the call."""

    def carry(self, call: Call) -> Any:
        return self.finish(call, call.send(self.task, self.prepare(call)))


class RouteFailedError(NotExecutedError):
    """A route's binding proved unusable before any task ran, so another route may be tried."""
