"""`max_concurrent_runs`."""

import threading
from collections.abc import Callable


class Slot:
    """One run's share. To take or give it twice is safe, so either can be redone after Ctrl-C."""

    held = False


class Slots:
    """A run that comes back from a wait goes before any that has not started."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._returning: dict[Slot, threading.Lock] = {}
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
        """It returns without one if the slot is given up meanwhile."""
        turn = threading.Lock()
        with self._lock:
            if self._free and not slot.held:
                self._free -= 1
                slot.held = True
            if slot.held:
                return
            turn.acquire()
            self._returning[slot] = turn
        turn.acquire()

    def give(self, slot: Slot, *, quietly: bool = False) -> None:
        with self._lock:
            if slot in self._returning:
                self._returning.pop(slot).release()
            if not slot.held:
                return
            for heir, turn in self._returning.items():
                # No call comes between these, so neither can Ctrl-C.
                slot.held, heir.held = False, True
                del self._returning[heir]
                turn.release()
                return
            slot.held = False
            self._free += 1
        if not quietly:
            self.on_free()
