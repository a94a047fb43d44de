"""A plain URL as a target, which finds out what is there and remembers.

It asks for an Agora receiver's listing first, so a call to one costs no further request. Only if
something else answers does it look for an A2A agent's card, and then for an OpenAPI specification.
Every request of the search is a GET to the URL's own origin.

If a conversation or a look at a run comes first, the search stops after the card, since an OpenAPI
service has neither.
"""

import math
import threading
from collections.abc import Callable, Generator, Sequence
from typing import Any

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._limits import Limits
from agora._models.base import Conversation
from agora._runs.client.interface import RunClient
from agora._runs.state.record import RunSnapshot
from agora._runs.values import AgentId, Event, TopicId
from agora._targets.agora.target import AgoraTarget
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.http.transport import HttpTransport
from agora._targets.interface import ConversationProtocol, Target, conversation_over
from agora._wire.batch import BatchedCall
from agora._wire.runs import Control, RunOptions
from agora._wire.task_spec import TaskSpec


class UrlTarget(Target):
    """Stands for the target at a URL. Until it has found another kind, that is a receiver."""

    def __init__(self, url: str, ca_file: str | None, limits: Limits) -> None:
        self.label = url
        self._receiver = AgoraTarget(HttpTransport(url, ca_file, limits.max_reply_bytes))
        self._target: Target = self._receiver
        self._may_be_agent = True

    def discover(self, context: CallContext) -> Catalog:
        if self._target is not self._receiver:
            return self._target.discover(context)
        try:
            catalog = self._receiver.discover(context)
        except AgoraError as error:
            if self._receiver.is_receiver or not _is_an_answer(error):
                raise
            found = self._search(context)
            if not found.exists:
                lines = [error.message, *found.where_looked()[1:]]
                raise type(error)("\n".join(lines), code=error.code, status=error.status) from None
            return found
        if self._receiver.is_receiver:
            return catalog
        found = self._search(context)
        return found if found.exists or not catalog.exists else catalog

    def call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, key: str | None = None
    ) -> Any:
        return self._target.call(task, arguments, context, key)

    def stream(
        self, task: TaskSpec, arguments: bytes, context: CallContext
    ) -> Generator[Any, None, None]:
        return self._target.stream(task, arguments, context)

    def call_batch(
        self, task: TaskSpec, calls: Sequence[BatchedCall], context: CallContext
    ) -> list[Any] | None:
        return self._target.call_batch(task, calls, context)

    def runs(self, context: CallContext, timeout: float) -> RunClient:
        return _RunsOnceKnown(self, context, timeout)

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        if protocol.hash is not None:  # only a receiver has prose protocols
            return self._target.conversation(new_context, protocol)
        return _ConversationOnceKnown(
            lambda: self.for_talk(new_context()).conversation(new_context, protocol)
        )

    def for_talk(self, context: CallContext) -> Target:
        """Return the target, having first found out whether it is a receiver or an agent."""
        if self._may_be_agent and self._target is self._receiver and not self._receiver.is_receiver:
            try:
                self._receiver.discover(context)
            except AgoraError as error:
                if error.status is None and error.retryable:  # nothing is there at all
                    raise
            if not self._receiver.is_receiver:
                self._look_for_agent(context)
        return self._target

    @property
    def so_far(self) -> Target:
        """The target as far as it is known."""
        return self._target

    def close(self) -> None:
        self._receiver.close()
        self._target.close()

    def _search(self, context: CallContext) -> Catalog:
        """Look for an agent, and then for a service. What is found is the target from now on."""
        tried: list[str] = []
        for look in (self._look_for_agent, self._look_for_service):
            try:
                found = look(context)
            except NotExecutedError as error:
                found = Catalog(exists=False, tried=[error.message])
            if found.exists:
                return found
            tried += found.tried
        return Catalog(exists=False, tried=tried)

    def _look_for_agent(self, context: CallContext) -> Catalog:
        # Imported here, so that a program that calls only receivers' tasks never loads them.
        from agora._targets.a2a.card import NoCardError
        from agora._targets.a2a.target import A2aTarget, catalog_of

        agent = A2aTarget(self.label, self.label, {})
        try:
            card = agent.fetch_card(context)
        except NoCardError as error:
            self._may_be_agent = not error.is_certain
            return Catalog(exists=False, tried=error.tried)
        finally:
            agent.close()
        catalog = catalog_of(card)
        self._target = agent
        return catalog

    def _look_for_service(self, context: CallContext) -> Catalog:
        from agora._targets.openapi.service import Settings
        from agora._targets.openapi.sources import NothingFoundError, UrlSource
        from agora._targets.openapi.target import OpenApiTarget

        service = OpenApiTarget(self.label, UrlSource(self.label), Settings())
        try:
            catalog = service.discover(context)
        except NothingFoundError as error:
            service.close()
            return Catalog(exists=False, tried=error.tried)
        self._target = service
        return catalog


class _ConversationOnceKnown(Conversation):
    """Begins the real conversation with its first message."""

    def __init__(self, begin: Callable[[], Conversation]) -> None:
        self._begin = begin
        self._conversation: Conversation | None = None
        self._is_over = False
        self._lock = threading.Lock()

    def __call__(self, message: Any, print_output: bool = False) -> Any:
        with self._lock:
            if self._conversation is None:
                if self._is_over:
                    raise conversation_over()
                self._conversation = self._begin()
        return self._conversation(message, print_output)

    def close(self) -> None:
        with self._lock:
            self._is_over = True
        if self._conversation is not None:
            self._conversation.close()


class _RunsOnceKnown:
    """The `RunClient` of whatever the URL turns out to be by the time that it is used."""

    def __init__(self, url: UrlTarget, context: CallContext, timeout: float) -> None:
        self._url = url
        self._context = context
        self._timeout = timeout
        self._clients: dict[Target, RunClient] = {}
        self.retry_seconds = self._client(url.so_far).retry_seconds

    def start(
        self, task: TaskSpec, arguments: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        return self._client(self._url.so_far).start(task, arguments, run_options, wait)

    def send(
        self, to: AgentId, kind: str, body: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        return self._client(self._url.so_far).send(to, kind, body, run_options, wait)

    def publish(self, to: TopicId, kind: str, body: bytes, run_options: RunOptions) -> list[Any]:
        return self._client(self._url.so_far).publish(to, kind, body, run_options)

    def latest(self, *, status: str | None, limit: int) -> list[RunSnapshot]:
        return self._client(self._url.so_far).latest(status=status, limit=limit)

    def questions(self, limit: int) -> list[dict[str, Any]]:
        return self._client(self._url.so_far).questions(limit)

    def find(self, run_id: str) -> RunSnapshot:
        return self._for_one_run().find(run_id)

    def read(self, run_id: str, wait: float = 0, timeout: float = math.inf) -> RunSnapshot:
        return self._for_one_run().read(run_id, wait, timeout)

    def events(self, run_id: str, after: int) -> Generator[Event | None, None, bool]:
        return self._for_one_run().events(run_id, after)

    def control(self, run_id: str, control: Control) -> None:
        self._for_one_run().control(run_id, control)

    def _for_one_run(self) -> RunClient:
        return self._client(self._url.for_talk(self._context.renewed(self._timeout)))

    def _client(self, target: Target) -> RunClient:
        if target not in self._clients:
            self._clients.setdefault(target, target.runs(self._context, self._timeout))
        return self._clients[target]


def _is_an_answer(error: AgoraError) -> bool:
    """Say whether discovery failed on what a working server said, and not for want of one."""
    is_refusal = error.status is not None and not error.retryable
    return is_refusal or error.code == ErrorCode.INVALID_REPLY
