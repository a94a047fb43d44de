"""`agora chat`."""

import sys

import click

from agora import _json
from agora._cli.connecting import Remote, connects_for_runs
from agora._cli.following import Display
from agora._cli.output import json_option, print_error, print_result
from agora._errors import AgoraError, ErrorCode, printable
from agora._runs.client.handle import RunHandle
from agora._runs.state.record import new_id
from agora._runs.values import check_name
from agora._targets.catalog import Catalog
from agora._wire.runs import RunOptions
from agora._wire.task_spec import TaskSpec


@click.command()
@connects_for_runs
@json_option
@click.argument("agent", required=False)
@click.option("--session", help="Go on with an earlier session.")
def chat(remote: Remote, agent: str | None, session: str | None, as_json: bool) -> None:
    """Talk to an agent that is served at URL, a line at a time.

    Ctrl-C cancels an answer, and Ctrl-D ends the chat.
    """
    catalog = remote.discover()
    task = catalog.agent or _choose(catalog, agent)
    client = remote.runs()
    if session is None and catalog.agent is None:  # an A2A agent chooses the id itself
        session = new_id()
    run_options = RunOptions(session_id=session and check_name("A session id", session))
    where = f", in the session {session}" if session else ""
    click.echo(f"Talking to {printable(task.id)}{where}.", err=True)
    while True:
        click.echo("> ", nl=False, err=True)
        if not (line := sys.stdin.readline()):
            return click.echo(err=True)
        if not line.strip():
            continue
        snapshot = client.start(task, _json.dumps({"prompt": line.strip()}), run_options, 0)
        if run_options.session_id is None and snapshot.get("sessionId"):
            run_options = RunOptions(session_id=snapshot["sessionId"])
            click.echo(f"The session is {run_options.session_id}.", err=True)
        run: RunHandle[object] = RunHandle(client, snapshot)
        display = Display(run, remote.label)
        try:
            result = display.follow()
        except KeyboardInterrupt:
            run.controller().cancel()
            continue
        if result.error is not None:
            print_error(result.error, as_json)
        elif as_json or display.streamed.strip() != result.output or not sys.stdout.isatty():
            print_result(result.output, as_json)


def _choose(catalog: Catalog, name: str | None) -> TaskSpec:
    agents = [task for task in catalog.tasks.values() if _is_agent(task)]
    chosen = [task for task in agents if name is None or task in catalog.named(name)]
    if len(chosen) != 1:
        names = printable(", ".join(sorted(task.id for task in agents)))
        raise AgoraError(
            f"Name one of the agents there: {names}." if agents else "No agent is served there.",
            code=ErrorCode.NO_MATCHING_TASK,
        )
    return chosen[0]


def _is_agent(task: TaskSpec) -> bool:
    schema = task.schemas.input_schema
    takes = schema.get("properties") if isinstance(schema, dict) else None
    names = list(takes) if isinstance(takes, dict) else []
    return task.supports_runs and names in (["prompt"], ["prompt", "images"])
