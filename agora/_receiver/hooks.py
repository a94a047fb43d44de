"""What a receiver's owner puts round every call: middleware, and replacements for providers."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agora._errors import SchemaError
from agora._loops import Portal
from agora._receiver.masking import BadResult
from agora._receiver.pending import Pending, all_awaited
from agora._schema.functions.signature import innermost, is_generator
from agora._threads import in_thread

Provider = Callable[..., Any]
Middleware = Callable[["TaskCall", Callable[[], Any]], Any]


@dataclass(frozen=True)
class TaskCall:
    """A call as middleware sees it.

    Attributes:
        task: The id of the task, or the name of an agent's tool or of a message's handler.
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


class Origin(NamedTuple):
    """How a task came to a receiver. By default, it was added there and not included."""

    #: Goes before the task's own id.
    prefix: str = ""
    #: Those of the receivers that it was included from, outermost first.
    hooks: tuple[Hooks, ...] = ()

    def inside(self, prefix: str, hooks: Hooks) -> "Origin":
        """Return the task's origin once a receiver with those hooks has been included."""
        return Origin(prefix + self.prefix, (hooks, *self.hooks))


def through_middleware(
    middleware: Sequence[Middleware], call: TaskCall, portal: Portal, work: Callable[[Portal], Any]
) -> Any:
    """Pass a call through each middleware in order, and last to `work`. Return the result."""
    if not middleware:
        return work(portal)
    first, *rest = middleware
    results = []

    def proceed(portal: Portal) -> Any:
        results.append(through_middleware(rest, call, portal, work))
        return results[-1]

    def proceed_in_thread() -> Any:
        # The call's own thread and asyncio task are both taken up by the middleware that waits.
        with Portal() as inner:
            return proceed(inner)

    def proceed_later() -> Pending:
        return Pending("proceed", in_thread(proceed_in_thread, may_wait=True))

    with all_awaited():
        if _is_async(first):
            result = portal.resolve(first(call, proceed_later))
        else:
            result = portal.resolve(first(call, functools.partial(proceed, portal)))
    if result is None and results and results[-1] is not None:
        name = getattr(first, "__name__", type(first).__name__)
        raise BadResult(f"The task ran, but the middleware {name} did not return its result.")
    return result


def _is_async(function: Middleware) -> bool:
    inner, _ = innermost(function)
    return inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(function)
