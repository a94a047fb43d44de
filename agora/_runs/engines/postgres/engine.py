"""Scheduling runs over the processes that share a PostgreSQL store.

Each process is a *worker*, and each unfinished run has one *job* in a queue. A job changes in the
transaction that changes its run, so the two cannot disagree:

- It is deferred when the run is accepted, and fetched when a worker claims the run.
- It is finished when the run ends, and retried when the run is taken over from a dead worker.
- A suspended run has none. Whichever process wakes it defers a new one.

The exception is a run that ends while it is still queued. Its job is dropped just afterwards. If
that fails, or a process with no engine ended the run, the next sweep drops the job.

Most jobs go in the queue that all workers share. A message for an instance that only this process
holds is *pinned*: its job goes in this worker's own queue, and fails if the worker dies.

Each engine has two threads. One sends heartbeats. The other fetches jobs while there are free
slots, and hands each to a thread of its own.
"""

import contextlib
import math
import threading
import time
import weakref
from collections.abc import Callable
from datetime import datetime

from agora._errors import AgoraError, ErrorCode, TaskError
from agora._runs.engines.interface import WORK, Engine
from agora._runs.engines.postgres import heartbeats
from agora._runs.engines.postgres.jobs import JobQueue
from agora._runs.state.change import Change
from agora._runs.state.outages import log
from agora._runs.state.record import Ending, Run
from agora._runs.worker.execution import Execution
from agora._runs.worker.executor import Executor
from agora._runs.worker.slots import Slot
from agora._store.postgres.store import PostgresStore
from agora._threads import NoThreadError, start_thread, threads

#: How long the row of a dead worker is kept.
FORGOTTEN_SECONDS = 24 * 3600
_RETRY_SECONDS = 0.2


class _NotOurs(Exception):
    """Undoes a fetch: a process that is draining must not start what another accepted."""


