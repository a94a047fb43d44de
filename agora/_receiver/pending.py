"""What async code is given to await. Forgetting to must not pass for an approval."""

import contextlib
import contextvars
from collections.abc import Coroutine, Generator, Iterator
from typing import Any

from agora._errors import ErrorCode, TaskError

_unstarted: contextvars.ContextVar[dict[int, "Pending"]] = contextvars.ContextVar("unstarted")


class Pending(Coroutine[Any, Any, Any]):
    """A coroutine that fails if it is tested, compared with text, or never awaited."""

    def __init__(self, method: str, coroutine: Coroutine[Any, Any, Any]) -> None:
        self._method = method
        self._coroutine = coroutine
        self._unstarted = _unstarted.get({})
        self._unstarted[id(self)] = self

    def _started(self) -> Coroutine[Any, Any, Any]:
        self._unstarted.pop(id(self), None)
        return self._coroutine

    def __await__(self) -> Generator[Any, None, Any]:
        return self._started().__await__()

    def send(self, value: Any) -> Any:
        return self._started().send(value)

    def throw(self, *error: Any) -> Any:
        return self._started().throw(*error)

    def close(self) -> None:
        self._started().close()

    def forgotten(self) -> TaskError:
        """Close the coroutine, and return the error which says that it was not awaited."""
        self.close()
        return TaskError(
            f"{self._method}(...) did not happen: in an async def, it must be awaited.",
            code=ErrorCode.INVALID_OUTPUT,
        )

    def __bool__(self) -> bool:
        raise self.forgotten()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            raise self.forgotten()
        return self is other

    __hash__ = object.__hash__


@contextlib.contextmanager
def all_awaited() -> Iterator[None]:
    """Raise at the end of the block if a `Pending` that was made in it was never awaited."""
    unstarted: dict[int, Pending] = {}
    token = _unstarted.set(unstarted)
    try:
        yield
    finally:
        _unstarted.reset(token)
    if errors := [pending.forgotten() for pending in list(unstarted.values())]:
        raise errors[0]
