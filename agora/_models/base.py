"""What Agora needs of a language model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from agora._errors import AgoraError, ErrorCode
from agora._models.tool import Tool

Message = dict[str, Any]
Purpose = Literal[
    "agent",
    "answer",
    "examples",
    "extraction",
    "mapping",
    "negotiation",
    "parser",
    "protocol_check",
    "protocol_choice",
    "request",
    "routine",
]


@dataclass(frozen=True)
class ToolCall:
    """A model's wish to run a tool. `arguments` is a dict, or JSON text as the model wrote it."""

    name: str
    arguments: Mapping[str, Any] | str = "{}"
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """One turn.

    Attributes:
        purpose: Why Agora asks, such as "mapping". Usage is counted under it.
        messages: The exchange so far, in the form of OpenAI's chat completions.
        tools: What the model may call.
        output_schema: A JSON Schema for the reply's text. Agora checks the reply in any case.
        max_tokens: The longest reply that is of use.
        timeout: Seconds left for this turn, retries included.
        on_text: If set, a model that streams may call it with each piece of its text.
    """

    purpose: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    output_schema: Mapping[str, Any] | None = None
    max_tokens: int = 4096
    timeout: float = 300
    on_text: Callable[[str], None] | None = None


@dataclass(frozen=True)
class ModelReply:
    """Text, tool calls or both. Token counts left as None are estimated."""

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None


class Model(ABC):
    """Subclass this to use a provider that does not speak OpenAI's API."""

    @abstractmethod
    def complete(self, request: ModelRequest) -> ModelReply:
        """Take one turn. It may be called from several threads at once."""


def model_error(message: str, *, retryable: bool = False) -> AgoraError:
    return AgoraError(message, code=ErrorCode.MODEL_ERROR, retryable=retryable)


class UnusableReply(AgoraError):
    """The model answered, and kept answering, with something that failed its check."""

    _default_code = ErrorCode.MODEL_ERROR


class CutOff(AgoraError):
    """The reply reached the request's `max_tokens`."""

    _default_code = ErrorCode.MODEL_ERROR


def system(text: str) -> Message:
    return {"role": "system", "content": text}


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}
