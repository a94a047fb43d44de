"""The codec for a task's error, wherever it is: in a reply, a run, a receipt or the journal."""

from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, TaskError, printable
from agora._limits import MIB
from agora._schema.declared_errors import MAX_CODE_CHARS
from agora._wire.bounds import LISTING_DEPTH, require_readable

MAX_MESSAGE_CHARS = 10_000
MAX_DETAILS_BYTES = MIB


class InterruptedTaskError(TaskError, OutcomeUnknownError):
    """A task failed or outlasted the wait for it, and how much of its work is done is unknown."""


def error_fields(error: AgoraError) -> dict[str, Any]:
    """Write an error as JSON data that any store can hold and any reader can read."""
    fields = {
        "code": _storable(error.code, MAX_CODE_CHARS),
        "message": _storable(error.message, MAX_MESSAGE_CHARS),
        "details": None,
    }
    try:
        details = _json.dumps(error.details)
        require_readable(details, depth=LISTING_DEPTH)
    except _json.BadValue:  # the message matters more than odd details
        details = b"null"
    if len(details) > MAX_DETAILS_BYTES:
        return _too_large(fields)
    return {**fields, "details": _json.loads(details), **advice_fields(error)}


def advice_fields(error: AgoraError) -> dict[str, Any]:
    """Write a task's own `retryable` and `status`. They are for its caller, not for the sender."""
    fields: dict[str, Any] = {}
    if isinstance(error, TaskError):
        if error.retryable:
            fields["retryable"] = True
        if _is_http_status(error.status):
            fields["httpStatus"] = int(error.status or 0)
    return fields


def read_error(fields: dict[str, Any], kind: type[AgoraError] = TaskError) -> AgoraError:
    """Make an error of that class from a peer's fields, whose text is made safe to show."""
    lines = str(fields.get("message", "The task failed."))[:MAX_MESSAGE_CHARS].split("\n")
    message = "\n".join(printable(line, MAX_MESSAGE_CHARS) for line in lines)
    code = read_code(fields.get("code"))
    details = fields.get("details")
    if kind is TaskError and _leaves_outcome_unknown(code, details):
        kind = InterruptedTaskError
    return kind(message, code=code, details=details, **read_advice(fields))


def _leaves_outcome_unknown(code: str | None, details: Any) -> bool:
    """Say whether a task was interrupted, or goes on as a run after the wait for it has ended."""
    names_a_run = isinstance(details, dict) and "run_id" in details
    return code == ErrorCode.OUTCOME_UNKNOWN or (code == ErrorCode.TIMED_OUT and names_a_run)


def read_advice(fields: dict[str, Any]) -> dict[str, Any]:
    """Read what `advice_fields` wrote, as keywords for an error's constructor."""
    status = fields.get("httpStatus")
    return {
        "retryable": fields.get("retryable") is True,
        "status": status if _is_http_status(status) else None,
    }


def read_code(code: Any) -> str | None:
    if isinstance(code, str) and code:
        return printable(code, MAX_CODE_CHARS)
    return None


def _too_large(fields: dict[str, Any]) -> dict[str, Any]:
    message = (
        f"The task failed, and the details of its error are over {MAX_DETAILS_BYTES:,} bytes. "
        f"The error was {fields['code']}: {fields['message']}"
    )
    return {"code": str(ErrorCode.TOO_LARGE), "message": message, "details": None}


def _storable(text: object, limit: int) -> str:
    return str(text)[:limit].encode(errors="replace").decode()


def _is_http_status(status: object) -> bool:
    return isinstance(status, int) and 100 <= status <= 599
