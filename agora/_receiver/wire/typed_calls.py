"""Calls of typed tasks in the Agora protocol: their arguments, their replies, and old senders."""

from collections.abc import Callable, Mapping
from typing import Any

from agora import _json, _tracing
from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._receiver.handler import TaskHandler, read_arguments
from agora._receiver.masking import ReceiverFault
from agora._receiver.responder import IncomingMessage
from agora._receiver.service import LocalTaskService
from agora._schema import notes
from agora._store.base import StoreError
from agora._wire import typed_task
from agora._wire.bounds import require_room
from agora._wire.task_spec import TaskSpec

#: More than a reply's envelope adds to its body, with a conversation's id.
_ENVELOPE_BYTES = 128


def answer_call(body: str | dict[str, Any], call: Callable[[Any], bytes], max_bytes: int) -> bytes:
    """Pass a request's arguments to `call`, and return the body of the reply.

    The task's result or its error goes in the body. A refusal, or a fault of the receiver itself,
    is raised, since it goes in the envelope. A request sent as text is answered as text.
    """

    def as_asked(reply: bytes) -> bytes:
        return _json.dumps(reply.decode()) if isinstance(body, str) else reply

    try:
        reply = as_asked(typed_task.result_body(call(read_arguments(body))))
        require_room(len(reply) + _ENVELOPE_BYTES, max_bytes)
    except (NotExecutedError, StoreError, ReceiverFault):
        raise
    except AgoraError as error:
        return as_asked(typed_task.error_body(error))
    return reply


def check_sender(task: TaskSpec, headers: Mapping[str, str]) -> None:
    """Refuse a sender that would write or read other bytes than were meant."""
    is_agora = headers.get("User-Agent") == "agora-tasks"
    is_first_release = is_agora and not headers.get(notes.HEADER)
    if is_first_release and task.notes.base64_once:
        raise NotExecutedError(
            f"The sender runs Agora 0.1.0, which encodes the Base64Bytes of "
            f"{task.id} twice. Upgrade it. Nothing ran.",
            code=ErrorCode.INVALID_REQUEST,
            status=400,
        )


class TaskResponder:
    """Answers each round of a conversation by calling a typed task."""

    def __init__(self, service: LocalTaskService, task: TaskHandler, max_bytes: int) -> None:
        self._service = service
        self._task = task
        self._max_bytes = max_bytes

    def answer(self, message: IncomingMessage) -> bytes:
        def call(arguments: Any) -> bytes:
            try:
                return self._service.invoke(self._task, arguments, message.context)
            except AgoraError as error:
                # The error goes in the reply's body, so the request's span would not see it.
                _tracing.note({"error.type": str(error.code)})
                raise

        return answer_call(message.body, call, self._max_bytes)
