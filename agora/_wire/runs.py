"""Runs on the wire: the requests that start and control them, and the replies."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from agora import _json
from agora._errors import ErrorCode, OutcomeUnknownError, setting_error
from agora._schema.codecs import unset
from agora._schema.codecs.typed import TypedCodec
from agora._wire.envelope import malformed, read_object

KEY_HEADER = "Idempotency-Key"
TIMEOUT_HEADER = "Agora-Timeout"
MAX_ANCESTORS = 64
MAX_LISTED = 1000
MAX_STEERING_CHARS = 64_000
MAX_WAIT_SECONDS = 30

is_key = re.compile(r"[\x21-\x7e]([\x20-\x7e]{0,254}[\x21-\x7e])?").fullmatch
KEY_RULE = "1 to 256 printable ASCII characters, with no space at either end"
is_run_id = re.compile(r"[\w-]{1,64}", re.ASCII).fullmatch

#: The fields that each kind of control needs, besides its id.
_CONTROL_FIELDS = {
    "cancel": (),
    "steer": ("text",),
    "answer": ("request", "option"),
    "accept": ("request",),
}

_Name = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]
_RunId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
_Amount = Annotated[float, Field(ge=0, le=1e15)]


class RunOptions(NamedTuple):
    """How to run something, apart from what."""

    key: str | None = None
    timeout: float | None = None
    session_id: str | None = None
    budget: Mapping[str, float] | None = None
    parent: str | None = None
    #: The nearest runs that cannot end before this one, to find a cycle by.
    ancestors: Sequence[str] = ()
    depth: int = 0
    #: What the receiver's `auth` found out about the caller. They never travel on the wire.
    claims: Mapping[str, Any] = {}
    #: Whether a parent's process stopped while it was starting this very run. It does not travel.
    may_have_started: bool = False

    def fields(self) -> dict[str, Any]:
        """Return the options as a request's fields, without the key, which is a header."""
        fields = {
            "timeout": self.timeout,
            "sessionId": self.session_id,
            "budget": self.budget,
            "parent": self.parent,
            "ancestors": self.ancestors,
            "depth": self.depth,
        }
        return {name: value for name, value in fields.items() if value}


class Control(NamedTuple):
    """An instruction to a run. Its `id` makes a repeat harmless."""

    id: str
    kind: str
    text: str = ""
    request: str = ""
    option: str = ""
    #: Whether a parent's process stopped while it was sending this. It does not travel.
    may_have_applied: bool = False


class _Address(TypedDict):
    type: _Name
    key: _Name


class _Options(TypedDict, total=False):
    timeout: Annotated[float, Field(gt=0, le=1e15)] | None
    wait: _Amount | None
    sessionId: _Name | None
    budget: Annotated[dict[_Name, _Amount], Field(max_length=32)] | None
    parent: _RunId | None
    ancestors: Annotated[list[_RunId], Field(max_length=MAX_ANCESTORS)] | None
    depth: Annotated[int, Field(ge=0, le=10**6)] | None


class StartRequest(_Options):
    protocolHash: str


class MessageRequest(_Options):
    recipient: _Address
    type: _Name


class TopicRequest(_Options):
    topic: _Address
    type: _Name


class ControlRequest(TypedDict):
    id: _Name
    kind: Literal["cancel", "steer", "answer", "accept"]
    text: NotRequired[Annotated[str, Field(max_length=MAX_STEERING_CHARS)]]
    request: NotRequired[str]
    option: NotRequired[Annotated[str, Field(max_length=MAX_STEERING_CHARS)]]


class _Error(TypedDict):
    code: str
    message: str


class _Question(TypedDict):
    id: str
    prompt: str
    options: list[str]
    approvers: NotRequired[list[str]]
    expires: NotRequired[float]


class _ListedQuestion(_Question):
    run: _RunId


class _Divergence(TypedDict):
    id: str
    step: str
    message: str


