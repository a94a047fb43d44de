"""What an operation says that it returns, and reading what it really did.

Real replies often break their own specification. So the specification only helps to choose between
JSON, text and bytes. The value is then checked against the caller's own type.
"""

import contextlib
import email.message
from dataclasses import dataclass, field
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, TaskError, printable
from agora._json import BadValue
from agora._schema.codecs.content import Content
from agora._schema.json_schema.shapes import Shapes
from agora._schema.json_schema.walk import Schema
from agora._schema.notes import as_object
from agora._targets.credentials import is_header
from agora._targets.http.origin import BUSY
from agora._targets.openapi import media
from agora._targets.openapi.schemas import BYTES, SchemaConverter, is_file
from agora._targets.openapi.specification import Specification, as_text
from agora._wire.errors import MAX_DETAILS_BYTES, InterruptedTaskError, read_code
from agora._wire.exchange import HttpReply

_NO_CONTENT = (204, 205)
_TEXT: Schema = {"type": "string"}
_NULL: Schema = {"type": "null"}
_CODES = {
    400: ErrorCode.INVALID_INPUT,
    401: ErrorCode.UNAUTHORIZED,
    403: ErrorCode.FORBIDDEN,
    404: ErrorCode.NOT_FOUND,
    409: ErrorCode.CONFLICT,
    413: ErrorCode.TOO_LARGE,
    422: ErrorCode.INVALID_INPUT,
    429: ErrorCode.OVERLOADED,
    502: ErrorCode.UNAVAILABLE,
    503: ErrorCode.UNAVAILABLE,
    504: ErrorCode.TIMED_OUT,
}
#: Where services put the words of an error, with the most telling first.
_MESSAGE_KEYS = ("detail", "message", "error_description", "error", "errors", "title")


@dataclass
class Result:
    """What an operation declares of its successful replies. By default, nothing."""

    schema: Schema = field(default_factory=dict)
    #: The `Accept` header that asks for it.
    accept: str = "*/*"
    #: The JSON types that it may be, with "bytes" for a file, and "any" if it is undeclared.
    kinds: set[str] = field(default_factory=lambda: {"any"})

    def value_of(self, reply: HttpReply) -> Any:
        """Return a successful reply's body as JSON data. Raises BadValue."""
        content_type = reply.headers.get("content-type", "")
        kinds = self.kinds - {"null"}
        if reply.status in _NO_CONTENT or not kinds:
            return None
        if kinds == {"bytes"}:
            return Content.of_bytes(reply.body)
        if not reply.body:
            return Content.of_text("", b"") if "string" in kinds else None

        may_be_text = not kinds.isdisjoint({"string", "bytes", "any"})
        if media.is_json(content_type) or not may_be_text:
            try:
                return _json.loads_file(reply.body)
            except BadValue:
                if "string" not in kinds:
                    raise
        if media.is_text(content_type) or "string" in kinds:
            with contextlib.suppress(UnicodeError, LookupError):
                return Content.of_text(reply.body.decode(_charset(content_type)), reply.body)
        return Content.of_bytes(reply.body)


def read_result(spec: Specification, responses: Schema, converter: SchemaConverter) -> Result:
    """Read the 2xx entries of an operation's `responses`. Raises BadValue."""
    schemas: list[Any] = []
    media_types: list[str] = []
    for status, node in responses.items():
        if not status.startswith("2"):
            continue
        content = as_object(spec.follow(node).get("content"))
        # JSON is asked for wherever it is offered, so the other types never come.
        chosen = [name for name in content if media.is_json(name)][:1] or list(content)
        if status in map(str, _NO_CONTENT):
            schemas.append(_NULL)
        elif chosen:
            schemas += [_schema_of(name, as_object(content[name]), converter) for name in chosen]
            media_types += chosen
        else:
            schemas.append({})

    distinct = list({_json.dumps(schema): schema for schema in schemas}.values())
    if not distinct or {} in distinct:
        distinct = [{}]
    schema = converter.with_definitions(distinct[0] if len(distinct) == 1 else {"anyOf": distinct})
    kinds = {"bytes" if s.node == BYTES else s.kind for s in Shapes(schema).of(schema)}
    accept = ", ".join(dict.fromkeys(media_types))
    return Result(schema, accept if accept and is_header("Accept", accept) else "*/*", kinds)


def _schema_of(media_type: str, offer: Schema, converter: SchemaConverter) -> Any:
    """Return the schema of the value that a reply of one media type becomes."""
    schema = converter.convert(offer.get("schema"))
    whole = converter.with_definitions(schema)
    options = Shapes(whole).of(whole)
    if any(is_file(option.node) for option in options):
        return BYTES
    if media.is_json(media_type) or media.essence(media_type) == "*/*":
        return schema
    return _TEXT if media.is_text(media_type) else BYTES


def _charset(content_type: str) -> str:
    header = email.message.Message()
    header["Content-Type"] = content_type
    return header.get_content_charset("utf-8")


def error_of(reply: HttpReply, what: str, *, only_reads: bool) -> AgoraError:
    """Make the error for a status outside 2xx. It never says that nothing ran.

    Args:
        what: Names the operation and its service.
    """
    status = reply.status
    details = _details(reply)
    message = f"{what} answered HTTP {status}"
    if 300 <= status < 400 and "location" in reply.headers:
        details = {"location": reply.headers["location"]}
        # The query is left out, since it may repeat an API key.
        where = printable(reply.headers["location"].partition("?")[0], 200)
        message += f", a redirect to {where}, which was not followed"
    elif words := _words_in(details):
        message += f": {printable(words)}"
    if status in BUSY and "retry-after" in reply.headers:
        message += f" (Retry-After: {printable(reply.headers['retry-after'], 40)})"

    code: str | None = _CODES.get(status)
    if "problem+json" in reply.headers.get("content-type", ""):
        problem = as_object(details)
        code = read_code(problem.get("code")) or code
        if "ran" in problem and problem.get("details") is not None:  # as a receiver writes them
            details = problem["details"]
    if status in (502, 504) and not only_reads:  # from a proxy, which lost the service's own reply
        return InterruptedTaskError(
            f"{message.rstrip('.')}. The task may have run.",
            details=details,
            status=status,
            code=ErrorCode.OUTCOME_UNKNOWN,
        )
    is_retryable = status in BUSY and (only_reads or status == 429)
    return TaskError(
        f"{message.rstrip('.')}.", code=code, details=details, retryable=is_retryable, status=status
    )


def _details(reply: HttpReply) -> Any:
    """Return an error's body as JSON data, or else as text."""
    body = reply.body[:MAX_DETAILS_BYTES]
    try:
        return _json.loads(body)
    except BadValue:
        return body.decode(errors="replace") or None


def _words_in(details: Any) -> str:
    if isinstance(details, str):
        return "" if details.lstrip().startswith("<") else " ".join(details[:1000].split())
    found = next((details[key] for key in _MESSAGE_KEYS if as_object(details).get(key)), None)
    if isinstance(found, dict):
        return as_text(found.get("message")) or _json.text_of(found)
    return "" if found is None else as_text(found) or _json.text_of(found)
