"""The engine for a SQLite store. It needs no service: each process runs what it has accepted.

The queue is a list in memory, and the store is the truth behind it. A sweep reads the unfinished
runs, takes over those whose process has died, and offers again any of ours that can start.
"""

import threading
import time
from collections import deque

from agora._errors import ErrorCode, TaskError
from agora._runs.engines.interface import Engine
from agora._runs.engines.presence import Presence
from agora._runs.state.change import Change
from agora._runs.state.record import Ending, Run
from agora._runs.state.table import UnfinishedRun
from agora._runs.worker.executor import Executor
from agora._runs.worker.slots import Slot
from agora._threads import NoThreadError, threads

#: How long a dead process's run waits for a process that has its task.
ORPHAN_SECONDS = 60


class EmbeddedEngine(Engine):
    """Schedules the runs of a SQLite store, and takes over from processes that have died."""

    def __init__(self, executor: Executor, store_path: str) -> None:
        self._executor = executor
        self._table = executor.ledger.table
        self._presence = Presence(store_path)
        self._in_memory = store_path == ":memory:"
        self._lock = threading.Lock()
        #: The ids of the runs that only need a slot.
        self._ready: deque[str] = deque()
        #: Those in `_ready`, and those being executed.
        self._offered: set[str] = set()
        #: Addresses at which one of our runs may be waiting its turn.
        self._crowded: set[str | None] = set()
        #: When each run was first found with a dead worker, and with no task for it here.
        self._orphans: dict[str, float] = {}
        self._stopped = False
        executor.slots.on_free = self._dispatch

    @property
    def worker(self) -> str:
        return self._presence.name

    def enqueue(self, change: Change, ahead: int) -> None:
        if not ahead:
            self._table.store.after_commit(lambda: self._offer(change.run.id))
        else:
            self._crowded.add(change.run.address)

    def woken(self, change: Change) -> None:
        # Any other run is left with its last worker, so that a sweep treats it as after a crash.
        run = change.run
        if self._executor.handlers.can_run(run) and not self._is_of_parent_process(run.worker):
            super().woken(change)

    def released(self, run: Run) -> None:
        if run.wakes:
            self._offered.discard(run.id)  # it may wake before its thread has let go of it

    def ended(self, run: Run) -> None:
        if run.address is None or run.address not in self._crowded:
            return
        self._crowded.discard(run.address)
        line = self._table.first_in_line(run.address, 2)
        if len(line) > 1:
            self._crowded.add(run.address)
        if line and self._is_ours_to_start(line[0]):
            self._offer(line[0].id)

    def sweep(self) -> None:
        if self._stopped:
            return
        runs = self._table.unfinished()
        workers = {run.worker for run in runs}
        dead = {worker for worker in workers if not self._presence.is_alive(worker)}
        if dead:
            for run in runs:
                if run.worker in dead:
                    self._adopt(run.id, run.worker)
            runs = self._table.unfinished()
        taken_addresses = set()
        for run in runs:
            if self._is_ours_to_start(run):
                if run.address in taken_addresses:
                    self._crowded.add(run.address)
                else:
                    self._offer(run.id)
            if run.address is not None:
                taken_addresses.add(run.address)

    def _is_ours_to_start(self, run: UnfinishedRun) -> bool:
        return run.status == "queued" and run.worker == self.worker

    def halt(self) -> None:
        self._stopped = True

    def stop(self) -> None:
        self._presence.close()

    def _adopt(self, run_id: str, dead: str) -> None:
        """Take over a dead worker's run.

        One whose task this process lacks is left for a while, since another program may share the
        store and the receiver's name, and be about to come back.
        """
        run = self._table.get(run_id)
        if run is None or run.wakes:
            return
        if self._is_of_parent_process(dead):
            error = TaskError("It stayed with the parent process.", code=ErrorCode.OUTCOME_UNKNOWN)
            self._executor.ledger.end(run_id, Ending("failed", error=error))
        elif self._executor.handlers.can_run(run):
            self._executor.ledger.recover(run_id, dead, self.worker)
        elif self._seconds_orphaned(run_id) > ORPHAN_SECONDS:
            why = "The process that accepted it stopped, and this one does not have its task."
            code = ErrorCode.OUTCOME_UNKNOWN if run.attempt else ErrorCode.NO_MATCHING_TASK
            self._executor.ledger.end(run_id, Ending("failed", error=TaskError(why, code=code)))
            del self._orphans[run_id]

    def _is_of_parent_process(self, worker: str) -> bool:
        """Whether the store is a copy, made by a fork, and that worker goes on with its own."""
        return self._in_memory and not self._presence.is_of_this_process(worker)

    def _seconds_orphaned(self, run_id: str) -> float:
        now = time.monotonic()
        return now - self._orphans.setdefault(run_id, now)

    def _offer(self, run_id: str) -> None:
        """Put a run in line for a slot, unless it is in line or being executed."""
        with self._lock:
            if run_id not in self._offered:
                self._ready.append(run_id)
                self._offered.add(run_id)
        self._dispatch()

    def _dispatch(self) -> None:
        """Start as many of the ready runs as there are slots and threads for."""
        with self._lock:
            while self._ready and not self._stopped:
                slot = self._executor.slots.try_reserve()
                if slot is None:
                    return
                try:
                    threads().run(self._execute, self._ready[0], slot)
                except NoThreadError:  # the run stays queued, and the next sweep tries again
                    slot.release(quietly=True)
                    return
                self._ready.popleft()

    def _execute(self, run_id: str, slot: Slot) -> None:
        try:
            self._executor.execute(run_id, slot, self.worker)
        finally:
            with self._lock:
                self._offered.discard(run_id)
