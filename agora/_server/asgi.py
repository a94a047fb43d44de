"""The receiver's routes as an ASGI app.

a2wsgi runs the same Flask app on a pool of threads. This module adds what that lacks:

- The receiver's async code runs on the server's own event loop.
- The request is read whole before it takes a thread, so a slow upload holds none.
- A reply that comes over time is closed when its caller hangs up. An ASGI server would otherwise
  go on discarding it, and its generator would never stop.
"""

import asyncio
import contextlib
import threading
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, MutableMapping
from typing import Any

from a2wsgi import WSGIMiddleware

from agora._receiver.interface import too_large
from agora._receiver.masking import log
from agora._receiver.receiver import Receiver
from agora._server.streams import HUNG_UP
from agora._threads import in_thread
from agora._wire import envelope

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

_SPARE_THREADS = 8  # to refuse requests promptly while all the others are busy


class AsgiApp:
    """Serves one receiver's WSGI app to an ASGI server, or inside another ASGI app."""

    def __init__(self, receiver: Receiver, wsgi_app: Any) -> None:
        self._receiver = receiver
        self._wsgi_app = wsgi_app
        limits = receiver._limits
        workers = limits.max_concurrent_calls + limits.max_streams + _SPARE_THREADS
        self._adapter: Any = WSGIMiddleware(self._until_hung_up, workers)
        self._is_told_of_shutdown = False
        self._has_warned = False

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._follow_lifespan(receive, send)
        elif scope["type"] == "http":
            self._receiver._lifespan.adopt(asyncio.get_running_loop())
            self._warn_of_missing_lifespan()
            await self._answer(scope, receive, send)
        else:
            await self._adapter(scope, receive, send)

    @contextlib.asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        """Start the receiver on this event loop, and afterwards drain it and shut it down."""
        receiver = self._receiver
        receiver._lifespan.adopt(asyncio.get_running_loop())
        await in_thread(receiver._lifecycle.start)
        receiver._lifecycle.resume()
        self._is_told_of_shutdown = True
        try:
            yield
        finally:
            await in_thread(receiver.shutdown)

    async def _follow_lifespan(self, receive: Receive, send: Send) -> None:
        phase = "startup"
        await receive()
        try:
            async with self.lifespan():
                await send({"type": "lifespan.startup.complete"})
                phase = "shutdown"
                await receive()
        except Exception:
            await send({"type": f"lifespan.{phase}.failed", "message": traceback.format_exc()})
        else:
            await send({"type": "lifespan.shutdown.complete"})

    def _warn_of_missing_lifespan(self) -> None:
        if self._receiver._lifespan.functions and not (
            self._is_told_of_shutdown or self._has_warned
        ):
            self._has_warned = True
            log.warning(
                "A mounted app is not told of a shutdown, so the receiver's lifespan will not be "
                "left. Pass the server's to your app, as in FastAPI(lifespan=server.lifespan)."
            )

    async def _answer(self, scope: Message, receive: Receive, send: Send) -> None:
        limit = self._receiver._limits.max_request_bytes
        body = await _read_body(receive, limit)
        if body is None:
            return
        if len(body) > limit:
            reply = envelope.failure(too_large(limit))
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})
            return
        hung_up = threading.Event()

        async def give_body() -> Message:
            return {"type": "http.request", "body": body}

        async def send_unless_gone(message: Message) -> None:
            try:
                if not hung_up.is_set():
                    await send(message)
            except Exception:  # a2wsgi's thread would wait for ever to write the rest
                hung_up.set()

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            hung_up.set()

        scope = {**scope, HUNG_UP: hung_up, "headers": _with_length(scope["headers"], len(body))}
        watching = asyncio.create_task(watch())
        try:
            await asyncio.shield(self._adapter(scope, give_body, send_unless_gone))
        finally:
            hung_up.set()
            watching.cancel()

    def _until_hung_up(self, environ: Any, start_response: Any) -> Iterator[bytes]:
        hung_up = environ["asgi.scope"][HUNG_UP]
        with contextlib.closing(self._wsgi_app(environ, start_response)) as pieces:
            for piece in pieces:
                if hung_up.is_set():
                    return
                yield piece


async def _read_body(receive: Receive, limit: int) -> bytes | None:
    """Return the body, or a little more than `limit` of it. None if the caller has gone."""
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        if len(body) > limit or not message.get("more_body"):
            return bytes(body)


def _with_length(headers: Any, length: int) -> list[tuple[bytes, bytes]]:
    """Return a request's headers as they would be if its body had come in one piece."""
    framing = (b"content-length", b"transfer-encoding")
    kept = [(name, value) for name, value in headers if name not in framing]
    return [*kept, (b"content-length", b"%d" % length)]
