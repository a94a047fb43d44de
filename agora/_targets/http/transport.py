"""Carrying one request over HTTP, and telling the caller whether it may have run.

A receiver acts only on a whole request. So a failure before the last byte was written is a
`NotExecutedError`, which may be retried, and a failure after it is an `OutcomeUnknownError`. A GET
runs nothing, so its failure is always a `NotExecutedError`.
"""

import contextlib
import ssl
import time
from collections.abc import Generator, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from agora._errors import AgoraError, ErrorCode, NotExecutedError, OutcomeUnknownError, printable
from agora._targets.http.adapter import Attempt
from agora._targets.http.client import HttpClient, HttpFailure, read_pieces
from agora._wire.exchange import HttpReply, HttpRequest

#: How long an event stream may send nothing, not even a heartbeat, before it is given up.
SILENCE_SECONDS = 45


def asks_for_slash(url: str, status: int, headers: Mapping[str, str]) -> bool:
    """Say whether a reply redirects `url` to itself with a slash, as FastAPI and nginx do."""
    # The scheme is left out, since a server behind TLS may not know of it.
    return status in (301, 307, 308) and headers.get("location", "").split("//")[-1] in (
        f"{url}/".split("//")[-1],
        f"{urlsplit(url).path}/",
    )


class HttpTransport:
    """The way to a receiver at a URL. A body is sent as JSON unless the request names its type."""

    def __init__(self, url: str, ca_file: str | None, max_reply_bytes: int) -> None:
        self.label = url
        self._client = HttpClient(url, ca_file)
        self._max_reply_bytes = max_reply_bytes
        #: The path of the base URL itself: "/" once the server has asked for the slash.
        self._base_path = ""

    def close(self) -> None:
        self._client.close()

    def send(self, request: HttpRequest, deadline: float) -> HttpReply:
        if request.path:
            return self._send(request, deadline)
        reply = self._send(request._replace(path=self._base_path), deadline)
        if asks_for_slash(self.label, reply.status, reply.headers):
            self._base_path = "/"
            return self._send(request._replace(path="/"), deadline)
        return reply

    def exchange(self, request: HttpRequest, deadline: float, auth: Any = None) -> HttpReply:
        """Send a request exactly as it is, and read its whole reply.

        Args:
            auth: A requests auth object.
        """
        with self._replying(request, deadline, auth) as (response, _):
            return HttpReply(response.status_code, self._read_body(response), _headers(response))

    def _send(self, request: HttpRequest, deadline: float) -> HttpReply:
        if request.headers.get("Accept") == "text/event-stream":
            return self.open_stream(request, deadline)
        return self.exchange(request, deadline)

    def open_stream(self, request: HttpRequest, deadline: float) -> HttpReply:
        """Send a request whose reply may be an event stream, and leave that to be read later."""
        # Its reader may lag, so nobody could tell how long the server has held it idle.
        request = request._replace(headers={"Connection": "close", **request.headers})
        with self._replying(request, deadline, None) as (response, attempt):
            if _is_event_stream(response):
                return HttpReply(200, b"", _headers(response), _stream(response, attempt))
            return HttpReply(response.status_code, self._read_body(response), _headers(response))

    @contextlib.contextmanager
    def _replying(
        self, request: HttpRequest, deadline: float, auth: Any
    ) -> Iterator[tuple[requests.Response, Attempt]]:
        """Send a request, and explain any failure until the block has read the reply."""
        headers = {"User-Agent": "agora-tasks"}
        if request.body:
            headers["Content-Type"] = "application/json"
        headers.update(request.headers)
        url = self.label + request.path
        attempt = Attempt(deadline, repeatable=request.repeatable or request.method == "GET")
        try:
            response = self._client.send(request.method, url, headers, request.body, attempt, auth)
            yield response, attempt
        except HttpFailure as failure:
            raise self._explain(failure, request, attempt) from None

    def _read_body(self, response: requests.Response) -> bytes:
        with contextlib.closing(response):
            self._check_size(response.raw.length_remaining or 0)
            body = bytearray()
            for piece in read_pieces(response):
                body += piece
                self._check_size(len(body))
            return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > self._max_reply_bytes:
            raise AgoraError(
                f"The reply from {self.label} is over this sender's limit of "
                f"{self._max_reply_bytes:,} bytes (Limits.max_reply_bytes).",
                code=ErrorCode.TOO_LARGE,
            )

    def _explain(self, failure: HttpFailure, request: HttpRequest, attempt: Attempt) -> AgoraError:
        advice = self._client.advice(failure)
        if not attempt.connected and isinstance(failure.cause, ssl.SSLError):
            return NotExecutedError(
                f"TLS with {self.label} failed: {failure}.{advice}", code=ErrorCode.TLS_FAILED
            )
        if not attempt.sent:
            return NotExecutedError(
                f"Cannot reach {self.label} ({printable(failure)}). Is the receiver up?",
                code=ErrorCode.UNAVAILABLE,
                retryable=True,
            )
        has_timed_out = isinstance(failure.cause, TimeoutError)
        if has_timed_out:
            message = f"{self.label} did not answer within the timeout."
        else:
            message = (
                f"The connection to {self.label} broke before its answer came "
                f"({printable(failure, 100)}).{advice}"
            )
        code = ErrorCode.TIMED_OUT if has_timed_out else None
        if request.method == "GET":
            return NotExecutedError(message, code=code or ErrorCode.UNAVAILABLE, retryable=True)
        return OutcomeUnknownError(f"{message} The task may have run.", code=code)


def _headers(response: requests.Response) -> dict[str, str]:
    return {name.lower(): value for name, value in response.headers.items()}


def _is_event_stream(response: requests.Response) -> bool:
    content_type = response.headers.get("Content-Type", "")
    return response.status_code == 200 and "text/event-stream" in content_type


def _stream(response: requests.Response, attempt: Attempt) -> Generator[bytes, None, None]:
    """Yield a stream in bounded pieces. One that breaks or falls silent just ends.

    It is the reader that knows whether the stream was whole, and bounds the size of an event.
    """
    with contextlib.closing(response), contextlib.suppress(HttpFailure):
        attempt.deadline = time.monotonic() + SILENCE_SECONDS
        for piece in read_pieces(response):
            yield piece
            attempt.deadline = time.monotonic() + SILENCE_SECONDS
