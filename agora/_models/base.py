"""The `Model` interface: a request for one turn, its reply, and what that turn cost."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from agora._errors import AgoraError, ErrorCode
from agora._models.tool import Tool
from agora._models.usage import Usage

#: The ratio by which tokens are estimated, where a provider does not count them.
CHARS_PER_TOKEN = 3.5
#: What an image is estimated to cost. Providers scale large ones down to about this.
IMAGE_TOKENS = 1500

#: One entry of a conversation, in the form of OpenAI's chat completions.
Message = dict[str, Any]
#: The kinds of work for which Agora asks a model.
Purpose = Literal[
    "agent",
    "answer",
    "confirmation",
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
    """A model's request to run a tool.

    Attributes:
        name: The name of one of the request's tools.
        arguments: A dict, or JSON text as the model wrote it.
        id: The provider's id for the call. If it is empty, Agora makes one.
        provider_data: JSON fields that the provider wants back, such as a signature. They are
            added to this call's entry in the messages of every later turn.
    """

    name: str
    arguments: Mapping[str, Any] | str = "{}"
    id: str = ""
    provider_data: Mapping[str, Any] = field(default_factory=dict, kw_only=True, hash=False)


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    """What Agora asks of a model in one turn.

    Attributes:
        purpose: Why Agora asks, such as "mapping". Usage is counted under it.
        messages: The exchange so far, in the form of OpenAI's chat completions. For an agent
            with `vision`, a user's `content` may be a list of `text` and `image_url` parts.
        tools: What the model may call.
        output_schema: A JSON Schema for the reply's text. Agora checks the reply in any case.
        max_tokens: The most tokens that the reply may have.
        timeout: Seconds left for this turn, retries included.
        on_text: If set, a model that streams may call it with each piece of its text. With an
            `output_schema` the pieces are shown to nobody, so a retry may send them again.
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
    """What a model wrote in one turn: text, tool calls or both.

    Attributes:
        text: The answer, or what the model says beside its tool calls.
        tool_calls: The tools to run. Their results are in the messages of the next request.
        input_tokens: The size of the prompt. If it is None, Agora estimates it.
        output_tokens: The size of the reply, reasoning included. If it is None, Agora estimates it.
        provider_data: JSON fields that the provider wants back, such as the model's reasoning.
            They are added to this reply's entry in the messages of every later turn.
    """

    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    provider_data: Mapping[str, Any] = field(default_factory=dict, kw_only=True, hash=False)


class Model(ABC):
    """A language model. Subclass this to use a provider that does not speak OpenAI's API.

    Implement `complete`, and pass an instance as `model=`. Agora runs the tools, checks the
    answer, and asks for corrections.
    """

    #: The `max_tokens` for its requests, if it has a setting for that.
    _reply_token_setting: int | None = None
    #: Whether it is asked for a second opinion on a binding, unless `Learning.confirm` says.
    _confirms = True

    @abstractmethod
    def complete(self, request: ModelRequest) -> ModelReply:
        """Send one request to the model and return its reply, within `request.timeout` seconds.

        It may be called from several threads at once. An `AgoraError` is passed on as it is, and
        any other exception becomes one with the code `model_error`.
        """


class Conversation(ABC):
    """An exchange of messages with a model or with a peer, which remembers what was said.

    Call it with a message to get the reply. Use it in a `with` block, or `close` it.
    """

    @abstractmethod
    def __call__(self, message: Any, print_output: bool = False) -> Any:
        """Send a message and return the reply. With `print_output`, also print the reply."""

    def close(self) -> None:  # noqa: B027
        """End the conversation, and release what it holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def model_error(message: str, *, retryable: bool = False) -> AgoraError:
    """Make an error with the code `model_error`."""
    return AgoraError(message, code=ErrorCode.MODEL_ERROR, retryable=retryable)


class UnusableReply(AgoraError):
    """The model answered, and kept answering, with something that failed its check."""

    code: str = ErrorCode.MODEL_ERROR


class FailedTurn(AgoraError):
    """A turn gave no reply that can be used, and the provider may bill for it all the same.

    Attributes:
        usage: What the turn cost, or None if the provider wrote nothing.
        reached_cap: The cap on the reply's tokens, if the reply was cut off there.
    """

    code: str = ErrorCode.MODEL_ERROR

    usage: Usage | None = None
    reached_cap: int | None = None


def usage_of(request: ModelRequest, reply: ModelReply) -> Usage:
    """Count one call of a model, estimating each count that the reply lacks."""
    input_tokens = reply.input_tokens
    output_tokens = reply.output_tokens
    estimated = input_tokens is None or output_tokens is None
    if input_tokens is None:
        input_tokens = estimate_prompt(request)
    if output_tokens is None:
        output_tokens = _estimate_reply(reply)
    return Usage(1, input_tokens, output_tokens, estimated)


def estimate_prompt(request: ModelRequest) -> int:
    """Estimate the tokens of a request from its length."""
    tools = [(tool.name, tool.description, tool.args_schema) for tool in request.tools]
    chars = len(str([tools, request.output_schema])) + sum(map(_chars_in, request.messages))
    return math.ceil(chars / CHARS_PER_TOKEN)


def estimate_message(message: Message) -> int:
    """Estimate the tokens of one message from its length."""
    return math.ceil(_chars_in(message) / CHARS_PER_TOKEN)


def _chars_in(message: Message) -> float:
    """Measure a message as an entry of a list. An image counts as the text that costs as much."""
    content = message.get("content")
    if not isinstance(content, list):
        return len(f"{message}, ")
    texts = [part for part in content if part.get("type") != "image_url"]
    images = len(content) - len(texts)
    without_images = {**message, "content": texts}
    return len(f"{without_images}, ") + images * IMAGE_TOKENS * CHARS_PER_TOKEN


def _estimate_reply(reply: ModelReply) -> int:
    pieces = [reply.text]
    pieces += [f"{call.name}{call.arguments}" for call in reply.tool_calls]
    # A model's reasoning comes as provider data, and is billed like the rest.
    pieces += [str(value) for value in reply.provider_data.values()]
    return math.ceil(sum(map(len, pieces)) / CHARS_PER_TOKEN)


def system(text: str) -> Message:
    return {"role": "system", "content": text}


def user(text: str) -> Message:
    return {"role": "user", "content": text}


def assistant(text: str) -> Message:
    return {"role": "assistant", "content": text}
