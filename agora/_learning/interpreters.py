"""The sandbox's processes, and the sessions that are kept open in them between calls."""

import ctypes
import threading
import time
from collections.abc import Hashable
from typing import Any, Protocol

from pydantic_monty import Monty, MontyError, MontySession

from agora._limits import MIB

SECONDS = 2
MEMORY_BYTES = 128 * MIB
MAX_RUNNING = 64
MAX_KEPT = 8
WAIT_SECONDS = 30
#: A session is closed once it has worked this long, so that an idle one holds little garbage.
KEPT_FOR_SECONDS = 0.01
# The value does not stay in the session, and no stateless routine can spell this name.
_CALL = "run(__values.pop())"


class Host(Protocol):
    """The routine's one function."""

    name: str
    seconds: float
    fatal: BaseException | None

    def call(self, *args: Any, **kwargs: Any) -> Any: ...
    def rewind(self, setback: Exception) -> None: ...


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
        #: The latest first, each with its key and the seconds that it has worked.
        self._kept: list[tuple[Hashable, MontySession, float]] = []
        #: While a call waits for a process, no session is kept, or later calls would pass it.
        self._waiting: set[Host] = set()
        # A forked child that closed or freed its copy would hang, or end its parent's processes.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def run(self, code: str, value: Any, host: Host, key: Hashable) -> Any:
        """Calls with one key may share a session, and so must have the same code.

        With None, the session is this call's alone. Raises TimeoutError if no process comes free.
        """
        if kept := self._take(key):
            began = time.perf_counter()
            try:
                return self._feed(_CALL, value, host, *kept)
            except self.Failure as error:
                if host.fatal is not None or time.perf_counter() - began - host.seconds >= SECONDS:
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
        return self._feed(f"{code}\n{_CALL}", value, host, key, session, 0)

    def _take(self, key: Hashable) -> tuple[Hashable, MontySession, float] | None:
        with self._lock:
            for index, kept in enumerate(self._kept):
                if kept[0] == key:
                    return self._kept.pop(index)
        return None

    def _feed(
        self,
        source: str,
        value: Any,
        host: Host,
        key: Hashable,
        session: MontySession,
        worked: float,
    ) -> Any:
        spent: MontySession | None = session
        began = time.perf_counter()
        try:
            output = session.feed_run(
                source,
                inputs={"__values": [value]},
                external_lookup={host.name: host.call},
                print_callback=_discard,
            )
            worked += time.perf_counter() - began - host.seconds
            if key is not None and worked < KEPT_FOR_SECONDS and not self._waiting:
                with self._lock:
                    spent = None
                    self._kept.insert(0, (key, session, worked))
                    if len(self._kept) > MAX_KEPT:
                        spent = self._kept.pop()[1]
            return output
        finally:
            if spent is not None:
                spent.__exit__(None, None, None)


def _discard(stream: str, text: str) -> None:
    pass
