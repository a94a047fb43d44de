"""The interface through which every outbound call goes.

A *target* is something that offers tasks: an Agora receiver, an OpenAPI service, an MCP server,
an A2A agent. It knows its protocol and nothing else. Matching, mapping, checking values and
counting calls are the sender's, and so work alike for every target.

To add a protocol, make a folder in `_bridges` with a subclass of `Target` that has a `label`,
`discover` and `call`. Users get it from a subclass of `_sender.remote_server.BaseRemoteServer`,
which `_sender/resolve.py` accepts wherever a target is asked for.

A target's errors must tell the truth about what ran, since the sender repeats calls by them:

- `NotExecutedError`: nothing ran. With the code `unsupported_protocol`, the sender discovers the
  target again and may take another route.
- `TaskError`: the task ran and failed.
- `OutcomeUnknownError`: the request left, and no answer that can be trusted came back.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._models.base import Conversation
from agora._runs.client.interface import RunClient
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._wire.batch import BatchedCall
from agora._wire.task_spec import TaskSpec


class ConversationProtocol(NamedTuple):
    """The rules of a conversation. With neither a hash nor a text, it is in plain language.

    Attributes:
        hash: Names the protocol.
        text: Its document, for a target that may not have it.
        multiround: Whether a message follows on from the last. If not, each stands alone.
    """

    hash: str | None = None
    text: str | None = None
    multiround: bool = False


class Target(ABC):
    """Something whose tasks can be called. Any number of threads may use one at once."""

    #: Names it in errors and in stored bindings, so it is the same in every process.
    label: str

    @abstractmethod
    def discover(self, context: CallContext) -> Catalog:
        """Ask what it offers now. `CatalogCache` remembers the answer."""

    @abstractmethod
    def call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, key: str | None = None
    ) -> Any:
        """Call a task from its catalog with a JSON object, and return the result as JSON data.

        Args:
            key: An idempotency key. It is given only for a task that `supports_runs`.
        """

    def stream(
        self, task: TaskSpec, arguments: bytes, context: CallContext
    ) -> Generator[Any, None, None]:
        """Call a task whose result is a list, and yield that in parts, as they come.

        An empty part is yielded every few seconds while there is no item. The call is made when the
        first part is asked for. With no streams in the protocol, the whole result is that part.
        """
        yield self.call(task, arguments, context)

    def call_batch(
        self, task: TaskSpec, calls: Sequence[BatchedCall], context: CallContext
    ) -> list[Any] | None:
        """Make several calls in one request, or return None if the target cannot take that.

        Returns the result or the `AgoraError` of each of the first so many. The others did not run.
        """
        return None

    def runs(self, context: CallContext, timeout: float) -> RunClient:
        """Return a client for the caller's runs. Raise if the protocol has none.

        Args:
            timeout: Seconds for each request, since a run outlasts the context's deadline.
        """
        raise no_runs(self.label)

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        """Begin a conversation. Nothing is sent until its first message.

        Args:
            new_context: Gives each message its credentials and its deadline.
        """
        return RefusedConversation(protocol, f"{self.label} does not answer plain language.")

    def close(self) -> None:  # noqa: B027
        """Close its connections. A later call opens them again."""


class RefusedConversation(Conversation):
    """Refuses every message, for a target that has only typed tasks."""

    def __init__(self, protocol: ConversationProtocol, why_no_language: str) -> None:
        self._protocol = protocol
        self._why_no_language = why_no_language

    def __call__(self, message: Any, print_output: bool = False) -> Any:
        if self._protocol.hash is None:
            raise NotExecutedError(self._why_no_language, code=ErrorCode.NO_MODEL)
        raise not_offered()


def conversation_over() -> NotExecutedError:
    return NotExecutedError("The conversation is over.", code=ErrorCode.CONVERSATION_EXPIRED)


def not_offered() -> NotExecutedError:
    """Make the error for a task or protocol that the target does not have, or has no longer."""
    return NotExecutedError("Unsupported protocol", code=ErrorCode.UNSUPPORTED_PROTOCOL)


def no_runs(label: str) -> AgoraError:
    """Make the error for a run, a message or an idempotency key that the target cannot take."""
    return AgoraError(
        f"{label} does not have the runs extension, which runs, messages and idempotency keys "
        "need. Nothing ran. A plain call may still work.",
        code=ErrorCode.UNSUPPORTED_PROTOCOL,
    )
