"""Kept connections to one URL, by way of the environment's proxy and certificate settings."""

import base64
import http.client
import io
import os
import select
import socket
import ssl
import time
import urllib.request
from collections import deque
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

from agora._errors import setting_error
from agora._threads import shared

CONNECT_SECONDS = 10
MAX_IDLE_CONNECTIONS = 64
MAX_IDLE_SECONDS = 60  # below the time at which our server, and most proxies, close them

# OpenSSL's X509_V_ERR numbers, which the ssl module does not name.
_WRONG_NAME = (62, 64)
_UNKNOWN_ISSUER = (2, 7, 18, 19, 20, 21)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "UNEXPECTED_EOF_WHILE_READING")


class _Unanswered(ssl.SSLError):
    pass


class _TimedSocket(io.RawIOBase):
    """Every read obeys one deadline, however slowly the peer drips bytes."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.deadline = 0.0

    def arm(self) -> None:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self.sock.settimeout(left)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.arm()
        return self.sock.recv_into(buffer)

    def close(self) -> None:
        self.sock.close()
        super().close()


class Connection:
    """An open socket, which closes when it is dropped."""

    def __init__(self, sock: socket.socket) -> None:
        self._timed = _TimedSocket(sock)
        self.stream = io.BufferedReader(self._timed, 64 * 1024)
        self.idle_since = 0.0

    def send(self, request: bytes, deadline: float) -> None:
        """The deadline also holds for reading the reply from `stream`."""
        self._timed.deadline = deadline
        self._timed.arm()
        self._timed.sock.sendall(request)

    def allow(self, seconds: float) -> None:
        self._timed.deadline = time.monotonic() + seconds

    def is_usable(self) -> bool:
        """An idle socket with something to read has been closed by the peer."""
        if time.monotonic() - self.idle_since > MAX_IDLE_SECONDS:
            return False
        if not hasattr(select, "poll"):
            return not select.select([self._timed.sock], [], [], 0)[0]
        poller = select.poll()
        poller.register(self._timed.sock, select.POLLIN)
        return not poller.poll(0)


class Pool:
    def __init__(self, url: str, ca_file: str | None) -> None:
        self._url = urlsplit(url)
        self._ca_file = ca_file
        self._idle: deque[Connection] = deque(maxlen=MAX_IDLE_CONNECTIONS)
        self._pid = shared.pid
        #: Whether any reply has come, which shows that the URL's scheme is right.
        self.has_answered = False
        proxies = urllib.request.getproxies()
        proxy = proxies.get(self._url.scheme) or proxies.get("all")
        self._proxy = None
        self._proxy_headers = {}
        if proxy and not urllib.request.proxy_bypass(self._url.netloc):
            self._proxy = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
            if self._proxy.scheme != "http":
                raise setting_error(
                    f"The environment names a {self._proxy.scheme} proxy, and only http:// "
                    f"proxies are supported. Add {self._url.hostname} to NO_PROXY to go direct."
                )
            if self._proxy.username:
                pair = unquote(f"{self._proxy.username}:{self._proxy.password or ''}").encode()
                self._proxy_headers["Proxy-Authorization"] = (
                    f"Basic {base64.b64encode(pair).decode()}"
                )
        forwarded = self._proxy is not None and self._url.scheme == "http"
        #: What stands before a path in the request line, and the headers that go with it.
        self.prefix = url if forwarded else self._url.path
        self.headers = {"Host": self._url.netloc, **(self._proxy_headers if forwarded else {})}

    def take(self, deadline: float) -> Connection:
        if self._pid != shared.pid:  # a forked child must not share its parent's sockets
            self._pid = shared.pid
            self.close()
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return self._connect(deadline)
            if connection.is_usable():
                return connection

    def advice(self, error: Exception) -> str:
        """A sentence to add to the report of a failed exchange, if the cause can be guessed."""
        if isinstance(error, ssl.SSLCertVerificationError):
            if error.verify_code in _WRONG_NAME:
                return " Call it by a name that its certificate has."
            return (
                " For a private CA, pass ca_file=." if error.verify_code in _UNKNOWN_ISSUER else ""
            )
        if self.has_answered:
            return ""
        if isinstance(error, _Unanswered) or getattr(error, "reason", "") in _NOT_TLS:
            return " If it serves plain HTTP, use http://."
        hung_up = isinstance(error, ConnectionResetError | ValueError | http.client.BadStatusLine)
        return " If it serves TLS, use https://." if hung_up and self._url.scheme == "http" else ""

    def give_back(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        self._idle.append(connection)

    def close(self) -> None:
        self._idle.clear()

    def _connect(self, deadline: float) -> Connection:
        timeout = max(min(CONNECT_SECONDS, deadline - time.monotonic()), 0.001)
        via = self._proxy or self._url
        address = via.hostname or "", via.port or (443 if via.scheme == "https" else 80)
        tls = self._tls if self._url.scheme == "https" else None
        opener = http.client.HTTPConnection(*address, timeout=timeout)
        if tls and self._proxy:
            opener.set_tunnel(self._url.hostname or "", self._url.port or 443, self._proxy_headers)
        try:
            opener.connect()
            return Connection(self._secure(opener.sock, tls) if tls else opener.sock)
        except BaseException:
            opener.close()
            raise

    def _secure(self, sock: socket.socket, tls: ssl.SSLContext) -> ssl.SSLSocket:
        try:
            return tls.wrap_socket(sock, server_hostname=self._url.hostname)
        except TimeoutError:
            if self.has_answered:
                raise
            # Many plain servers wait in silence for the rest of a request, so a retry is in vain.
            raise _Unanswered(0, "the handshake got no answer") from None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        names = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
        path = self._ca_file or next(filter(None, map(os.environ.get, names)), None)
        if path is None:
            import certifi

            context = ssl.create_default_context()
            context.load_verify_locations(certifi.where())
            return context
        try:
            if os.path.isdir(path):
                return ssl.create_default_context(capath=path)
            return ssl.create_default_context(cafile=path)
        except OSError as error:
            raise setting_error(f"Cannot read certificates from {path}: {error}") from None
