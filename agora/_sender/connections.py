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

    def give_back(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        self._idle.append(connection)

    def close(self) -> None:
        self._idle.clear()

    def _connect(self, deadline: float) -> Connection:
        timeout = max(min(CONNECT_SECONDS, deadline - time.monotonic()), 0.001)
        via = self._proxy or self._url
        address = via.hostname or "", via.port or (443 if via.scheme == "https" else 80)
        opener: http.client.HTTPConnection
        if self._url.scheme == "https":
            opener = http.client.HTTPSConnection(*address, timeout=timeout, context=self._tls)
            if self._proxy:
                opener.set_tunnel(
                    self._url.hostname or "", self._url.port or 443, self._proxy_headers
                )
        else:
            opener = http.client.HTTPConnection(*address, timeout=timeout)
        try:
            opener.connect()
        except BaseException:
            opener.close()
            raise
        return Connection(opener.sock)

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
