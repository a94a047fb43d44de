"""`agora serve`."""

import importlib
import os
import sys
from pathlib import Path

import click

from agora._cli.common import reporting_errors
from agora._errors import setting_error
from agora._receiver.receiver import Receiver


def load_receiver(spec: str) -> Receiver:
    """The receiver named by `module:name` or `path/to/file.py:name`."""
    where, _, name = spec.rpartition(":")
    if not where or not name.isidentifier():
        where, name = spec, "receiver"
    folder = os.getcwd()
    if where.endswith(".py") or where.startswith(".") or Path(where).name != where:
        folder, where = str(Path(where).resolve().parent), Path(where).stem
    sys.path.insert(0, folder)
    try:
        module = importlib.import_module(where)
    except ModuleNotFoundError as error:
        if not f"{where}.".startswith(f"{error.name}."):
            raise  # one of the module's own imports: the traceback is the useful message
        raise setting_error(f"There is no module {where!r} in {folder}.") from None
    found = getattr(module, name, None)
    if not isinstance(found, Receiver):
        others = [f"{where}:{k}" for k, v in vars(module).items() if isinstance(v, Receiver)]
        hint = f" Try {' or '.join(others)}." if others else ""
        raise setting_error(f"{where} has no agora.Receiver called {name!r}.{hint}")
    return found


@click.command()
@click.argument("app")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=5000, show_default=True)
@click.option("--allow-host", multiple=True, help="A name that callers use, such as a proxy's.")
@click.option("--accept-only", is_flag=True, help="Leave runs to workers.")
@click.option("--no-console", is_flag=True, help="Serve no page to browsers.")
def serve(
    app: str, host: str, port: int, allow_host: tuple[str, ...], accept_only: bool, no_console: bool
) -> None:
    """Serve APP, written as module:receiver or path/to/file.py:receiver."""
    from agora._receiver.server import ReceiverServer

    with reporting_errors():
        receiver = load_receiver(app)
        if accept_only:
            receiver._desk.set_role(takes_work=False)
        ReceiverServer(receiver, allowed_hosts=allow_host, console=not no_console).run(host, port)
