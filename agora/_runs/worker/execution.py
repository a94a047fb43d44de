"""One attempt at one run, as its handler's threads share it."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from agora import _clock, _json
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._limits import MIB, Limits
from agora._runs.state.change import Change, cancelled, timed_out
from agora._runs.state.details import RunDetails
from agora._runs.state.ledger import Fenced, Ledger
from agora._runs.state.outages import retry_store, unwritable
from agora._runs.state.record import Run, new_id
from agora._runs.state.states import Status
from agora._runs.worker.drain import Drain, StepGate
from agora._runs.worker.inbox import ControlInbox
from agora._runs.worker.journal import Journal
from agora._runs.worker.slots import Slot
from agora._runs.worker.stop_signal import StopSignal, Suspended
from agora._runs.worker.suspension import HandlerFlow, Wakeup
from agora._threads import in_thread
from agora._wire.bounds import RUN_DEPTH, require_readable

T = TypeVar("T")

MAX_EVENT_BYTES = MIB

#: The attempt whose handler is on this thread, or in this coroutine.
current: contextvars.ContextVar["Execution | None"] = contextvars.ContextVar("run", default=None)


def active() -> "Execution | None":
    """Return the attempt that this code is part of, unless its handler has already returned."""
    execution = current.get()
    if execution is None or execution.stop.is_finished:
        return None
    return execution


async def wait_in_thread(work: Callable[[], T]) -> T:
    """Await work that only waits. Within a run, cancelling the await ends that wait."""
    if execution := active():
        return await execution.stop.wait_in_thread(await execution.flow.hand_over(work))
    return await in_thread(work)


async def work_in_thread(work: Callable[[], T]) -> T:
    """Await work that cannot be ended part-way, such as a step."""
    if execution := active():
        return await in_thread(await execution.flow.hand_over(work), may_wait=True)
    return await in_thread(work)


class Incomplete(TaskError):
    """A budget ran out, so the run ends as `incomplete`."""

    code: str = ErrorCode.BUDGET_EXCEEDED


class Execution:
    """One attempt at a run, from just before its claim until its handler has returned.

    It holds the attempt's token for the write fence, so everything that the handler stores goes
    through `write`. Its other jobs belong to its parts.

    Attributes:
        stop: Tells the handler to end, and carries out its waits.
        inbox: The answers and other controls that have arrived.
        gate: Keeps new steps from starting near the end of a drain.
        journal: What earlier attempts did.
        flow: Tells the handler itself from the threads and asyncio tasks that it starts.
        timers: The time until which each of its threads is waiting, of those that have one.
        wakeup: What the run will wait for, once its handler is being unwound.
    """

    #: The run as it was when this attempt claimed it.
    run: Run

    def __init__(
        self, run_id: str, slot: Slot, ledger: Ledger, limits: Limits, drain: Drain
    ) -> None:
        self.run_id = run_id
        self.attempt = new_id()
        self.ledger = ledger
        self.limits = limits
        self.stop = StopSignal()
        self.inbox = ControlInbox(ledger.table, self.stop.changed)
        self.gate = StepGate(drain, self.stop)
        self.flow = HandlerFlow()
        self.timers: list[float] = []
        self.wakeup: Wakeup | None = None
        #: The thread on which the handler is called. None until the run has been claimed.
        self.thread: int | None = None
        #: Whether the run has stopped being this attempt's.
        self.is_lost = False
        #: Whether it passed, unfinished, to another attempt, which will need its children.
        self.is_handed_over = False
        #: Writes to make in one transaction with the result, if the run completes.
        self.with_result: list[Callable[[], None]] = []
        #: Held by the thread whose divergence is being shown.
        self.reporting = threading.Lock()
        #: What is left to do for an effect that could not be held in place: see `replay.py`.
        self.postponed: Callable[[], None] | None = None
        self._is_cancelled = False
        self._has_caught_up = False
        self._slot = slot
        self._waiting_threads = 0
        self._slot_lock = threading.Lock()
        self._refresh_lock = threading.Lock()

    def begin(self, run: Run) -> None:
        """Take up a run that was claimed with this attempt's token, on the handler's thread."""
        self.run = run
        self.stop.deadline = run.deadline
        self.thread = threading.get_ident()
        current.set(self)
        if run.controls:
            self.retrying(self.refresh)

    def finish(self) -> None:
        """Mark that the handler has returned, and free its slot."""
        self.stop.finish()
        self._slot.release()

    @cached_property
    def details(self) -> RunDetails:
        return self.run.read_details()

    @cached_property
    def journal(self) -> Journal:
        if not self.run.durable:
            return Journal({}, None, self.stop.notify)
        table = self.ledger.table

        def save(name: str, text: str) -> None:
            self.write(lambda _: table.note(self.run, name, text))

        notes = self.retrying(lambda: table.notes(self.run))
        return Journal(notes, save, self._on_replay_progress)

    def enter_handler(self) -> None:
        """Mark this context as the handler's own. Call it just before the handler."""
        self.journal.enter()
        self._on_replay_progress()

    def _on_replay_progress(self) -> None:
        if not self.journal.replaying:
            self._catch_up()
        self.stop.notify()

    def _catch_up(self) -> None:
        """Note that the handler has come as far as it did before, and pass on any cancel.

        A run that suspends is not cancelled sooner. So its handler meets the cancel at the wait
        where it was, and cleans up as it would have with a thread.
        """
        self._has_caught_up = True
        if self._is_cancelled:
            self.stop.request(cancelled())

    def retrying(self, work: Callable[[], T]) -> T:
        """Do work on the store, sitting out its outages for as long as the run can still go on."""
        return retry_store(work, lambda: self.is_lost or _clock.now() > self.run.deadline)

    def write(self, apply: Callable[[Change], T]) -> T:
        """Change the run. Stop it, and raise, if it is no longer ours or the store fails."""
        try:
            return self.retrying(lambda: self.ledger.change(self.run_id, apply, self.attempt))
        except Fenced as fenced:
            self._lose(fenced.run)
        except AgoraError as error:
            if error.code not in (ErrorCode.STORE_ERROR, ErrorCode.UNAVAILABLE):
                raise
            self.stop.request(unwritable(error))
        raise self.stop.error()

    def _lose(self, run: Run | None) -> None:
        """Mark that this attempt no longer owns the run: it timed out, or was taken over.

        Args:
            run: As the store has it now. None if it has been pruned.
        """
        has_timed_out = run is None or run.status == "timed_out"
        self.is_lost = True
        self.is_handed_over = bool(self.run.durable) and not has_timed_out
        self.stop.request(timed_out() if has_timed_out else cancelled())

    def queue_again(self) -> None:
        """Give up this attempt, so that the handler is called afresh."""
        worker = self.run.worker
        run = self.retrying(lambda: self.ledger.recover(self.run_id, worker, worker))
        self._lose(run)

    def refresh(self) -> None:
        """Read the run again, to learn of its new controls or that it is no longer ours."""
        with self._refresh_lock:
            was_claimed = self.thread is not None  # before the read, which the claim may follow
            run = self.ledger.table.get(self.run_id)
            if run is None or not run.is_held_by(self.attempt):
                if was_claimed:
                    self._lose(run)
                return
            self.inbox.read(run)
        if run.cancelling:
            self._is_cancelled = True
            if self._has_caught_up or not run.read_details().get("suspends"):
                self.stop.request(cancelled())

    def steering(self) -> list[str]:
        """Return the steering texts that are due. A replay gets each where it got it before."""
        return self.inbox.take_steering(self.journal.deliver)

    def emit(self, kind: str, data: dict[str, Any], *, once: str = "") -> None:
        """Add an event, unless an earlier attempt did.

        Args:
            once: A label to record it under, for a handler whose threads replay in any order.
        """
        name = once and self.journal.name(f"{kind} {once}")
        is_recorded = bool(once) and self.journal.recall(name) is not None
        is_replayed = not once and self.journal.replaying
        if is_recorded or is_replayed or self.stop.is_suspending:
            return
        text = bounded_json(f"The event {kind!r}", data)

        def emit(change: Change) -> None:
            if change.run.sequence >= self.limits.max_run_events:
                raise TaskError(
                    f"The run has emitted {change.run.sequence:,} events (Limits.max_run_events).",
                    code=ErrorCode.TOO_LARGE,
                )
            change.emit(kind, text)
            if name:
                self.ledger.table.note(change.run, name, "{}")

        self.write(emit)

    def report_usage(self, usage: dict[str, Any], note: str, text: str) -> None:
        """Set the run's usage, and with it a note that a later attempt can read."""
        usage_text = _json.text_of(usage)

        def report(change: Change) -> None:
            self.ledger.table.note(change.run, note, text)
            if usage_text != change.run.usage:
                change.run.usage = usage_text
                change.emit("usage", usage_text)

        self.write(report)

    @property
    def may_suspend(self) -> bool:
        """Whether a wait that begins here may suspend the run. `suspension.py` has the rule."""
        if not self.details.get("suspends") or not self.flow.is_alone:
            return False
        return not (self.gate.is_in_step or self._waiting_threads)

    def suspend_if_possible(self, wakeup: Wakeup) -> None:
        """Raise `Suspended` if the run may be suspended, and otherwise return."""
        self._catch_up()
        with self.stop.changed:
            self.stop.check()
            if self.may_suspend:
                self.wakeup = wakeup
                self.stop.is_suspending = True
                self.stop.was_seen = True
                raise Suspended

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """Show the run as `waiting`, and give up its slot, while any of its threads is in here."""
        self._catch_up()
        try:
            with self._slot_lock:
                self._waiting_threads += 1
                if self._slot.is_held:
                    self._set_status("waiting")
                    self._slot.release()
            yield
        finally:
            with self._slot_lock:
                self._waiting_threads -= 1
                goes_on = self.stop.reason is None and not self.stop.is_finished
                if goes_on and not self._waiting_threads and not self._slot.is_held:
                    self._resume()

    def _resume(self) -> None:
        self._slot.acquire()
        if self.stop.is_finished:  # the handler returned while this thread was in line
            self._slot.release()
        else:
            self._set_status("running")

    def _set_status(self, status: Status) -> None:
        def move(change: Change) -> None:
            if change.run.status != status:
                change.move(status)

        self.write(move)


def bounded_json(what: str, data: Any, *, depth: int = RUN_DEPTH) -> str:
    """Write an event's data as JSON that a reader can read from that many levels down."""
    try:
        text = _json.dumps(data)
        require_readable(text, depth=depth)
    except _json.BadValue as error:
        raise TaskError(f"{what} is not JSON: {error}.", code=ErrorCode.INVALID_OUTPUT) from None
    if len(text) > MAX_EVENT_BYTES:
        raise TaskError(f"{what} is over {MAX_EVENT_BYTES:,} bytes.", code=ErrorCode.TOO_LARGE)
    return text.decode()
