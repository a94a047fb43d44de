"""Requests to an Agora receiver: their headers, their retries, and their replies' envelopes."""

from collections.abc import Callable, Generator
from typing import Any, Protocol, TypeVar

from agora import _json, _tracing
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError
from agora._schema import notes
from agora._targets.agora import legacy
from agora._targets.context import CallContext, Retries
from agora._wire import envelope, item_stream
from agora._wire.exchange import Headers, HttpReply, HttpRequest, LocalReceiver
from agora._wire.runs import KEY_HEADER, TIMEOUT_HEADER

T = TypeVar("T")


class Transport(Protocol):
    """Takes one request to a receiver, once."""

    label: str

    def send(self, request: HttpRequest, deadline: float) -> HttpReply: ...
    def close(self) -> None: ...


class LocalTransport:
    """Calls a receiver in this process, on the caller's thread. No deadline can interrupt that."""

    def __init__(self, receiver: LocalReceiver) -> None:
        self._receiver = receiver
        self.label = f"local:{receiver.name}"

    def send(self, request: HttpRequest, deadline: float) -> HttpReply:
        return self._receiver._respond(request._replace(headers=Headers(request.headers)))

    def close(self) -> None:
        pass


class AgoraClient:
    """Sends requests to one receiver. Each path is relative to its base URL."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.label = transport.label
        #: Whether the peer has answered as only an Agora receiver does.
        self.is_receiver = False

    def post(
        self,
        context: CallContext,
        message: bytes,
        path: str = "",
        *,
        key: str | None = None,
        repeatable: bool = False,
    ) -> envelope.Reply:
        """Send an envelope. A lost reply is asked for again only with a `key`, or if repeatable."""
        context.check_size(message)
        headers = _tracing.headers()
        if key is not None:
            headers[KEY_HEADER] = key
            repeatable = True
        request = HttpRequest("POST", path, headers, message, repeatable=repeatable)
        return self._send_with_retries(context, request, self.read_reply)

    def post_for_stream(
        self, context: CallContext, message: bytes, *, repeatable: bool
    ) -> envelope.Reply | Generator[bytes, None, None]:
        """Send an envelope, and return the pieces of the stream that answers it, or its reply."""
        context.check_size(message)
        headers = {**_tracing.headers(), "Accept": item_stream.MEDIA_TYPE}
        request = HttpRequest("POST", "", headers, message, repeatable=repeatable)
        return self._send_with_retries(
            context, request, lambda reply: reply.stream or self.read_reply(reply)
        )

    def get(self, context: CallContext, path: str, **headers: str) -> HttpReply:
        """Make one attempt to read a path. An error says whether another may do better."""

        def send() -> HttpReply:
            request = HttpRequest("GET", path, {**context.headers, **headers})
            return self._transport.send(request, context.deadline)

        reply = send()
        if reply.status == 401 and context.renew_token():
            reply = send()
        if reply.status not in (200, 204):
            raise envelope.http_error(reply, self.label, only_read=True)
        return reply

    def delete(self, context: CallContext, path: str) -> None:
        self._transport.send(HttpRequest("DELETE", path, context.headers), context.deadline)

    def get_listing(self, context: CallContext) -> dict[str, Any] | None:
        """Return the receiver's `/wellknown`, or None if it has no such route."""
        request = HttpRequest("GET", "/wellknown", {})
        return self._send_with_retries(context, request, self._read_listing)

    def read_reply(self, reply: HttpReply) -> envelope.Reply:
        """Open a reply's envelope, or raise the error that it reports in either dialect."""
        try:
            opened = envelope.read_reply(reply, self.label)
        except OutcomeUnknownError as unreadable:
            raise legacy.read_failure(reply, self.label) or unreadable from None
        self.is_receiver = True
        return opened

    def close(self) -> None:
        self._transport.close()

    def _send_with_retries(
        self, context: CallContext, request: HttpRequest, read: Callable[[HttpReply], T]
    ) -> T:
        only_reads = request.method == "GET"
        retries = Retries(context, only_reads=only_reads, repeatable=request.repeatable)
        while True:
            reply = None
            headers = {**_headers(context), **request.headers}
            try:
                reply = self._transport.send(request._replace(headers=headers), context.deadline)
                return read(reply)
            except AgoraError as error:
                retries.pause_or_raise(error, reply.headers if reply else {})

    def _read_listing(self, reply: HttpReply) -> dict[str, Any] | None:
        if reply.status in (404, 405, 501):
            return None
        if reply.status != 200:
            self.is_receiver |= envelope.failure_in(reply) is not None
            raise envelope.http_error(reply, self.label, only_read=True)
        try:
            listing = _json.loads(reply.body)
        except _json.BadValue:
            listing = None
        if not isinstance(listing, dict):
            raise AgoraError(
                f"{self.label}/wellknown is not a JSON object. "
                "Is this an Agora receiver's base URL?",
                code=ErrorCode.INVALID_REPLY,
            )
        return listing


def _headers(context: CallContext) -> dict[str, str]:
    return {**context.headers, TIMEOUT_HEADER: f"{context.seconds_left:.3f}", notes.HEADER: "1"}
