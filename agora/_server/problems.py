"""Errors as the plain HTTP binding reports them: a status, with problem details."""

from http import HTTPStatus

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, TaskError
from agora._wire.errors import error_fields
from agora._wire.exchange import HttpReply

PROBLEM_TYPE = "application/problem+json"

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


def problem(error: AgoraError) -> HttpReply:
    """Make the reply that reports an error as problem details."""
    status = status_of(error)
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


def status_of(error: AgoraError) -> int:
    if isinstance(error.status, int) and 400 <= error.status <= 599:
        return int(error.status)
    # Only the details tell an exception that was masked from a failure that the task reported.
    is_masked = isinstance(error.details, dict) and list(error.details) == ["reference"]
    if is_masked:
        return 500
    return _STATUSES.get(error.code, 422 if isinstance(error, TaskError) else 500)
