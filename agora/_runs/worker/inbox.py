"""The controls that have reached one attempt: answers, steering, and accepted changes of code."""

import threading
from collections.abc import Callable

from agora import _json
from agora._runs.state.record import Run
from agora._runs.state.table import RunTable
from agora._threads import threads


class ControlInbox:
    """Holds a run's controls for its handler.

    A control is stored as an event of the run, by whichever process received it. The inbox reads
    those events from the first, so a resumed handler finds every earlier answer here too.

    Args:
        changed: The condition on which the handler's threads wait.
    """

    def __init__(self, table: RunTable, changed: threading.Condition) -> None:
        self._table = table
        self._changed = changed
        #: How many of the run's controls have been read.
        self.count = 0
        #: The option chosen for each question, by its id. None if it was withdrawn.
        self.answers: dict[str, str | None] = {}
        #: The ids of the questions whose time ran out.
        self.timed_out: set[str] = set()
        #: The ids of the divergences that an operator has accepted.
        self.accepted: set[str] = set()
        self._on_answer: dict[str, Callable[[str], None]] = {}
        #: The steering texts that the handler has not taken, by the numbers of their events.
        self._steering: dict[int, str] = {}
        self._read_to = 0

    def read(self, run: Run) -> None:
        """Take in the controls that `run` has had since the last call, and wake the handler."""
        events = self._table.control_events(run, self._read_to)
        self._read_to = run.sequence
        with self._changed:
            for sequence, kind, text, _ in events:
                data = _json.loads(text)
                if kind == "steering":
                    self._steering[sequence] = data["text"]
                elif kind == "divergence_resolved" and data["accepted"]:
                    self.accepted.add(data["id"])
                elif kind == "approval_resolved":
                    if data.get("timedOut"):
                        self.timed_out.add(data["id"])
                    self._resolve(data["id"], data["option"])
            # Last, since another thread takes it to mean that `answers` is up to date.
            self.count = run.controls
            self._changed.notify_all()

    def is_settled(self, request_id: str) -> bool:
        """Whether a question has been answered or has timed out. A withdrawn one has not."""
        return bool(self.answers.get(request_id)) or request_id in self.timed_out

    def _resolve(self, request_id: str, option: str | None) -> None:
        self.answers[request_id] = option
        callback = self._on_answer.pop(request_id, None)
        if callback and option:
            threads().run_soon(callback, option)

    def when_answered(self, request_id: str, callback: Callable[[str], None]) -> None:
        """Have a function called, on another thread, with the answer to a question."""
        with self._changed:
            if option := self.answers.get(request_id):
                threads().run_soon(callback, option)
            else:
                self._on_answer[request_id] = callback

    def take_steering(self, choose: Callable[[list[int]], list[int]]) -> list[str]:
        """Remove and return steering texts. `choose` picks them by the numbers of their events."""
        with self._changed:
            arrived = list(self._steering)
        due = choose(arrived)
        with self._changed:
            return [self._steering.pop(number) for number in due if number in self._steering]
