"""`agora mcp`."""

import os
import sys
from typing import TextIO

import click
from click.core import ParameterSource

from agora._cli.apps import load_receiver
from agora._cli.connecting import ca_file_option, discover
from agora._cli.output import reporting_errors
from agora._errors import setting_error
from agora._mcp import require_extra
from agora._receiver.browser_guard import is_loopback
from agora._receiver.ports import bind, http_url
from agora._receiver.receiver import Receiver
from agora._sender.sender import Sender
from agora._sender.stub import Options

_SHUTDOWN_SECONDS = 5


@click.command()
@click.argument("app")
@click.option("--http", is_flag=True, help="Serve streamable HTTP in place of stdio.")
@click.option("--host", default="127.0.0.1", show_default=True, help="With --http.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="With --http."
)
@click.option("--allow-host", multiple=True, help="A name that clients use, such as a proxy's.")
@click.option("--token", envvar="AGORA_TOKEN", show_envvar=True, help="A bearer token, for stdio.")
@click.option("--timeout", type=float, default=3600, show_default=True, help="Seconds for a call.")
@ca_file_option
def mcp(
    app: str,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    token: str | None,
    timeout: float,
    ca_file: str | None,
) -> None:
    """Serve the tasks and agents of APP as MCP tools.

    APP is module:receiver, path/to/file.py:receiver, or a receiver's URL.
    """
    with reporting_errors():
        _check_options(http)
        require_extra()
        from agora._mcp import serving
        from agora._mcp.bridge import Bridge

        output = None if http else _claim_stdout()
        is_url = "://" in app or app.rpartition(":")[2].partition("/")[0].isdigit()
        target = app if is_url else load_receiver(app)
        local = target if isinstance(target, Receiver) else None
        limits = local._limits if local else None
        token = None if http else token
        with Sender(token=token, timeout=timeout, ca_file=ca_file, limits=limits) as sender:
            link = sender._link(Options(target))
            bridge = Bridge(local.name if local else link.label, link, timeout)
            try:
                if output is not None:
                    discover(link)
                    return serving.over_stdio(bridge, output)
                listener = bind(host, port)
                host, port = listener.getsockname()[:2]
                _announce(host, port, serving.PATH, local)
                serving.over_http(bridge, listener, allow_host, link.peer.limits.max_request_bytes)
            finally:
                if local:
                    local.shutdown(_SHUTDOWN_SECONDS)


def _check_options(http: bool) -> None:
    source = click.get_current_context().get_parameter_source
    if http and source("token") is ParameterSource.COMMANDLINE:
        raise setting_error(
            "With --http, each client sends its own token. --token would lend yours to them all."
        )
    for name in ("host", "port", "allow_host"):
        if not http and source(name) is ParameterSource.COMMANDLINE:
            raise setting_error(f"--{name.replace('_', '-')} needs --http.")


def _claim_stdout() -> TextIO:
    """From before the app is imported until exit, whatever else is printed goes to stderr."""
    sys.stdout.flush()
    output = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return output


def _announce(host: str, port: int, path: str, local: Receiver | None) -> None:
    click.echo(f"Serving MCP at {http_url(host, port)}{path}")
    if not is_loopback(host) and (local is None or local._auth is None):
        click.echo(
            "Unless the receiver has auth=, anyone who can reach this machine can call its tasks.",
            err=True,
        )
