"""The JSON envelopes of requests and replies.

Writers take a body that is already JSON, so a large value is never parsed just to be wrapped.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agora import _json
from agora._errors import (
    AgoraError,
    ErrorCode,
    NotExecutedError,
    OutcomeUnknownError,
    TaskError,
    printable,
)
from agora._json import BadValue, TooComplex
from agora._wire.errors import advice_fields, read_code, read_error
from agora._wire.exchange import HttpReply
from agora._wire.hashes import canonical

UNSUPPORTED = "Unsupported protocol"
EXPIRED = "Conversation expired"

_STATUS_CODES = {
    400: ErrorCode.INVALID_REQUEST,
    401: ErrorCode.UNAUTHORIZED,
    403: ErrorCode.FORBIDDEN,
    404: ErrorCode.NOT_FOUND,
    413: ErrorCode.TOO_LARGE,
    429: ErrorCode.OVERLOADED,
}
#: The codes with which our own receivers turn a request away with HTTP 503.
_ADMISSION = (ErrorCode.OVERLOADED, ErrorCode.UNAVAILABLE)
_NOTHING_RAN = (ErrorCode.UNSUPPORTED_PROTOCOL, ErrorCode.NO_MODEL, ErrorCode.CONVERSATION_EXPIRED)


class Request(NamedTuple):
    """A request's envelope. With no `protocol_hash`, its body is plain language."""

    body: str | dict[str, Any]
    protocol_hash: str | None = None
    sources: Sequence[str] = ()
    multiround: bool = False


class Reply(NamedTuple):
    """The envelope of a reply that reports success."""

    body: Any
    conversation_id: str | None = None


def malformed(message: str) -> NotExecutedError:
    """Make the error for a request that breaks the wire protocol."""
    return NotExecutedError(message, code=ErrorCode.INVALID_REQUEST, status=400)


def unsupported(why: str | None = None) -> NotExecutedError:
    """Make the error for a protocol hash that the receiver does not serve."""
    return NotExecutedError(
        UNSUPPORTED, code=ErrorCode.UNSUPPORTED_PROTOCOL, status=200, details=why
    )


def read_object(raw: bytes) -> dict[str, Any]:
    """Parse a request's body, which must be a JSON object."""
    try:
        data = _json.loads(raw)
    except TooComplex as error:
        raise NotExecutedError(
            f"Too large: {error}.", code=ErrorCode.TOO_LARGE, status=400
        ) from None
    except BadValue as error:
        raise malformed(f"The request is {error}.") from None
    if not isinstance(data, dict):
        raise malformed("The request must be a JSON object.")
    return data


def read_request(data: dict[str, Any]) -> Request:
    """Check the fields of a request's envelope."""
    body = data.get("body")
    digest = data.get("protocolHash")
    sources = data.get("protocolSources")
    multiround = data.get("multiround")
    if not isinstance(body, str | dict):
        raise malformed("'body' is required, and must be a string or an object.")
    if not isinstance(digest, str | None):
        raise malformed("'protocolHash' must be a string or null.")
    is_text_list = isinstance(sources, list) and all(isinstance(each, str) for each in sources)
    if sources is not None and not is_text_list:
        raise malformed("'protocolSources' must be a list of strings.")
    if not isinstance(multiround, bool | None):
        raise malformed("'multiround' must be true or false.")
    return Request(body, digest and canonical(digest), sources or (), bool(multiround))


def write_request(
    body: bytes, digest: str | None, sources: Sequence[str] = (), multiround: bool = False
) -> bytes:
    """Put a body, which is already JSON, into a request's envelope."""
    return b'{"protocolHash":%b,"protocolSources":%b,%b"body":%b}' % (
        _json.dumps(digest),
        _json.dumps(sources) if sources else b"[]",
        b'"multiround":true,' if multiround else b"",
        body,
    )


def success(body: bytes, **fields: Any) -> HttpReply:
    """Make the reply that carries a body, which is already JSON, and any further fields."""
    extra = _json.dumps(fields)[1:-1] + b"," if fields else b""
    return HttpReply(200, b'{"status":"success",%b"body":%b}' % (extra, body))


