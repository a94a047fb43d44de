"""Requests to one A2A agent, in the version and the binding that its card offers."""

import contextlib
from typing import Any
from urllib.parse import quote

from agora import _json, _tracing
from agora._errors import ErrorCode, NotExecutedError, OutcomeUnknownError, TaskError
from agora._runs.state.record import new_id
from agora._targets.a2a.card import Card
from agora._targets.a2a.replies import ReplyReader
from agora._targets.context import CallContext
from agora._targets.http.origin import Origin
from agora._wire.a2a.objects import (
    V03_METHODS,
    VERSION_HEADER,
    Dialect,
    Message,
    Method,
    Task,
    Updates,
)
from agora._wire.a2a.writing import write_message
from agora._wire.event_stream import read_events
from agora._wire.exchange import HttpReply, HttpRequest

_REST_ROUTES = {
    Method.SEND: ("POST", "/message:send"),
    Method.STREAM: ("POST", "/message:stream"),
    Method.GET: ("GET", "/tasks/{id}"),
    Method.CANCEL: ("POST", "/tasks/{id}:cancel"),
    Method.SUBSCRIBE: ("GET", "/tasks/{id}:subscribe"),
}


class A2aClient:
    """Speaks to one agent, from any number of threads."""

    def __init__(self, label: str, origin: Origin, card: Card, headers: dict[str, str]) -> None:
        self.label = label
        self.card = card
        self._origin = origin
        self._headers = headers
        self._interface = card.best_interface()
        self._dialect = self._interface.dialect
        self._reader = ReplyReader(label, self._interface)

    def send(self, message: Message, context: CallContext) -> Updates:
        """Send a message, once, and return the agent's answer: a stream, if it has them."""
        params: dict[str, Any] = {"message": write_message(message, self._dialect)}
        if self.card.streams:
            return self._updates(self._exchange(Method.STREAM, params, context), context)
        params["configuration"] = {"blocking": False}
        if self._dialect is Dialect.V1:
            params["configuration"] = {"returnImmediately": True}
        return self._updates(self._exchange(Method.SEND, params, context), context)

    def subscribe(self, task_id: str, context: CallContext) -> Updates:
        """Return a task as it stands, and then its updates."""
        return self._updates(self._exchange(Method.SUBSCRIBE, {"id": task_id}, context), context)

    def get(self, task_id: str, context: CallContext) -> Task:
        return self._repeatable(Method.GET, task_id, context)

    def cancel(self, task_id: str, context: CallContext) -> Task:
        return self._repeatable(Method.CANCEL, task_id, context)

    def _repeatable(self, method: Method, task_id: str, context: CallContext) -> Task:
        """Make a request that does no harm twice, so that its caller may try again."""
        try:
            return self._reader.task(self._exchange(method, {"id": task_id}, context))
        except (OutcomeUnknownError, TaskError) as error:  # a fault of this request alone
            if error.code == ErrorCode.INVALID_REPLY:
                raise
            why = error.message.removesuffix(" The task may have run.")
            raise NotExecutedError(why, code=ErrorCode.UNAVAILABLE, retryable=True) from None

    def _updates(self, reply: HttpReply, context: CallContext) -> Updates:
        if reply.stream is None:
            yield self._reader.update(reply)
            return
        room = context.limits.max_reply_bytes
        with contextlib.closing(reply.stream):
            for data in read_events(reply.stream, room):
                if data is None:
                    yield None
                    continue
                yield self._reader.update(HttpReply(200, data))
                room -= len(data)
                if room < 0:  # A task's updates are kept, so a stream may not add to them for ever.
                    raise self._reader.too_long(context.limits.max_reply_bytes)

    def _exchange(self, method: Method, params: dict[str, Any], context: CallContext) -> HttpReply:
        request = self._request(method, params)
        context.check_size(request.body)

        def send() -> HttpReply:
            headers = {**context.headers, **self._headers, **request.headers}
            if method in (Method.STREAM, Method.SUBSCRIBE):
                headers["Accept"] = "text/event-stream"
                return self._origin.open_stream(request._replace(headers=headers), context)
            return self._origin.send(request._replace(headers=headers), context)

        reply = send()
        return send() if reply.status == 401 and context.renew_token() else reply

    def _request(self, method: Method, params: dict[str, Any]) -> HttpRequest:
        interface = self._interface
        is_v1 = self._dialect is Dialect.V1
        headers = {**_tracing.headers(), VERSION_HEADER: "1.0" if is_v1 else "0.3"}
        if interface.is_rest:
            verb, route = _REST_ROUTES[method]
            base = interface.path.rstrip("/")
            if not is_v1:
                base += "/v1"
            elif interface.tenant:
                base += f"/{_segment(interface.tenant)}"
            path = base + route.format(id=_segment(params.pop("id", "")))
            return HttpRequest(verb, path, headers, b"" if verb == "GET" else _json.dumps(params))
        if interface.tenant:
            params = {**params, "tenant": interface.tenant}
        name = method.value if is_v1 else V03_METHODS[method]
        call = {"jsonrpc": "2.0", "id": new_id(), "method": name, "params": params}
        return HttpRequest("POST", interface.path, headers, _json.dumps(call))


def _segment(text: str) -> str:
    """Write a peer's text as one segment of a path, even if it is `..`."""
    return quote(text, safe="").replace(".", "%2E")
