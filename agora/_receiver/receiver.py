"""The public face of the serving end."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, Unpack, overload

from agora._limits import Limits
from agora._receiver.auth import Auth, Authenticator
from agora._receiver.dispatch import Dispatcher
from agora._receiver.handler import TaskHandler
from agora._receiver.registry import Registry
from agora._schema.contract import Overrides, TaskOptions, build_contract
from agora._schema.signature import read_signature
from agora._wire.exchange import HttpReply, HttpRequest

F = TypeVar("F", bound=Callable[..., Any])


class Receiver:
    """A set of tasks. Decorate functions with it, then serve it with `ReceiverServer`.

    Args:
        name: Shown in messages.
        tools: Functions to serve, as if each had been decorated.
        auth: `{bearer token: caller name}`, or a function from a request's headers to a caller
            name or None. Without it, anyone who can reach the receiver may call.
        limits: Sizes and counts beyond which requests are refused.
    """

    def __init__(
        self,
        *,
        name: str = "receiver",
        tools: Iterable[Callable[..., Any]] = (),
        auth: Auth | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.name = name
        self._limits = limits or Limits()
        self._auth = None if auth is None else Authenticator(auth)
        self._registry = Registry()
        self._dispatcher = Dispatcher(self._registry, self._auth, self._limits)
        for tool in tools:
            self.task(tool)

    @overload
    def task(self, function: F, /, **options: Unpack[TaskOptions]) -> F: ...
    @overload
    def task(self, /, **options: Unpack[TaskOptions]) -> Callable[[F], F]: ...
    def task(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        task_id: str | None = None,
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
    ) -> Any:
        """Serve a function as a task, and hand it back unchanged. `@receiver` does the same.

        Each keyword replaces what the function's name, docstring or annotations say.
        """

        def register(function: F) -> F:
            signature = read_signature(function)
            overrides = Overrides(description, input_schema, output_schema)
            self._registry.add(
                TaskHandler(signature, build_contract(signature, overrides, task_id))
            )
            return function

        return register if function is None else register(function)

    __call__ = task

    def _respond(self, request: HttpRequest) -> HttpReply:
        return self._dispatcher.respond(request)
