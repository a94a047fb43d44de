"""Carrying one request over HTTP, and knowing whether it left."""

import contextlib
import http.client
import ssl
from collections.abc import Generator, Mapping
from urllib.parse import urlsplit

from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, Refusal, printable
from agora._sender.connections import Connection, Pool
from agora._sender.http_reply import OverLimit, read_reply
from agora._wire.exchange import HttpReply, HttpRequest

SILENCE_SECONDS = 45
_BROKEN = (OSError, http.client.HTTPException, ValueError)


def asks_for_slash(url: str, status: int, headers: Mapping[str, str]) -> bool:
    """FastAPI's mounts, and nginx's locations, redirect a base URL to itself with a slash."""
    # The scheme is left out, since a server behind TLS may not know of it.
    return status in (301, 307, 308) and headers.get("location", "").split("//")[-1] in (
        f"{url}/".split("//")[-1],
        f"{urlsplit(url).path}/",
    )


class HttpTransport:
    """Connecting, sending and reading are separate steps here, because whether a call may be
    retried depends on which of them failed. General HTTP clients blur that line."""

    is_local = False

    def __init__(self, url: str, ca_file: str | None, max_reply_bytes: int) -> None:
        self.label, self._base = url, ""
        self._pool = Pool(url, ca_file)
        self._max_reply_bytes = max_reply_bytes
        self._headers = {"User-Agent": "agora-tasks", **self._pool.headers}

    def close(self) -> None:
        self._pool.close()

    def send(self, request: HttpRequest, deadline: float) -> HttpReply:
        if request.path:
            return self._send(request, deadline)
        reply = self._send(request._replace(path=self._base) if self._base else request, deadline)
        if asks_for_slash(self.label, reply.status, reply.headers):
            self._base = "/"
            return self._send(request._replace(path="/"), deadline)
        return reply

    def _send(self, request: HttpRequest, deadline: float) -> HttpReply:
        try:
            connection = self._pool.take(deadline)
        except ssl.SSLError as error:
            raise Refusal(
                f"TLS with {self.label} failed: {error}.{self._pool.advice(error)}",
                code=ErrorCode.TLS_FAILED,
            ) from None
        except _BROKEN as error:
            raise self._not_sent(error) from None
        try:
            connection.send(self._head(request) + request.body, deadline)
        except _BROKEN as error:
            # The receiver never had the whole request. It may have said why before it hung up.
            with contextlib.suppress(*_BROKEN):
                return self._read(connection, keep=False)
            raise self._not_sent(error) from None
        try:
            return self._read(connection, keep=True, may_stream="Last-Event-ID" in request.headers)
        except TimeoutError:
            raise OutcomeUnknownError(
                f"{self.label} did not answer within the timeout. The task may have run.",
                code=ErrorCode.TIMED_OUT,
            ) from None
        except _BROKEN as error:
            raise OutcomeUnknownError(
                f"The connection to {self.label} broke before its answer came "
                f"({printable(error, 100)}).{self._pool.advice(error)} The task may have run."
            ) from None

    def _not_sent(self, error: Exception) -> Refusal:
        return Refusal(
            f"Cannot reach {self.label} ({printable(error) or 'timed out'}). Is the receiver up?",
            code=ErrorCode.UNAVAILABLE,
            retryable=True,
        )

    def _head(self, request: HttpRequest) -> bytes:
        headers = {**self._headers, **request.headers}
        if request.body:
            headers["Content-Type"] = "application/json"
            headers["Content-Length"] = str(len(request.body))
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        path = self._pool.prefix + request.path or "/"
        return f"{request.method} {path} HTTP/1.1\r\n{lines}\r\n".encode("latin-1")

    def _read(self, connection: Connection, *, keep: bool, may_stream: bool = False) -> HttpReply:
        try:
            reply, reusable = read_reply(connection.stream, self._max_reply_bytes, may_stream)
        except OverLimit:
            raise AgoraError(
                f"The reply from {self.label} is over this sender's limit of "
                f"{self._max_reply_bytes:,} bytes (Limits.max_reply_bytes).",
                code=ErrorCode.TOO_LARGE,
            ) from None
        self._pool.has_answered = True
        if keep and reusable:
            self._pool.give_back(connection)
        return (
            reply._replace(stream=self._lively(reply.stream, connection)) if reply.stream else reply
        )

    def _lively(
        self, chunks: Generator[bytes, None, None], connection: Connection
    ) -> Generator[bytes, None, None]:
        """A stream that breaks, or falls silent, just ends: its reader opens another."""
        with contextlib.closing(connection.stream), contextlib.suppress(*_BROKEN, OverLimit):
            connection.allow(SILENCE_SECONDS)
            for chunk in chunks:
                yield chunk
                connection.allow(SILENCE_SECONDS)
