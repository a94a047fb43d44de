"""Messages, tasks and updates, apart from any dialect, and the protocol's fixed names."""

from collections.abc import Generator
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum
from typing import Any

CARD_PATH = "/.well-known/agent-card.json"
VERSION_HEADER = "A2A-Version"
#: In a card, says that the agent is an Agora receiver, and that a message can name a skill.
SKILLS_EXTENSION = "urn:agora:a2a:skills:1"

#: A part of a message or an artifact: a `str` for text, a `File`, or any other JSON data.
Part = Any


class Dialect(Enum):
    V1 = "1.0"
    V03_RPC = "0.3"
    V03_REST = "0.3 over HTTP+JSON"


class Method(StrEnum):
    """The operations, by their names in version 1.0."""

    SEND = "SendMessage"
    STREAM = "SendStreamingMessage"
    GET = "GetTask"
    LIST = "ListTasks"
    CANCEL = "CancelTask"
    SUBSCRIBE = "SubscribeToTask"
    EXTENDED_CARD = "GetExtendedAgentCard"


V03_METHODS = {
    Method.SEND: "message/send",
    Method.STREAM: "message/stream",
    Method.GET: "tasks/get",
    Method.CANCEL: "tasks/cancel",
    Method.SUBSCRIBE: "tasks/resubscribe",
    Method.EXTENDED_CARD: "agent/getAuthenticatedExtendedCard",
}


class RpcCode(IntEnum):
    """JSON-RPC's error codes. The name of each of A2A's own is its `reason` on the wire."""

    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    TASK_NOT_FOUND = -32001
    TASK_NOT_CANCELABLE = -32002
    PUSH_NOTIFICATION_NOT_SUPPORTED = -32003
    UNSUPPORTED_OPERATION = -32004
    CONTENT_TYPE_NOT_SUPPORTED = -32005
    VERSION_NOT_SUPPORTED = -32009


class State(StrEnum):
    """The states of a task, by their names in version 0.3."""

    SUBMITTED = "submitted"
    WORKING = "working"
    INPUT_REQUIRED = "input-required"
    AUTH_REQUIRED = "auth-required"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    REJECTED = "rejected"

    @property
    def is_final(self) -> bool:
        return self in (State.COMPLETED, State.FAILED, State.CANCELED, State.REJECTED)

    @property
    def is_interrupted(self) -> bool:
        """Whether the task can go on only after a message from its client."""
        return self in (State.INPUT_REQUIRED, State.AUTH_REQUIRED)


@dataclass(frozen=True)
class Message:
    id: str
    parts: list[Part]
    is_from_user: bool = False
    context_id: str | None = None
    task_id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """Its text parts, a line for each."""
        return "\n".join(part for part in self.parts if isinstance(part, str))


@dataclass(frozen=True)
class Status:
    state: State
    message: Message | None = None
    #: In ISO 8601.
    timestamp: str | None = None


@dataclass(frozen=True)
class Artifact:
    id: str
    parts: list[Part]
    name: str | None = None


@dataclass(frozen=True)
class Task:
    id: str
    context_id: str | None
    status: Status
    artifacts: list[Artifact] = field(default_factory=list)


@dataclass(frozen=True)
class StatusUpdate:
    task_id: str
    context_id: str | None
    status: Status
    #: Whether the stream ends with this. Only version 0.3 says.
    is_last: bool = False


@dataclass(frozen=True)
class ArtifactUpdate:
    task_id: str
    context_id: str | None
    artifact: Artifact
    #: Whether its parts follow those that the artifact has. If not, they replace them.
    appends: bool = False
    is_last_chunk: bool = False


#: What answers a message, or is one event of a stream.
Update = Message | Task | StatusUpdate | ArtifactUpdate
#: The updates to a task. A stream also has None whenever it is quiet.
Updates = Generator[Update | None, None, None]
