"""An Agora receiver as a target."""

from collections.abc import Callable
from typing import Any

from agora._models.base import Conversation
from agora._runs.client.interface import RunClient
from agora._targets.agora.client import AgoraClient, Transport
from agora._targets.agora.conversation import RemoteConversation
from agora._targets.agora.legacy import Dialect
from agora._targets.agora.listing import read_listing
from agora._targets.agora.runs import RemoteRuns
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.interface import ConversationProtocol, Target
from agora._wire import envelope, typed_task
from agora._wire.hashes import is_hash
from agora._wire.task_spec import TaskSpec


class AgoraTarget(Target):
    """A receiver at a URL or in this process. Both get the same requests, by two transports."""

    def __init__(self, transport: Transport) -> None:
        self.label = transport.label
        self._client = AgoraClient(transport)
        self._dialect = Dialect()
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

    def runs(self, context: CallContext, timeout: float) -> RunClient:
        return RemoteRuns(self._client, context, timeout)

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        return RemoteConversation(self._client, self._dialect, new_context, protocol)

    def close(self) -> None:
        self._client.close()
