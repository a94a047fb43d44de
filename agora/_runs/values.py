"""What callers see of runs, and how they name addresses."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeGuard, TypeVar

from agora._errors import AgoraError, ErrorCode
from agora._models.usage import Usage
from agora._runs.state.states import Status

T = TypeVar("T")

MAX_NAME_LENGTH = 256
#: The most options, or approvers, of one question.
MAX_NAMES = 100


def is_name(text: object) -> TypeGuard[str]:
    return isinstance(text, str) and 0 < len(text) <= MAX_NAME_LENGTH and text.isprintable()


def is_name_list(names: object) -> bool:
    """Say whether this is a list of names that is neither empty nor too long."""
    if not isinstance(names, list | tuple):
        return False
    return 0 < len(names) <= MAX_NAMES and all(map(is_name, names))


def check_name(what: str, name: object) -> str:
    """Return a name, or raise `invalid_input` with a message that begins with `what`."""
    if not is_name(name):
        raise AgoraError(
            f"{what} is 1 to {MAX_NAME_LENGTH} printable characters, not {repr(name)[:80]}.",
            code=ErrorCode.INVALID_INPUT,
        )
    return name


@dataclass(frozen=True)
class _Address:
    type: str
    key: str

    def __post_init__(self) -> None:
        check_name(f"{type(self).__name__}.type", self.type)
        check_name(f"{type(self).__name__}.key", self.key)

    def __str__(self) -> str:
        return f"{self.type}/{self.key}"


class AgentId(_Address):
    """One instance of an addressed task: the name that it is registered under, and a key."""


class TopicId(_Address):
    """A topic. Its type picks the subscriptions, and its key the instance of each subscriber."""


@dataclass(frozen=True)
class Event:
    """One thing that happened in a run. `sequence` counts from 1; `time` is in Unix seconds."""

    sequence: int
    kind: str
    data: dict[str, Any]
    time: float


@dataclass(frozen=True, kw_only=True)
class RunResult(Generic[T]):
    """How a run ended. `output` is None unless it completed, and `error` is None if it did."""

    run_id: str
    status: Status
    output: T | None = None
    error: AgoraError | None = None
    session_id: str | None = None
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Receipt:
    """One recipient of a published message: the run that will handle it, or why none will."""

    recipient: AgentId
    run_id: str | None
    error: AgoraError | None