class RunReply(TypedDict):
    """The fields of a run that a caller relies on."""

    id: _RunId
    status: Literal[
        "queued",
        "running",
        "waiting",
        "completed",
        "failed",
        "cancelled",
        "timed_out",
        "incomplete",
    ]
    sequence: int
    requests: NotRequired[list[_Question]]
    divergence: NotRequired[_Divergence | None]
    usage: NotRequired[dict[str, Annotated[float, Field(ge=0)] | bool]]
    sessionId: NotRequired[str | None]
    error: NotRequired[_Error | None]


class EventReply(TypedDict):
    sequence: int
    kind: str
    time: float


class _Receipt(TypedDict):
    recipient: _Address
    run: NotRequired[_RunId | None]
    error: NotRequired[_Error | None]


class ReceiptsReply(TypedDict):
    receipts: list[_Receipt]


class ListReply(TypedDict):
    runs: list[RunReply]


class QuestionsReply(TypedDict):
    questions: list[_ListedQuestion]


def check_reply(form: type, data: Any, peer: str) -> dict[str, Any]:
    """Check a reply against its form, and return it whole, with any fields that we do not know."""
    try:
        _codec(form).decode(data)
        if form is EventReply and not isinstance(data.get("data"), dict):
            raise _json.BadValue.at(("data",), "must be an object")
        if form is EventReply and data["kind"] == "approval_requested":
            _codec(_Question).decode(data["data"])
    except _json.BadValue as error:
        raise OutcomeUnknownError(
            f"The reply from {peer} is not valid: {error}.", code=ErrorCode.INVALID_REPLY
        ) from None
    return dict(data)


@functools.cache
def _codec(form: type) -> TypedCodec:
    return TypedCodec(form, {})


def _checked(form: type, data: dict[str, Any]) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = _codec(form).decode(data)
    except _json.BadValue as error:
        raise malformed(f"The request is not valid: {error}.") from None
    return fields


def read_start(
    form: type, raw: bytes, headers: Mapping[str, str]
) -> tuple[Any, dict[str, Any], RunOptions]:
    """Read a request that starts runs. Return its body, its other fields, and its options."""
    data = read_object(raw)
    if "body" not in data:
        raise malformed("'body' is required.")
    body = data.pop("body")
    try:
        _json.dumps(body)  # 1e999 reads as infinity, which cannot be stored
    except _json.BadValue as error:
        raise malformed(f"'body' is not valid: {error}.") from None
    body = unset.mark(body, data.pop("unset", None))
    fields = _checked(form, data)
    run_options = RunOptions(
        key=read_key(headers),
        timeout=fields.get("timeout"),
        session_id=fields.get("sessionId"),
        budget=fields.get("budget"),
        parent=fields.get("parent"),
        ancestors=fields.get("ancestors") or (),
        depth=fields.get("depth") or 0,
    )
    return body, fields, run_options


def read_control(raw: bytes) -> Control:
    fields = _checked(ControlRequest, read_object(raw))
    for name in _CONTROL_FIELDS[fields["kind"]]:
        if name not in fields:
            raise malformed(f"{name!r} is required in a control of that kind.")
    return Control(**fields)


def write_control(control: Control) -> bytes:
    names = ("id", "kind", *_CONTROL_FIELDS[control.kind])
    return _json.dumps({name: getattr(control, name) for name in names})


def check_key(key: object) -> str | None:
    """Return the idempotency key that a user gave, if any, or raise a setting error."""
    if key is None or (isinstance(key, str) and is_key(key)):
        return key
    raise setting_error(f"An idempotency key is {KEY_RULE}.")


def read_key(headers: Mapping[str, str]) -> str | None:
    key = headers.get(KEY_HEADER)
    if key is not None and not is_key(key):
        raise malformed(f"{KEY_HEADER} must be {KEY_RULE}.")
    return key


def read_number(name: str, text: str | None) -> float | None:
    """Read a header or a query parameter that counts seconds or events."""
    if text is None:
        return None
    try:
        if 0 <= (number := float(text)) <= 1e15:
            return number
    except ValueError:
        pass
    raise malformed(f"{name} must be a number, zero or more.")
