"""Keeping the copy of one remote task up to date, and sending it messages.

While a stream is open, a thread reads it into the copy. When none is, whoever waits for the task
polls it, less often the longer it takes, and then tries to open a stream again. So a task that
nobody waits for costs no request.
"""

import contextlib
import math
import threading
import time
from collections.abc import Callable

from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, TaskError
from agora._runs.state.record import RunSnapshot, new_id
from agora._runs.values import Event
from agora._targets.a2a.client import A2aClient
from agora._targets.a2a.mirror import Mirror
from agora._targets.context import CallContext
from agora._threads import threads
from agora._wire.a2a.objects import Message, StatusUpdate, Update, Updates

#: The bounds on the time between two polls.
MIN_POLL_SECONDS = 0.05
MAX_POLL_SECONDS = 2
#: How long a poll or a cancel may take.
REQUEST_SECONDS = 30
#: How long a cancel may take whose caller has already given up.
PARTING_SECONDS = 2
#: How long a task may show no progress after its stream has reported a fault.
STALLED_SECONDS = 60


class Follower:
    """Follows one task. Any number of threads may use it at once.

    Args:
        context: Has the caller's credentials and limits. Each request gets a deadline of its own.
        task_id: For a task that exists. Without one, `send` starts the task.
        timeout: After so many seconds, whoever waits for the task cancels it.
    """

    def __init__(
        self,
        client: A2aClient,
        context: CallContext,
        task_id: str | None = None,
        timeout: float = math.inf,
    ) -> None:
        self._client = client
        self._context = context
        self._deadline = time.monotonic() + timeout
        self._mirror = Mirror(task_id)
        self._changed = threading.Condition()
        #: The updates that a thread is reading. Any that were opened before them are ignored.
        self._stream: Updates | None = None
        self._stream_error: AgoraError | None = None
        self._updates_read = 0
        self._may_subscribe = client.card.streams
        self._is_polling = False
        self._is_sending = False
        self._polled_at = -math.inf
        self._sent_at = time.monotonic()

    def send(self, message: Message, context: CallContext) -> RunSnapshot:
        """Send the task's first message or an answer, and wait until the agent has taken it."""
        with self._changed:
            self._is_sending = True
            self._stream_error = None
            self._sent_at = time.monotonic()
        try:
            updates = self._client.send(message, context)
            return self._await_first(updates, message, context)
        finally:
            self._is_sending = False

    def _await_first(self, updates: Updates, message: Message, context: CallContext) -> RunSnapshot:
        with self._changed:
            read_before = self._updates_read
            self._polled_at = time.monotonic()
            self._read_in_background(updates, answer=message.text if message.task_id else None)
            self._changed.wait_for(
                lambda: self._updates_read > read_before or self._stream is not updates,
                min(context.seconds_left, threading.TIMEOUT_MAX),
            )
            if self._updates_read > read_before:
                return self._mirror.snapshot()
            error = self._stream_error or self._unanswered(is_late=self._stream is updates)
            self._stream = None
            self._stream_error = None
            raise error

    def answer(self, text: str, context: CallContext) -> RunSnapshot:
        """Send the text to a task that waits for a message."""
        mirror = self._mirror
        return self.send(Message(new_id(), [text], True, mirror.context_id, mirror.id), context)

    def cancel(self, seconds: float = REQUEST_SECONDS) -> None:
        """Ask the agent to cancel the task. That does nothing to one that has ended."""
        if self._mirror.has_ended:
            return
        context = self._context.renewed(seconds)
        try:
            self._apply(self._client.cancel(self._task_id, context))
        except AgoraError:
            self._apply(self._client.get(self._task_id, context))
            if not self._mirror.has_ended:
                raise

    def read(
        self, seconds: float, until: Callable[[Mirror], bool], timeout: float = math.inf
    ) -> RunSnapshot:
        """Return the run once `until` holds, or as it stands after that many seconds.

        Args:
            timeout: When to give up on a poll that is under way.
        """
        began = time.monotonic()
        end = began + seconds
        while True:
            poll_seconds = min(began + timeout - time.monotonic(), REQUEST_SECONDS)
            self._catch_up(max(poll_seconds, MIN_POLL_SECONDS), is_waiting=seconds > 0)
            with self._changed:
                now = time.monotonic()
                if until(self._mirror) or now >= end:
                    return self._mirror.snapshot()
                wake = min(end, self._deadline, self._next_poll())
                self._changed.wait(min(max(wake - now, MIN_POLL_SECONDS), MAX_POLL_SECONDS))

    def events(self, after: int, seconds: float) -> tuple[list[Event], bool]:
        """Wait that long for events after that number. Also say whether they are the last."""
        self.read(seconds, lambda mirror: mirror.has_ended or len(mirror.events) > after)
        with self._changed:
            return self._mirror.events[after:], self._mirror.has_ended

    @property
    def _task_id(self) -> str:
        assert self._mirror.id is not None
        return self._mirror.id

    def _next_poll(self) -> float:
        is_busy = self._stream is not None or self._is_polling or self._is_sending
        if is_busy or self._mirror.has_ended:
            return math.inf
        pause = (self._polled_at - self._sent_at) / 4
        return self._polled_at + min(max(pause, MIN_POLL_SECONDS), MAX_POLL_SECONDS)

    def _catch_up(self, seconds: float, *, is_waiting: bool) -> None:
        """Poll the task if that is due, and end it if its time is up."""
        with self._changed:
            is_due = time.monotonic() >= self._next_poll()
            sent_at = self._sent_at
            self._is_polling |= is_due
        if is_due:
            try:
                context = self._context.renewed(seconds)
                self._poll(sent_at, context)
                if is_waiting and self._may_subscribe and self._mirror.is_working:
                    self._subscribe(context)
            finally:
                with self._changed:
                    self._is_polling = False
                    self._polled_at = time.monotonic()
        if time.monotonic() >= self._deadline and not self._mirror.has_ended:
            self._time_out()

    def _poll(self, sent_at: float, context: CallContext) -> None:
        try:
            task = self._client.get(self._task_id, context)
        except AgoraError as error:
            if error.code != ErrorCode.NOT_FOUND or not self._mirror.events:
                raise
            self._give_up("The agent no longer knows the task, which may have run.")
            return
        with self._changed:
            if self._sent_at != sent_at:  # an answer has overtaken the poll
                return
            self._apply(task)
            # An agent whose code has raised may leave its task as working for ever.
            fault = self._stream_error
            is_stalled = time.time() > self._mirror.events[-1].time + STALLED_SECONDS
            if isinstance(fault, TaskError) and self._mirror.is_working and is_stalled:
                self._give_up(f"{fault} The task has made no progress since, and may have run.")

    def _give_up(self, why: str) -> None:
        with self._changed:
            self._mirror.fail("failed", {"code": ErrorCode.OUTCOME_UNKNOWN, "message": why})
            self._changed.notify_all()

    def _subscribe(self, context: CallContext) -> None:
        try:
            updates = self._client.subscribe(self._task_id, context)
        except AgoraError:
            self._may_subscribe = False
            return
        with self._changed:
            if self._stream is None:
                self._read_in_background(_before_the_end(updates), is_subscription=True)

    def _time_out(self) -> None:
        with self._changed:
            error = {"code": ErrorCode.TIMED_OUT, "message": "The task did not end in time."}
            self._mirror.fail("timed_out", error)
            self._changed.notify_all()
        with contextlib.suppress(AgoraError):
            self._client.cancel(self._task_id, self._context.renewed(PARTING_SECONDS))

    def _apply(self, update: Update) -> None:
        with self._changed:
            self._mirror.apply(update)
            self._changed.notify_all()

    def _read_in_background(
        self, updates: Updates, *, answer: str | None = None, is_subscription: bool = False
    ) -> None:
        def read() -> None:
            error = None
            try:
                with contextlib.closing(updates):
                    self._read_stream(updates, answer)
            except AgoraError as raised:
                error = raised
            finally:
                with self._changed:
                    if error:
                        self._may_subscribe = False
                    if self._stream is updates:
                        self._stream = None
                        self._stream_error = None if is_subscription else error
                    self._changed.notify_all()

        self._stream = updates
        threads().run_soon(read)

    def _read_stream(self, updates: Updates, answer: str | None) -> None:
        """Apply updates until the task ends or asks. The first shows that `answer` was taken."""
        for update in updates:
            with self._changed:
                if self._stream is not updates:
                    return
                if update is not None:
                    if answer is not None:
                        self._mirror.note_answer(answer)
                        answer = None
                    self._updates_read += 1
                    self._apply(update)
                if answer is None and not self._mirror.is_working:
                    self._stream = None
                    return

    def _unanswered(self, *, is_late: bool) -> OutcomeUnknownError:
        label = self._client.label
        if is_late:
            why = f"{label} did not answer within the timeout. The task may have run."
            return OutcomeUnknownError(why, code=ErrorCode.TIMED_OUT)
        why = f"The stream from {label} ended before its answer came. The task may have run."
        return OutcomeUnknownError(why)


def _before_the_end(updates: Updates) -> Updates:
    """Stop a subscription short of the task's end. It may have missed parts, which a poll has."""
    with contextlib.closing(updates):
        for update in updates:
            if isinstance(update, StatusUpdate) and update.status.state.is_final:
                return
            yield update
