"""What `@sender.task` makes of a function."""

import contextlib
import functools
import inspect
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, Self, TypeVar, cast, overload

from agora import _threads
from agora._errors import AgoraError, ErrorCode
from agora._learning.bindings.binding import Binding
from agora._learning.definition import Definition
from agora._limits import require_count, require_positive
from agora._models.tool import Tool
from agora._runs.client.handle import RunHandle
from agora._schema.task_schema import TaskSchema
from agora._sender.call import SendOptions
from agora._sender.calling import Calling
from agora._sender.learning import review
from agora._sender.resolve import TargetSetting
from agora._targets.urls import bad_target

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

Inputs = Iterable[Mapping[str, Any]]


class RemoteTask(Generic[P, R]):
    """A task that some receiver runs. The decorated function's body is never used."""

    __name__: str

    def __init__(self, definition: Definition, calling: Calling) -> None:
        signature = definition.signature
        functools.update_wrapper(self, signature.function, updated=())
        self._definition = definition
        self._calling = calling
        self._is_async = signature.is_async
        self._extras = signature.variadic(inspect.Parameter.VAR_KEYWORD)
        injected = {signature.context, *signature.providers}
        self._python = signature.python.replace(
            parameters=[
                p
                for p in signature.python.parameters.values()
                if p.name not in injected and p.kind is not p.VAR_POSITIONAL
            ]
        )

    @property
    def schema(self) -> TaskSchema:
        return TaskSchema._trusted(*self._definition.contract.stated)

    def at(
        self,
        target: TargetSetting | None = None,
        *,
        timeout: float | None = None,
        token: str | None = None,
        idempotency_key: str | None = None,
    ) -> "BoundTask[P, R]":
        """Return this task at one target, as a function whose arguments a type checker knows.

        Args:
            target: A URL, or a `Receiver` in this process. Default: the sender's.
            timeout: Seconds for each call, in place of the sender's; for a run, its deadline.
            token: A bearer token for this target alone, in place of the sender's.
            idempotency_key: Calls with this key and the same arguments run once between them.
        """
        if timeout is not None:
            require_positive("timeout", timeout)
        return BoundTask(self, SendOptions(target, timeout, token, idempotency_key=idempotency_key))

    def __call__(self, /, *args: Any, target: TargetSetting | None = None, **kwargs: Any) -> R:
        name = self._definition.task_id
        if "target" in self._python.parameters:
            raise bad_target(f"{name} has its own parameter 'target': call {name}.at(url)(...).")
        if target is None and not self._has_default_target:
            raise bad_target(
                f"Say where {name} runs: pass target=url, call {name}.at(url)(...), "
                "or make the Sender with target=."
            )
        return self._call(args, kwargs, SendOptions(target))

    @property
    def _has_default_target(self) -> bool:
        return self._calling.default_target is not None

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], options: SendOptions) -> R:
        if self._definition.signature.is_stream and not options.start:
            return cast("R", self._stream(args, kwargs, options))
        if self._is_async:
            return cast("R", self._call_async(args, kwargs, options))
        return cast("R", self._call_now(args, kwargs, options))

    async def _call_async(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], options: SendOptions
    ) -> Any:
        import asyncio

        turns = self._calling.router(options).turns
        return await asyncio.wrap_future(
            turns.submit(lambda: self._call_now(args, kwargs, options))
        )

    def _stream(self, args: tuple[Any, ...], kwargs: dict[str, Any], options: SendOptions) -> Any:
        def parts() -> Generator[list[Any], None, None]:
            contract = self._definition.contract
            yield from self._calling.stream(contract, self._bind(args, kwargs), options)

        if self._is_async:
            return AsyncItems(parts())
        return _each(parts())

    def _call_now(self, args: tuple[Any, ...], kwargs: dict[str, Any], options: SendOptions) -> Any:
        return self._calling.call(self._definition.contract, self._bind(args, kwargs), options)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Name each argument, as Python would for the function."""
        try:
            # A missing argument is left for the schema to name.
            arguments = self._python.bind_partial(*args, **kwargs).arguments
        except TypeError as error:
            is_option = kwargs.keys() & {"timeout", "token", "idempotency_key"}
            hint = " Options for the call go in .at(url, ...)." if is_option else ""
            raise AgoraError(
                f"Invalid arguments for {self._definition.task_id}: {error}.{hint}",
                code=ErrorCode.INVALID_INPUT,
            ) from None
        if self._extras:
            arguments.update(arguments.pop(self._extras, {}))
        return arguments

    if not TYPE_CHECKING:  # or checkers would accept any misspelt name

        def __getattr__(self, name: str) -> Any:
            if name in ("start", "bind", "map"):
                if self._has_default_target:
                    return getattr(self.at(), name)
                task = self._definition.task_id
                raise AttributeError(f"Say where {task} runs: call {task}.at(url).{name}(...).")
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<agora task {self._definition.task_id}{self._python}>"


class BoundTask(Generic[P, R]):
    """A task together with its target."""

    __name__: str

    def __init__(self, task: RemoteTask[P, R], options: SendOptions) -> None:
        self.__wrapped__ = task
        self.__name__ = task._definition.task_id
        self._options = options

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.__wrapped__._call(args, kwargs, self._options)

    def bind(self) -> Binding:
        """Return how this task would be carried to its target, and learn that if need be.

        The task's own call is not made, and nothing is called unless it is known only to read.
        `print` shows the binding in plain words. It blocks, even for an `async def` stub.
        """
        task = self.__wrapped__
        call, _ = task._calling.new_call(task._definition.contract, b"", self._options)
        return review.bind(call)

    @overload
    def map(  # type: ignore[overload-overlap]
        self: "BoundTask[P, Coroutine[Any, Any, T]]",
        inputs: Inputs,
        /,
        *,
        return_exceptions: Literal[False] = False,
        concurrency: int = ...,
    ) -> AsyncIterator[T]: ...
    @overload
    def map(  # type: ignore[overload-overlap]
        self: "BoundTask[P, Coroutine[Any, Any, T]]",
        inputs: Inputs,
        /,
        *,
        return_exceptions: bool,
        concurrency: int = ...,
    ) -> AsyncIterator[T | AgoraError]: ...
    @overload
    def map(
        self,
        inputs: Inputs,
        /,
        *,
        return_exceptions: Literal[False] = False,
        concurrency: int = ...,
    ) -> Iterator[R]: ...
    @overload
    def map(
        self, inputs: Inputs, /, *, return_exceptions: bool, concurrency: int = ...
    ) -> Iterator[R | AgoraError]: ...
    def map(
        self, inputs: Inputs, /, *, return_exceptions: bool = False, concurrency: int = 16
    ) -> Any:
        """Call the task for each dict of arguments, and yield the results in the same order.

        Nothing is sent until you iterate, with `async for` if the stub is async. Inputs are read as
        they are needed. With an idempotency key, each call gets that key and its own position.

        Args:
            return_exceptions: Yield each `AgoraError` in place of its result. By default the first
                is raised, and some of the calls after it may have run.
            concurrency: How many requests may be on their way at once.
        """
        require_count("concurrency", concurrency)
        task = self.__wrapped__
        if isinstance(inputs, Mapping | str) or not isinstance(inputs, Iterable):
            raise AgoraError(
                f"map takes a list, or another iterable, with a dict of arguments for each call of "
                f"{self.__name__}. It was given a {type(inputs).__name__}.",
                code=ErrorCode.INVALID_INPUT,
            )

        def groups() -> Generator[list[Any], None, None]:
            yield from task._calling.map(
                task._definition.contract,
                iter(inputs),
                self._options,
                concurrency=concurrency,
                return_exceptions=return_exceptions,
            )

        return _threads.each_in_thread(groups()) if task._is_async else _each(groups())

    def _as_tool(self) -> Tool | None:
        """Return a task that has only written schemas, as an MCP tool does, with those schemas.

        Returns None for a stub with parameters of its own, which is served as any function is.
        """
        task = self.__wrapped__
        if task._extras is None or len(task._python.parameters) > 1:
            return None
        contract = task._definition.contract

        def call(**arguments: Any) -> Any:
            return task._call_now((), arguments, self._options)

        schemas = (contract.input_schema, contract.output_schema)
        return Tool(contract.task_id, contract.description, *schemas, call)

    @overload
    def start(  # type: ignore[overload-overlap]
        self: "BoundTask[P, Coroutine[Any, Any, T]]", /, *args: P.args, **kwargs: P.kwargs
    ) -> Coroutine[Any, Any, "RunHandle[T]"]: ...
    @overload
    def start(self, /, *args: P.args, **kwargs: P.kwargs) -> "RunHandle[R]": ...
    def start(self, /, *args: Any, **kwargs: Any) -> Any:
        """Start the task as a run, and return its handle once the receiver has accepted it.

        For an `async def` stub, await this to get the handle, and the handle to get the result.
        """
        return self.__wrapped__._call(args, kwargs, self._options._replace(start=True))


def _each(groups: Generator[list[T], None, None]) -> Generator[T, None, None]:
    with contextlib.closing(groups):
        for group in groups:
            yield from group


class AsyncItems(AsyncIterator[T]):
    """The items of a stream, for `async for`.

    To a type checker, an `async def` stub with no `yield` returns a coroutine. So this may also be
    awaited, which gives it back.
    """

    def __init__(self, parts: Generator[list[T], None, None]) -> None:
        self._items = _threads.each_in_thread(parts)

    def __await__(self) -> Generator[Any, None, Self]:
        yield from ()
        return self

    def __anext__(self) -> Awaitable[T]:
        return anext(self._items)

    async def aclose(self) -> None:
        """Stop the stream."""
        await self._items.aclose()
