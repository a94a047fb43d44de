"""`agora stubs`."""

import click

from agora._cli.choosing import choose_tasks, only_option
from agora._cli.connecting import Remote, connects
from agora._cli.stubgen.module import write_module


@click.command()
@connects
@only_option
def stubs(remote: Remote, only: tuple[str, ...]) -> None:
    """Print typed stubs for the tasks at URL: a receiver, an OpenAPI service or an MCP server."""
    source, skipped = write_module(choose_tasks(remote.discover(), only, remote.label))
    for problem in skipped:
        click.echo(f"Skipped {problem}", err=True)
    click.echo(source.encode(), nl=False)  # Python reads UTF-8, whatever the console's encoding
