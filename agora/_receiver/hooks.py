"""What a receiver's owner puts round every call: middleware, and replacements for providers."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agora._errors import SchemaError
from agora._loops import Portal
from agora._receiver.masking import BadResult
from agora._receiver.pending import Pending, all_awaited
from agora._schema.functions.signature import is_generator
from agora._threads import threads

Provider = Callable[..., Any]
Middleware = Callable[["TaskCall", Callable[[], Any]], Any]


@dataclass(frozen=True)
class TaskCall:
    """A call as middleware sees it.

    Attributes:
        task: The id of the task, or the name of an agent's tool or of a message's handler.
            It has no prefix from outside the middleware's own receiver.
        arguments: The checked arguments, by the names of the function's parameters. The function
            gets any change that is made to them.
        caller: The name that the receiver's `auth` gave the caller, or None without `auth`.
        claims: What else `auth` found out about the caller.
    """

    task: str
    arguments: dict[str, Any]
    caller: str | None
    claims: Mapping[str, Any]


@dataclass(eq=False)
class Hooks:
    """The hooks of one receiver. A task that was included has those of two, or more."""

    #: Whether the receiver has `auth`.
    names_callers: bool = False
    middleware: list[Middleware] = field(default_factory=list)
    overrides: dict[Provider, Provider] = field(default_factory=dict)
    #: While the receiver is up, what each of its lifespans has yielded.
    lifespan_values: dict[Provider, Any] = field(default_factory=dict)

    def add_middleware(self, function: Middleware) -> None:
        try:
            inspect.signature(function).bind("call", "proceed")
        except TypeError:
            raise SchemaError("Middleware is a function of two arguments: call, proceed.") from None
        if is_generator(function):
            raise SchemaError("Middleware does not yield. It returns what proceed() returns.")
        self.middleware.append(function)


class Level(NamedTuple):
    """One receiver's hooks, and the id by which that receiver knows a task."""

    hooks: Hooks
    task_id: str


@dataclass(frozen=True)
class Origin:
    """How a task came to a receiver. By default, it was added there and not included."""

    #: The prefix and the hooks of each receiver that it was included from, outermost first.
    inclusions: tuple[tuple[str, Hooks], ...] = ()

    @property
    def prefix(self) -> str:
        """What goes before the task's own id."""
        return "".join(prefix for prefix, _ in self.inclusions)

    def inside(self, prefix: str, hooks: Hooks) -> "Origin":
        """Return the task's origin once a receiver with those hooks has been included."""
        return Origin(((prefix, hooks), *self.inclusions))

    def levels(self, task_id: str) -> Iterator[Level]:
        """Yield the level of each included receiver, given the id under which a task is served."""
        for prefix, hooks in self.inclusions:
            task_id = task_id.removeprefix(prefix)
            yield Level(hooks, task_id)


#: The origin of a task that was not included.
OWN = Origin()


def through_middleware(
    chain: Sequence[tuple[Middleware, TaskCall]], portal: Portal, work: Callable[[Portal], Any]
) -> Any:
    """Pass a call through each middleware in order, and last to `work`. Return the result."""
    if not chain:
        return work(portal)
    (first, call), *rest = chain
    proceed = _Proceed(portal, lambda portal: through_middleware(rest, portal, work))
    try:
        with all_awaited():
            returned = first(call, proceed)
            proceed.is_async = inspect.isawaitable(returned)
            result = portal.resolve(returned)
    finally:
        proceed.abandon_unfinished()
    if result is None and proceed.gave_result:
        name = getattr(first, "__name__", type(first).__name__)
        raise BadResult(f"The task ran, but the middleware {name} did not return its result.")
    return result


class _Proceed:
    """The `proceed` that one middleware is given for one call."""

    def __init__(self, portal: Portal, rest: Callable[[Portal], Any]) -> None:
        self.is_async = False
        self.gave_result = False
        self._portal = portal
        self._rest = rest
        self._started: dict[Future[Any], Portal] = {}

    def __call__(self) -> Any:
        if self.is_async:
            return Pending("proceed", self._in_thread())
        return self._go_on(self._portal)

    def _go_on(self, portal: Portal) -> Any:
        result = self._rest(portal)
        self.gave_result = result is not None
        return result

    async def _in_thread(self) -> Any:
        """Go on in another thread and asyncio task, since the middleware holds the call's own."""
        import asyncio

        inner = Portal()

        def go_on() -> Any:
            with inner:
                return self._go_on(inner)

        future = threads().submit(go_on, may_wait=True)
        self._started[future] = inner
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            inner.abandon()
            raise

    def abandon_unfinished(self) -> None:
        """Roll back whatever the middleware has stopped waiting for, and wait for it to end."""
        for future, portal in list(self._started.items()):
            if not future.done() and not portal.is_abandoned:
                portal.abandon()
            wait([future])
