"""One execution of a user's function, with all that surrounds it.

From the outside in, the layers are these. An exception passes out through all of them as it is.

1. Middleware, which may refuse the call or replace its result.
2. The providers. They are cleaned up before the middleware goes on, so it sees a failed commit.
3. The function, and the check of its result. That comes before the clean-up, so a result that
   cannot be sent is rolled back.

A stream is the same, with the whole of its generator as the third layer.
"""

import contextlib
import functools
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterator, Sequence
from typing import Any, Protocol

from agora import _json
from agora._errors import ErrorCode, TaskError
from agora._loops import CancelBy, CoroutineCancelled, Portal
from agora._receiver.context import Context
from agora._receiver.dependencies import Dependencies, call_with
from agora._receiver.hooks import Level, Provider, TaskCall, through_middleware
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.masking import BadResult
from agora._receiver.pending import all_awaited
from agora._runs.worker.execution import current
from agora._schema.codecs import unset
from agora._schema.codecs.python_values import refuse_iterators
from agora._schema.functions.signature import Signature

_END: Any = object()


class Invocable(Protocol):
    """What an invocation needs of a `TaskHandler`."""

    signature: Signature
    providers: dict[Provider, Signature | None]

    def encode(self, value: Any) -> bytes:
        """Check a result, and return it as JSON text. Raises BadResult."""

    def require_room(self, size: int) -> None:
        """Raise BadResult if a result of that many bytes cannot be sent."""


class Invocation:
    """Carries out one call of one task.

    Args:
        instance: The `self`, if the function is a method of an addressed task.
        pipe: Takes a stream's items. Without one, they are gathered into a list.
    """

    def __init__(
        self,
        task: Invocable,
        levels: Sequence[Level],
        context: Context,
        instance: Sequence[object],
        pipe: ItemPipe | None,
    ) -> None:
        self._task = task
        self._levels = levels
        self._hooks = [level.hooks for level in levels]
        self._has_middleware = any(hooks.middleware for hooks in self._hooks)
        self._context = context
        self._instance = instance
        self._pipe = pipe
        self._execution = current.get()
        #: The function's own result as JSON, once it has completed.
        self._result: bytes | None = None
        self._has_begun_stream = False

    def run(self, task_id: str, arguments: dict[str, Any]) -> bytes:
        """Make the call with checked arguments, and return its result as JSON text."""
        chain = [
            (middleware, TaskCall(known_as, arguments, self._context.caller, self._context.claims))
            for hooks, known_as in self._levels
            for middleware in hooks.middleware
        ]
        with Portal() as portal:
            value = through_middleware(chain, portal, functools.partial(self._execute, arguments))
        is_stream = self._task.signature.is_stream
        if self._has_middleware and not is_stream:  # it may have changed the value, even in place
            return self._task.encode(value)
        if self._result is None or (is_stream and value is not None):
            raise BadResult(f"Middleware cannot replace the stream {task_id}, or hide its failure.")
        return self._result

    def _execute(self, arguments: dict[str, Any], portal: Portal) -> Any:
        """Run the function between its providers. Return its value, or None for a stream."""
        task = self._task
        execution = self._context._execution
        if execution is not None and not execution.gate.is_in_step:
            execution.flow.is_current = portal.is_current
        with contextlib.ExitStack() as stack:
            dependencies = Dependencies(task.providers, self._hooks, self._context, stack, portal)
            arguments = {**arguments, **dependencies.arguments_for(task.signature)}
            _require_awaited(portal)
            with all_awaited():
                value = self._resolve(call_with(task.signature, arguments, *self._instance), portal)
                if task.signature.is_stream:
                    result = self._stream(value, portal)
            if task.signature.is_stream:
                value = None
            else:
                result = task.encode(value)
            _require_awaited(portal)
            if task.providers and self._execution and self._execution.stop.was_seen:
                self._execution.stop.check()  # the run will not complete, so nothing may commit
        self._result = result
        if self._has_middleware and _holds_iterator(value):
            return _json.loads(result)  # encoding it has used it up
        return value

    def _resolve(self, value: Any, portal: Portal) -> Any:
        """Wait for a coroutine. Unlike a thread, it is cancelled with its run or its stream."""
        cancel_by: CancelBy | None = None
        callbacks: list[Callable[[], None]] = []
        execution = self._execution
        if self._pipe is not None:
            cancel_by = self._pipe.when_closed
        elif execution is not None:

            def cancel_by(cancel: Callable[[], None]) -> None:
                callbacks.append(cancel)
                execution.stop.add_callback(cancel)

        try:
            return portal.resolve(value, cancel_by)
        except CoroutineCancelled:
            self._require_wanted()
            raise
        finally:
            if execution is not None and callbacks:
                execution.stop.remove_callback(callbacks[0])

    def _require_wanted(self) -> None:
        """Raise if nobody wants the rest of the work."""
        if self._pipe is not None:
            self._pipe.require_reader()
        elif self._execution is not None:
            self._execution.stop.check()
        elif self._context.cancelled:
            raise TaskError("The caller's timeout passed.", code=ErrorCode.TIMED_OUT)

    def _stream(self, source: Any, portal: Portal) -> bytes:
        """Check each item, and send it. Return, as a JSON array, those that had nowhere to go."""
        if self._has_begun_stream:
            raise BadResult("Middleware cannot repeat a stream whose first item has been sent.")
        gathered = []
        size = 0
        with self._items_of(source, portal) as items:
            for item in items:
                text = self._task.encode([item])
                if self._pipe is not None:
                    self._has_begun_stream = True
                    self._pipe.put(text)
                else:
                    size += len(text) - 1
                    self._task.require_room(size)
                    gathered += unset.loads(text)
                self._require_wanted()
                _require_awaited(portal)
        # A generator that has seen `ctx.cancelled` ends early, which must not look like its end.
        self._require_wanted()
        return unset.fitted(unset.marked_text(_json.dumps(gathered), unset.outline_of(gathered)))

    @contextlib.contextmanager
    def _items_of(self, source: Any, portal: Portal) -> Iterator[Iterator[Any]]:
        """Give a generator, sync or async, as a plain iterator, and close it afterwards."""
        if isinstance(source, AsyncIterable):
            source = aiter(source)
            items = self._each_awaited(source, portal)
        else:
            items = iter(source)
        try:
            yield items
        finally:
            if close := getattr(source, "aclose", None) or getattr(source, "close", None):
                portal.resolve(close())

    def _each_awaited(self, source: AsyncIterator[Any], portal: Portal) -> Iterator[Any]:
        while (item := self._resolve(anext(source, _END), portal)) is not _END:
            yield item


def _require_awaited(portal: Portal) -> None:
    """Raise if the middleware has stopped waiting, so that the providers roll back."""
    if portal.is_abandoned:
        raise TaskError("The middleware stopped waiting for the task.", code=ErrorCode.CANCELLED)


def _holds_iterator(value: Any) -> bool:
    try:
        refuse_iterators(value)
    except _json.BadValue:
        return True
    return False
