"""The `RunClient` that a receiver's task service gives to a caller from outside."""

import contextlib
import itertools
import math
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._receiver.addressed.messages import LocalMessageClient
from agora._receiver.handler import read_arguments
from agora._receiver.interface import Requester
from agora._receiver.masking import masking_faults
from agora._receiver.registry import TaskRegistry
from agora._receiver.runs.service import RunService
from agora._runs.state.listing import questions_for, summaries
from agora._runs.state.reading import Hold
from agora._runs.state.record import RunSnapshot
from agora._runs.state.states import FINAL
from agora._runs.state.table import EventRow
from agora._runs.values import AgentId, Event, TopicId
from agora._wire.exchange import Streams
from agora._wire.runs import MAX_LISTED, MAX_WAIT_SECONDS, Control, RunOptions
from agora._wire.task_spec import TaskSpec

T = TypeVar("T")

#: For how long a handle sits out an outage of the store.
_OUTAGE_SECONDS = 30
_ABOVE_EVERY_SERIAL = 2**62


class ServedRunClient(LocalMessageClient):
    """One caller's runs. It shows no other caller's, and hides the receiver's own faults.

    Runs have limits of their own, so nothing here counts as a concurrent call. Each change has a
    span. Reads have none, since a span for each poll would bury the trace.
    """

    def __init__(
        self, registry: TaskRegistry, runs: RunService, caller: Requester, streams: Streams | None
    ) -> None:
        super().__init__(runs.messages, caller.name)
        self.retry_seconds = _OUTAGE_SECONDS
        self._registry = registry
        self._runs = runs
        self._requester = caller
        self._streams = streams

    def start(
        self, task: TaskSpec, arguments: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        def start() -> RunSnapshot:
            handler = self._registry.require(task.version)
            try:
                data = read_arguments(arguments)
                run = self._runs.start(handler, data, self._requester.name, self._own(run_options))
            except AgoraError as error:
                if error.code not in (ErrorCode.INVALID_INPUT, ErrorCode.TOO_LARGE):
                    raise
                raise NotExecutedError(
                    error.message, code=error.code, details=error.details, status=400
                ) from None
            return self._after_waiting(run.snapshot(), wait)

        return self._change("runs", start)

    def send(
        self, to: AgentId, kind: str, body: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        send = super().send
        run_options = self._own(run_options)
        return self._change(
            "messages", lambda: self._after_waiting(send(to, kind, body, run_options, wait), wait)
        )

    def publish(self, to: TopicId, kind: str, body: bytes, run_options: RunOptions) -> list[Any]:
        publish = super().publish
        return self._change("topics", lambda: publish(to, kind, body, self._own(run_options)))

    def control(self, run_id: str, control: Control) -> None:
        self.apply(run_id, control)

    def apply(self, run_id: str, control: Control) -> RunSnapshot:
        """Send a control, and return the run as it then is, without its output.

        An approver, who may not see the run, gets only its id.
        """

        def apply() -> RunSnapshot:
            if control.kind == "accept" and self._requester.name is not None:
                self.find(run_id)  # another caller's run is reported as unknown
                raise _for_operators_only(run_id)
            run = self._runtime.control(run_id, self._caller, control)
            return run.snapshot(with_output=False) if run.caller == self._caller else {"id": run.id}

        return self._change("controls", apply)

    def find(self, run_id: str) -> RunSnapshot:
        return self.read(run_id)

    def read(self, run_id: str, wait: float = 0, timeout: float = math.inf) -> RunSnapshot:
        seconds = min(wait, MAX_WAIT_SECONDS)
        holding = self._hold_thread() if seconds else contextlib.nullcontext()
        with masking_faults(), holding as hold:
            return self._runtime.reader.wait(run_id, self._caller, seconds, hold).snapshot()

    def latest(
        self, *, status: str | None, limit: int, before: str | None = None
    ) -> list[RunSnapshot]:
        """List the caller's runs, newest first. `before` is the last id of the page before."""
        runtime = self._runtime
        with masking_faults():
            serial = _ABOVE_EVERY_SERIAL
            if before is not None:
                serial = runtime.reader.get(before, self._caller).serial
            runs = runtime.table.latest(self._caller, status, serial)
            page = itertools.islice(runs, min(limit, MAX_LISTED))
            return summaries(page, runtime.limits.max_reply_bytes // 2)

    def questions(self, limit: int) -> list[dict[str, Any]]:
        runtime = self._runtime
        max_bytes = runtime.limits.max_reply_bytes // 2
        with masking_faults():
            return questions_for(runtime.table, self._caller, min(limit, MAX_LISTED), max_bytes)

    def events(self, run_id: str, after: int) -> Generator[Event | None, None, bool]:
        with masking_faults():
            return (yield from super().events(run_id, after))

    def last_event(self, run_id: str) -> int | None:
        """Return the number of a run's last event, or None if the run has not ended."""
        with masking_faults():
            run = self._runtime.reader.get(run_id, self._caller)
        return run.sequence if run.ended else None

    def event_rows(self, run_id: str, after: int) -> Generator[EventRow | None, None, None]:
        """Yield events as they are stored, and None at first and whenever the run is quiet.

        It ends with the run, or sooner if the server cannot spare the thread or the store fails.
        The reader then asks again, and that request gets any error.
        """
        with self._hold_thread() as hold, contextlib.suppress(AgoraError):
            yield None
            for rows in self._runtime.reader.events(run_id, self._caller, after, hold):
                yield from rows or [None]

    def _own(self, run_options: RunOptions) -> RunOptions:
        return run_options._replace(claims=self._requester.claims)

    def _change(self, span: str, work: Callable[[], T]) -> T:
        with masking_faults():
            return self._requester.run(work, span=span)

    def _after_waiting(self, run: RunSnapshot, wait: float) -> RunSnapshot:
        """Give a new run up to `wait` seconds to end. It is accepted, whatever the store does."""
        if wait and run["status"] not in FINAL:
            with contextlib.suppress(AgoraError):
                return self.read(run["id"], wait)
        return run

    def _hold_thread(self) -> AbstractContextManager[Hold]:
        return self._streams.hold() if self._streams else contextlib.nullcontext()


def _for_operators_only(run_id: str) -> NotExecutedError:
    """Refuse an `accept`, by which a caller could make a run repeat a payment to itself."""
    return NotExecutedError(
        "Only the receiver's operator can accept a change, by naming its store: "
        f"agora runs accept STORE {run_id}",
        code=ErrorCode.FORBIDDEN,
        status=403,
    )
