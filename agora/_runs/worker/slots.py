"""The bound on how many runs execute at once in a process: `max_concurrent_runs`."""

import threading
from collections.abc import Callable


class SlotPool:
    """The slots of one process.

    A run that comes back from a wait goes before any that has not started, so that new work cannot
    starve it.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        #: The slots that an engine holds while it looks for a run. It may find none.
        self._reserved: set[Slot] = set()
        #: The runs that are in line for a slot, oldest first, each with the event that wakes it.
        self._returning: dict[Slot, threading.Event] = {}
        #: Called when a slot has become free for a new run.
        self.on_free: Callable[[], None] = lambda: None

    @property
    def busy(self) -> bool:
        """Whether every slot has a run in it."""
        with self._lock:
            return not self._free and not self._reserved

    def try_reserve(self) -> "Slot | None":
        """Return a slot for a new run, if one is free. It is empty until `Slot.occupy`."""
        slot = Slot(self)
        with self._lock:
            self._take_if_free(slot)
            if slot.is_held:
                self._reserved.add(slot)
        return slot if slot.is_held else None

    def _take_if_free(self, slot: "Slot") -> None:
        if self._free and not slot.is_held:
            self._free -= 1
            slot.is_held = True


class Slot:
    """One run's place in a `SlotPool`. It is safe to acquire it, or to release it, twice."""

    def __init__(self, pool: SlotPool) -> None:
        self._pool = pool
        self.is_held = False

    def occupy(self) -> None:
        """Note that a run has been found for it."""
        with self._pool._lock:
            self._pool._reserved.discard(self)

    def acquire(self) -> None:
        """Wait until it is held again. If `release` is called meanwhile, return without it."""
        pool = self._pool
        turn = threading.Event()
        with pool._lock:
            pool._take_if_free(self)
            if self.is_held:
                return
            pool._returning[self] = turn
        turn.wait()

    def release(self, *, quietly: bool = False) -> None:
        """Give it back, or leave the line. With `quietly`, do not call the pool's `on_free`."""
        pool = self._pool
        with pool._lock:
            if self in pool._returning:
                pool._returning.pop(self).set()
            if not self.is_held:
                return
            self.is_held = False
            pool._reserved.discard(self)
            if pool._returning:
                next_in_line = next(iter(pool._returning))
                next_in_line.is_held = True
                pool._returning.pop(next_in_line).set()
                return
            pool._free += 1
        if not quietly:
            pool.on_free()
