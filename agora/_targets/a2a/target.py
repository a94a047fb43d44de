"""An A2A agent as a `Target`."""

from collections.abc import Callable, Mapping
from typing import Any

from agora._models.base import Conversation
from agora._runs.client.interface import RunClient
from agora._schema.json_schema.shapes import record
from agora._targets.a2a.card import Card, find_card
from agora._targets.a2a.client import A2aClient
from agora._targets.a2a.conversation import A2aConversation
from agora._targets.a2a.runs import A2aRuns
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.http.origin import Origin
from agora._targets.interface import ConversationProtocol, RefusedConversation, Target, not_offered
from agora._wire.document import Offer
from agora._wire.hashes import hash_of
from agora._wire.task_spec import TaskSpec


class A2aTarget(Target):
    """Talks to the agent at one URL.

    Args:
        headers: Sent with every request. They replace the sender's own of the same names.
    """

    def __init__(self, label: str, url: str, headers: Mapping[str, str]) -> None:
        self.label = label
        self._url = url
        self._headers = dict(headers)
        self._origin = Origin(url)
        self._card: Card | None = None

    def fetch_card(self, context: CallContext) -> Card:
        """Fetch the agent's card, and use it from now on. Raises NoCardError."""
        fetching = context
        if self._headers:
            fetching = context.renewed(context.seconds_left)
            fetching.headers = {**fetching.headers, **self._headers}
        self._card = find_card(self._origin, self._url, fetching)
        return self._card

    def discover(self, context: CallContext) -> Catalog:
        return catalog_of(self.fetch_card(context))

    def call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, key: str | None = None
    ) -> Any:
        raise not_offered()

    def runs(self, context: CallContext, timeout: float) -> RunClient:
        return A2aRuns(self._connect, context, timeout)

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        if protocol.hash is not None:
            return RefusedConversation(protocol, "")
        return A2aConversation(self._connect, new_context, takes_questions=protocol.multiround)

    def close(self) -> None:
        self._origin.close()

    def _connect(self, context: CallContext) -> A2aClient:
        card = self._card or self.fetch_card(context)
        return A2aClient(self.label, self._origin, card, self._headers)


def catalog_of(card: Card) -> Catalog:
    """Make the catalog of an agent, or raise if its card lists no way to reach it that we have."""
    card.best_interface()
    agent = TaskSpec(
        id=card.name,
        description=card.description,
        schemas=Offer(card.name, record({"prompt": {"type": "string"}}), {}),
        version=hash_of(f"{card.name}\n{card.description}"),
        supports_runs=True,
    )
    return Catalog(agent=agent)
