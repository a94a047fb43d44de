"""Waking those who wait for a run to change. Nobody who is slow holds up the run."""

import contextlib
import queue
import threading
from typing import Self

from agora._runs.record import Run


class Watch:
    def __init__(self, watches: "Watches", run_id: str, to_end: bool) -> None:
        self._watches, self.run_id, self.to_end = watches, run_id, to_end
        self._bell: queue.SimpleQueue[Run | None] = queue.SimpleQueue()

    def ring(self, run: Run | None) -> None:
        if self._bell.empty():
            self._bell.put(run)

    def wait(self, seconds: float) -> Run | bool:
        """False if nothing changed; else True, or the run itself if it is known to have ended."""
        with contextlib.suppress(queue.Empty):
            return self._bell.get(timeout=max(seconds, 0)) or True
        return False

    def __enter__(self) -> Self:
        with self._watches.lock:
            self._watches.by_run.setdefault(self.run_id, []).append(self)
        return self

    def __exit__(self, *_: object) -> None:
        with self._watches.lock:
            others = self._watches.by_run[self.run_id]
            others.remove(self)
            if not others:
                del self._watches.by_run[self.run_id]


class Watches:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_run: dict[str, list[Watch]] = {}

    def on(self, run_id: str, *, to_end: bool = False) -> Watch:
        return Watch(self, run_id, to_end)

    def changed(self, run: Run) -> None:
        for watch in tuple(self.by_run.get(run.id, ())):
            if run.ended or not watch.to_end:
                watch.ring(run if run.ended else None)

    def may_have_changed(self, run_id: str | None = None) -> None:
        """One run, or any."""
        with self.lock:
            lists = self.by_run.values() if run_id is None else [self.by_run.get(run_id, [])]
            for watch in (watch for watches in lists for watch in watches):
                watch.ring(None)
