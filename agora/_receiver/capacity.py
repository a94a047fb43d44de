"""The bounds on how many calls a receiver works on at once."""

import contextlib
import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator

from agora._errors import ErrorCode, NotExecutedError
from agora._limits import Limits

_LOG_EVERY_SECONDS = 60
_TASKS_LOGGED = 10

log = logging.getLogger("agora.receiver")


class CallsInProgress:
    """Counts the calls in progress, in all and for each caller."""

    def __init__(self, limits: Limits) -> None:
        self._limit = limits.max_concurrent_calls
        self._share = limits.max_caller_calls
        self._lock = threading.RLock()
        #: For each call, what the log calls it and when it began.
        self._calls: dict[object, tuple[str, float]] = {}
        self._by_caller: dict[str | None, set[object]] = {}
        self._logged_at = -math.inf

    @property
    def count(self) -> int:
        return len(self._calls)

    @contextlib.contextmanager
    def admit(self, label: str, caller: str | None) -> Iterator[None]:
        """Count the block as a call, or raise `overloaded`."""
        call = object()
        try:
            with self._lock:
                own = self._by_caller.setdefault(caller, set())
                if caller is not None and self._share and len(own) >= self._share:
                    why = f"You have {len(own)} calls in progress (Limits.max_caller_calls)."
                    raise NotExecutedError(why, code=ErrorCode.OVERLOADED, status=429)
                if reason := self.why_full():
                    raise NotExecutedError(reason, code=ErrorCode.OVERLOADED, status=503)
                self._calls[call] = (label, time.monotonic())
                own.add(call)
            yield
        finally:
            with self._lock:
                self._calls.pop(call, None)
                own = self._by_caller.get(caller, set())
                own.discard(call)
                if not own:
                    self._by_caller.pop(caller, None)

    def why_full(self) -> str | None:
        """Say why another call would be refused, if it would. The log is told which calls wait."""
        with self._lock:
            if len(self._calls) < self._limit:
                return None
            reason = f"Busy with {len(self._calls)} calls (Limits.max_concurrent_calls)."
            now = time.monotonic()
            if now >= self._logged_at + _LOG_EVERY_SECONDS:
                self._logged_at = now
                counts = Counter(label for label, _ in self._calls.values())
                tasks = ", ".join(
                    f"{label} ({n})" for label, n in counts.most_common(_TASKS_LOGGED)
                )
                oldest = now - min(began for _, began in self._calls.values())
                log.warning("%s They are: %s. The oldest began %.0f s ago.", reason, tasks, oldest)
            return reason
