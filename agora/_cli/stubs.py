"""`agora stubs`."""

import click

from agora._cli.choosing import choose_tasks, only_option
from agora._cli.connecting import Remote, connects
from agora._cli.stubgen.module import write_module


@click.command()
@connects
@only_option
@click.option("--async", "is_async", is_flag=True, help="Write stubs that are awaited.")
def stubs(remote: Remote, only: tuple[str, ...], is_async: bool) -> None:
    """Print typed stubs for the tasks at URL: a receiver, an OpenAPI service or an MCP server."""
    tasks = choose_tasks(remote.discover(), only, remote.label)
    source, skipped = write_module(tasks, is_async=is_async)
    for problem in skipped:
        click.echo(f"Skipped {problem}", err=True)
    click.echo(source.encode(), nl=False)  # Python reads UTF-8, whatever the console's encoding
