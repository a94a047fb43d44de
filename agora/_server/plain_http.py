"""The plain HTTP binding, for clients that know nothing of Agora. `spec/plain-http.md` defines it.

It has no envelope. A request's body is the arguments, a reply's body is the result, and a failure
is an HTTP status with problem details.
"""

from collections.abc import Callable, Mapping
from http import HTTPStatus

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, TaskError, printable
from agora._receiver.handler import masking_faults
from agora._receiver.interface import CallOptions, too_large
from agora._receiver.receiver import Receiver
from agora._server.openapi_document import PROBLEM_TYPE, write_document
from agora._wire import envelope
from agora._wire.errors import error_fields
from agora._wire.exchange import HttpReply
from agora._wire.runs import TIMEOUT_HEADER, read_key, read_number

#: The status of an error that has none of its own. None of these invites a gateway to retry.
_STATUSES: dict[str, int] = {
    ErrorCode.UNAUTHORIZED: 401,
    ErrorCode.FORBIDDEN: 403,
    ErrorCode.NOT_FOUND: 404,
    ErrorCode.CONFLICT: 409,
    ErrorCode.INVALID_INPUT: 422,
    **dict.fromkeys((ErrorCode.INVALID_OUTPUT, ErrorCode.TOO_LARGE, ErrorCode.TIMED_OUT), 500),
    **dict.fromkeys((ErrorCode.OUTCOME_UNKNOWN, ErrorCode.STORE_ERROR, ErrorCode.INTERNAL), 500),
}
_RETRY_AFTER_SECONDS = 1


class PlainHttp:
    """Answers the two routes of the binding for one receiver."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._service = receiver._service

    def describe(self, headers: Mapping[str, str], base_path: str) -> HttpReply:
        """Answer `GET /openapi.json`."""

        def document() -> bytes:
            tasks = self._service.tasks(self._service.authenticate(headers))
            has_auth = self._receiver._auth is not None
            name = self._receiver.name
            return _json.dumps(write_document(name, tasks, base_path, has_auth=has_auth))

        return _reply(document)

    def call(self, task_id: str, headers: Mapping[str, str], body: bytes) -> HttpReply:
        """Answer `POST /tasks/{id}`."""

        def result() -> bytes:
            caller = self._service.authenticate(headers)
            limit = self._receiver._limits.max_request_bytes
            if len(body) > limit:
                raise too_large(limit)
            registry = self._receiver._registry
            handler = registry.task(task_id) or registry.tasks().get(task_id)
            if handler is None:
                raise NotExecutedError(
                    f"There is no task {printable(task_id, 100)}. GET /openapi.json lists them.",
                    code=ErrorCode.NO_MATCHING_TASK,
                    status=404,
                )
            timeout = read_number(TIMEOUT_HEADER, headers.get(TIMEOUT_HEADER))
            options = CallOptions(timeout, read_key(headers))
            arguments = envelope.read_object(body or b"{}")
            return bytes(self._service.call(handler.spec, arguments, caller, options))

        return _reply(result)


def _reply(work: Callable[[], bytes]) -> HttpReply:
    try:
        with masking_faults():
            return HttpReply(200, work())
    except AgoraError as error:
        return problem(error)


def problem(error: AgoraError) -> HttpReply:
    """Make the reply that reports an error as problem details."""
    status = _status_of(error)
    fields = error_fields(error)
    is_bad_input = error.code == ErrorCode.INVALID_INPUT and not isinstance(error, TaskError)
    is_refusal = isinstance(error, NotExecutedError) or is_bad_input
    body = {
        "title": HTTPStatus(status).phrase if status in list(HTTPStatus) else "Error",
        "status": status,
        "detail": fields["message"],
        "code": fields["code"],
        "ran": not is_refusal,
        "details": fields["details"],
    }
    headers = {"content-type": PROBLEM_TYPE}
    if status == 401:
        headers["www-authenticate"] = "Bearer"
    if status in (429, 503) and is_refusal:
        headers["retry-after"] = str(_RETRY_AFTER_SECONDS)
    return HttpReply(status, _json.dumps(body), headers)


def _status_of(error: AgoraError) -> int:
    if isinstance(error.status, int) and 400 <= error.status <= 599:
        return int(error.status)
    # Only the details tell an exception that was masked from a failure that the task reported.
    is_masked = isinstance(error.details, dict) and list(error.details) == ["reference"]
    if is_masked:
        return 500
    return _STATUSES.get(error.code, 422 if isinstance(error, TaskError) else 500)
