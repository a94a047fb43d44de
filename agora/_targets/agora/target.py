"""An Agora receiver as a target."""

from collections.abc import Callable, Generator, Sequence
from typing import Any

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._models.base import Conversation
from agora._runs.client.interface import RunClient
from agora._targets.agora.client import AgoraClient, Transport
from agora._targets.agora.conversation import RemoteConversation
from agora._targets.agora.legacy import Dialect
from agora._targets.agora.listing import read_listing
from agora._targets.agora.runs import RemoteRuns
from agora._targets.agora.streams import read_parts
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.interface import ConversationProtocol, Target
from agora._wire import batch, envelope, typed_task
from agora._wire.hashes import is_hash
from agora._wire.task_spec import TaskSpec


class AgoraTarget(Target):
    """A receiver at a URL or in this process. Both get the same requests, by two transports."""

    def __init__(self, transport: Transport) -> None:
        self.label = transport.label
        self._client = AgoraClient(transport)
        self._dialect = Dialect()
        self._takes_batches = True
        #: The last listing and its catalog, since parsing a long one again could take seconds.
        self._last_read: tuple[dict[str, Any], Catalog] = ({}, Catalog())

    @property
    def is_receiver(self) -> bool:
        """Whether the peer has shown itself to be an Agora receiver, if only by refusing."""
        return self._client.is_receiver

    def discover(self, context: CallContext) -> Catalog:
        listing = self._client.get_listing(context)
        if listing is None:
            return Catalog(exists=False)
        last_listing, catalog = self._last_read
        if listing != last_listing:
            catalog = read_listing(listing)
            self._last_read = (listing, catalog)
        # Some services answer every path with a JSON object, of which nothing can be read.
        self._client.is_receiver |= not catalog.skipped or any(map(is_hash, listing))
        return catalog

    def call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, key: str | None = None
    ) -> Any:
        task.check_callable()
        request = envelope.write_request(arguments, task.spelling)
        reply = self._client.post(context, request, key=key, repeatable=task.only_reads)
        return typed_task.read_result(reply.body)

    def stream(
        self, task: TaskSpec, arguments: bytes, context: CallContext
    ) -> Generator[Any, None, None]:
        task.check_callable()
        seconds = context.deadline - context.started
        request = envelope.write_request(arguments, task.spelling)
        reply = self._client.post_for_stream(context, request, repeatable=task.only_reads)
        if isinstance(reply, envelope.Reply):
            yield typed_task.read_result(reply.body)
        else:
            yield from read_parts(reply, self.label, context.limits.max_reply_bytes, seconds)

    def call_batch(
        self, task: TaskSpec, calls: Sequence[batch.BatchedCall], context: CallContext
    ) -> list[Any] | None:
        # Only a receiver that has runs is known to refuse a request with no body.
        if not (self._takes_batches and task.supports_runs):
            return None
        task.check_callable()
        request = batch.write_request(task.spelling, calls)
        repeatable = task.only_reads or all(call.key for call in calls)
        try:
            reply = self._client.post(context, request, repeatable=repeatable)
        except NotExecutedError as refusal:
            if refusal.code == ErrorCode.INVALID_REQUEST:
                self._takes_batches = False
            elif refusal.code != ErrorCode.TOO_LARGE:
                raise
            return None
        return [_outcome(body) for body in batch.read_reply(reply.body, len(calls))]

    def runs(self, context: CallContext, timeout: float) -> RunClient:
        return RemoteRuns(self._client, context, timeout)

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        return RemoteConversation(self._client, self._dialect, new_context, protocol)

    def close(self) -> None:
        self._client.close()


def _outcome(body: Any) -> Any:
    try:
        return typed_task.read_result(body)
    except AgoraError as error:
        return error