class ClusterEngine(Engine):
    """The engine of one receiver in one process, on a PostgreSQL store.

    Args:
        is_pinned: Says whether a run is for an instance that only this process has.
        takes_work: False for a process that accepts runs, but executes only its pinned ones.
    """

    def __init__(
        self,
        executor: Executor,
        store: PostgresStore,
        is_pinned: Callable[[Run], bool],
        takes_work: bool,
    ) -> None:
        self._executor = executor
        self._store = store
        self._table = executor.ledger.table
        self._jobs = JobQueue(store, self._table.receiver)
        self._heartbeats = heartbeats.Heartbeats()
        self._is_pinned = is_pinned
        self._takes_work = takes_work
        self._worker = ""
        self._swept_at = -math.inf
        self._has_pinned = False
        self._lacks_threads = False
        #: Nothing is fetched before the first poke, since the runtime may yet fail to start.
        self._was_poked = False
        self._halted = False
        self._stopped = False
        self._registering = threading.Lock()
        self._fetching = threading.Lock()
        #: Set when there may be a job to fetch.
        self._bell = threading.Event()
        executor.slots.on_free = self._bell.set
        self._start_repeating(ClusterEngine._fetch_all, self._bell)
        self._start_repeating(ClusterEngine._send_heartbeat, threading.Event())

    @property
    def worker(self) -> str:
        if not self._worker:
            with self._registering:
                if not self._worker:
                    self._worker = self._jobs.register(FORGOTTEN_SECONDS)
        return self._worker

    def enqueue(self, change: Change, ahead: int) -> None:
        run = change.run
        queue = self._jobs.shared
        if self._is_pinned(run):
            self._has_pinned = True
            queue = self._jobs.own_queue(run.worker)
        elif not self._takes_work:
            run.worker = ""  # So a shutdown here does not wait for it.
        is_ready = ahead == 0
        self._jobs.defer(run, queue, is_ready=is_ready)
        if is_ready:
            self._announce_work()

    def released(self, run: Run) -> None:
        assert run.job is not None
        if run.ended:
            self._jobs.finish(run.job)
            self._pass_turn(run)
        elif run.wakes:
            self._jobs.finish(run.job)
            run.job = None
        else:
            self._jobs.retry(run.job)
            self._announce_work()

    def ended(self, run: Run) -> None:
        was_in_queue = run.attempt is None
        if was_in_queue and run.job is not None:
            # The address is locked before the job, as in a promotion, or the two could deadlock.
            locks = [run.address] if run.address else []
            with self._store.transaction(*locks):
                self._jobs.drop(run.job)
                self._pass_turn(run)

    def poke(self) -> None:
        self._was_poked = True
        self._bell.set()

    def sweep(self) -> None:
        self.poke()  # A feed that polls cannot say that there is work, only that there may be.
        if time.monotonic() - self._swept_at < heartbeats.HEARTBEAT_SECONDS / 2:
            return
        self._swept_at = time.monotonic()
        with self._store.transaction():
            if self._jobs.repair():
                self._announce_work()
        silent = self._heartbeats.silent()
        self._take_over(silent)
        self._fail_stranded(silent)

    def is_cut_off(self) -> bool:
        return self._heartbeats.are_ours_missing()

    def halt(self) -> None:
        with self._fetching:
            self._halted = True

    def stop(self) -> None:
        self._stopped = True
        if self._worker:
            with contextlib.suppress(AgoraError):
                self._jobs.unregister(self._worker)

    def _announce_work(self) -> None:
        """Wake every fetcher, here and elsewhere, when the transaction in progress commits."""
        self._store.announce(WORK)
        self._store.after_commit(self.poke)

    def _pass_turn(self, ended: Run) -> None:
        """Let the next run at an ended run's address start."""
        if ended.address is not None:
            self._jobs.promote_next(ended)
            self._announce_work()

    def _take_over(self, silent: dict[str, datetime]) -> None:
        """Apply the crash rules to the runs that dead workers had begun."""
        for run_id, worker in self._jobs.stalled(silent):
            run = self._table.get(run_id)
            if run is None or not run.attempt:
                continue
            # Another process may have taken the run over since the jobs were listed.
            if worker in (None, run.worker):
                log.warning("Taking over the run %s from the silent worker %s.", run_id, run.worker)
                self._executor.ledger.recover(run_id, run.worker, "")

    def _fail_stranded(self, silent: dict[str, datetime]) -> None:
        """Fail the queued messages whose recipient only a dead worker had."""
        for job, run_id in self._jobs.stranded(silent):
            why = TaskError(
                "The process that held its recipient stopped.", code=ErrorCode.UNAVAILABLE
            )
            with self._store.transaction():
                self._jobs.drop(job)
                if self._table.get(run_id) is not None:
                    self._executor.ledger.end(run_id, Ending("failed", error=why))

    def _send_heartbeat(self) -> None:
        """Send our heartbeat and note the others'. If our row is gone, register anew next time."""
        worker = self.worker
        stamps = self._jobs.heartbeat(worker)
        was_in_touch = self._heartbeats.is_in_touch()
        self._heartbeats.record(stamps)
        if not was_in_touch:
            self._bell.set()
        was_forgotten = worker not in stamps and not self._stopped
        if was_forgotten:
            self._worker = ""

    def _fetch_all(self) -> None:
        """Start runs until there is no job that is ready, or no slot that is free."""
        while self._wants_work():
            with self._fetching:
                slot = None if self._halted else self._executor.slots.try_reserve()
                if slot is None or not self._fetch(slot):
                    return

    def _wants_work(self) -> bool:
        """Return whether to fetch. A draining process stops once all it accepted has started."""
        has_queue = self._takes_work or self._has_pinned
        if not self._was_poked or not has_queue or not self._heartbeats.is_in_touch():
            return False
        return not self._executor.is_closing or self._table.has_queued_run_of(self.worker)

    def _fetch(self, slot: Slot) -> bool:
        """Start the next job's run in this slot, or give the slot back. Say if there was a job.

        The run's thread starts before the claim commits, so a run is never `running` without one.
        """
        execution = None
        has_thread = False
        settled = threading.Event()
        try:
            worker = self.worker
            with self._store.transaction():
                found = self._jobs.fetch(self._queues(worker), worker)
                if found is None:
                    return False
                job, run_id = found
                execution = self._executor.register(run_id, slot)
                if self._claim(execution, worker):
                    self._start_thread(execution, settled)
                    has_thread = True
                else:
                    self._jobs.finish(job)
            return True
        except _NotOurs:
            return False
        finally:
            settled.set()
            if not has_thread:
                slot.release(quietly=True)
                if execution is not None:
                    self._executor.unregister(execution)

    def _queues(self, worker: str) -> list[str]:
        """List the queues from which this worker fetches."""
        queues = [self._jobs.own_queue(worker)]
        if self._takes_work:
            queues.append(self._jobs.shared)
        return queues

    def _claim(self, execution: Execution, worker: str) -> bool:
        """Claim a fetched job's run. False if it was cancelled, or timed out, in the queue."""
        run = self._table.get(execution.run_id)
        if run is None or run.ended:
            return False
        if self._executor.is_closing and run.worker != worker:
            raise _NotOurs
        return self._executor.ledger.claim(run.id, worker, execution.attempt) is not None

    def _start_thread(self, execution: Execution, settled: threading.Event) -> None:
        """Start the thread that will execute a run once its claim has committed or failed.

        Raises:
            NoThreadError: The system has no thread. That undoes the fetch, so the run stays queued.
        """

        def execute() -> None:
            settled.wait()
            self._executor.execute_claimed(execution)  # It does nothing unless the claim committed.

        try:
            threads().run(execute)
        except NoThreadError:
            if not self._lacks_threads:
                log.warning("Runs stay queued, since no thread can be started.")
            self._lacks_threads = True
            raise
        self._lacks_threads = False

    def _start_repeating(
        self, step: Callable[["ClusterEngine"], None], bell: threading.Event
    ) -> None:
        start_thread("agora-engine", _repeat, weakref.ref(self), step, bell)


def _repeat(
    reference: "weakref.ref[ClusterEngine]",
    step: Callable[[ClusterEngine], None],
    bell: threading.Event,
) -> None:
    """Call `step` every second, and whenever `bell` is set, for as long as the engine is in use.

    The engine is held only weakly between calls, so that a discarded receiver can be collected.
    """
    while (engine := reference()) is not None and not engine._stopped:
        bell.clear()
        try:
            step(engine)
        except AgoraError:  # The monitor reports the store's faults.
            time.sleep(_RETRY_SECONDS)
        except Exception:
            log.exception("The engine failed, and will try again.")
            time.sleep(heartbeats.HEARTBEAT_SECONDS)
        del engine
        bell.wait(heartbeats.HEARTBEAT_SECONDS)
