"""Running a model's code, with no files, no network, and one function that we give it."""

import atexit
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agora import _json, _threads
from agora._errors import AgoraError, ErrorCode, Refusal, printable
from agora._limits import MIB

if TYPE_CHECKING:
    import pydantic_monty

SECONDS = 2
MEMORY_BYTES = 128 * MIB
MAX_PROCESSES = 64
WAIT_SECONDS = 30
MAX_CODE_CHARS = 20_000


class RoutineFailed(Exception):
    """The routine itself is at fault: it raised, ran too long, or gave something unusable."""


def _pool() -> "pydantic_monty.Monty":
    import pydantic_monty

    pool = pydantic_monty.Monty(
        max_processes=MAX_PROCESSES, checkout_timeout=WAIT_SECONDS, request_timeout=SECONDS * 5
    ).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def run_routine(code: str, value: Any, name: str, host: Callable[..., Any]) -> Any:
    """Call the routine's `run(value)`, in which `name` is `host`, in a session of its own.

    An AgoraError or RoutineFailed from `host` is final: the routine cannot catch it and go on.
    Any other exception is raised inside the routine.
    """
    import pydantic_monty

    fatal: list[Exception] = []

    def guarded(*args: Any, **kwargs: Any) -> Any:
        if not fatal:
            try:
                return host(*args, **kwargs)
            except (AgoraError, RoutineFailed) as error:
                fatal.append(error)
        raise RuntimeError("The call failed.")

    try:
        with _threads.shared.once(_pool).checkout(
            limits={"max_feed_duration_secs": SECONDS, "max_memory": MEMORY_BYTES},
            os_policy={"sleep": "zero"},
        ) as session:
            output = session.feed_run(
                code + "\nrun(_value)",
                inputs={"_value": value},
                external_lookup={name: guarded},
                print_callback=lambda *_: None,
            )
    except pydantic_monty.MontyError as error:
        fatal.append(RoutineFailed(printable(error, 300)))
    except TimeoutError:
        raise Refusal(
            "Every sandbox is busy.", code=ErrorCode.OVERLOADED, status=503, retryable=True
        ) from None
    if fatal:
        raise fatal[0]
    return plain(output)


def plain(value: Any) -> Any:
    if type(value) is str:  # the sandbox holds only valid text
        return value
    try:
        return _json.loads(_json.dumps(value))
    except _json.BadValue as error:
        raise RoutineFailed(f"it gave a value that is not JSON: {error}") from None
