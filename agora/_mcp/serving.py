"""Putting a bridge on standard input and output, or on a port."""

import socket
from collections.abc import Sequence
from typing import TextIO

import anyio
import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agora._errors import AgoraError
from agora._mcp.bridge import Bridge
from agora._receiver.browser_guard import BrowserGuard
from agora._threads import in_thread

PATH = "/mcp"
_DRAIN_SECONDS = 5


def over_stdio(bridge: Bridge, output: TextIO) -> None:
    async def serve() -> None:
        async with stdio_server(stdout=anyio.wrap_file(output)) as (reading, writing):
            await bridge.server.run(reading, writing, bridge.server.create_initialization_options())

    anyio.run(serve)


def over_http(
    bridge: Bridge, listener: socket.socket, allowed_hosts: Sequence[str], max_request_bytes: int
) -> None:
    app = bridge.server.streamable_http_app(
        streamable_http_path=PATH,
        max_request_body_size=max_request_bytes,
        # The door checks Host and Origin, by the same rules as `agora serve`.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    config = uvicorn.Config(
        _Door(app, bridge, BrowserGuard(allowed_hosts)),
        log_level="warning",
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    uvicorn.Server(config).run([listener])


class _Door:
    """Lets in only those whom the receiver itself would show its tasks."""

    def __init__(self, app: ASGIApp, bridge: Bridge, guard: BrowserGuard) -> None:
        self._app, self._bridge, self._guard = app, bridge, guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            try:
                await in_thread(lambda: self._check(scope))
            except AgoraError as error:
                status = error.status if error.status in (401, 403, 429) else 503
                challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
                text = error.message if status == 403 else str(error.code)
                app = PlainTextResponse(text, status, challenge)
        await app(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        self._guard.check(
            {
                "HTTP_HOST": headers.get("host", ""),
                "HTTP_ORIGIN": headers.get("origin"),
                "REMOTE_ADDR": (scope.get("client") or [""])[0],
            }
        )
        self._bridge.link_for(headers).get("/wellknown")
