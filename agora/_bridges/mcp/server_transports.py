"""Running an `McpServer` on standard input and output, or on a port."""

import socket
from collections.abc import Sequence
from typing import TextIO

import anyio
import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agora._bridges.mcp.server import CALLER_KEY, McpServer
from agora._errors import AgoraError
from agora._receiver.interface import Requester, TaskService
from agora._server.browser_guard import BrowserGuard
from agora._threads import in_thread
from agora._wire.exchange import Headers

PATH = "/mcp"
_DRAIN_SECONDS = 5


def serve_stdio(server: McpServer, output: TextIO) -> None:
    """Serve one client until it closes standard input."""
    protocol = server.protocol

    async def serve() -> None:
        async with stdio_server(stdout=anyio.wrap_file(output)) as (reading, writing):
            await protocol.run(reading, writing, protocol.create_initialization_options())

    anyio.run(serve)


def serve_http(server: McpServer, listener: socket.socket, allowed_hosts: Sequence[str]) -> None:
    """Serve streamable HTTP at `PATH` until a signal comes."""
    app = server.protocol.streamable_http_app(
        streamable_http_path=PATH,
        max_request_body_size=server.max_request_bytes,
        # The middleware checks Host and Origin, by the same rules as `agora serve`.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    config = uvicorn.Config(
        AuthMiddleware(app, server.service, BrowserGuard(allowed_hosts)),
        log_level="warning",
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_DRAIN_SECONDS,
    )
    uvicorn.Server(config).run([listener])


class AuthMiddleware:
    """Authenticates each HTTP request before MCP reads it, and leaves the caller in its scope."""

    def __init__(self, app: ASGIApp, service: TaskService, guard: BrowserGuard) -> None:
        self._app = app
        self._service = service
        self._guard = guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope[CALLER_KEY] = await in_thread(lambda: self._authenticate(scope))
            except AgoraError as error:
                await _refusal(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _authenticate(self, scope: Scope) -> Requester:
        headers = Headers(
            {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        )
        remote_address, _ = scope.get("client") or ("", 0)
        self._guard.check(headers.get("Host", ""), headers.get("Origin"), remote_address)
        return self._service.authenticate(headers)


def _refusal(error: AgoraError) -> PlainTextResponse:
    """Make the reply to a request that is not let in. Only a 403 says more than its code."""
    if error.status == 401:
        return PlainTextResponse(str(error.code), 401, {"WWW-Authenticate": "Bearer"})
    if error.status == 403:
        return PlainTextResponse(error.message, 403)
    return PlainTextResponse(str(error.code), 429 if error.status == 429 else 503)
