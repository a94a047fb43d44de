"""A conversation with an A2A agent, which is one of its contexts."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

from agora import _json
from agora._errors import (
    AgoraError,
    ErrorCode,
    NotExecutedError,
    OutcomeUnknownError,
    TaskError,
    printable,
)
from agora._models.base import Conversation
from agora._runs.state.record import RunSnapshot, new_id
from agora._schema.files import File, with_files
from agora._targets.a2a.client import A2aClient
from agora._targets.a2a.following import PARTING_SECONDS, Follower
from agora._targets.context import CallContext
from agora._targets.interface import conversation_over
from agora._wire.a2a.objects import Message, Part
from agora._wire.errors import read_error


class A2aConversation(Conversation):
    """Sends one message at a time, and waits for the task's output or its question.

    Args:
        takes_questions: Whether a question is a reply, which the next message answers. If not, it
            is an error, and the task is cancelled.
    """

    def __init__(
        self,
        connect: Callable[[CallContext], A2aClient],
        new_context: Callable[[], CallContext],
        *,
        takes_questions: bool,
    ) -> None:
        self._connect = connect
        self._new_context = new_context
        self._takes_questions = takes_questions
        self._context_id: str | None = None
        #: The task that waits for the next message, with its id.
        self._asking: tuple[Follower, str] | None = None
        self._is_over = False
        self._lock = threading.Lock()

    def __call__(self, message: Any, print_output: bool = False) -> Any:
        parts = [_as_part(each) for each in (message if isinstance(message, list) else [message])]
        with self._lock:
            reply = self._reply_to(parts)
        if print_output:
            print(reply)
        return reply

    def close(self) -> None:
        with self._lock:
            self._is_over = True
            self._abandon_task()

    def _reply_to(self, parts: list[Part]) -> Any:
        if self._is_over:
            raise conversation_over()
        context = self._new_context()
        follower, task_id = self._asking or (Follower(self._connect(context), context), None)
        try:
            run = follower.send(Message(new_id(), parts, True, self._context_id, task_id), context)
        except NotExecutedError as refusal:
            if refusal.code in (ErrorCode.CONFLICT, ErrorCode.NOT_FOUND):  # its task has ended
                self._asking = None
            raise
        self._context_id = run["sessionId"]
        self._asking = (follower, run["id"])
        try:
            return self._outcome(_wait(follower, run["id"], context))
        except BaseException:
            self._abandon_task()
            raise

    def _outcome(self, run: RunSnapshot) -> Any:
        if run["requests"]:
            question = run["requests"][0]["prompt"]
            if self._takes_questions:
                return question
            raise TaskError(
                f"The agent asked a question, which a call cannot answer: {printable(question)} "
                "Use a conversation or a RemoteAgent.",
                details={"question": question},
            )
        self._asking = None
        if run["status"] != "completed":
            raise read_error(run["error"])
        return with_files(run["output"])

    def _abandon_task(self) -> None:
        if self._asking is not None:
            with contextlib.suppress(AgoraError):
                self._asking[0].cancel(PARTING_SECONDS)
            self._asking = None


def _wait(follower: Follower, task_id: str, context: CallContext) -> RunSnapshot:
    """Return the run once it has ended or asks. The agent has the message, whatever goes wrong."""
    details = {"run_id": task_id}
    while context.seconds_left > 0:
        try:
            seconds = context.seconds_left
            run = follower.read(seconds, lambda mirror: not mirror.is_working, seconds)
        except AgoraError as error:
            if error.retryable:
                continue  # The follower pauses between its polls.
            why = f"Contact with the agent's task was lost, and it may have run: {error}"
            raise OutcomeUnknownError(why, details=details) from None
        if run["status"] != "running":
            return run
    why = "The agent did not finish within the timeout. The task may have run."
    raise OutcomeUnknownError(why, code=ErrorCode.TIMED_OUT, details=details)


def _as_part(value: Any) -> Part:
    try:
        if not isinstance(value, str | Mapping | File):
            raise _json.BadValue.at((), "it must be text, a dict, a File, or a list of those")
        return with_files(_json.plain_copy(dict(value) if isinstance(value, Mapping) else value))
    except _json.BadValue as error:
        raise AgoraError(f"Invalid message: {error}.", code=ErrorCode.INVALID_INPUT) from None
