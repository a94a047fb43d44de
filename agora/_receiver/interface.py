"""What a server of any protocol needs from the tasks behind it.

A server is an adapter on `TaskService`. For each request it calls `authenticate`, translates the
request into one of the other three methods, and translates the result or the error back.
"""

import contextvars
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from agora import _tracing
from agora._errors import ErrorCode, NotExecutedError
from agora._receiver.item_pipe import ItemPipe
from agora._runs.client.interface import RunClient
from agora._wire.task_spec import TaskSpec

T = TypeVar("T")


@dataclass(frozen=True)
class Requester:
    """Whoever made one request, as `TaskService.authenticate` found.

    Attributes:
        name: What the receiver's `auth` called them, or None if there is no name to know.
        headers: The request's headers, which hold its credentials and its parent span.
        variables: The context variables that the request's code starts from. They include
            whatever the auth function set.
        claims: What else `auth` found out about them.
    """

    name: str | None
    headers: Mapping[str, str] = field(repr=False)
    variables: contextvars.Context = field(repr=False, default_factory=contextvars.copy_context)
    claims: Mapping[str, Any] = field(repr=False, default_factory=dict)

    def run(self, work: Callable[[], T], *, span: str | None) -> T:
        """Do this caller's work, in a server span of that name if one is given.

        The work gets its own copy of the context variables, so no later request sees what it sets.
        """

        def traced() -> T:
            if span is None:
                return work()
            with _tracing.rpc(span, "server", self.headers):
                return work()

        return self.variables.copy().run(traced)


class CallOptions(NamedTuple):
    """How to make one plain call."""

    #: For how many seconds the caller will wait.
    timeout: float | None = None
    #: Calls by one caller with the same key run the task once, and all get its result.
    idempotency_key: str | None = None
    #: For a stream, takes the items as they are made, in place of the result.
    pipe: ItemPipe | None = None


class TaskService(Protocol):
    """The one entry to a set of served tasks. Every error that it raises is fit for the caller."""

    def authenticate(self, headers: Mapping[str, str]) -> Requester:
        """Find out who sent a request, or refuse it. `headers` must ignore the case of names."""

    def tasks(self, caller: Requester) -> Sequence[TaskSpec]:
        """List the tasks as they are now."""

    def call(
        self, task: TaskSpec, arguments: Any, caller: Requester, options: CallOptions
    ) -> bytes:
        """Call a task with JSON data, wait for it, and return its result as JSON text."""

    def runs(self, caller: Requester) -> RunClient:
        """Return the caller's way to start, watch and control its own runs."""


def too_large(limit: int) -> NotExecutedError:
    """Make the error for a request that is too large. Each server measures its own requests."""
    return NotExecutedError(
        f"The request is over this receiver's limit of {limit:,} bytes (Limits.max_request_bytes).",
        code=ErrorCode.TOO_LARGE,
        status=413,
    )
