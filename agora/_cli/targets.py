"""From TARGET on the command line to a receiver, an OpenAPI service or an MCP server."""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import click

from agora._errors import AgoraError, setting_error
from agora._limits import Limits
from agora._sender.resolve import TargetSetting, resolve_target
from agora._targets.context import CallContext
from agora._targets.credentials import Credentials
from agora._targets.interface import Target

F = TypeVar("F", bound=Callable[..., None])

ca_file_option = click.option(
    "--ca-file", type=click.Path(exists=True), help="The CAs to trust for HTTPS."
)

_SPECIFICATION_FILES = (".json", ".yaml", ".yml")
_OPTIONS = (
    click.option("--token", envvar="AGORA_TOKEN", show_envvar=True, help="A token or an API key."),
    click.option("--header", "headers", multiple=True, help="'Name: value', for every request."),
    ca_file_option,
)
_FOREIGN_OPTIONS = (
    click.option(
        "--base-url", help="Where an OpenAPI service runs, if not with its specification."
    ),
    click.option("--mcp", is_flag=True, help="The target is an MCP server's URL, or its command."),
)


def target_options(command: F) -> F:
    """Give a command the options that `Address` holds, besides the target itself."""
    for option in reversed(_FOREIGN_OPTIONS):
        command = option(command)
    return credential_options(command)


def credential_options(command: F) -> F:
    """Give a command only the options that a target with runs needs."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


class Address(NamedTuple):
    """A target as it was typed, with the options that say how to reach it."""

    text: str
    token: str | None = None
    headers: Sequence[str] = ()
    ca_file: str | None = None
    base_url: str | None = None
    mcp: bool = False

    @property
    def is_specification(self) -> bool:
        """Whether it is surely an OpenAPI specification, so that nothing else need be tried."""
        path = self.text.partition("?")[0].lower()
        return self.base_url is not None or path.endswith(_SPECIFICATION_FILES)

    def setting(self) -> TargetSetting:
        """Return it as a program would pass it to a sender."""
        is_url = self.text.lower().startswith(("http://", "https://"))
        is_loopback_url = self.text.startswith(("localhost:", "127.0.0.1:"))
        place = f"http://{self.text}" if is_loopback_url else self.text
        if self.mcp:
            from agora import mcp

            if self.base_url is not None:
                raise setting_error("--base-url is for an OpenAPI service, and not for --mcp.")
            return mcp.RemoteServer(place if is_url or is_loopback_url else _words(place))
        if self.is_specification:
            from agora import openapi

            return openapi.RemoteServer(place, base_url=self.base_url, headers=self.header_values())
        return self.text

    def open(self, timeout: float) -> Target:
        """Return its target. A URL that ends in /mcp is an MCP server if it is nothing else."""
        target = resolve_target(self.setting(), self.ca_file, Limits())
        if self.mcp or not self.text.rstrip("/").endswith("/mcp"):
            return target
        with contextlib.suppress(AgoraError):
            if target.discover(self.context(timeout)).exists:
                return target
        target.close()
        return self._replace(mcp=True).open(timeout)

    def header_values(self) -> dict[str, str]:
        values = {}
        for header in self.headers:
            name, colon, value = header.partition(":")
            if not colon:
                raise setting_error("Write --header as 'Name: value'.")
            values[name.strip()] = value.strip()
        return values

    def context(self, timeout: float) -> CallContext:
        """Return the context of a call that begins now."""
        headers = Credentials(self.token, self.header_values()).headers("", None)
        return CallContext(headers, timeout, Limits(), self.ca_file)


def take_address(text: str, options: dict[str, Any]) -> Address:
    """Remove the values of `target_options` from a command's options, and return the address."""
    given = [name for name in Address._fields[1:] if name in options]
    return Address(text, **{name: options.pop(name) for name in given})


def _words(command: str) -> list[str]:
    try:
        return shlex.split(command, posix=os.name != "nt")
    except ValueError as error:
        raise setting_error(f"The command for --mcp cannot be read: {error}.") from None
