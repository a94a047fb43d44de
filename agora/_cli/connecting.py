"""Giving a command its connection to a target, or to a store of runs."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import click

from agora._cli.output import reporting_errors
from agora._cli.targets import Address, credential_options, take_address, target_options
from agora._limits import require_positive
from agora._runs.client.interface import RunClient
from agora._runs.client.operator import StoredRuns
from agora._store.opening import is_postgres, locate, open_store
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext
from agora._targets.interface import Target


@dataclass(frozen=True)
class Remote:
    """The target that a command names, with the command's credentials and deadline."""

    target: Target
    context: CallContext

    @property
    def label(self) -> str:
        return self.target.label

    def discover(self) -> Catalog:
        catalog = self.target.discover(self.context)
        catalog.require_exists(self.label)
        return catalog

    def runs(self) -> RunClient:
        return self.target.runs(self.context, self.context.seconds_left)


def connects(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a target and the connection options, and call it with a `Remote`."""
    return _with_connection(command, _open_remote, "URL", target_options)


def connects_for_runs(command: Callable[..., None]) -> Callable[..., None]:
    """Like `connects`, without the options for OpenAPI and MCP, which have no runs."""
    return _with_connection(command, _open_remote, "URL", credential_options)


def operates(command: Callable[..., None]) -> Callable[..., None]:
    """Like `connects_for_runs`, but call it with the runs at a receiver's URL or in a store."""
    return _with_connection(command, _runs_in, "URL_OR_STORE", credential_options)


def _with_connection(
    command: Callable[..., None],
    connect: Callable[..., AbstractContextManager[Any]],
    metavar: str,
    add_options: Callable[[Callable[..., None]], Callable[..., None]],
) -> Callable[..., None]:
    @click.argument("url", metavar=metavar)
    @add_options
    @click.option("--timeout", type=float, default=300, show_default=True, help="In seconds.")
    @functools.wraps(command)
    def connected(url: str, timeout: float, **rest: Any) -> None:
        address = take_address(url, rest)
        with reporting_errors(rest.get("as_json", False)), connect(address, timeout) as connection:
            command(connection, **rest)

    return connected


@contextlib.contextmanager
def _open_remote(address: Address, timeout: float) -> Iterator[Remote]:
    require_positive("timeout", timeout)
    context = address.context(timeout)
    with contextlib.closing(address.open(timeout)) as target:
        yield Remote(target, context)


@contextlib.contextmanager
def _runs_in(address: Address, timeout: float) -> Iterator[RunClient | StoredRuns]:
    place = address.text
    if is_postgres(place) or os.path.exists(place) or place.endswith(".db"):
        with contextlib.closing(open_store(locate(place))) as store:
            yield StoredRuns(store)
    else:
        with _open_remote(address, timeout) as remote:
            yield remote.runs()
