"""The sandbox's processes, and the sessions that are kept open in them between calls."""

import ctypes
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic_monty import ExternalResult, Monty, MontyError, MontySession

from agora._limits import MIB

SECONDS = 2
MEMORY_BYTES = 128 * MIB
MAX_RUNNING = 64
MAX_KEPT = 8
WAIT_SECONDS = 30
#: A session is closed once it has worked this long, since all its calls share the time limit.
KEPT_FOR_SECONDS = 0.05

# Between calls a session is paused in `__give`. No stateless routine can spell these names.
_GIVE = "__give"
_LOOP = f"\nwhile True: __values.append({_GIVE}(run(__values.pop())))"
# A session that has ended is quicker to close than a paused one.
_ONCE = "\nrun(__values.pop())"


class Host(Protocol):
    """The routine's one function."""

    name: str
    #: Spent in it so far.
    seconds: float

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ExternalResult: ...
    def rewind(self, setback: Exception) -> None: ...


@dataclass(slots=True)
class _Open:
    key: Hashable
    session: MontySession
    paused: Any = None
    worked: float = 0


class Interpreters:
    """Never closed: the processes end when this one does, with their pipes."""

    def __init__(self, monty: Any) -> None:
        self.Failure: type[MontyError] = monty.MontyError
        self._pool: Monty = monty.Monty(
            max_processes=MAX_RUNNING + MAX_KEPT,
            checkout_timeout=WAIT_SECONDS,
            request_timeout=SECONDS * 5,
        ).__enter__()
        self._lock = threading.Lock()
        #: The latest first.
        self._kept: list[_Open] = []
        #: While a call waits for a process, no session is kept, or later calls would pass it.
        self._waiting: set[Host] = set()
        # A forked child that closed or freed its copy would hang, or end its parent's processes.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def run(self, code: str, value: Any, host: Host, key: Hashable) -> Any:
        """Calls with one key may share a session, and so must have the same code.

        With None, the session is this call's alone. Raises TimeoutError if no process comes free.
        """
        if kept := self._take(key):
            try:
                return self._call(kept, code, value, host)
            except self.Failure as error:
                if kept.worked >= SECONDS:
                    raise
                # The session may be to blame: full of earlier garbage, or ended while idle.
                host.rewind(error)
                key = None
        session = self._pool.checkout(
            limits={"max_feed_duration_secs": SECONDS, "max_memory": MEMORY_BYTES},
            os_policy={"sleep": "zero"},
        )
        try:
            self._waiting.add(host)
            session.__enter__()
        finally:
            self._waiting.discard(host)
        return self._call(_Open(key, session), code, value, host)

    def _take(self, key: Hashable) -> _Open | None:
        with self._lock:
            for index, kept in enumerate(self._kept):
                if kept.key == key:
                    return self._kept.pop(index)
        return None

    def _call(self, used: _Open, code: str, value: Any, host: Host) -> Any:
        spent: _Open | None = used
        try:
            output = _drive(used, code, value, host)
            if used.key is not None and used.worked < KEPT_FOR_SECONDS and not self._waiting:
                with self._lock:
                    spent = None
                    self._kept.insert(0, used)
                    if len(self._kept) > MAX_KEPT:
                        spent = self._kept.pop()
            return output
        finally:
            if spent is not None:
                spent.session.__exit__(None, None, None)


def _drive(used: _Open, code: str, value: Any, host: Host) -> Any:
    began = time.perf_counter() - host.seconds
    try:
        if used.paused is None:
            step: Any = used.session.feed_start(
                code + (_ONCE if used.key is None else _LOOP),
                inputs={"__values": [value]},
                external_lookup={host.name: _nothing},  # so that the name is found
                print_callback=_nothing,
            )
        else:
            step = used.paused.resume({"return_value": value})
        while hasattr(step, "resume_auto"):
            name = getattr(step, "function_name", None)
            if name == host.name:
                step = step.resume(host.call(step.args, step.kwargs))
            elif name == _GIVE and used.key is not None:
                used.paused = step
                return step.args[0]
            else:  # an unknown name, or a file: monty refuses it
                step = step.resume_auto()
        return step.output
    finally:
        used.worked += time.perf_counter() - host.seconds - began


def _nothing(*_: Any) -> None:
    pass
