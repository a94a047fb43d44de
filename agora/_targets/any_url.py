"""A plain URL as a target, which finds out what is there and remembers.

It asks for an Agora receiver's listing first, so a call to one costs no further request. Only if
something else answers does it look for an OpenAPI specification. Every request of the search is a
GET to the URL's own origin.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._limits import Limits
from agora._models.base import Conversation
from agora._runs.client.interface import RunClient
from agora._targets.agora.target import AgoraTarget
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.http.transport import HttpTransport
from agora._targets.interface import ConversationProtocol, Target
from agora._wire.batch import BatchedCall
from agora._wire.task_spec import TaskSpec


class UrlTarget(Target):
    """Stands for the target at a URL. Until it has found another kind, that is a receiver."""

    def __init__(self, url: str, ca_file: str | None, limits: Limits) -> None:
        self.label = url
        self._receiver = AgoraTarget(HttpTransport(url, ca_file, limits.max_reply_bytes))
        self._target: Target = self._receiver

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
        return self._target.runs(context, timeout)

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        return self._target.conversation(new_context, protocol)

    def close(self) -> None:
        self._receiver.close()
        self._target.close()

    def _search(self, context: CallContext) -> Catalog:
        """Look for a specification. If there is one, its service is the target from now on."""
        # Imported here, so that a program that calls only receivers never loads them.
        from agora._targets.openapi.service import Settings
        from agora._targets.openapi.sources import NothingFoundError, UrlSource
        from agora._targets.openapi.target import OpenApiTarget

        service = OpenApiTarget(self.label, UrlSource(self.label), Settings())
        try:
            catalog = service.discover(context)
        except (NothingFoundError, NotExecutedError) as error:
            service.close()
            tried = error.tried if isinstance(error, NothingFoundError) else [error.message]
            return Catalog(exists=False, tried=tried)
        self._target = service
        return catalog


def _is_an_answer(error: AgoraError) -> bool:
    """Say whether discovery failed on what a working server said, and not for want of one."""
    is_refusal = error.status is not None and not error.retryable
    return is_refusal or error.code == ErrorCode.INVALID_REPLY