def ran_mark(error: AgoraError) -> dict[str, Any]:
    """Return the field that says that a task ran. Its code cannot, since a task may choose any."""
    return {"ran": True} if isinstance(error, TaskError) else {}


def failure(error: AgoraError) -> HttpReply:
    """Make the reply that reports an error."""
    # An HTTP status would tell the sender that nothing ran, so a task's own travels as a field.
    status = 200 if isinstance(error, TaskError) else error.status or 200
    text = error.message
    if text in (UNSUPPORTED, EXPIRED) and not isinstance(error, NotExecutedError):
        text += " (said the task)"  # the bare words would tell the sender that nothing ran
    fields = {"status": "failure", "error": text, "code": error.code, **ran_mark(error)}
    fields.update(advice_fields(error))
    if error.details is not None:
        fields["details"] = error.details
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    return HttpReply(status, _json.dumps(fields), headers)


def read_reply(reply: HttpReply, peer: str) -> Reply:
    """Open a reply's envelope, or raise the error that it reports.

    That is a `NotExecutedError` only if the reply proves that nothing ran.
    """
    if reply.status != 200:
        raise http_error(reply, peer)
    try:
        data = _json.loads(reply.body)
    except BadValue as error:
        raise _unreadable(peer, str(error)) from None
    fields = data if isinstance(data, dict) else {}
    if fields.get("status") == "success":
        body = fields.get("body")
        conversation = fields.get("conversationId")
        if isinstance(body, str | dict) and isinstance(conversation, str | None):
            return Reply(body, conversation)
    if fields.get("status") == "failure":
        raise _failure(fields, peer)
    raise _unreadable(peer, "not an Agora envelope")


def _unreadable(peer: str, why: str) -> AgoraError:
    return OutcomeUnknownError(
        f"The reply from {peer} is {why}. The task may have run.", code=ErrorCode.INVALID_REPLY
    )


def _failure(fields: dict[str, Any], peer: str) -> AgoraError:
    """Make the error that a failure's envelope reports. The standard names two by their text."""
    text = printable(fields.get("error"))
    details = fields.get("details")
    known = {UNSUPPORTED: ErrorCode.UNSUPPORTED_PROTOCOL, EXPIRED: ErrorCode.CONVERSATION_EXPIRED}
    code = known.get(text) or read_code(fields.get("code"))
    if isinstance(details, str):
        text += f" ({printable(details)})"
    message = f"{peer} answered: {text}"
    if code in _NOTHING_RAN and fields.get("ran") is not True:
        return NotExecutedError(message, code=code, details=details)
    return read_error({**fields, "message": message, "code": code})


def failure_in(reply: HttpReply) -> dict[str, Any] | None:
    """Return the fields of a reply's envelope, if it has one that reports a failure."""
    try:
        fields = _json.loads(reply.body)
    except BadValue:
        return None
    return fields if isinstance(fields, dict) and fields.get("status") == "failure" else None


def http_error(reply: HttpReply, peer: str, *, only_read: bool = False) -> AgoraError:
    """Make the error for an HTTP status. A request that `only_read` cannot have run a task."""
    status = reply.status
    fields = failure_in(reply)
    code = read_code(fields.get("code")) if fields else None
    if 300 <= status < 400:
        where = printable(reply.headers.get("location", "another address"))
        return AgoraError(
            f"{peer} redirects to {where} (HTTP {status}). Redirects are not followed: "
            "if you trust that address, make it the target.",
            code=ErrorCode.INVALID_TARGET,
            status=status,
        )
    said = f": {printable(fields.get('error'))}" if fields else "."
    message = f"{peer} answered HTTP {status}{said}"
    # A proxy may send 503 after the receiver got the request; only our own 503 proves otherwise.
    if 400 <= status < 500 or (status == 503 and code in _ADMISSION):
        return NotExecutedError(
            f"{peer} answered{said}" if code else message,  # it may not have crossed HTTP at all
            code=code or _STATUS_CODES.get(status, ErrorCode.INVALID_REQUEST),
            status=status,
            retryable=status in (429, 503) and code != ErrorCode.BUDGET_EXCEEDED,
        )
    if only_read:
        return NotExecutedError(message, code=ErrorCode.UNAVAILABLE, retryable=True, status=status)
    return OutcomeUnknownError(f"{message} The task may have run.", status=status)
