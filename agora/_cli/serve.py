"""`agora serve`."""

import click

from agora._cli.apps import load_receiver
from agora._cli.output import reporting_errors


@click.command()
@click.argument("app")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=5000, show_default=True)
@click.option("--allow-host", multiple=True, help="A name that callers use, such as a proxy's.")
@click.option("--accept-only", is_flag=True, help="Leave runs to workers.")
@click.option("--no-console", is_flag=True, help="Serve no page to browsers.")
@click.option("--no-openapi", is_flag=True, help="Serve no /openapi.json and no /tasks.")
def serve(
    app: str,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    accept_only: bool,
    no_console: bool,
    no_openapi: bool,
) -> None:
    """Serve APP, written as module:receiver or path/to/file.py:receiver."""
    from agora._server.server import ReceiverServer

    with reporting_errors():
        receiver = load_receiver(app)
        if accept_only:
            receiver._lifecycle.set_role(takes_work=False)
        server = ReceiverServer(
            receiver, allowed_hosts=allow_host, console=not no_console, openapi=not no_openapi
        )
        server.run(host, port)
