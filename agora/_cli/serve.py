"""`agora serve`."""

import logging
import sys
from typing import Any

import click

from agora._cli.apps import folder_of, load_receiver
from agora._cli.output import reporting_errors


@click.command()
@click.argument("app")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=5000, show_default=True)
@click.option("--allow-host", multiple=True, help="A name that callers use, such as a proxy's.")
@click.option("--accept-only", is_flag=True, help="Leave runs to workers.")
@click.option("--no-console", is_flag=True, help="Serve no page to browsers.")
@click.option("--no-openapi", is_flag=True, help="Serve no /openapi.json and no /tasks.")
@click.option("--no-a2a", is_flag=True, help="Serve no agent card and no /a2a.")
@click.option("--reload", is_flag=True, help="Start again whenever a Python file changes.")
def serve(app: str, reload: bool, **options: Any) -> None:
    """Serve APP, written as module:receiver or path/to/file.py:receiver."""
    if not reload:
        _serve(app, **options)
        return
    import watchfiles

    logging.getLogger("watchfiles").setLevel(logging.ERROR)  # It warns of an ordinary Ctrl-C.
    folder = folder_of(app)
    click.echo(f"Watching {folder} for changes.")
    watchfiles.run_process(
        folder,
        target=_serve_as_child,
        args=(app,),
        kwargs=options,
        watch_filter=watchfiles.PythonFilter(),
        callback=lambda _: click.echo("A file has changed. Starting again."),
        ignore_permission_denied=True,
    )


def _serve_as_child(app: str, **options: Any) -> None:
    # Python trusts its cache of a file that was saved twice in a second, at the same length.
    sys.dont_write_bytecode = True
    _serve(app, **options)


def _serve(
    app: str,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    accept_only: bool,
    no_console: bool,
    no_openapi: bool,
    no_a2a: bool,
) -> None:
    from agora._server.server import ReceiverServer

    with reporting_errors():
        receiver = load_receiver(app)
        if accept_only:
            receiver._lifecycle.set_role(takes_work=False)
        server = ReceiverServer(
            receiver,
            allowed_hosts=allow_host,
            console=not no_console,
            openapi=not no_openapi,
            a2a=not no_a2a,
        )
        server.run(host, port)
