"""From a request in the Agora protocol to its reply, with no web framework.

The Flask routes pass their requests here, and so does a sender in the same process.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._limits import Limits
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._receiver.interface import CallOptions, Requester, too_large
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.language.responders import ModelResponders
from agora._receiver.masking import ReceiverFault, masking_faults
from agora._receiver.registry import TaskRegistry
from agora._receiver.responder import IncomingMessage, Responder
from agora._receiver.service import LocalTaskService
from agora._receiver.wire import run_routes
from agora._receiver.wire.batches import answer_batch
from agora._receiver.wire.conversations import Conversations
from agora._receiver.wire.streams import answer_with_stream
from agora._receiver.wire.typed_calls import TaskResponder, answer_call, check_sender
from agora._schema import notes
from agora._wire import batch, envelope, item_stream, typed_task
from agora._wire.exchange import HttpReply, HttpRequest
from agora._wire.runs import TIMEOUT_HEADER, read_key, read_number
from agora._wire.task_spec import TaskSpec


class Dispatcher:
    """Reads each request, passes it to the task service, and writes the reply or the error."""

    def __init__(
        self,
        service: LocalTaskService,
        registry: TaskRegistry,
        responders: ModelResponders,
        conversations: Conversations,
        limits: Limits,
    ) -> None:
        self._service = service
        self._registry = registry
        self._responders = responders
        self._conversations = conversations
        self._limits = limits

    def respond(self, request: HttpRequest) -> HttpReply:
        try:
            with masking_faults():
                return self._route(request)
        except AgoraError as error:
            reply = envelope.failure(error)
            if isinstance(error, ReceiverFault) and error.code == ErrorCode.INTERNAL:
                return reply._replace(status=500)
            return reply

    def _route(self, request: HttpRequest) -> HttpReply:
        service = self._service
        caller = service.authenticate(request.headers)
        if len(request.body) > self._limits.max_request_bytes:
            raise too_large(self._limits.max_request_bytes)
        if request.path.startswith(run_routes.PREFIXES):
            return run_routes.respond(request, caller, service, self._registry)
        if request.path == "/wellknown":
            return service.handle(caller, lambda _: self._listing(request.headers), traced=False)
        conversation_id = request.path.removeprefix("/conversations/")
        if request.method == "DELETE":
            close = self._conversations.close
            return service.handle(
                caller, lambda _: close(conversation_id, caller.name), traced=False
            )
        fields = envelope.read_object(request.body)
        if batch.is_batch(fields) and not conversation_id:
            return self._batch(fields, caller)
        return self._post(envelope.read_request(fields), conversation_id, caller)

    def _batch(self, fields: dict[str, Any], caller: Requester) -> HttpReply:
        digest, calls = batch.read_request(fields)
        timeout = read_number(TIMEOUT_HEADER, caller.headers.get(TIMEOUT_HEADER))
        task = self._registry.require(digest).spec

        def call(each: batch.BatchedCall) -> bytes:
            return self._service.call(task, each.arguments, caller, CallOptions(timeout, each.key))

        return answer_batch(calls, call)

    def _stream(self, task: TaskSpec, arguments: dict[str, Any], caller: Requester) -> HttpReply:
        def call(pipe: ItemPipe) -> bytes:
            return self._service.call(task, arguments, caller, CallOptions(pipe=pipe))

        try:
            return answer_with_stream(call)
        except NotExecutedError:
            raise
        except AgoraError as error:
            return envelope.success(typed_task.error_body(error))

    def _post(
        self, message: envelope.Request, conversation_id: str, caller: Requester
    ) -> HttpReply:
        """Answer a plain call, a message in words, or a round of a conversation."""
        timeout = read_number(TIMEOUT_HEADER, caller.headers.get(TIMEOUT_HEADER))
        handler = self._registry.find(message.protocol_hash)
        task = handler.spec if isinstance(handler, TaskHandler) else None
        if task and not conversation_id:
            check_sender(task, caller.headers)
        if task and not conversation_id and not message.multiround:
            options = CallOptions(timeout, read_key(caller.headers))
            # A call with a key is recorded, so that it can be answered again, and whole.
            may_stream = task.notes.streams and options.idempotency_key is None
            is_asked = item_stream.is_asked_for(caller.headers)
            if may_stream and is_asked and isinstance(message.body, dict):
                return self._stream(task, message.body, caller)

            def call(arguments: Any) -> bytes:
                return self._service.call(task, arguments, caller, options)

            return envelope.success(answer_call(message.body, call, self._limits.max_reply_bytes))

        def converse(context: Context) -> HttpReply:
            return self._converse(message, conversation_id, context)

        task_id = task.id if task else None
        return self._service.handle(caller, converse, task_id=task_id, timeout=timeout)

    def _converse(
        self, message: envelope.Request, conversation_id: str, context: Context
    ) -> HttpReply:
        """Answer any message that is not a plain call of a typed task."""
        caller = context.caller
        if conversation_id:
            return self._conversations.follow(
                conversation_id, message, context, lambda digest: self._responder(digest, caller)
            )
        responder = self._responder(message.protocol_hash, caller, message.sources)
        if message.multiround:
            return self._conversations.open(message, context, responder)
        return envelope.success(responder.answer(IncomingMessage(message.body, context)))

    def _responder(
        self, digest: str | None, caller: str | None, sources: Sequence[str] = ()
    ) -> Responder:
        """Find what answers a protocol: the owner's own code, or else the model."""
        handler = self._registry.find(digest)
        if isinstance(handler, TaskHandler):
            return TaskResponder(self._service, handler, self._limits.max_reply_bytes)
        return handler or self._responders.find(digest, sources, caller)

    def _listing(self, headers: Mapping[str, str]) -> HttpReply:
        # Our senders all send this header, and their stored bindings name the first documents.
        is_our_sender = TIMEOUT_HEADER in headers
        documents = self._registry.documents(stand_ins=not is_our_sender)
        for digest, text in self._responders.documents().items():
            documents.setdefault(digest, text)
        listing: dict[str, object] = {digest: [text] for digest, text in documents.items()}
        if headers.get(notes.HEADER) and (by_hash := self._registry.notes()):
            listing[notes.LISTING_KEY] = by_hash
        return HttpReply(200, _json.dumps(listing))
