"""Scheduling over many processes.

A job changes only in the transaction that changes its run: it is deferred with the accept, fetched
with the claim, and finished or retried with the end or the takeover.
The job of a run that ended in the queue stays, and is dropped when it is fetched.
"""

import contextlib
import threading
import time
import weakref
from collections.abc import Callable

from agora._cluster.jobs import Jobs
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._runs.engine import WORK, Engine, Host
from agora._runs.ledger import Change
from agora._runs.outages import log
from agora._runs.record import Ending, Run
from agora._runs.slots import Slot
from agora._store.base import CommitLost
from agora._store.postgres import PostgresStore
from agora._threads import threads

HEARTBEAT_SECONDS = 1
STALLED_SECONDS = 8
#: After an outage every heartbeat is old, so the others get this long to send one.
SETTLING_SECONDS = 4
FORGOTTEN_SECONDS = 24 * 3600


class _NotOurs(Exception):
    """Undoes a fetch: a process that is draining must not start what another accepted."""


class ClusterEngine(Engine):
    def __init__(
        self, host: Host, store: PostgresStore, is_pinned: Callable[[Run], bool], takes_work: bool
    ) -> None:
        self._host, self._store, self._table = host, store, host.ledger.table
        self._jobs = Jobs(store, self._table.receiver)
        self._is_pinned, self._takes_work = is_pinned, takes_work
        self._worker, self._registering = "", threading.Lock()
        self._beaten = self._steady_since = 0.0
        self._halted = self._stopped = self._has_pinned = False
        self._bell, self._fetching = threading.Event(), threading.Lock()
        host.slots.on_free = self._bell.set
        self._bell.set()
        for step, bell in ((ClusterEngine._fetch_all, self._bell), (ClusterEngine._beat, None)):
            arguments = weakref.ref(self), step, bell or threading.Event()
            threading.Thread(
                target=_repeat, args=arguments, name="agora-engine", daemon=True
            ).start()

    @property
    def worker(self) -> str:
        if not self._worker:
            with self._registering:
                self._worker = self._worker or self._jobs.register(FORGOTTEN_SECONDS)
        return self._worker

    def enqueue(self, change: Change, ahead: int) -> None:
        run, pinned = change.run, self._is_pinned(change.run)
        self._has_pinned |= pinned
        self._jobs.defer(run, self._jobs.own_queue(run.worker) if pinned else self._jobs.shared)
        if not (pinned or self._takes_work):
            run.worker = ""  # so a shutdown here does not wait for it
        if not ahead or pinned:
            self._store.announce(WORK)
            self._store.after_commit(self.poke)

    def released(self, run: Run) -> None:
        assert run.job is not None
        (self._jobs.finish if run.ended else self._jobs.retry)(run.job)
        if run.address is not None or not run.ended:
            self._store.announce(WORK)
            self._store.after_commit(self.poke)

    def poke(self) -> None:
        self._bell.set()

    def sweep(self) -> None:
        now = time.monotonic()
        if now - self._beaten > SETTLING_SECONDS or now - self._steady_since < SETTLING_SECONDS:
            return
        ledger = self._host.ledger
        for run_id, worker in self._jobs.stalled(STALLED_SECONDS):
            run = self._table.get(run_id)
            if run and run.attempt and worker in (None, run.worker):
                log.warning("Taking over the run %s from the silent worker %s.", run_id, run.worker)
                ledger.recover(run_id, run.worker, "")
        for job, run_id in self._jobs.stranded(STALLED_SECONDS):
            why = TaskError(
                "The process that held its recipient stopped.", code=ErrorCode.UNAVAILABLE
            )
            with self._store.transaction():
                self._jobs.drop(job)
                if self._table.get(run_id) is not None:
                    ledger.end(run_id, Ending("failed", error=why))

    def is_cut_off(self) -> bool:
        return time.monotonic() - self._beaten > STALLED_SECONDS

    def halt(self) -> None:
        with self._fetching:
            self._halted = True

    def stop(self) -> None:
        self._stopped = True
        if self._worker:
            with contextlib.suppress(AgoraError):
                self._jobs.unregister(self._worker)

    def _beat(self) -> None:
        if self._beaten and time.monotonic() - self._beaten > FORGOTTEN_SECONDS / 2:
            self._worker = ""
        self._jobs.beat(self.worker)
        now = time.monotonic()
        if now - self._beaten > SETTLING_SECONDS:
            self._steady_since = now
        self._beaten = now

    def _fetch_all(self) -> None:
        while self._wants_work():
            with self._fetching:
                slot = Slot()
                if self._halted or not self._host.slots.try_take(slot) or not self._fetch(slot):
                    return

    def _wants_work(self) -> bool:
        """A process that is draining goes on only until what it accepted has started."""
        if not (self._takes_work or self._has_pinned):
            return False
        own = "AND worker = ? AND status = 'queued' LIMIT 1"
        return not self._host.closing or bool(self._table.open("id", own, self.worker))

    def _fetch(self, slot: Slot) -> bool:
        """With a slot in hand, which it passes on or gives back. False if there was no job."""
        host, execution, run = self._host, None, None
        try:
            worker = self.worker
            queues = [self._jobs.own_queue(worker), *[self._jobs.shared] * self._takes_work]
            with contextlib.suppress(CommitLost), self._store.transaction():
                if (found := self._jobs.fetch(queues, worker)) is None:
                    return False
                job, run_id = found
                queued = self._table.get(run_id)
                if host.closing and queued and not queued.ended and queued.worker != worker:
                    raise _NotOurs
                execution = host.register(run_id, slot)
                if queued is not None:
                    run = host.ledger.claim(run_id, worker, execution.attempt)
                if run is None:  # it was cancelled, or timed out, in the queue
                    self._jobs.finish(job)
        except _NotOurs:
            return False
        except BaseException:
            run = None
            raise
        finally:
            if execution is None:
                host.slots.give(slot, quietly=True)
            elif run is None:
                host.release(execution)
            else:
                threads().run(host.execute_claimed, execution)
        return True


def _repeat(
    reference: "weakref.ref[ClusterEngine]",
    step: Callable[[ClusterEngine], None],
    bell: threading.Event,
) -> None:
    """Every second, and when the bell rings, for as long as the engine is in use."""
    while (engine := reference()) is not None and not engine._stopped:
        bell.clear()
        try:
            step(engine)
        except AgoraError:  # the monitor reports the store's faults
            time.sleep(0.2)
        except Exception:
            log.exception("The engine failed, and will try again.")
            time.sleep(HEARTBEAT_SECONDS)
        del engine
        bell.wait(HEARTBEAT_SECONDS)
