"""Sending requests to the one origin that the user named, and repeating those that only read."""

import itertools
from typing import Any
from urllib.parse import urljoin, urlsplit, urlunsplit

from agora._errors import AgoraError
from agora._targets.context import CallContext, Retries
from agora._targets.http.transport import HttpTransport
from agora._targets.urls import base_url
from agora._wire.exchange import HttpReply, HttpRequest

MAX_REDIRECTS = 5
#: The statuses with which a service, or a proxy before it, says that a later try may do better.
BUSY = (429, 502, 503, 504)

_REDIRECTS = (301, 302, 303, 307, 308)


def origin_of(url: str) -> str:
    """Return a URL's scheme, host and port, in one spelling. Raises AgoraError."""
    return "/".join(base_url(url.partition("?")[0].partition("#")[0]).split("/")[:3])


class Origin:
    """One scheme, host and port. The path of each request is from its root."""

    def __init__(self, url: str) -> None:
        self.url = origin_of(url)
        #: By the settings of the senders that call it.
        self._transports: dict[tuple[str | None, int], HttpTransport] = {}

    def path_of(self, url: str) -> str | None:
        """Return the path and the query of a URL at this origin, or None for any other URL."""
        try:
            parts = urlsplit(url)
            is_here = bool(parts.scheme) and origin_of(url) == self.url
        except (AgoraError, ValueError):
            return None
        return urlunsplit(("", "", parts.path or "/", parts.query, "")) if is_here else None

    def send(self, request: HttpRequest, context: CallContext, auth: Any = None) -> HttpReply:
        """Send a request, and return the reply whatever its status.

        A request that never left is tried again. One that is `repeatable` is also tried again
        after a lost reply, and when the service is busy.

        Args:
            auth: A requests auth object.
        """
        retries = Retries(context, repeatable=request.repeatable)
        for attempt in itertools.count(1):
            try:
                reply = self.send_once(request, context, auth)[1]
            except AgoraError as error:
                retries.pause_or_raise(error, {})
                continue
            may_repeat = request.repeatable and reply.status in BUSY
            if not (may_repeat and context.pause_before_retry(attempt, reply.headers)):
                break
        return reply

    def send_once(
        self, request: HttpRequest, context: CallContext, auth: Any = None
    ) -> tuple[str, HttpReply]:
        """Make one attempt, and return the path that answered with its reply.

        A GET or a HEAD follows redirects, as long as they stay at this origin.
        """
        transport = self._transport(context)
        reply = transport.exchange(request, context.deadline, auth)
        for _ in range(MAX_REDIRECTS):
            path = self._redirected_path(request, reply)
            if path is None:
                break
            request = request._replace(path=path)
            reply = transport.exchange(request, context.deadline, auth)
        return request.path, reply

    def open_stream(self, request: HttpRequest, context: CallContext) -> HttpReply:
        """Send a request whose reply may be an event stream. One that never left is tried again."""
        retries = Retries(context)
        while True:
            try:
                return self._transport(context).open_stream(request, context.deadline)
            except AgoraError as error:
                retries.pause_or_raise(error, {})

    def close(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()

    def _redirected_path(self, request: HttpRequest, reply: HttpReply) -> str | None:
        location = reply.headers.get("location")
        if request.method not in ("GET", "HEAD") or reply.status not in _REDIRECTS or not location:
            return None
        try:
            return self.path_of(urljoin(self.url + request.path, location))
        except ValueError:
            return None

    def _transport(self, context: CallContext) -> HttpTransport:
        settings = (context.ca_file, context.limits.max_reply_bytes)
        if settings not in self._transports:
            self._transports.setdefault(settings, HttpTransport(self.url, *settings))
        return self._transports[settings]
