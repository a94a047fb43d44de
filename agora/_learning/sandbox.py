"""Running a model's code, with no files, no network, and one function that we give it."""

import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from agora import _json, _threads
from agora._errors import AgoraError, ErrorCode, Refusal, printable
from agora._learning import forked
from agora._learning.stateless import is_stateless

if TYPE_CHECKING:
    from pydantic_monty import ExternalResult

    from agora._learning.interpreters import Interpreters

MAX_CODE_CHARS = 20_000


class RoutineFailed(Exception):
    """The routine itself is at fault: it raised, ran too long, or gave something unusable."""


class _Host:
    """The routine's one function. It acts once, even if the routine has to be run again."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name, self._function = name, function
        self.seconds = 0.0
        #: Each call's arguments and outcome.
        self.made: list[tuple[Any, ExternalResult]] = []
        #: Why the routine is being run again.
        self.setback = ""
        self._position = 0

    def rewind(self, setback: Exception) -> None:
        self.setback, self._position = printable(setback, 300), 0

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "ExternalResult":
        if self._position == len(self.made):
            self.made.append(((args, kwargs), self._act(args, kwargs)))
        elif self.made[self._position][0] != (args, kwargs):
            raise RoutineFailed(self.setback)
        self._position += 1
        return self.made[self._position - 1][1]

    def _act(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "ExternalResult":
        began = time.perf_counter()
        try:
            return {"return_value": self._function(*args, **kwargs)}
        except (AgoraError, RoutineFailed):
            raise
        except Exception as error:
            return {"exception": error}
        finally:
            self.seconds += time.perf_counter() - began


def run_routine(
    code: str, value: Any, name: str, function: Callable[..., Any], peer: Hashable = None
) -> Any:
    """Call the routine's `run(value)`, in which `name` is `function`.

    An AgoraError, RoutineFailed or interrupt from `function` is final: the routine cannot catch it
    and go on. Any other exception is raised inside the routine.

    Calls share a session only if the routine is stateless and they name the same `peer`.
    """
    interpreters, host = _threads.shared.once(_interpreters), _Host(name, function)
    reusable = peer is not None and len(code) <= MAX_CODE_CHARS and is_stateless(code)
    try:
        output = interpreters.run(code, value, host, (peer, name, code) if reusable else None)
    except interpreters.Failure as error:
        raise RoutineFailed(printable(error, 300)) from None
    except TimeoutError:
        if host.made:  # a refusal would say that nothing ran
            raise RoutineFailed(host.setback) from None
        raise Refusal(
            "Every sandbox is busy.", code=ErrorCode.OVERLOADED, status=503, retryable=True
        ) from None
    return plain(output)


def _interpreters() -> "Interpreters":
    from agora._learning.interpreters import Interpreters

    return Interpreters(forked.monty())


def plain(value: Any) -> Any:
    if type(value) is str:  # the sandbox holds only valid text
        return value
    try:
        return _json.loads(_json.dumps(value))
    except _json.BadValue as error:
        raise RoutineFailed(f"it gave a value that is not JSON: {error}") from None
