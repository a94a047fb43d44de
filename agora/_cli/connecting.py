"""From a URL on the command line to the receiver there."""

import functools
from collections.abc import Callable
from typing import Any

import click

from agora._cli.output import reporting_errors
from agora._errors import AgoraError, ErrorCode
from agora._sender.catalog import Catalog
from agora._sender.peer import Link
from agora._sender.runs import RemoteRuns
from agora._sender.sender import Sender
from agora._sender.stub import Options

ca_file_option = click.option(
    "--ca-file", type=click.Path(exists=True), help="The CAs to trust for HTTPS."
)


def connects(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a URL and the connection options, and call it with a `Link`."""

    @click.argument("url")
    @click.option("--token", envvar="AGORA_TOKEN", show_envvar=True, help="A bearer token.")
    @click.option("--timeout", type=float, default=300, show_default=True, help="In seconds.")
    @ca_file_option
    @functools.wraps(command)
    def connected(
        url: str, token: str | None, timeout: float, ca_file: str | None, **rest: Any
    ) -> None:
        with (
            reporting_errors(rest.get("as_json", False)),
            Sender(token=token, timeout=timeout, ca_file=ca_file) as sender,
        ):
            link: Link = sender._link(Options(url))
            command(link, **rest)

    return connected


def discover(link: Link) -> Catalog:
    catalog = link.catalog()
    if not catalog.exists:
        raise AgoraError(
            f"{link.label} has no /wellknown route. Check that it is the receiver's base URL.",
            code=ErrorCode.NOT_FOUND,
        )
    return catalog


def runs_at(link: Link) -> RemoteRuns:
    return RemoteRuns(link, link.seconds_left)
