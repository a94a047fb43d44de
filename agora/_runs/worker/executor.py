"""Executing the runs that an engine has chosen: the claim, the handler, and the ending."""

import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable
from typing import Any, Protocol

from agora import _json, _tracing
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._limits import Limits
from agora._runs.state.change import Change, cancelled
from agora._runs.state.ledger import Fenced, Ledger
from agora._runs.state.outages import log, retry_store, unwritable
from agora._runs.state.reading import RunReader
from agora._runs.state.record import Ending, Run
from agora._runs.state.states import Status
from agora._runs.worker import replay
from agora._runs.worker.drain import Drain
from agora._runs.worker.execution import Execution, Incomplete
from agora._runs.worker.slots import Slot, SlotPool
from agora._runs.worker.stop_signal import Suspended
from agora._schema.codecs import unset
from agora._wire.bounds import require_room

#: How a run ends if its handler saw a reason to stop with that code. With any other, it fails.
_STOPPED_AS: dict[str, Status] = {
    ErrorCode.CANCELLED: "cancelled",
    ErrorCode.TIMED_OUT: "timed_out",
    ErrorCode.BUDGET_EXCEEDED: "incomplete",
}
#: More than the envelope, the run's usage and the time of its end add to a reply.
_ENDING_BYTES = 256


class Handlers(Protocol):
    """The receiver's code, as runs need it."""

    def can_run(self, run: Run) -> bool:
        """Whether this process has the run's task."""

    def run(self, execution: Execution, data: Any) -> bytes:
        """Call the run's handler. Return its result as JSON, or raise what the caller may see."""


