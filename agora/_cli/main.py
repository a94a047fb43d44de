"""The command group."""

import click

from agora._cli.bind import bind, verify
from agora._cli.bindings import bindings
from agora._cli.call import call
from agora._cli.chat import chat
from agora._cli.check import check
from agora._cli.inspect import inspect
from agora._cli.mcp import mcp
from agora._cli.runs import runs
from agora._cli.serve import serve
from agora._cli.store import store
from agora._cli.stubs import stubs
from agora._cli.worker import worker


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agora-tasks")
def main() -> None:
    """Serve, inspect, call and check Agora receivers."""


for command in (
    serve,
    worker,
    inspect,
    call,
    chat,
    runs,
    check,
    bind,
    verify,
    bindings,
    store,
    stubs,
    mcp,
):
    main.add_command(command)
