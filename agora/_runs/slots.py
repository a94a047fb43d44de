"""`max_concurrent_runs`."""

import threading
from collections import deque
from collections.abc import Callable


class Slot:
    """One run's share. To take or give it twice is safe, so either can be redone after Ctrl-C."""

    held = False


class Slots:
    """A run that comes back from a wait goes before any that has not started."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._returning: deque[threading.Lock] = deque()
        #: Called when a slot has become free for a new run.
        self.on_free: Callable[[], None] = lambda: None

    @property
    def busy(self) -> bool:
        return not self._free

    def try_take(self, slot: Slot) -> bool:
        with self._lock:
            if self._free and not slot.held:
                self._free -= 1
                slot.held = True
            return slot.held

    def take(self, slot: Slot) -> None:
        turn = threading.Lock()
        with self._lock:
            if self._free:
                self._free -= 1
            else:
                turn.acquire()
                self._returning.append(turn)
        with turn:
            slot.held = True

    def give(self, slot: Slot, *, quietly: bool = False) -> None:
        with self._lock:
            if not slot.held:
                return
            slot.held = False
            if self._returning:
                turn = self._returning[0]
                del self._returning[0]  # unlike a call, it leaves Ctrl-C no opening
                turn.release()
                return
            self._free += 1
        if not quietly:
            self.on_free()
