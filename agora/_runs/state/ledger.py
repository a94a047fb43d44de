"""Changing a run, and the write fence that keeps a stale worker from doing so.

Every change is one transaction. It locks the run's row, alters it as `states.py` allows, and adds
the events that say what happened. So the row and its events always agree, whichever process makes
the change and whenever that process dies.

A worker that claims a run writes a fresh token into the row: its `attempt`. Every later write by
that worker names the token, and is refused unless the row still holds it. This is the *fence*. When
a run is taken over or times out, the token is replaced or the run has ended. A worker that was only
paused, and wakes up believing that the run is still its own, can then write nothing more.

Controls, deadlines and takeovers come from outside an attempt, and name no token.

A *suspended* run is `waiting` with no attempt. Its `wakes` says when it must be queued again.
Whatever it waits for besides, such as an answer or a child's end, brings that time forward in its
own transaction. So there is one way to wake, and no crash can come between a cause and its effect.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

from agora import _clock, _json
from agora._errors import ErrorCode, TaskError
from agora._runs.state.change import Change, cancelled, no_such_run, timed_out
from agora._runs.state.controls import apply_control, approver_note
from agora._runs.state.record import Ending, Run, new_id
from agora._runs.state.table import RunTable
from agora._wire.runs import Control

T = TypeVar("T")

MAX_CRASHES = 100
#: Put before a run's id in the announcement of a change that its execution must hear of.
CONTROLLED = "!"


class Fenced(Exception):
    """The run has ended, or has passed to another worker: this execution may write no more."""

    def __init__(self, run: Run | None) -> None:
        #: As the store has it now. None if it has been pruned.
        self.run = run


class Observer(Protocol):
    """Whoever must follow up the changes that a ledger makes."""

    def released(self, run: Run) -> None:
        """A worker no longer holds the run. This is called inside the transaction."""

    def committed(self, run: Run, controlled: bool) -> None:
        """A change is safe. If `controlled`, the run's execution must hear of it."""


class Ledger:
    """Makes every change to one receiver's runs."""

    def __init__(self, table: RunTable, observer: Observer) -> None:
        self.table = table
        self._store = table.store
        self._observer = observer

    def add(self, change: Change, data: Any) -> None:
        """Write a new run and its input. Call it inside a transaction."""
        self.table.insert(change.run)
        if not change.run.ended:
            self.table.note(change.run, "input", _json.text_of(data))
        self._record(change)

    def finish(self, run: Run, ending: Ending, writes: Sequence[Callable[[], None]]) -> Run:
        """End a run as its handler did. `writes` are made with the result, if it completed."""

        def finish(change: Change) -> Run:
            if ending.status in ("completed", "incomplete") and change.run.status == "waiting":
                change.move("running")
            if ending.status == "completed":
                for write in writes:
                    write()
            change.end(ending)
            return change.run

        return self.change(run.id, finish, run.attempt)

    def change(self, run_id: str, apply: Callable[[Change], T], attempt: str | None = None) -> T:
        """Apply a change to the run as it now stands. With `attempt`, raise Fenced if stale."""
        with self._store.transaction():
            run = self.table.get(run_id, lock=True)
            if attempt is not None and (run is None or not run.is_held_by(attempt)):
                raise Fenced(run)
            if run is None:
                raise no_such_run()
            before = dataclasses.replace(run)
            change = Change(run)
            value = apply(change)
            has_other_questions = run.requests != before.requests
            # The last holder may have been a replica of Agora 0.1.0, which keeps no inbox.
            has_changed_hands = run.attempt != before.attempt
            if has_other_questions or (has_changed_hands and run.questions):
                self.table.update_inbox(run)
            if has_other_questions or run.ended != before.ended:
                self._hasten_parent(run)
            if before.is_held and not run.is_held:
                self._observer.released(run)
            self.table.update(run)
            self._record(change)
            return value

    def _hasten_parent(self, child: Run) -> None:
        """Wake a run's parent, if that is suspended for it.

        The parent is locked even if it is not. It may be about to suspend, and then either it sees
        this change, or this sees its suspension.
        """

        def hasten(change: Change) -> None:
            if change.run.read_details().get("awaits") == child.id:
                change.hasten()

        parent = self.table.get(child.parent) if child.parent else None
        if parent is not None and not parent.ended and parent.read_details().get("suspends"):
            self.change(parent.id, hasten)

    def _record(self, change: Change) -> None:
        """Write a change's events, and see that this process and the others hear of them."""
        run = change.run
        if change.events:
            self.table.add_events(run, change.events)
        if change.events or change.is_hastened:
            prefix = CONTROLLED if change.controlled else ""
            self._store.announce(prefix + run.id)
            self._store.after_commit(lambda: self._observer.committed(run, change.controlled))

    def claim(self, run_id: str, worker: str, attempt: str) -> Run | None:
        """Start a queued run. None if it is no longer queued."""

        def start(change: Change) -> Run | None:
            if change.run.status == "queued":
                if change.run.deadline <= _clock.now():
                    change.end(Ending("timed_out", error=timed_out()))
                else:
                    change.start(worker, attempt)
            return change.run if change.run.attempt == attempt else None

        return self.change(run_id, start)

    def end(self, run_id: str, ending: Ending) -> None:
        """End a run from outside, whatever its handler is doing."""

        def end(change: Change) -> None:
            if change.run.ended is None:
                change.controlled = True
                change.end(ending)

        self.change(run_id, end)

    def control(self, run_id: str, control: Control, sender: str | None = None) -> Run:
        """Apply a control, unless its sender has sent one with that id. Return the run.

        Args:
            sender: The caller who sent it. By default it is the run's owner.
        """

        def apply(change: Change) -> Run:
            run = change.run
            name = f"control {control.id}"
            by = run.caller if sender is None else sender
            if by != run.caller:
                if control.kind != "answer" or self.table.noted(run, approver_note(by)) is None:
                    raise no_such_run()
                name = f"answer {_json.text_of([by, control.id])}"
            if self.table.noted(run, name) is None and apply_control(change, control, by):
                self.table.note(run, name, "")
                run.controls += 1
                change.controlled = True
            return run

        return self.change(run_id, apply)

    def cancel(self, run_id: str) -> None:
        self.control(run_id, Control(new_id(), "cancel"))

    def cancel_children(self, run: Run) -> None:
        """Cancel the unfinished children of a run that has ended without completing."""
        if run.ended and run.status != "completed":
            for child, _ in self.table.unfinished_children(run):
                self.cancel(child)

    def recover(self, run_id: str, dead: str, heir: str) -> Run:
        """Take a run from a worker that is gone: queue it again if it is durable, or else fail it.

        Args:
            dead: That worker. Nothing happens if the run has meanwhile passed to another.
            heir: The worker that will answer for the run now.
        """

        def apply(change: Change) -> Run:
            run = change.run
            if run.ended or run.wakes or run.worker != dead:
                return run
            run.worker = heir
            change.controlled = True
            if run.status == "queued":
                return run
            if run.status == "running":
                run.crashes += 1
            if run.cancelling:
                change.end(Ending("cancelled", error=cancelled()))
            elif run.durable and run.crashes < MAX_CRASHES:
                change.move("queued")
                run.attempt = None
                change.emit("resumed")
            else:
                why = "The process that ran it stopped. It may have done some or all of its work."
                change.end(Ending("failed", error=TaskError(why, code=ErrorCode.OUTCOME_UNKNOWN)))
            return run

        return self.change(run_id, apply)
