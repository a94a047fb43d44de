"""`agora mcp`."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

import click
from click.core import ParameterSource

from agora._bridges.forwarding import ForwardingService
from agora._bridges.mcp import require_extra
from agora._cli.apps import load_receiver
from agora._cli.output import reporting_errors
from agora._cli.targets import Address, take_address, target_options
from agora._errors import setting_error
from agora._limits import Limits, require_positive
from agora._receiver.interface import TaskService
from agora._server.browser_guard import is_loopback
from agora._server.ports import bind, http_url
from agora._targets.agora.target import AgoraTarget
from agora._targets.interface import Target
from agora._targets.urls import base_url
from agora._wire.exchange import Headers

_SHUTDOWN_SECONDS = 5


@click.command()
@click.argument("app")
@click.option("--http", is_flag=True, help="Serve streamable HTTP in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --http.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="With --http."
)
@click.option("--allow-host", multiple=True, help="A name that clients use, such as a proxy's.")
@target_options
@click.option("--timeout", type=float, default=3600, show_default=True, help="Seconds for a call.")
def mcp(
    app: str,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    timeout: float,
    **options: Any,
) -> None:
    """Serve the tasks and agents of APP as MCP tools.

    APP is module:receiver, path/to/file.py:receiver, a URL, or an OpenAPI specification.
    """
    with reporting_errors():
        _check_options(http)
        require_extra()
        from agora._bridges.mcp import server_transports
        from agora._bridges.mcp.server import McpServer

        require_positive("timeout", timeout)
        output = None if http else _claim_stdout()
        address = take_address(app, options)
        headers = Headers({} if http else address.context(timeout).headers)
        with _open_app(address, timeout, http) as served:
            server = McpServer(
                served.name,
                served.service,
                timeout=timeout,
                max_request_bytes=served.limits.max_request_bytes,
                stdio_headers=headers,
            )
            if output is not None:
                # A wrong URL or token ends the command now, where the user will see why.
                server.load_tools(served.service.authenticate(headers))
                server_transports.serve_stdio(server, output)
            else:
                listener = bind(host, port)
                host, port = listener.getsockname()[:2]
                _announce(host, port, server_transports.PATH, served.has_auth)
                server_transports.serve_http(server, listener, allow_host)


class _App(NamedTuple):
    """The tasks to serve, whether they are in this process or at a URL."""

    name: str
    service: TaskService
    limits: Limits
    #: Whether it is known to check its callers.
    has_auth: bool


@contextlib.contextmanager
def _open_app(address: Address, timeout: float, http: bool) -> Iterator[_App]:
    """Load the receiver that APP names, or connect to it if APP is a target."""
    app = address.text
    has_port = app.rpartition(":")[2].partition("/")[0].isdigit()
    if "://" in app or has_port or address.mcp or address.is_specification:
        limits = Limits()
        target = _receiver_at(address) if http else address.open(timeout)
        service = ForwardingService(target, limits, address.header_values(), address.ca_file)
        with contextlib.closing(target):
            yield _App(target.label, service, limits, has_auth=False)
    else:
        receiver = load_receiver(app)
        has_auth = receiver._auth is not None
        receiver._lifecycle.start()
        try:
            yield _App(receiver.name, receiver._service, receiver._limits, has_auth)
        finally:
            receiver.shutdown(_SHUTDOWN_SECONDS)


def _receiver_at(address: Address) -> Target:
    """Return the receiver at a URL. No other kind of target may get clients' tokens."""
    if address.mcp or address.is_specification:
        raise setting_error(
            "With --http, APP must be an Agora receiver, since each client's token is passed on "
            "to it. To serve another service, give its tools() to a Receiver with its own auth=."
        )
    from agora._targets.http.transport import HttpTransport  # requests is slow to import

    url = base_url(address.text)
    return AgoraTarget(HttpTransport(url, address.ca_file, Limits().max_reply_bytes))


def _check_options(http: bool) -> None:
    """Refuse options that belong to the other transport."""
    source = click.get_current_context().get_parameter_source
    if http and source("token") is ParameterSource.COMMANDLINE:
        raise setting_error(
            "With --http, each client sends its own token. --token would lend yours to them all."
        )
    if http and source("headers") is ParameterSource.COMMANDLINE:
        raise setting_error("With --http, --header would lend its value to every client.")
    for name in ("host", "port", "allow_host"):
        if not http and source(name) is ParameterSource.COMMANDLINE:
            raise setting_error(f"--{name.replace('_', '-')} needs --http.")


def _claim_stdout() -> TextIO:
    """Return standard output for MCP's sole use. Whatever else is printed then goes to stderr.

    Call it before the app is imported, since an import may print.
    """
    sys.stdout.flush()
    output = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return output


def _announce(host: str, port: int, path: str, has_auth: bool) -> None:
    click.echo(f"Serving MCP at {http_url(host, port)}{path}")
    if not is_loopback(host) and not has_auth:
        click.echo(
            "Unless the receiver has auth=, anyone who can reach this machine can call its tasks.",
            err=True,
        )
