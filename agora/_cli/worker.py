"""`agora worker`."""

import contextlib
import signal
import time
from collections.abc import Iterator

import click

from agora._cli.apps import load_receiver
from agora._cli.output import reporting_errors
from agora._errors import AgoraError, ErrorCode, printable
from agora._server.ports import http_url

_REPORT_SECONDS = 0.25


@click.command()
@click.argument("app")
@click.option("--host", default="127.0.0.1", show_default=True, help="For --port.")
@click.option("--port", type=click.IntRange(0, 65535), help="Serve /healthz and /readyz here.")
def worker(app: str, host: str, port: int | None) -> None:
    """Execute the runs of APP, whose store is PostgreSQL, and serve none of its tasks.

    It prints its state when that changes: ready, busy (no free slot), unavailable or draining.
    SIGTERM drains it, and a second signal stops it at once.
    """
    with reporting_errors(), contextlib.ExitStack() as stack:
        receiver = load_receiver(app)
        lifecycle = receiver._lifecycle
        lifecycle.set_role(takes_work=True)
        lifecycle.start()
        lifecycle.runtime()
        if port is not None:
            from agora._server.listener import Listener
            from agora._server.routes import make_health_app

            listener = Listener(make_health_app(receiver), host, port, receiver._limits)
            stack.callback(listener.stop_within, 0)
            click.echo(f"Health at {http_url(listener.host, listener.port)}")

        deadlines: list[float] = []  # one for each signal that has come

        def drain(*_: object) -> None:
            seconds = 0 if deadlines else receiver._limits.drain_seconds
            deadlines.append(time.monotonic() + seconds)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, drain)
        name = printable(receiver.name)
        shown = ""
        with _tolerating_outage():
            receiver._store.get().sql("SELECT 1")
        while not deadlines:
            if (state := lifecycle.state()) != shown:
                shown = state
                click.echo(f"Worker of {name}: {state}")
            time.sleep(_REPORT_SECONDS)
        click.echo(f"Worker of {name}: draining")
        lifecycle.shutdown(lambda: deadlines[-1])


@contextlib.contextmanager
def _tolerating_outage() -> Iterator[None]:
    """Ignore a database that is down, since it may come up. A wrong setting still fails."""
    try:
        yield
    except AgoraError as error:
        if error.code != ErrorCode.UNAVAILABLE:
            raise
