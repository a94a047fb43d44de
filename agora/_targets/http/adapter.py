"""A requests adapter whose connections obey one deadline, and record how far a request got.

requests speaks HTTP for us. It lacks three things that a sender needs, and they are added here,
in subclasses of urllib3's connections:

1. **One deadline.** A timeout in requests applies to each read, so a peer that drips bytes never
   trips it. Here every read and write gets only the time that is left. Connecting includes a
   name lookup, which has no timeout at all, so it runs on a thread that can be left behind.
2. **Whether the request left.** requests raises the same error for a connection that broke before
   the last byte was written and for one that broke after. Only the first may be repeated.
3. **Care in reusing a connection.** A server closes a connection that has been idle for some
   seconds. A request that crosses that close is lost, and looks just like one that crashed the
   server. So a request that cannot be repeated takes only a connection that was used a moment
   ago, or whose server has said, in a `Keep-Alive` header, that it waits longer.

requests has no way to pass a value down to a connection. So `Adapter.attempt` puts an `Attempt`
in a context variable, where the connection finds its orders and leaves its record.
"""

import collections
import contextvars
import http.client
import io
import queue
import re
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.hooks import dispatch_hook
from urllib3.connection import HTTPConnection, HTTPSConnection

from agora._targets.http.environment import proxy_credentials

CONNECT_SECONDS = 10
MAX_IDLE_CONNECTIONS = 64
#: Below the time at which our server, and most proxies, close an idle connection.
MAX_IDLE_SECONDS = 60
#: Servers take their keep-alive timeout in whole seconds, so none closes a connection this soon.
SAFE_IDLE_SECONDS = 0.5

_LONGEST_WAIT_SECONDS = 24 * 24 * 3600  # a socket counts its timeout in 31 bits of milliseconds
_KEEP_ALIVE_TIMEOUT = re.compile(r"\btimeout=(\d{1,9})", re.IGNORECASE)


@dataclass
class Attempt:
    """One try at one request: when it must end, and how far it has got."""

    #: By `time.monotonic`. It may be moved while the reply is being read.
    deadline: float
    #: Whether the request will be sent again if its reply is lost.
    repeatable: bool = False
    #: Whether there was a connection to write to, with TLS set up if the URL asks for it.
    connected: bool = False
    #: Whether the last byte of the request was written.
    sent: bool = False

    def seconds_left(self) -> float:
        """Return how long the next step may wait, or raise `TimeoutError` if time is up."""
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError("timed out")
        return min(left, _LONGEST_WAIT_SECONDS)


class HandshakeTimeout(TimeoutError):
    """The peer took the connection, and did not finish the TLS handshake."""


_current_attempt: contextvars.ContextVar[Attempt] = contextvars.ContextVar("attempt")


class _TimedSocket:
    """A connected socket whose reads and writes end at the current attempt's deadline."""

    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.last_read_at = time.monotonic()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.sock, name)

    def sendall(self, data: bytes) -> None:
        attempt = _current_attempt.get()
        attempt.connected = True
        self.sock.settimeout(attempt.seconds_left())
        try:
            self.sock.sendall(data)
        except (ConnectionError, ssl.SSLError) as error:
            # After this error urllib3 still reads the reply, which may say why the peer hung up.
            raise BrokenPipeError(str(error)) from error

    def makefile(self, mode: str) -> io.BufferedReader:
        return io.BufferedReader(_TimedReader(self, _current_attempt.get()))


