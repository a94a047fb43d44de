"""`agora inspect`."""

import click

from agora._cli.choosing import choose_tasks, only_option
from agora._cli.connecting import Remote, connects
from agora._cli.output import json_option, print_json
from agora._errors import printable
from agora._wire.task_spec import TaskSpec


@click.command()
@connects
@json_option
@only_option
def inspect(remote: Remote, only: tuple[str, ...], as_json: bool) -> None:
    """List the tasks at URL: a receiver, an OpenAPI service, an MCP server or an A2A agent."""
    catalog = remote.discover()
    chosen = choose_tasks(catalog, only, remote.label)
    if catalog.agent is not None:
        chosen = [catalog.agent]
    prose = [] if only else catalog.prose
    if as_json:
        tasks = [
            {
                "id": task.id,
                "input_schema": task.schemas.input_schema,
                "output_schema": task.schemas.output_schema,
                "description": task.description,
                "hash": task.version,
            }
            for task in chosen
        ]
        protocols = [{"name": d.name, "description": d.description, "hash": d.hash} for d in prose]
        print_json({"tasks": tasks, "protocols": protocols})
        return
    entries = [(_heading(task), task.description) for task in chosen]
    entries += [(f"{printable(d.name)} (prose protocol {d.hash})", d.description) for d in prose]
    for heading, description in entries:
        click.secho(heading, bold=True)
        if description:
            click.echo("    " + printable(description.strip().partition("\n")[0]))
    if catalog.agent is not None:
        click.echo(f"It is an A2A agent. To talk to it: agora chat {remote.label}")
    if not entries:
        click.echo("The receiver has no tasks or protocols. Addresses and topics are not listed.")


def _heading(task: TaskSpec) -> str:
    return task.signature() + (" (streams)" if task.notes.streams else "")
