"""What can be done to a run while its row is locked. `ledger.py` stores the outcome."""

from typing import Any

from agora import _clock, _json
from agora._errors import ErrorCode, NotExecutedError, TaskError
from agora._runs.state.record import Ending, Run
from agora._runs.state.states import TRANSITIONS, Status
from agora._runs.state.table import EventRow
from agora._wire.errors import error_fields


class Change:
    """A run while its row is locked, and the events that will be written with it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.events: list[EventRow] = []
        #: Whether the run's execution must hear of it.
        self.controlled = False
        #: Whether a suspended run's time to wake has been brought forward.
        self.is_hastened = False

    def emit(self, kind: str, data: str = "{}") -> None:
        """Add an event, whose data is JSON text."""
        self.run.sequence += 1
        self.events.append((self.run.sequence, kind, data, _clock.now()))

    def move(self, status: Status) -> None:
        """Put the run in another state, if `TRANSITIONS` allows that."""
        if status not in TRANSITIONS.get(self.run.status, ()):
            raise AssertionError(f"A {self.run.status} run cannot become {status}.")
        self.run.status = status

    def start(self, worker: str, attempt: str) -> None:
        """Give the run to a worker, whose writes must now name that token."""
        self.move("running")
        self.run.worker = worker
        self.run.attempt = attempt
        self.emit("started")

    def suspend(self, until: float, child: str | None) -> None:
        """Take the run from its worker until a time, or until something calls `hasten`."""
        run = self.run
        if run.status != "waiting":
            self.move("waiting")
        run.attempt = None
        run.wakes = min(until, run.deadline)
        run.details = _json.text_of({**run.read_details(), "awaits": child})
        self.emit("suspended")

    def hasten(self) -> None:
        """Have the run wake now, if it is suspended."""
        if self.run.wakes:
            self.run.wakes = min(self.run.wakes, _clock.now())
            self.is_hastened = True

    def wake(self) -> bool:
        """Queue a suspended run. False if the first release has done so, which sets no `wakes`."""
        self.run.wakes = 0
        if self.run.status != "waiting" or self.run.attempt is not None:
            return False
        self.move("queued")
        self.emit("resumed")
        return True

    def end(self, ending: Ending) -> None:
        """End the run, close its questions, and add its last event."""
        run = self.run
        self.move(ending.status)
        run.ended = _clock.now()
        run.requests = "[]"
        run.wakes = 0
        if ending.error is None:
            run.set_output(ending.output or b"null")
            self.emit(ending.status)
        else:
            run.error = _json.text_of(error_fields(ending.error))
            self.emit(ending.status, f'{{"error":{run.error}}}')

    def open_request(self, request: dict[str, Any]) -> None:
        """Show a question, unless it is open already."""
        requests = self.run.questions
        if all(other["id"] != request["id"] for other in requests):
            self.run.requests = _json.text_of([*requests, request])
            self.emit("approval_requested", _json.text_of(request))

    def close_request(self, request_id: str, option: str | None, **how: Any) -> bool:
        """Answer a question with an option, or withdraw it with None. False if it is not open.

        Args:
            **how: Further fields for the event, such as who answered.
        """
        requests = self.run.questions
        rest = [other for other in requests if other["id"] != request_id]
        if len(rest) == len(requests):
            return False
        self.run.requests = _json.text_of(rest)
        self.emit("approval_resolved", _json.text_of({"id": request_id, "option": option, **how}))
        return True

    def open_divergence(self, divergence: dict[str, str]) -> None:
        """Show that the handler has departed from the run's record."""
        if self.run.divergence != divergence:
            self.run.set_divergence(divergence)
            self.emit("diverged", _json.text_of(divergence))

    def close_divergence(self, *, accepted: bool) -> None:
        """End a divergence: an operator accepted it, or the record was reached after all."""
        if divergence := self.run.divergence:
            self.run.set_divergence(None)
            resolution = {"id": divergence["id"], "accepted": accepted}
            self.emit("divergence_resolved", _json.text_of(resolution))


def cancelled() -> TaskError:
    return TaskError("The run was cancelled.", code=ErrorCode.CANCELLED)


def timed_out() -> TaskError:
    return TaskError("The run's deadline passed.", code=ErrorCode.TIMED_OUT)


def no_such_run() -> NotExecutedError:
    return NotExecutedError("There is no such run.", code=ErrorCode.NOT_FOUND, status=404)
