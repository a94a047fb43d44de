"""One receiver's runs in one process, put together from their parts.

A run is accepted into the store (`admission.py`), chosen by an *engine* when its turn has come, and
taken to its end by the *executor*. All three change it through the *ledger*, and callers see it
through the *reader*. The *monitor* does whatever no request prompts, such as enforcing deadlines.
"""

import contextlib
import time
from collections.abc import Callable

from agora import _clock
from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._limits import Limits
from agora._runs.engines.interface import Engine
from agora._runs.monitor import Monitor
from agora._runs.state.admission import RunRequest, accept
from agora._runs.state.change import no_such_run
from agora._runs.state.ledger import Ledger
from agora._runs.state.outages import retry_store
from agora._runs.state.reading import RunReader
from agora._runs.state.record import Run, new_id
from agora._runs.state.table import RunTable, UnfinishedRun
from agora._runs.worker.execution import active, current
from agora._runs.worker.executor import Executor, Handlers
from agora._store.base import Store
from agora._threads import shielded
from agora._wire.runs import Control, is_run_id

#: How long an answer, or a child's end, may take to wake the run that waited for it.
_WAKING_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.05


def stopping() -> NotExecutedError:
    """Make the error with which a receiver that is shutting down turns new work away."""
    return NotExecutedError("The receiver is stopping.", code=ErrorCode.UNAVAILABLE, status=503)


class Runtime:
    """Accepts and controls one receiver's runs, and sees them through a shutdown.

    Args:
        name: The receiver's name, under which the store keeps its runs.
        slots: How many runs may execute at once.
    """

    def __init__(
        self,
        store: Store,
        name: str,
        handlers: Handlers,
        limits: Limits,
        slots: int,
        make_engine: Callable[[Executor], Engine],
    ) -> None:
        self.limits = limits
        self.table = RunTable(store, name)
        self.ledger = Ledger(self.table, observer=self)
        self.reader = RunReader(self.table)
        self.executor = Executor(self.ledger, self.reader, handlers, limits, slots)
        self.engine = make_engine(self.executor)
        self.monitor = Monitor(self.executor, self.engine, self.reader, limits)

    def submit(self, order: RunRequest) -> Run:
        """Accept a run, and return it as it was stored."""
        executor = self.executor
        # A run that is being drained may still need children.
        is_child = order.run_options.parent in executor.executions or current.get() is not None
        if executor.is_closed or (executor.is_closing and not is_child):
            raise stopping()
        parent = active()
        if parent is None:
            return self._accept(order)
        # A run should outlast an outage of the store, and the key makes it safe to try again.
        order.run_options = order.run_options._replace(key=order.run_options.key or new_id())
        return parent.retrying(lambda: self._accept(order))

    def _accept(self, order: RunRequest) -> Run:
        def store() -> Run:
            run = accept(self.ledger, self.limits, order, self.engine.worker, self.engine.enqueue)
            self.monitor.expect_deadline(run.id, run.deadline)
            return run

        return shielded(store)

    def control(self, run_id: str, caller: str, control: Control) -> Run:
        """Apply a caller's control, and return the run. An approver must not be shown that."""
        if not is_run_id(run_id):
            raise no_such_run()
        if run_id in self.reader.unsaved:
            return self.reader.get(run_id, caller)
        return shielded(lambda: self.ledger.control(run_id, control, caller))

    def released(self, run: Run) -> None:
        """Tell the engine that no worker holds a run any more. The ledger calls this."""
        self.engine.released(run)

    def committed(self, run: Run, controlled: bool) -> None:
        """Pass a change on to all in this process that it concerns. The ledger calls this."""
        # What a failure here leaves undone, the monitor's next round does.
        with contextlib.suppress(AgoraError):
            try:
                if controlled:
                    self.executor.refresh(run.id)
                if run.wakes:
                    self.monitor.waker.expect(run.wakes)
                if run.ended:
                    self.engine.ended(run)
                self.ledger.cancel_children(run)
            finally:
                self.reader.watches.changed(run)

    def wait_for_idle(self, until: Callable[[], float], *, here: bool = False) -> bool:
        """Wait until no run can go on without an answer, a timer, an operator or another process.

        Args:
            until: Returns when to give up and return False, by the monotonic clock.
            here: Whether to count only the runs of this process.
        """
        pause = 0.001
        while not self._stays_idle(here):
            if time.monotonic() >= until():
                return False
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
            time.sleep(pause)
        return True

    def _stays_idle(self, here: bool) -> bool:
        if not self._is_idle(here):
            return False
        if self.executor.executions:
            time.sleep(_WAKING_SECONDS)
        return self._is_idle(here)

    def _is_idle(self, here: bool) -> bool:
        if not here and self.table.next_wake() <= _clock.now():
            return False
        taken_addresses = set()
        for run in self.table.unfinished():
            is_in_line = run.address in taken_addresses
            if run.address is not None:
                taken_addresses.add(run.address)
            is_counted = not here or run.worker == self.engine.worker
            if is_counted and not is_in_line and self._can_go_on(run):
                return False
        return True

    def _can_go_on(self, run: UnfinishedRun) -> bool:
        attempts = self.executor.executions.get(run.id, ())
        is_held = any(execution.gate.is_ready_for_handover for execution in attempts)
        if is_held or run.id in self.reader.unsaved:
            return False
        if run.status != "waiting":
            return True
        stored = self.table.get(run.id)
        timers = [moment for execution in attempts for moment in execution.timers]
        if stored is None or any(moment <= _clock.now() for moment in timers):
            return True
        needs_a_person = stored.requests != "[]" or stored.divergence is not None
        is_asleep = bool(timers and stored.durable)
        # If it waits for a child here, then that child decides whether both are idle.
        return not (needs_a_person or is_asleep or self.table.unfinished_children(stored))

    def shutdown(self, until: Callable[[], float]) -> None:
        """Finish what can be finished before a time, and stop.

        Runs that are still unfinished are treated as after a crash: durable ones resume, and the
        others fail.
        """
        executor = self.executor

        def is_hopeless() -> bool:
            is_late = time.monotonic() >= until()
            return not executor.executions or self.engine.is_cut_off() or is_late

        executor.is_closing = True
        with contextlib.suppress(AgoraError):
            retry_store(lambda: self.wait_for_idle(until, here=True), is_hopeless)
        executor.is_closed = True
        self.engine.halt()
        with contextlib.suppress(AgoraError):
            executor.save_endings()
            for run_id in list(executor.executions):
                self.ledger.recover(run_id, self.engine.worker, self.engine.worker)
        self.engine.stop()
