"""A fork waits until no other thread is inside SQLite.

The child gets a copy of SQLite's own locks, and not the threads that would release them.
"""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Protocol

#: For each store. Two threads may each hold one, so the wait must end.
WAIT_SECONDS = 5


class Locking(Protocol):
    def lock(self) -> "threading.RLock": ...


_stores: weakref.WeakSet[Locking] = weakref.WeakSet()
_forking = threading.RLock()
_releases: list[Callable[[], None]] = []


def pause_for_forks(store: Locking) -> None:
    with _forking:
        _stores.add(store)


def _pause() -> None:
    _forking.acquire()
    for lock in [store.lock() for store in _stores]:
        if lock.acquire(timeout=WAIT_SECONDS):
            _releases.append(lock.release)


def _go_on() -> None:
    while _releases:
        _releases.pop()()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_go_on, after_in_child=_go_on)
