"""Serving a receiver over HTTP."""

import contextlib
import logging
import signal
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from flask import Blueprint, Flask

from agora._compat.debug import logging_requests
from agora._errors import printable, setting_error
from agora._receiver.exiting import drain_at_exit
from agora._receiver.receiver import Receiver
from agora._server.browser_guard import BrowserGuard, is_loopback
from agora._server.listener import Listener
from agora._server.ports import http_url
from agora._server.routes import make_app, make_blueprint
from agora._server.streams import HUNG_UP, NO_THREADS, LentThreads
from agora._wire.exchange import Streams

if TYPE_CHECKING:
    from agora._server.asgi import AsgiApp

log = logging.getLogger("agora.server")

_TASKS_SHOWN = 20
#: An ASGI server stops only when its requests have ended, so none may watch a run for longer.
_ASGI_HOLD_SECONDS = 5


class ReceiverServer:
    """An HTTP server for a receiver.

    Args:
        receiver: The tasks to serve. Tasks added later are served too.
        allowed_hosts: Host names, besides localhost and IP addresses, by which callers reach it.
        console: Whether a browser that opens the base URL gets a page to try tasks and watch runs.
        openapi: Whether to answer `GET /openapi.json` and `POST /tasks/{id}`, for clients that know
            nothing of Agora.
        a2a: Whether to publish an agent card and answer `POST /a2a`, for A2A clients.

    Attributes:
        blueprint: The routes, to register on your own Flask app under any prefix.
    """

    def __init__(
        self,
        receiver: Receiver,
        *,
        allowed_hosts: Iterable[str] = (),
        console: bool = True,
        openapi: bool = True,
        a2a: bool = True,
    ) -> None:
        self._receiver = receiver
        self._listener: Listener | None = None
        limits = receiver._limits
        self._own_streams = LentThreads(limits.max_streams, self._is_draining)
        self._other_streams = LentThreads(limits.max_wsgi_streams, self._is_draining)
        self._asgi_streams = LentThreads(limits.max_streams, self._is_draining, _ASGI_HOLD_SECONDS)
        self.blueprint: Blueprint = make_blueprint(
            receiver,
            BrowserGuard(allowed_hosts),
            self._is_draining,
            self._take_up_runs,
            self._streams,
            console=console,
            openapi=openapi,
            a2a=a2a,
        )

    @cached_property
    def app(self) -> Flask:
        """A Flask app with the routes at its root, for any WSGI server. You may add routes."""
        return make_app(self.blueprint)

    @property
    def asgi(self) -> Callable[..., Awaitable[None]]:
        """The same routes as an ASGI app, to run with uvicorn or to mount in another app.

        Async tasks, providers and the receiver's lifespan then run on that server's event loop.
        An app in which it is mounted should also be given `lifespan`.
        """
        return self._asgi_app

    def lifespan(self, app: object = None, /) -> AbstractAsyncContextManager[None]:
        """Start and stop the receiver with an ASGI app: `FastAPI(lifespan=server.lifespan)`.

        A mounted app is told of neither. If yours has a lifespan already, put
        `async with server.lifespan():` round its `yield`.
        """
        return self._asgi_app.lifespan()

    @cached_property
    def _asgi_app(self) -> "AsgiApp":
        from agora._server.asgi import AsgiApp  # asyncio is slow to import

        return AsgiApp(self._receiver, self.app)

    @property
    def url(self) -> str:
        """Where the running server listens."""
        if self._listener is None:
            raise setting_error("The server has no URL until it is started.")
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._listener.host, self._listener.host)
        return http_url(host, self._listener.port)

    def start(self, *, host: str = "127.0.0.1", port: int = 5000) -> Self:
        """Serve in the background until `stop`, or the end of a `with` block.

        Port 0 picks a free port; read it from `url`.
        """
        if self._listener is not None:
            raise setting_error(f"The server is already running at {self.url}.")
        lifecycle = self._receiver._lifecycle
        lifecycle.start()
        try:
            self._listener = Listener(self.app, host, port, self._receiver._limits)
        except BaseException:
            lifecycle.lifespan.leave()
            raise
        lifecycle.resume()
        if not is_loopback(self._listener.host) and self._receiver._auth is None:
            log.warning(
                "Listening on %s with no auth: anyone who can reach this machine can call "
                "these tasks. Pass auth= to the Receiver.",
                self._listener.host,
            )
        return self

    def stop(self) -> None:
        """Refuse new calls, wait for those in progress (up to `Limits.drain_seconds`), and stop.

        If the receiver has a lifespan, its runs are drained too, and then that is left.
        """
        if (listener := self._listener) is None:
            return
        if listener.deadline is None:
            listener.stop_within(self._receiver._limits.drain_seconds)
        listener.thread.join()
        self._listener = None
        lifecycle = self._receiver._lifecycle
        if lifecycle.lifespan.is_entered:
            lifecycle.shutdown(lambda: listener.deadline or 0)
            lifecycle.reopen()
        if listener.abandoned:
            calls = "call" if listener.abandoned == 1 else "calls"
            log.warning("Stopped with %d %s unanswered.", listener.abandoned, calls)

    def run(self, host: str = "127.0.0.1", port: int = 5000, debug: bool = False) -> None:
        """Serve until Ctrl-C or SIGTERM, then drain calls and runs. A second signal stops at once.

        `debug` logs each request to standard error. There is no debugger and no reloader.
        """
        with logging_requests(self.app, debug), self.start(host=host, port=port):
            listener = self._listener
            assert listener is not None
            with self._draining_on_signals(listener):
                print(self._banner(), flush=True)
                while listener.thread.is_alive():  # short waits let Windows deliver Ctrl-C
                    listener.thread.join(0.5)
                self._receiver._lifecycle.shutdown(lambda: listener.deadline or 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _banner(self) -> str:
        ids = self._receiver._registry.ids
        more = f" and {len(ids) - _TASKS_SHOWN} more" if len(ids) > _TASKS_SHOWN else ""
        tasks = ", ".join(ids[:_TASKS_SHOWN]) or "none"
        return f"Serving {printable(self._receiver.name)} at {self.url}\nTasks: {tasks}{more}"

    @contextlib.contextmanager
    def _draining_on_signals(self, listener: Listener) -> Iterator[None]:
        def drain(*_: object) -> None:
            first = listener.deadline is None
            listener.stop_within(self._receiver._limits.drain_seconds if first else 0)
            self._receiver._lifecycle.begin_drain(lambda: listener.deadline or 0)
            if first:
                with contextlib.suppress(OSError, RuntimeError):  # closed, or mid-write
                    print("Finishing the calls in progress. Ctrl-C stops at once.", flush=True)

        on_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
        before = {number: signal.signal(number, drain) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _take_up_runs(self, is_call: bool) -> None:
        """Do at each request what `start` does: another server does not say when it starts."""
        if self._listener is None:
            drain_at_exit(self._receiver)
            if is_call:  # a probe of health comes also to a receiver that is meant to stay down
                self._receiver._lifecycle.reopen()
        self._receiver._lifecycle.resume()

    def _streams(self, environ: Mapping[str, Any]) -> Streams:
        if self._listener is not None and environ.get("SERVER_SOFTWARE") == "agora":
            return self._own_streams
        if HUNG_UP in environ.get("asgi.scope", ()):
            return self._asgi_streams
        return self._other_streams if environ.get("wsgi.multithread") else NO_THREADS

    def _is_draining(self) -> bool:
        listener = self._listener
        return listener is not None and listener.deadline is not None
