"""`agora stubs`."""

import click

from agora._cli.connecting import connects, discover
from agora._cli.stubgen.module import write_module
from agora._sender.peer import Link


@click.command()
@connects
def stubs(link: Link) -> None:
    """Print a Python module of typed stubs for the tasks at URL."""
    catalog = discover(link)
    source, skipped = write_module(catalog.tasks.values())
    for problem in (*catalog.skipped, *skipped):
        click.echo(f"Skipped {problem}", err=True)
    click.echo(source.encode(), nl=False)  # Python reads UTF-8, whatever the console's encoding
