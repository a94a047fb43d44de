"""The streams extension, by which a task sends the items of its result as they are made.

Each Server-Sent Event is a reply's body: a `result` with the next items, or an `error`. A stream is
whole only if its last event says so, so a broken connection cannot pass for the end.
"""

from collections.abc import Mapping
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError
from agora._wire import typed_task

MEDIA_TYPE = "text/event-stream"
END = b'data: {"end":true}\n\n'


def is_asked_for(headers: Mapping[str, str]) -> bool:
    """Say whether a request's sender can read a stream."""
    return MEDIA_TYPE in headers.get("Accept", "")


def write_items(items: bytes) -> bytes:
    """Write the event for some items, which are already a JSON array."""
    return b"data: %b\n\n" % typed_task.result_body(items)


def write_error(error: AgoraError) -> bytes:
    """Write the last event of a stream that has failed."""
    return b"data: %b\n\n" % typed_task.error_body(error)


def read_event(text: bytes) -> list[Any] | None:
    """Return an event's items, or None if it ends the stream. Raise its error if it has one."""
    try:
        body = _json.loads(text)
    except _json.BadValue:
        body = None
    if isinstance(body, dict) and body.get("end") is True:
        return None
    items = typed_task.read_result(body)
    if not isinstance(items, list):
        raise OutcomeUnknownError(
            "An event of the stream holds no list of items.", code=ErrorCode.INVALID_REPLY
        )
    return items
