"""The card's route and the JSON-RPC route."""

import contextlib
import re
from collections.abc import Generator, Iterator, Mapping
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, printable
from agora._receiver.interface import Requester, too_large
from agora._receiver.masking import masking_faults
from agora._receiver.receiver import Receiver
from agora._server.a2a.card import write_card
from agora._server.a2a.errors import RpcError
from agora._server.a2a.methods import Methods, no_push_notifications
from agora._wire import event_stream
from agora._wire.a2a.objects import (
    V03_METHODS,
    VERSION_HEADER,
    Dialect,
    Method,
    RpcCode,
    Update,
    Updates,
)
from agora._wire.a2a.writing import write_task, write_update
from agora._wire.exchange import HttpReply, Streams

_V1_METHODS = {method.value: method for method in Method}
_V03_METHODS = {name: method for method, name in V03_METHODS.items()}
_SPOKEN_VERSION = re.compile(r"(1\.0|0\.3)(\.\d+)?")


class A2aBinding:
    """Answers the two routes for one receiver. Each takes the URL of the JSON-RPC route."""

    def __init__(self, receiver: Receiver, streams: Streams) -> None:
        self._receiver = receiver
        self._streams = streams

    def card(self, headers: Mapping[str, str], url: str) -> HttpReply:
        """Give the card. Anyone may learn how to sign in, but only a caller sees the skills."""
        caller = None
        try:
            caller = self._receiver._service.authenticate(headers)
        except AgoraError as error:
            if error.code not in (ErrorCode.UNAUTHORIZED, ErrorCode.FORBIDDEN):
                return refusal_in_rpc(error)
        try:
            body = _json.dumps(self._card(caller, url))
        except AgoraError as error:
            return refusal_in_rpc(error)
        return HttpReply(200, body, {"cache-control": "private, no-cache"})

    def call(self, headers: Mapping[str, str], body: bytes, url: str) -> HttpReply:
        call_id = None
        try:
            with _as_rpc_errors():
                caller = self._receiver._service.authenticate(headers)
                limit = self._receiver._limits.max_request_bytes
                if len(body) > limit:
                    raise too_large(limit)
                request = _read_request(body)
                call_id = request["id"]
                return self._answer(request, caller, url)
        except RpcError as error:
            return _error_reply(call_id, error)

    def _answer(self, request: dict[str, Any], caller: Requester, url: str) -> HttpReply:
        method, dialect = _choose_method(request.get("method"), caller.headers.get(VERSION_HEADER))
        params = request.get("params", {})
        if not isinstance(params, dict):
            raise _json.BadValue.at(("params",), "must be an object")
        methods = Methods(self._receiver, caller, self._streams)
        match method:
            case Method.STREAM:
                return _stream_reply(request["id"], methods.stream(params), dialect)
            case Method.SUBSCRIBE:
                return _stream_reply(request["id"], methods.subscribe(params), dialect)
            case Method.SEND:
                result = write_update(methods.send(params), dialect)
            case Method.GET:
                result = write_task(methods.get(params), dialect)
            case Method.CANCEL:
                result = write_task(methods.cancel(params), dialect)
            case Method.LIST:
                page, token, total = methods.list_tasks(params)
                result = {
                    "tasks": [write_task(task, dialect) for task in page],
                    "nextPageToken": token,
                    "pageSize": len(page),
                    "totalSize": total,
                }
            case Method.EXTENDED_CARD:
                if self._receiver._auth is None:
                    raise RpcError(RpcCode.UNSUPPORTED_OPERATION, "The public card is whole.")
                result = self._card(caller, url)
        return HttpReply(200, _envelope(request["id"], result=result))

    def _card(self, caller: Requester | None, url: str) -> dict[str, Any]:
        receiver = self._receiver
        with masking_faults():
            tasks = [] if caller is None else list(receiver._registry.tasks().values())
            return write_card(receiver.name, tasks, url, has_auth=receiver._auth is not None)


def refusal_in_rpc(error: AgoraError) -> HttpReply:
    """Make the reply to a request that was turned away before it was read."""
    rpc_error = RpcError.of(error)
    rpc_error.status = error.status or 500
    return _error_reply(None, rpc_error)


def _read_request(body: bytes) -> dict[str, Any]:
    try:
        request = _json.loads(body)
        _json.require_finite(request)
    except _json.BadValue as error:
        raise RpcError(RpcCode.PARSE_ERROR, f"The request is {error}.") from None
    has_id = isinstance(request, dict) and type(request.get("id")) in (str, int)
    if not has_id or request.get("jsonrpc") != "2.0" or not isinstance(request.get("method"), str):
        why = 'Send one JSON object with "jsonrpc": "2.0", an "id" and a "method".'
        raise RpcError(RpcCode.INVALID_REQUEST, why)
    return dict(request)


def _choose_method(name: Any, version: str | None) -> tuple[Method, Dialect]:
    """Look up a method. The versions share no name, so the name says which to answer in."""
    if version and not _SPOKEN_VERSION.fullmatch(version):
        why = f"Version {printable(version, 20)} is not spoken here. Use 1.0 or 0.3."
        raise RpcError(RpcCode.VERSION_NOT_SUPPORTED, why)
    if name in _V1_METHODS:
        return _V1_METHODS[name], Dialect.V1
    if name in _V03_METHODS:
        return _V03_METHODS[name], Dialect.V03_RPC
    if "pushnotificationconfig" in name.lower():
        raise no_push_notifications()
    raise RpcError(RpcCode.METHOD_NOT_FOUND, f"There is no method {printable(name, 80)!r}.")


def _stream_reply(call_id: Any, updates: Updates, dialect: Dialect) -> HttpReply:
    first = next(updates)  # A refusal is raised here, while the reply can still be plain JSON.

    def event(update: Update | None) -> bytes:
        if update is None:
            return event_stream.HEARTBEAT
        return b"data: %b\n\n" % _envelope(call_id, result=write_update(update, dialect))

    def stream() -> Generator[bytes, None, None]:
        # If the store fails, the stream just ends. The task has not failed, and can be asked for.
        with contextlib.closing(updates), contextlib.suppress(AgoraError):
            yield event(first)
            yield from map(event, updates)

    return HttpReply(200, b"", event_stream.HEADERS, stream())


@contextlib.contextmanager
def _as_rpc_errors() -> Iterator[None]:
    try:
        yield
    except _json.BadValue as error:
        raise RpcError(RpcCode.INVALID_PARAMS, f"Invalid params: {error}.") from None
    except AgoraError as error:
        raise RpcError.of(error) from None


def _error_reply(call_id: Any, error: RpcError) -> HttpReply:
    headers = {"www-authenticate": "Bearer"} if error.status == 401 else {}
    return HttpReply(error.status, _envelope(call_id, error=error.to_json()), headers)


def _envelope(call_id: Any, **outcome: Any) -> bytes:
    return _json.dumps({"jsonrpc": "2.0", "id": call_id, **outcome})
