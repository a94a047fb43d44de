"""The share of a server's threads that may be spent on waiting, so that calls never starve."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

#: The key, in the scope of a request to our ASGI app, of an event: that its caller has gone.
HUNG_UP = "agora.hung_up"

_this_thread = threading.local()


class LentThreads:
    """Lends a bounded number of threads to requests that watch runs.

    A request that gets none is answered with what there is, and its sender polls. So is one that
    has had its thread for `seconds`.
    """

    def __init__(self, count: int, stopping: Callable[[], bool], seconds: float = math.inf) -> None:
        self._seconds = seconds
        self._free = threading.Semaphore(count)
        self._stopping = stopping

    @contextlib.contextmanager
    def hold(self) -> Iterator[Callable[[], bool]]:
        """Borrow this thread if one is free. Give a function that says whether it may wait."""
        held = self._free.acquire(blocking=False)
        _this_thread.over_limit = not held
        end = time.monotonic() + self._seconds
        try:
            yield lambda: held and not self._stopping() and time.monotonic() < end
        finally:
            _this_thread.over_limit = False
            if held:
                self._free.release()


def is_over_stream_limit() -> bool:
    """Say whether this thread's request was lent no thread, and so must not wait for its reader."""
    return getattr(_this_thread, "over_limit", False)


NO_THREADS = LentThreads(0, lambda: True)
