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
    """Serve, inspect, call and check Agora receivers. `python -m agora` does the same.

    A URL may also be that of an OpenAPI service, an MCP server or an A2A agent. A path or a URL
    that ends in .json, .yaml or .yml is an OpenAPI specification. A URL that ends in /mcp is an
    MCP server, if it is nothing else.

    Every command but `check` has these exit codes:

    \b
    - 0: It succeeded.
    - 1: The task failed, or there was another error.
    - 2: The usage or the arguments are wrong, or there is no such task or run. Nothing ran.
    - 3: The receiver is unreachable or busy. Nothing ran.
    - 4: You are not authorised. Nothing ran.
    - 5: The outcome is unknown, so the task may have run.
    """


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
