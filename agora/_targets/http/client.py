"""Sending an HTTP request with requests, reading its reply in pieces, and naming what broke."""

import contextlib
import http.client
import ssl
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from agora._targets.http.adapter import Adapter, Attempt, HandshakeTimeout
from agora._targets.http.environment import proxy_for, tls_context
from agora._threads import shared

PIECE_BYTES = 64 * 1024

# OpenSSL's X509_V_ERR numbers, which the ssl module does not name.
_WRONG_NAME = (62, 64)
_UNKNOWN_ISSUER = (2, 7, 18, 19, 20, 21)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNEXPECTED_EOF_WHILE_READING")

_WRAPPERS = (requests.RequestException, urllib3.exceptions.HTTPError)
#: Plain words for the errors of http.client. The first that matches is used.
_PLAIN_WORDS = (
    (http.client.RemoteDisconnected, "it was closed"),
    (http.client.IncompleteRead, "it was cut short"),
    (http.client.LineTooLong, "the headers are too long"),
    (http.client.BadStatusLine, "the answer is not HTTP"),
    (http.client.UnknownProtocol, "the answer is not HTTP"),
)


class HttpFailure(Exception):
    """No whole reply came. The request's `Attempt` says whether it was sent.

    Attributes:
        cause: The error of the socket, of TLS or of the parser, without the libraries' wrappers.
    """

    def __init__(self, cause: BaseException) -> None:
        plain = (words for kind, words in _PLAIN_WORDS if isinstance(cause, kind))
        super().__init__(next(plain, str(cause)))
        self.cause = cause


class HttpClient:
    """Sends requests to one origin, from any thread, and keeps the connections."""

    def __init__(self, url: str, ca_file: str | None) -> None:
        self._is_https = urlsplit(url).scheme == "https"
        self._ca_file = ca_file
        self._tls: ssl.SSLContext | None = None
        self._proxy = proxy_for(url)
        self._adapter: Adapter | None = None
        self._pid = shared.pid
        #: Whether any reply has come, which shows that the URL's scheme is right.
        self._has_answered = False

    def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        attempt: Attempt,
        auth: Any = None,
    ) -> requests.Response:
        """Send one request. Read the reply's body with `read_pieces`, and then close the reply.

        Args:
            auth: A requests auth object.

        Raises:
            HttpFailure: No reply came.
        """
        adapter = self._current_adapter()
        trimmed = {name: value.strip() for name, value in headers.items()}
        try:
            with _as_http_failure():
                request = requests.Request(method, url, trimmed, data=body).prepare()
                # requests resolves ".." in a path, and part of a path may be a peer's text.
                request.url = url
                if auth is not None:
                    request.prepare_auth(auth)
                response = adapter.attempt(request, attempt)
        except HttpFailure as failure:
            if isinstance(failure.cause, HandshakeTimeout) and not self._has_answered:
                # Many plain servers wait in silence for the rest of what they take for a request.
                raise HttpFailure(UnansweredHandshake()) from None
            raise
        self._has_answered = True
        return response

    def advice(self, failure: HttpFailure) -> str:
        """Return a sentence to add to the report of a failure, if its cause can be guessed."""
        if self._has_answered:
            return _certificate_advice(failure.cause)
        return first_contact_advice(failure.cause, is_https=self._is_https)

    def close(self) -> None:
        """Close the idle connections. A later request opens another."""
        adapter = self._adapter
        self._adapter = None
        if adapter is not None and self._pid == shared.pid:
            adapter.close()

    def _current_adapter(self) -> Adapter:
        """Return the adapter. A forked child gets a new one, and so shares no socket."""
        if self._pid != shared.pid:
            self._adapter = None
            self._pid = shared.pid
        adapter = self._adapter
        if adapter is None:
            if self._is_https and self._tls is None:
                self._tls = tls_context(self._ca_file)
            adapter = Adapter(self._proxy, self._tls)
            self._adapter = adapter
        return adapter


class UnansweredHandshake(ssl.SSLError):
    """A peer that has never answered was silent in the handshake, so a retry is in vain."""

    def __init__(self) -> None:
        super().__init__(0, "the handshake got no answer")


def first_contact_advice(cause: BaseException, *, is_https: bool) -> str:
    """Return a sentence of advice about a peer that has never answered, or an empty string."""
    if isinstance(cause, UnansweredHandshake) or getattr(cause, "reason", "") in _NOT_TLS:
        return " If it serves plain HTTP, use http://."
    hung_up = isinstance(cause, ConnectionResetError | http.client.BadStatusLine)
    if hung_up and not is_https:
        return " If it serves TLS, use https://."
    return _certificate_advice(cause)


def _certificate_advice(cause: BaseException) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        if cause.verify_code in _WRONG_NAME:
            return " Call it by a name that its certificate has."
        if cause.verify_code in _UNKNOWN_ISSUER:
            return " For a private CA, pass ca_file=."
    return ""


def read_pieces(response: requests.Response) -> Iterator[bytes]:
    """Yield the body as it comes, decompressed, in pieces of at most `PIECE_BYTES`.

    Raises:
        HttpFailure: The body was cut short, or the attempt's deadline passed.
    """
    while True:
        with _as_http_failure():
            piece = response.raw.read1(PIECE_BYTES, decode_content=True)
        if not piece:
            return
        yield piece


@contextlib.contextmanager
def _as_http_failure() -> Iterator[None]:
    try:
        yield
    except (*_WRAPPERS, OSError, ValueError, http.client.HTTPException) as error:
        raise HttpFailure(_unwrap(error)) from None


def _unwrap(error: BaseException) -> BaseException:
    """Find the error that requests and urllib3 have wrapped, as an argument or as a cause."""
    while isinstance(error, _WRAPPERS):
        wrapped = [each for each in (*error.args, error.__cause__) if isinstance(each, Exception)]
        if not wrapped:
            break
        error = wrapped[0]
    return error
