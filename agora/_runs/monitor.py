"""The one background thread of a runtime.

It passes on what other processes have announced, and wakes suspended runs. Once a second it makes a
round of upkeep: it catches up on controls that were missed, ends runs whose deadline has passed,
takes over from dead workers, and prunes old runs.

Rounds go by the monotonic clock, so they go on when the time of day is set back. A deadline is
stored as a time of day, because processes share it. It is also counted down on the monotonic clock
from when this process first sees it, and the run ends at whichever comes first.
"""

import contextlib
import itertools
import math
import time
import weakref

from agora import _clock
from agora._errors import AgoraError
from agora._limits import Limits
from agora._runs.engines.interface import WORK, Engine
from agora._runs.state.change import timed_out
from agora._runs.state.ledger import CONTROLLED
from agora._runs.state.outages import log
from agora._runs.state.pruning import Pruner
from agora._runs.state.reading import RunReader
from agora._runs.state.record import Ending
from agora._runs.state.table import UnfinishedRun
from agora._runs.waker import Waker
from agora._runs.worker.execution import Execution
from agora._runs.worker.executor import Executor
from agora._store.base import ANYTHING, Feed
from agora._threads import start_thread, threads

POLL_SECONDS = 0.05
ROUND_SECONDS = 1
_REST_SECONDS = 0.25


class Monitor:
    """Does a runtime's upkeep for as long as that runtime is in use."""

    def __init__(
        self, executor: Executor, engine: Engine, reader: RunReader, limits: Limits
    ) -> None:
        self._executor = executor
        self._engine = engine
        self._watches = reader.watches
        self._table = executor.ledger.table
        self._pruner = Pruner(self._table, limits)
        self.waker = Waker(executor.ledger, engine)
        #: When the next round is due, by the monotonic clock.
        self._due = -math.inf
        #: The deadline of each unfinished run, by the monotonic clock.
        self._deadlines: dict[str, float] = {}
        #: Why the last round failed, if it did.
        self.complaint = ""
        start_thread("agora-monitor", _run, weakref.ref(self), self._table.store.feed())

    @property
    def is_at_rest(self) -> bool:
        """Whether the runtime has shut down, and nobody still waits for one of its runs."""
        return self._executor.is_closed and not self._watches

    def expect_deadline(self, run_id: str, deadline: float) -> None:
        """See that a round is made when the deadline of a new run passes."""
        self._due = min(self._due, self._by_monotonic_clock(run_id, deadline))

    def _by_monotonic_clock(self, run_id: str, deadline: float) -> float:
        as_it_is_now = time.monotonic() + deadline - _clock.now()
        as_first_seen = self._deadlines.setdefault(run_id, as_it_is_now)
        return min(as_it_is_now, as_first_seen)

    def step(self, topics: list[str]) -> None:
        """Pass on the topics that other processes have announced, and make a round if it is due."""
        try:
            for topic in topics:
                self._pass_on(topic)
            if time.monotonic() >= self._due:
                self._due = time.monotonic() + _clock.pause_towards(_clock.now() + ROUND_SECONDS)
                self._make_round()
                self.complaint = ""
            if not (self._executor.is_closing or self.complaint):
                self.waker.wake_due()
        except AgoraError as error:
            self._watches.may_have_changed()  # so that those who wait learn of the failure too
            if error.message != self.complaint:
                self.complaint = error.message
                log.warning("Runs are held up: %s", error)
        except Exception:
            log.exception("The upkeep of runs failed.")

    def _pass_on(self, topic: str) -> None:
        """Act on one topic, which is `WORK`, `ANYTHING`, or the id of a run that has changed."""
        if topic == WORK:
            self._engine.poke()
        elif topic == ANYTHING:
            self._watches.may_have_changed()
            self._due = -math.inf
        else:
            run_id = topic.removeprefix(CONTROLLED)
            self._watches.may_have_changed(run_id)
            if topic.startswith(CONTROLLED):
                self._executor.refresh(run_id)

    def _make_round(self) -> None:
        threads().start_backlog()
        # Both are listed before the store is read, so that a newer run is not taken for ended.
        attempts = list(self._executor.executions.values())
        known = set(self._deadlines)
        unfinished = {run.id: run for run in self._table.unfinished()}

        for execution in itertools.chain.from_iterable(attempts):
            if _has_missed_a_change(execution, unfinished.get(execution.run_id)):
                execution.refresh()
        for run_id in known - unfinished.keys():
            del self._deadlines[run_id]

        self._executor.save_endings()
        for run in unfinished.values():
            self._enforce_deadline(run)
        self._engine.sweep()
        self.waker.look()
        if self._pruner.prune_some():
            self._due = -math.inf

    def _enforce_deadline(self, run: UnfinishedRun) -> None:
        due = self._by_monotonic_clock(run.id, run.deadline)
        if due <= time.monotonic():
            self._executor.ledger.end(run.id, Ending("timed_out", error=timed_out()))
        else:
            self._due = min(self._due, due)


def _has_missed_a_change(execution: Execution, run: UnfinishedRun | None) -> bool:
    """Whether an attempt has yet to learn of a control, or that its run is no longer its own."""
    if execution.is_lost:
        return False
    return run is None or run.attempt != execution.attempt or run.controls != execution.inbox.count


def _run(reference: "weakref.ref[Monitor]", feed: Feed) -> None:
    """Run the monitor. It is held weakly, so that a receiver that is dropped leaves no thread."""
    topics: list[str] = []
    while (monitor := reference()) is not None:
        is_at_rest = monitor.is_at_rest
        if not is_at_rest:
            monitor.step(topics)
        del monitor
        topics = []
        if is_at_rest:
            feed.close()
            time.sleep(_REST_SECONDS)
        else:
            with contextlib.suppress(AgoraError):
                topics = list(feed.wait(POLL_SECONDS))
    feed.close()
