"""Turning an agent's reply into one of A2A's objects, or into the error that it reports."""

from collections.abc import Callable
from typing import Any, TypeVar

from agora import _json
from agora._errors import (
    AgoraError,
    ErrorCode,
    NotExecutedError,
    OutcomeUnknownError,
    TaskError,
    printable,
)
from agora._schema.notes import as_object
from agora._targets.a2a.card import Interface
from agora._wire.a2a.objects import Dialect, RpcCode, Task, Update
from agora._wire.a2a.reading import read_task, read_update
from agora._wire.exchange import HttpReply

T = TypeVar("T")

#: The errors with which an agent turns a request away, by JSON-RPC's code and by HTTP's status.
_REFUSALS: dict[int, ErrorCode] = {
    RpcCode.PARSE_ERROR: ErrorCode.INVALID_REQUEST,
    RpcCode.INVALID_REQUEST: ErrorCode.INVALID_REQUEST,
    RpcCode.METHOD_NOT_FOUND: ErrorCode.INVALID_REQUEST,
    RpcCode.VERSION_NOT_SUPPORTED: ErrorCode.INVALID_REQUEST,
    RpcCode.INVALID_PARAMS: ErrorCode.INVALID_INPUT,
    RpcCode.CONTENT_TYPE_NOT_SUPPORTED: ErrorCode.INVALID_INPUT,
    RpcCode.TASK_NOT_FOUND: ErrorCode.NOT_FOUND,
    RpcCode.TASK_NOT_CANCELABLE: ErrorCode.CONFLICT,
    RpcCode.UNSUPPORTED_OPERATION: ErrorCode.CONFLICT,
    400: ErrorCode.INVALID_INPUT,
    401: ErrorCode.UNAUTHORIZED,
    403: ErrorCode.FORBIDDEN,
    404: ErrorCode.NOT_FOUND,
    405: ErrorCode.INVALID_REQUEST,
    409: ErrorCode.CONFLICT,
    413: ErrorCode.TOO_LARGE,
    415: ErrorCode.INVALID_INPUT,
    429: ErrorCode.OVERLOADED,
    503: ErrorCode.UNAVAILABLE,
}


class ReplyReader:
    """Reads the replies that come by one interface of one agent."""

    def __init__(self, label: str, interface: Interface) -> None:
        self._label = label
        self._interface = interface

    def task(self, reply: HttpReply) -> Task:
        return self._read(reply, read_task)

    def update(self, reply: HttpReply) -> Update:
        return self._read(reply, read_update)

    def too_long(self, limit: int) -> AgoraError:
        return AgoraError(
            f"The stream from {self._label} is over this sender's limit of {limit:,} bytes "
            "(Limits.max_reply_bytes).",
            code=ErrorCode.TOO_LARGE,
        )

    def _read(self, reply: HttpReply, read: Callable[[Any], T]) -> T:
        try:
            body = as_object(_json.loads(reply.body))
        except _json.BadValue:
            body = {}
        if not 200 <= reply.status < 300 or body.get("error"):
            raise self._error(reply.status, body)
        result = body if self._interface.is_rest else body.get("result")
        if self._interface.dialect is Dialect.V03_REST:
            result = _without_data_wrappers(result)
        try:
            return read(result)
        except _json.BadValue as error:
            raise OutcomeUnknownError(
                f"The reply from {self._label} is not valid A2A: {error}. The task may have run.",
                code=ErrorCode.INVALID_REPLY,
            ) from None

    def _error(self, status: int, body: dict[str, Any]) -> AgoraError:
        error = as_object(body.get("error")) or body
        words = printable(error.get("message") or body.get("error") or body.get("detail") or "")
        number = status
        if status == 200 and isinstance(error.get("code"), int):
            number = error["code"]
        kind = "the error" if status == 200 else "HTTP"
        message = f"{self._label} answered {kind} {number}: {words}".rstrip(":. ") + "."
        if 300 <= status < 400:
            message += " A redirect is not followed."
            return NotExecutedError(message, code=ErrorCode.INVALID_TARGET, status=status)
        # An agent may pass on the HTTP status of something that it called, as its error's code.
        if number in _REFUSALS and (status != 200 or number < 0):
            is_busy = number in (429, 503)
            http_status = None if status == 200 else status
            code = _REFUSALS[number]
            return NotExecutedError(message, code=code, retryable=is_busy, status=http_status)
        if status in (502, 504):  # from a proxy, which lost the agent's own reply
            return OutcomeUnknownError(f"{message} The task may have run.", status=status)
        return TaskError(message)


def _without_data_wrappers(value: Any) -> Any:
    """Undo what version 0.3 over HTTP+JSON does to a data part: `{"data": {"data": VALUE}}`."""
    if isinstance(value, list):
        return [_without_data_wrappers(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "data" in value:
        return {"data": as_object(value["data"]).get("data", {})}
    return {
        name: item if name == "metadata" else _without_data_wrappers(item)
        for name, item in value.items()
    }