class Executor:
    """Executes one receiver's runs in this process, each on the thread that its engine gives."""

    def __init__(
        self, ledger: Ledger, reader: RunReader, handlers: Handlers, limits: Limits, slots: int
    ) -> None:
        self.ledger = ledger
        self.handlers = handlers
        self.slots = SlotPool(slots)
        self.drain = Drain()
        #: Whether the process is stopping, and only finishes what it has.
        self.is_closing = False
        #: Whether it has given up what was left.
        self.is_closed = False
        #: The attempts at each run. A lost one stays until its handler returns, beside its heir.
        self.executions: dict[str, tuple[Execution, ...]] = {}
        self._reader = reader
        self._limits = limits
        self._lock = threading.Lock()

    def execute(self, run_id: str, slot: Slot, worker: str) -> None:
        """Claim a queued run for a worker, execute it on this thread, and release its slot."""
        execution = self.register(run_id, slot)
        claim = functools.partial(self.ledger.claim, run_id, worker, execution.attempt)
        self._execute(execution, claim)

    def register(self, run_id: str, slot: Slot) -> Execution:
        """Make an attempt at a run. This comes before the claim, so that no control is missed.

        An engine that makes the claim itself then calls `execute_claimed`, or else `unregister`.
        """
        slot.occupy()
        execution = Execution(run_id, slot, self.ledger, self._limits, self.drain)
        with self._lock:
            self.executions[run_id] = (*self.executions.get(run_id, ()), execution)
        return execution

    def execute_claimed(self, execution: Execution) -> None:
        """Execute a run on this thread, if the engine's claim on it has been committed."""
        # The lock waits out a claim whose commit is still in doubt.
        read = functools.partial(self.ledger.table.get, execution.run_id, lock=True)
        self._execute(execution, read)

    def unregister(self, execution: Execution) -> None:
        """Forget an attempt, and release its slot."""
        execution.finish()
        with self._lock:
            attempts = self.executions.pop(execution.run_id, ())
            if others := [each for each in attempts if each is not execution]:
                self.executions[execution.run_id] = tuple(others)

    def refresh(self, run_id: str) -> None:
        """Have the attempts at a run read its new controls."""
        for execution in self.executions.get(run_id, ()):
            execution.refresh()

    def save_endings(self) -> None:
        """Try again to store the failures for which the store had no room."""
        for run_id, ending in list(self._reader.unsaved.items()):
            self.ledger.end(run_id, ending)
            self._reader.unsaved.pop(run_id, None)

    def _execute(self, execution: Execution, claim: Callable[[], Run | None]) -> None:
        try:
            # A fresh context keeps this thread's context variables from the handler.
            contextvars.Context().run(self._claim_and_run, execution, claim)
        except Fenced:
            pass  # the run has passed to another attempt, or was ended from outside
        except AgoraError as error:
            if error.code == ErrorCode.STORE_ERROR:
                self._fail_in_memory(execution.run_id, error)
        finally:
            self.unregister(execution)

    def _claim_and_run(self, execution: Execution, claim: Callable[[], Run | None]) -> None:
        run = retry_store(claim, lambda: self.is_closed)
        if run is None or not run.is_held_by(execution.attempt):
            return
        text = retry_store(lambda: self.ledger.table.noted(run, "input"), lambda: self.is_closed)
        execution.begin(run)

        attributes = {"agora.run.id": run.id, "agora.task": run.task}
        trace = execution.details.get("trace")
        with _tracing.span(f"run {run.task}", "consumer", attributes, trace):
            ending = self._call_handler(execution, _json.loads(text or "null"))
            if ending is None:
                _suspend(execution)
                return
            ending = _settle(execution, ending)
            if ending.error is not None:
                _tracing.note({"error.type": str(ending.error.code)})

        log.debug("The run %s of %s is ending as %s.", run.id, run.task, ending.status)
        if ending.status != "completed":
            execution.stop.request(cancelled())  # this cancels its children
        execution.retrying(lambda: self.ledger.finish(run, ending, execution.with_result))

    def _call_handler(self, execution: Execution, data: Any) -> Ending | None:
        """Return how the handler has ended, or None if its run is to be suspended."""
        with contextlib.suppress(Suspended):
            ending = self._ending_of_handler(execution, data)
            if execution.wakeup is None:  # or else the handler has caught `Suspended`
                return ending
        return None

    def _ending_of_handler(self, execution: Execution, data: Any) -> Ending:
        try:
            execution.enter_handler()
            output = self.handlers.run(execution, data)
            limit = self._limits.max_reply_bytes
            overhead = len(_json.dumps(execution.run.snapshot())) + _ENDING_BYTES
            require_room(len(output) + overhead, limit)
            return Ending("completed", unset.fitted(output, limit - overhead))
        except Incomplete as error:
            return Ending("incomplete", error=error)
        except AgoraError as error:
            return Ending("failed", error=error)
        except Exception:
            log.exception("The run %s failed in the receiver itself.", execution.run_id)
            return Ending("failed", error=TaskError("The receiver failed.", code="internal"))

    def _fail_in_memory(self, run_id: str, error: AgoraError) -> None:
        """Fail a run whose ending could not be stored. Readers in this process see it at once."""
        self._reader.unsaved[run_id] = Ending("failed", error=unwritable(error))
        with contextlib.suppress(AgoraError):
            self.save_endings()
        self._reader.watches.may_have_changed(run_id)


def _suspend(execution: Execution) -> None:
    """Store a run as suspended. It wakes at once if what it waits for has come meanwhile."""
    wakeup = execution.wakeup
    assert wakeup is not None
    seen = wakeup.child

    def has_child_changed() -> bool:
        if seen is None:
            return False
        child = execution.ledger.table.get(seen.id)
        return child is None or child.ended is not None or child.requests != seen.requests

    def suspend(change: Change) -> None:
        change.suspend(wakeup.at, seen.id if seen else None)
        if change.run.controls != wakeup.controls or change.run.cancelling or has_child_changed():
            change.hasten()

    execution.retrying(
        lambda: execution.ledger.change(execution.run_id, suspend, execution.attempt)
    )


def _settle(execution: Execution, ending: Ending) -> Ending:
    """Return how the run ends: as its handler did, unless it was stopped.

    A handler that has departed from the run's record is held here first.
    """
    stop = execution.stop
    if execution.run.durable and not stop.was_seen:
        with contextlib.suppress(TaskError):  # the run was stopped while it was held
            replay.before_ending(execution, failed=ending.error is not None)
    if stop.was_seen and stop.reason is not None:
        return Ending(_STOPPED_AS.get(stop.reason.code, "failed"), error=stop.reason)
    return ending
