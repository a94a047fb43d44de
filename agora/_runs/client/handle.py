"""A run as its caller holds it, whether it is in this process or behind a URL."""

import math
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from dataclasses import fields, replace
from typing import Any, Generic, TypeVar

from agora import _loops, _threads
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, TaskError, printable
from agora._models.usage import Usage
from agora._runs.client.interface import RunAccess
from agora._runs.client.reconnecting import PAUSE_SECONDS, Outage, follow, retry_receiver
from agora._runs.state.record import RunSnapshot, new_id
from agora._runs.state.states import FINAL, Status
from agora._runs.values import Event, RunResult, check_name
from agora._runs.worker.execution import active, wait_in_thread
from agora._runs.worker.stop_signal import StopSignal
from agora._schema.codecs import unset
from agora._schema.declared_errors import DeclaredErrors
from agora._wire.errors import read_error
from agora._wire.runs import MAX_STEERING_CHARS, MAX_WAIT_SECONDS, Control

T = TypeVar("T")

#: How long after its timeout a wait for a run still lets a reply arrive.
GRACE_SECONDS = 1
#: How long a handler waits for a run before it looks again at whether it should stop.
_STOPPABLE_READ_SECONDS = 1

_USAGE_FIELDS = [field.name for field in fields(Usage)]


class Controller:
    """Sends controls to a run, from any thread. Each is a request: the events show its effect.

    A control that is sent again with the same `control_id` applies once.
    """

    def __init__(self, access: RunAccess, run_id: str) -> None:
        self._access = access
        self._run_id = run_id

    def cancel(self, *, control_id: str | None = None) -> None:
        """Ask the run, and its children, to end. It does nothing to a run that has ended."""
        self._send(control_id, "cancel")

    def steer(self, text: str, *, control_id: str | None = None) -> None:
        """Pass text to the handler, which reads it with `ctx.steering()`."""
        self._send(control_id, "steer", text=text)

    def answer(self, request_id: str, option: str, *, control_id: str | None = None) -> None:
        """Answer an `approval_requested` event with one of its options, or else with any text."""
        self._send(control_id, "answer", request=request_id, option=option)

    def _send(self, control_id: str | None, kind: str, **texts: Any) -> None:
        for name, text in texts.items():
            if not isinstance(text, str) or len(text) > MAX_STEERING_CHARS:
                raise AgoraError(
                    f"The {name} must be a string of at most {MAX_STEERING_CHARS:,} characters.",
                    code=ErrorCode.INVALID_INPUT,
                )
        control_id = check_name("A control id", control_id or new_id())
        control = Control(control_id, kind, **texts)
        retry_receiver(self._access, lambda: self._access.control(self._run_id, control))


class Events:
    """A run's events, for `for` or `async for`. It ends with the run's last."""

    def __init__(self, stream: Generator[Event | None, None, None]) -> None:
        self._stream = stream
        self._has_ended = False

    def __iter__(self) -> Iterator[Event]:
        return self

    def __next__(self) -> Event:
        refuse_on_task_loop("Use `async for` over its events.")
        while not self._has_ended:
            if event := self._poll():
                return event
        raise StopIteration

    async def __aiter__(self) -> AsyncIterator[Event]:
        # A thread waits one heartbeat at a time, so a cancelled loop leaves none behind for long.
        while not self._has_ended:
            if event := await wait_in_thread(self._poll):
                yield event

    def _poll(self) -> Event | None:
        """Return the next event, or None after a heartbeat or at the end.

        A handler that has caught up with the events gives up its slot until the next.
        """
        event = self._advance()
        execution = active()
        if event or self._has_ended or execution is None:
            return event
        with execution.waiting():
            while True:
                event = self._advance()
                if event or self._has_ended:
                    return event
                execution.stop.check_may_wait()

    def _advance(self) -> Event | None:
        try:
            return next(self._stream)
        except StopIteration:
            self._has_ended = True
            return None


def refuse_on_task_loop(instead: str) -> None:
    """Raise `deadlock` if an async handler is about to block. `instead` says what to write."""
    if _loops.on_task_loop():
        raise TaskError(
            f"This wait would block every async handler in the process. {instead}",
            code=ErrorCode.DEADLOCK,
        )


