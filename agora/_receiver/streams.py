"""The share of a server's threads that may be spent on waiting, so that calls never starve."""

import contextlib
import threading
from collections.abc import Callable, Iterator


class LentThreads:
    """A request that gets none is answered with what there is, and its sender polls."""

    def __init__(self, count: int, stopping: Callable[[], bool]) -> None:
        self._free = threading.Semaphore(count)
        self._stopping = stopping

    @contextlib.contextmanager
    def hold(self) -> Iterator[Callable[[], bool]]:
        held = self._free.acquire(blocking=False)
        try:
            yield lambda: held and not self._stopping()
        finally:
            if held:
                self._free.release()


NO_THREADS = LentThreads(0, lambda: True)
