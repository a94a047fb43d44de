"""From a request to its reply: authentication, admission, routing. No web framework here."""

import threading
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, Refusal
from agora._limits import Limits
from agora._receiver.auth import Authenticator
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler, masked
from agora._receiver.registry import Registry
from agora._wire import envelope, typed_task
from agora._wire.exchange import HttpReply, HttpRequest


def too_large(limit: int) -> Refusal:
    return Refusal(
        f"The request is over this receiver's limit of {limit:,} bytes (Limits.max_request_bytes).",
        code=ErrorCode.TOO_LARGE,
        status=413,
    )


class Dispatcher:
    def __init__(self, registry: Registry, auth: Authenticator | None, limits: Limits) -> None:
        self._registry = registry
        self._auth = auth
        self._limits = limits
        self._lock = threading.Lock()
        self._active = 0

    def respond(self, request: HttpRequest) -> HttpReply:
        try:
            caller = self._auth.caller(request.headers) if self._auth else None
            if len(request.body) > self._limits.max_request_bytes:
                raise too_large(self._limits.max_request_bytes)
            self._admit()
            try:
                return self._route(request, caller)
            finally:
                with self._lock:
                    self._active -= 1
        except AgoraError as error:
            return envelope.failure(error)
        except Exception:
            fault = masked("The receiver", ErrorCode.INTERNAL)
            fault.status = 500
            return envelope.failure(fault)

    def _admit(self) -> None:
        with self._lock:
            if self._active >= self._limits.max_concurrent_calls:
                raise Refusal(
                    f"Busy with {self._active} calls (Limits.max_concurrent_calls).",
                    code=ErrorCode.OVERLOADED,
                    status=503,
                )
            self._active += 1

    def _route(self, request: HttpRequest, caller: str | None) -> HttpReply:
        if request.path == "/wellknown":
            return HttpReply(200, self._registry.listing())
        message = envelope.read_request(request.body)
        handler = self._registry.by_hash.get(message.protocol_hash or "")
        if handler is None:
            raise envelope.unsupported()
        return envelope.success(self._call(handler, message.body, Context(caller=caller)))

    def _call(self, handler: TaskHandler, body: Any, context: Context) -> bytes:
        try:
            reply = typed_task.result_body(handler.invoke(_arguments(body), context))
            if len(reply) > self._limits.max_reply_bytes:
                raise AgoraError(
                    f"The task ran, but its result is over this receiver's limit of "
                    f"{self._limits.max_reply_bytes:,} bytes (Limits.max_reply_bytes).",
                    code=ErrorCode.TOO_LARGE,
                )
        except AgoraError as error:
            reply = typed_task.error_body(error)
        return _json.dumps(reply.decode()) if isinstance(body, str) else reply


def _arguments(body: Any) -> Any:
    try:
        return _json.loads(body) if isinstance(body, str) else body
    except _json.BadValue as error:
        raise AgoraError(f"Invalid arguments: {error}.", code=ErrorCode.INVALID_INPUT) from None