class RunHandle(Generic[T]):
    """A run that has been accepted. Call `result()`, or `await` it, to wait for its end.

    Attributes:
        id: The run's id. Any process can get a handle from it with `Sender.attach`.
    """

    def __init__(
        self, source: RunAccess, snapshot: RunSnapshot, decode: Callable[[Any], T] = unset.unmarked
    ) -> None:
        self.id: str = snapshot["id"]
        self._access = source
        self._snapshot = snapshot
        self._decode = decode
        self._outage = Outage(source)
        #: The caller's own classes for the task's errors.
        self._declared = DeclaredErrors()

    @property
    def status(self) -> Status:
        """Where the run stands now. Until it has ended, this asks the receiver."""
        status: Status = self._read(0)["status"]
        return status

    def controller(self) -> Controller:
        """Return an object that cancels or steers the run, and answers its questions."""
        return Controller(self._access, self.id)

    def events(self, after: int = 0) -> Events:
        """Return the events after that sequence number, past and to come, each once."""
        if not isinstance(after, int) or after < 0:
            raise AgoraError(
                "after must be an integer, zero or more.", code=ErrorCode.INVALID_INPUT
            )
        return Events(follow(self._access, self.id, after))

    def result(self, timeout: float | None = None) -> RunResult[T]:
        """Wait for the run's end, and return how it ended. A failure is a result too.

        Raises:
            AgoraError: `timed_out` if `timeout` seconds pass first. The run goes on.
        """
        if timeout != 0 and not self._has_ended:
            refuse_on_task_loop("Write `await run`.")
        self._outage.reset()
        if not self._wait(math.inf if timeout is None else timeout):
            raise self._still_running()
        result = result_of(self._snapshot, self._decode)
        if result.error is None:
            return result
        return replace(result, error=self._declared.as_declared(result.error))

    def __await__(self) -> Generator[Any, None, RunResult[T]]:
        return self._await_result().__await__()

    def __repr__(self) -> str:
        return f"<agora run {self.id}>"

    async def _await_result(self) -> RunResult[T]:
        # Outside a run nothing can end a thread's wait early, so it waits in parts.
        seconds = math.inf if active() else MAX_WAIT_SECONDS
        self._outage.reset()
        while not await wait_in_thread(lambda: self._wait(seconds, grace=math.inf)):
            pass
        return await _threads.in_thread(self.result)

    @property
    def _has_ended(self) -> bool:
        """Whether the run had ended when it was last read."""
        return self._snapshot["status"] in FINAL

    def _still_running(self) -> OutcomeUnknownError:
        message = f"The run {self.id} has not ended within the timeout. It goes on."
        if questions := self._snapshot.get("requests"):
            message += f" It waits for an answer to: {printable(questions[0]['prompt'], 200)}"
        return OutcomeUnknownError(message, code=ErrorCode.TIMED_OUT, details={"run_id": self.id})

    def _read(self, wait: float, timeout: float = math.inf) -> RunSnapshot:
        """Read the run as `RunAccess.read` does, unless it is known to have ended."""
        if not self._has_ended:
            snapshot = self._access.read(self.id, wait, timeout)
            if not self._has_ended:  # another thread may have seen the end meanwhile
                self._snapshot = snapshot
        return self._snapshot

    def _wait(self, seconds: float, grace: float = GRACE_SECONDS) -> bool:
        """Wait that long for the end, and `grace` more for a reply. Return whether it has ended."""
        if self._has_ended:
            return True
        end = time.monotonic() + max(seconds, 0)
        execution = active()
        if execution is None or seconds <= 0:
            return self._poll(end, grace, stop=None)
        with execution.waiting():
            return self._poll(end, grace, execution.stop)

    def _poll(self, end: float, grace: float, stop: StopSignal | None) -> bool:
        """Read the run until it has ended or `end` has come. A handler also heeds its `stop`."""
        longest_read = MAX_WAIT_SECONDS if stop is None else _STOPPABLE_READ_SECONDS
        while True:
            began = time.monotonic()
            left = max(end - began, 0)
            try:
                self._read(min(left, longest_read), left + grace)
                self._outage.reset()
            except AgoraError as error:
                self._outage.wait_or_raise(error)
            if self._has_ended:
                return True
            if stop is not None:
                stop.check_may_wait()
            now = time.monotonic()
            if now >= end:
                return False
            # A receiver with no thread to spare answers at once, so do not ask again too soon.
            next_read = min(began + PAUSE_SECONDS, end)
            time.sleep(max(next_read - now, 0))


def result_of(snapshot: RunSnapshot, decode: Callable[[Any], T]) -> RunResult[T]:
    """Make the result of a run that has ended. An output of the wrong type makes it a failure."""
    status = snapshot["status"]
    output = None
    error = None
    if status == "completed":
        try:
            output = decode(unset.mark(snapshot.get("output"), snapshot.get("unset")))
        except AgoraError as invalid:
            status = "failed"
            error = invalid
    else:
        error = read_error(snapshot.get("error") or {})
    usage = snapshot.get("usage") or {}
    return RunResult(
        run_id=snapshot["id"],
        status=status,
        output=output,
        error=error,
        session_id=snapshot.get("sessionId"),
        usage=Usage(**{name: usage[name] for name in _USAGE_FIELDS if name in usage}),
    )
