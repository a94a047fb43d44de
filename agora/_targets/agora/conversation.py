"""Messages to a receiver in plain language, or under a prose protocol."""

import contextlib
import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from agora import _json
from agora._errors import AgoraError, ErrorCode
from agora._models.base import Conversation
from agora._targets.agora.client import AgoraClient
from agora._targets.agora.legacy import Dialect
from agora._targets.context import CallContext
from agora._targets.interface import ConversationProtocol, conversation_over
from agora._wire import envelope

CLOSE_SECONDS = 5


class RemoteConversation(Conversation):
    """A conversation with an Agora receiver. Its messages go one at a time."""

    def __init__(
        self,
        client: AgoraClient,
        dialect: Dialect,
        new_context: Callable[[], CallContext],
        protocol: ConversationProtocol,
    ) -> None:
        self._client = client
        self._dialect = dialect
        self._new_context = new_context
        self._protocol = protocol
        #: Where later messages go, once the receiver has opened a conversation.
        self._path = ""
        self._is_over = False
        self._lock = threading.Lock()

    def __call__(self, message: str | Mapping[str, Any], print_output: bool = False) -> Any:
        try:
            if not isinstance(message, str | Mapping):
                raise _json.BadValue.at((), "it must be text or a dict")
            body = _json.dumps(message if isinstance(message, str) else dict(message))
        except _json.BadValue as error:
            raise AgoraError(f"Invalid message: {error}.", code=ErrorCode.INVALID_INPUT) from None
        with self._lock:
            reply = self._send(body)
        if print_output:
            print(reply.body)
        return reply.body

    def close(self) -> None:
        with self._lock:
            if self._path and not self._is_over:
                with contextlib.suppress(AgoraError):  # it expires by itself in any case
                    self._client.delete(self._new_context().renewed(CLOSE_SECONDS), self._path)
            self._is_over = True

    def _send(self, body: bytes) -> envelope.Reply:
        if self._is_over:
            raise conversation_over()
        post = functools.partial(self._client.post, self._new_context())
        if self._path:
            return post(self._dialect.write_next(body), self._path)
        reply = self._dialect.send_first(post, body, self._protocol)
        if self._protocol.multiround:
            self._is_over = not reply.conversation_id
            self._path = f"/conversations/{quote(reply.conversation_id or '', safe='')}"
        return reply
