"""The one background thread of a runtime: news from other processes, deadlines, and upkeep."""

import contextlib
import math
import threading
import time
import weakref
from typing import TYPE_CHECKING

from agora._errors import AgoraError
from agora._runs.engine import WORK
from agora._runs.ledger import timed_out
from agora._runs.outages import log
from agora._runs.record import Ending
from agora._store.base import ANYTHING, Feed

if TYPE_CHECKING:
    from agora._runs.runtime import Runtime

POLL_SECONDS = 0.05
ROUND_SECONDS = 1
_PRUNE_BATCH = 500
_REST_SECONDS = 0.25


class Monitor:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        #: When the next round is due, in Unix seconds.
        self.due = 0.0
        #: Why the last round failed, if it did.
        self.complaint = ""
        self._thread = threading.Thread(
            target=_watch,
            args=(weakref.ref(self), runtime.table.store.feed()),
            name="agora-monitor",
            daemon=True,
        )
        self._thread.start()

    def step(self, topics: list[str]) -> None:
        runtime = self._runtime
        try:
            for topic in topics:
                if topic == WORK:
                    runtime.engine.poke()
                    continue
                if topic == ANYTHING:
                    runtime.reader.watches.may_have_changed()
                    self.due = 0
                    continue
                runtime.reader.watches.may_have_changed(topic.removeprefix("!"))
                if topic.startswith("!"):
                    runtime.refresh(topic[1:])
            if time.time() >= self.due:
                self.due = time.time() + ROUND_SECONDS
                self._round()
                self.complaint = ""
        except AgoraError as error:
            runtime.reader.watches.may_have_changed()  # so that they, too, learn of it
            if error.message != self.complaint:
                self.complaint = error.message
                log.warning("Runs are held up: %s", error)

    def _round(self) -> None:
        runtime, now = self._runtime, time.time()
        held = list(runtime.executions.items())
        rows = runtime.table.open("id, deadline, controls, attempt")
        stands = {run_id: (controls, attempt) for run_id, _, controls, attempt in rows}
        for run_id, executions in held:
            for each in executions:
                if not each.lost and stands.get(run_id) != (each.controls, each.attempt):
                    each.refresh()
        soonest = min((row[1] for row in rows if row[1] > now), default=math.inf)
        self.due = min(self.due, soonest)
        runtime.save_endings()
        for run_id in (row[0] for row in rows if row[1] <= now):
            runtime.ledger.end(run_id, Ending("timed_out", error=timed_out()))
        runtime.engine.sweep()
        before = now - runtime.limits.run_retention_seconds
        if runtime.table.prune(before, _PRUNE_BATCH) == _PRUNE_BATCH:
            self.due = 0


def _watch(reference: "weakref.ref[Monitor]", feed: Feed) -> None:
    """Holds its runtime weakly, so that a receiver that is dropped leaves no thread."""
    topics: list[str] = []
    while (monitor := reference()) is not None:
        runtime = monitor._runtime
        at_rest = runtime.closed and not runtime.reader.watches.by_run
        try:
            if not at_rest:
                monitor.step(topics)
        except Exception:
            log.exception("The upkeep of runs failed.")
        del monitor, runtime
        topics = []
        if at_rest:
            feed.close()
            time.sleep(_REST_SECONDS)
        else:
            with contextlib.suppress(AgoraError):
                topics = list(feed.wait(POLL_SECONDS))
    feed.close()
