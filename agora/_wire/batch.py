"""The batches extension, by which one request carries many calls of one task.

The request has `batch` in place of `body`. So a receiver without the extension refuses it as
malformed and runs nothing, and the sender needs no other way to find that out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from agora import _json
from agora._errors import ErrorCode, OutcomeUnknownError
from agora._wire import envelope
from agora._wire.exchange import HttpReply
from agora._wire.hashes import canonical
from agora._wire.runs import KEY_RULE, is_key

MAX_CALLS = 1000


class BatchedCall(NamedTuple):
    """One call of a batch. A sender has its arguments as JSON text, and a receiver as data."""

    arguments: Any
    key: str | None = None


def write_request(digest: str | None, calls: Sequence[BatchedCall]) -> bytes:
    entries = b",".join(_entry(call) for call in calls)
    return b'{"protocolHash":%b,"protocolSources":[],"batch":[%b]}' % (_json.dumps(digest), entries)


def _entry(call: BatchedCall) -> bytes:
    if call.key is None:
        return b'{"body":%b}' % call.arguments
    return b'{"body":%b,"key":%b}' % (call.arguments, _json.dumps(call.key))


def is_batch(request: dict[str, Any]) -> bool:
    return "batch" in request and "body" not in request


def read_request(request: dict[str, Any]) -> tuple[str, list[BatchedCall]]:
    """Check a request's fields, and return the task's hash and the calls."""
    digest = request.get("protocolHash")
    entries = request["batch"]
    if not isinstance(digest, str):
        raise envelope.malformed("A batch needs a 'protocolHash'.")
    if not (isinstance(entries, list) and 0 < len(entries) <= MAX_CALLS):
        raise envelope.malformed(f"'batch' must be a list of 1 to {MAX_CALLS:,} calls.")
    calls = []
    for entry in entries:
        if not (isinstance(entry, dict) and isinstance(entry.get("body"), dict)):
            raise envelope.malformed("Each call in 'batch' must have an object as its 'body'.")
        key = entry.get("key")
        if key is not None and not (isinstance(key, str) and is_key(key)):
            raise envelope.malformed(f"A call's 'key' must be {KEY_RULE}.")
        calls.append(BatchedCall(entry["body"], key))
    return canonical(digest), calls


def write_reply(bodies: Sequence[bytes]) -> HttpReply:
    """Make the reply that has the body of each call that ran. Those are the first so many."""
    return envelope.success(b'{"replies":[%b]}' % b",".join(bodies))


def read_reply(body: Any, sent: int) -> list[Any]:
    """Return the body of each call that ran, from the reply to a batch of `sent` calls."""
    bodies = body.get("replies") if isinstance(body, dict) else None
    if not (isinstance(bodies, list) and 0 < len(bodies) <= sent):
        raise OutcomeUnknownError(
            "The reply to a batch does not list its calls. They may have run.",
            code=ErrorCode.INVALID_REPLY,
        )
    return bodies
