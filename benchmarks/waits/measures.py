"""What each subject measures of its own process. It uses only the standard library."""

import os
import threading
import time
from collections import Counter
from pathlib import Path

SETTLE_SECONDS = 12
REST_SECONDS = 5


def at_rest():
    """Return the process's memory, threads and share of a core, once idle threads have ended."""
    time.sleep(SETTLE_SECONDS)
    before = time.process_time()
    time.sleep(REST_SECONDS)
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "cpu": (time.process_time() - before) / REST_SECONDS * 100,
        "megabytes": pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
        "threads": threading.active_count(),
    }


class Firings:
    """Counts how often each of so many timers has fired."""

    def __init__(self, count):
        self.all_came = threading.Event()
        self._count = count
        self._seen = Counter()
        self._lock = threading.Lock()

    def add(self, number):
        with self._lock:
            self._seen[number] += 1
            if len(self._seen) == self._count:
                self.all_came.set()

    def after(self, due):
        """Wait for all of them. Return how long after `due` that was, and how many fired once."""
        if time.time() > due:
            raise RuntimeError("The timers fell due before all were set. Give a longer --lead.")
        self.all_came.wait(due - time.time() + 600)
        seconds = time.time() - due
        time.sleep(2)  # in which a second firing would show
        return {"seconds": seconds, "once": sum(times == 1 for times in self._seen.values())}