class _TimedReader(io.RawIOBase):
    """The bytes of one reply. It keeps its attempt, since a stream may be read much later."""

    def __init__(self, source: _TimedSocket, attempt: Attempt) -> None:
        self._source = source
        self._attempt = attempt
        # An open file keeps the socket open, which http.client relies on.
        self._file = source.sock.makefile("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._source.sock.settimeout(self._attempt.seconds_left())
        count = self._file.readinto(buffer)
        self._source.last_read_at = time.monotonic()
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


class _FinalResponse(http.client.HTTPResponse):
    """Skips every interim reply. http.client would take 103 Early Hints for the answer."""

    def begin(self) -> None:
        super().begin()
        while self.status < 200:
            self.headers = None  # type: ignore[assignment]
            super().begin()


class _Connection(HTTPConnection):
    """A connection that keeps to its attempt's deadline, and records how far the request got."""

    response_class = _FinalResponse
    #: How long it can stay idle with no risk that the server is closing it.
    _safe_idle_seconds = SAFE_IDLE_SECONDS

    @property
    def is_connected(self) -> bool:
        """Say whether the current attempt may reuse this. If not, the pool connects anew."""
        if not isinstance(self.sock, _TimedSocket):
            return False
        idle_seconds = time.monotonic() - self.sock.last_read_at
        if idle_seconds > MAX_IDLE_SECONDS:
            return False
        if idle_seconds > self._safe_idle_seconds and not _current_attempt.get().repeatable:
            return False
        return super().is_connected

    def connect(self) -> None:
        """Look up the host, connect, open any tunnel and set up TLS, all by the deadline."""
        seconds = _current_attempt.get().seconds_left()
        self.timeout = min(seconds, CONNECT_SECONDS)
        connecting = _in_background(super().connect)
        try:
            connecting.result(seconds)
        except TimeoutError:
            # The handshake begins by taking the file descriptor from the plain socket.
            plain_socket = self.sock
            in_handshake = plain_socket is not None and plain_socket.fileno() == -1
            connecting.add_done_callback(lambda _: self.close())
            if in_handshake:
                raise HandshakeTimeout("timed out") from None
            raise TimeoutError("timed out") from None
        self.sock = _TimedSocket(self.sock)

    def request(self, *args: Any, **kwargs: Any) -> None:
        super().request(*args, **kwargs)
        _current_attempt.get().sent = True

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        promise = _KEEP_ALIVE_TIMEOUT.search(response.headers.get("Keep-Alive", ""))
        self._safe_idle_seconds = int(promise[1]) / 2 if promise else SAFE_IDLE_SECONDS
        return response


class _TlsConnection(_Connection, HTTPSConnection):
    pass


def _in_background(work: Callable[[], None]) -> Future[None]:
    """Start `work` on a thread of its own. A process that can start none does the work here."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(None)

    try:
        threading.Thread(target=run, name="agora-connect", daemon=True).start()
    except RuntimeError:
        run()
    return future


class _IdleConnections(queue.LifoQueue[Any]):
    """A pool's idle connections, with the latest used on top.

    urllib3's own queue logs a warning for each connection that a burst of calls leaves over. It
    also has a lock, which a forked child could find held for ever.
    """

    def __init__(self, maxsize: int) -> None:
        super().__init__(maxsize)
        self._connections: collections.deque[HTTPConnection] = collections.deque()

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        if item is None or item.is_closed:
            return
        if len(self._connections) < self.maxsize:
            self._connections.append(item)
        else:
            item.close()

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        try:
            return self._connections.pop()
        except IndexError:
            raise queue.Empty from None


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection
    QueueCls: Any = _IdleConnections


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection
    QueueCls: Any = _IdleConnections


_POOL_CLASSES: dict[str, Any] = {"http": _Pool, "https": _TlsPool}


class Adapter(HTTPAdapter):
    """The connections to one origin.

    It is used with no `Session`, which is what would follow redirects, keep cookies and read
    `.netrc`.
    """

    def __init__(self, proxy: str | None, tls: ssl.SSLContext | None) -> None:
        super().__init__(pool_maxsize=MAX_IDLE_CONNECTIONS)
        self.poolmanager.pool_classes_by_scheme = _POOL_CLASSES
        self._proxies = {"all": proxy} if proxy else {}
        self._tls = tls
        self._pool: urllib3.HTTPConnectionPool | None = None

    def attempt(self, request: requests.PreparedRequest, attempt: Attempt) -> requests.Response:
        """Send the request once, and return its reply with the body still unread."""
        token = _current_attempt.set(attempt)
        try:
            options: dict[str, Any] = {"stream": True, "proxies": self._proxies}
            response = self.send(request, **options)
            # By such a hook, an auth object answers a challenge, as for Digest.
            return dispatch_hook("response", request.hooks, response, **options)
        finally:
            _current_attempt.reset(token)

    def close(self) -> None:
        super().close()
        # requests only forgets its pools, and leaves their sockets to the garbage collector.
        if self._pool is not None:
            self._pool.close()

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        self._pool = super().get_connection_with_tls_context(*args, **kwargs)
        return self._pool

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, options = super().build_connection_pool_key_attributes(*args, **kwargs)
        options["ssl_context"] = self._tls
        # Through a proxy urllib3 leaves Nagle's algorithm on, and each body would wait for an ACK.
        options["socket_options"] = HTTPConnection.default_socket_options
        return host, options

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Leave verification to the TLS context. requests would add certifi's authorities to it."""

    def proxy_manager_for(self, proxy: str, **proxy_kwargs: Any) -> Any:
        manager = super().proxy_manager_for(proxy, **proxy_kwargs)
        manager.pool_classes_by_scheme = _POOL_CLASSES
        return manager

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        return proxy_credentials(proxy)
