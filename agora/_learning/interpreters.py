"""The sandbox's processes, and the sessions that are kept open in them between calls."""

import atexit
import ctypes
import os
import threading
import time
from collections.abc import Hashable
from typing import Any, Protocol

from pydantic_monty import Monty, MontyCrashedError, MontyError, MontySession

from agora._learning import forked
from agora._limits import MIB

SECONDS = 2
MEMORY_BYTES = 128 * MIB
MAX_RUNNING = 64
MAX_KEPT = 8
WAIT_SECONDS = 30
#: A session is closed once it has worked this long, so that the garbage and the round trips of
#: earlier calls never take much of a later call's limits.
KEPT_FOR_SECONDS = 0.01
# The value does not stay in the session, and no stateless routine can spell this name.
_CALL = "run(__values.pop())"


class Host(Protocol):
    """The routine's one function."""

    name: str
    called: bool
    seconds: float

    def call(self, *args: Any, **kwargs: Any) -> Any: ...


class Interpreters:
    def __init__(self) -> None:
        monty = forked.monty()
        self.Failure: type[MontyError] = monty.MontyError
        self._Crash: type[MontyCrashedError] = monty.MontyCrashedError
        self._pool: Monty = monty.Monty(
            max_processes=MAX_RUNNING + MAX_KEPT,
            checkout_timeout=WAIT_SECONDS,
            request_timeout=SECONDS * 5,
        ).__enter__()
        self._lock = threading.Lock()
        #: The latest first, each with its key and the seconds that it has worked.
        self._kept: list[tuple[Hashable, MontySession, float]] = []
        # A forked child that closed or freed its copy would hang, or end its parent's processes.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        atexit.register(self._close, os.getpid())

    def run(self, code: str, value: Any, host: Host, key: Hashable) -> Any:
        """Calls with one key may share a session, and so must have the same code.

        With None, the session is this call's alone. Raises TimeoutError if no process comes free.
        """
        if kept := self._take(key):
            try:
                return self._feed(_CALL, value, host, *kept)
            except self._Crash as error:
                # Otherwise the process may have been ended while idle: no fault of the routine's.
                if error.timed_out or host.called:
                    raise
        session = self._pool.checkout(
            limits={"max_feed_duration_secs": SECONDS, "max_memory": MEMORY_BYTES},
            os_policy={"sleep": "zero"},
        )
        return self._feed(f"{code}\n{_CALL}", value, host, key, session.__enter__(), 0)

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
            if key is not None and worked < KEPT_FOR_SECONDS:
                with self._lock:
                    spent = None
                    self._kept.insert(0, (key, session, worked))
                    if len(self._kept) > MAX_KEPT:
                        spent = self._kept.pop()[1]
            return output
        finally:
            if spent is not None:
                spent.__exit__(None, None, None)

    def _close(self, pid: int) -> None:
        if pid == os.getpid():
            with self._lock:
                while self._kept:
                    self._kept.pop()[1].__exit__(None, None, None)
            self._pool.__exit__(None, None, None)


def _discard(stream: str, text: str) -> None:
    pass
