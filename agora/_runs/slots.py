"""`max_concurrent_runs`."""

import threading
from collections import deque
from collections.abc import Callable


class Slots:
    """A run that comes back from a wait goes before any that has not started."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._returning: deque[threading.Event] = deque()
        #: Called when a slot has become free for a new run.
        self.on_free: Callable[[], None] = lambda: None

    @property
    def busy(self) -> bool:
        return not self._free

    def try_take(self) -> bool:
        with self._lock:
            taken = self._free > 0
            self._free -= taken
            return taken

    def take(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._returning.append(turn := threading.Event())
        turn.wait()

    def give(self, *, quietly: bool = False) -> None:
        with self._lock:
            if self._returning:
                self._returning.popleft().set()
                return
            self._free += 1
        if not quietly:
            self.on_free()
