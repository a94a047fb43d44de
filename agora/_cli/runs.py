"""`agora runs`."""

import contextlib
import time
from typing import Any, get_args

import click

from agora._cli.connecting import Remote, connects_for_runs, operates
from agora._cli.following import follow_to_end
from agora._cli.output import json_option, print_json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._runs.client.handle import Controller, RunHandle
from agora._runs.client.interface import RunClient
from agora._runs.client.operator import StoredRuns
from agora._runs.state.record import new_id
from agora._runs.state.states import Status
from agora._wire.runs import MAX_LISTED, Control

run_argument = click.argument("run_id", metavar="RUN")


def _attach(remote: Remote, run_id: str) -> RunHandle[Any]:
    client = remote.runs()
    return RunHandle(client, client.find(run_id))


def _sent(as_json: bool) -> None:
    if as_json:
        print_json({"accepted": True})


def _describe(question: dict[str, Any], limit: int) -> str:
    text = f"{question['id']}: {question['prompt']}"
    if question["options"]:
        text += f" [{', '.join(question['options'])}]"
    if "approvers" in question:
        text += f" (for {', '.join(question['approvers'])})"
    return printable(text, limit)


def _open_questions(client: RunClient, run_id: str) -> list[dict[str, Any]]:
    """Return a run's open questions. An approver can see only those that are put to them."""
    try:
        return list(client.find(run_id).get("requests", ()))
    except NotExecutedError as unknown:
        with contextlib.suppress(NotExecutedError):
            if own := [each for each in client.questions(MAX_LISTED) if each["run"] == run_id]:
                return own
        raise unknown from None


@click.group()
def runs() -> None:
    """List, follow and control the runs that you have on a receiver.

    In place of the URL, `list`, `cancel` and `accept` also take a store: the path of a SQLite file,
    or a postgresql:// URL. They then cover every caller's runs.
    """


@runs.command("list")
@operates
@json_option
@click.option("--status", type=click.Choice(get_args(Status)))
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True)
def list_runs(
    client: RunClient | StoredRuns, status: str | None, limit: int, as_json: bool
) -> None:
    """List your runs at a URL, or everyone's in a store, with what they wait for."""
    snapshots = client.latest(status=status, limit=limit)
    if as_json:
        return print_json({"runs": snapshots})
    for snapshot in snapshots:
        created = snapshot.get("created")
        known = isinstance(created, int | float) and 0 < created < 1e10
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(created)) if known else ""
        click.echo(
            f"{snapshot['id']}  {when}  {snapshot['status']:10}  {printable(snapshot.get('task'))}"
        )
        for request in snapshot.get("requests", ()):
            click.echo(f"    asks {_describe(request, 500)}")
        if divergence := snapshot.get("divergence"):
            click.echo(f"    diverged: {printable(divergence['message'], 4000)}")
    return None if snapshots else click.echo("No runs.")


@runs.command()
@connects_for_runs
@json_option
def questions(remote: Remote, as_json: bool) -> None:
    """List the open questions that you may answer, each after the id of its run."""
    listed = remote.runs().questions(MAX_LISTED)
    if as_json:
        print_json({"questions": listed})
    elif not listed:
        click.echo("No questions.")
    else:
        for question in listed:
            click.echo(f"{question['run']}  {_describe(question, 64_000)}")


@runs.command()
@connects_for_runs
@json_option
@run_argument
@click.option("--after", type=click.IntRange(0), default=0, help="Skip events up to this number.")
def follow(remote: Remote, run_id: str, after: int, as_json: bool) -> None:
    """Show RUN's events until it ends, ask you its questions, and print its result."""
    follow_to_end(_attach(remote, run_id), remote.label, as_json, after)


@runs.command()
@operates
@json_option
@run_argument
def cancel(client: RunClient | StoredRuns, run_id: str, as_json: bool) -> None:
    """Ask RUN, and its children, to end."""
    client.find(run_id)
    client.control(run_id, Control(new_id(), "cancel"))
    _sent(as_json)


@runs.command()
@operates
@json_option
@run_argument
def accept(client: RunClient | StoredRuns, run_id: str, as_json: bool) -> None:
    """Let RUN go on, though its handler has departed from its record.

    Work that it has done under another name may then be done again. If the receiver has auth,
    name its store in place of its URL.
    """
    divergence = client.find(run_id).get("divergence")
    if not divergence:
        raise AgoraError(
            "The run does not wait for a change to be accepted.", code=ErrorCode.CONFLICT
        )
    client.control(run_id, Control(new_id(), "accept", request=divergence["id"]))
    _sent(as_json)


@runs.command()
@connects_for_runs
@json_option
@run_argument
@click.argument("text")
def steer(remote: Remote, run_id: str, text: str, as_json: bool) -> None:
    """Pass TEXT to RUN's handler."""
    _attach(remote, run_id).controller().steer(text)
    _sent(as_json)


@runs.command()
@connects_for_runs
@json_option
@run_argument
@click.argument("option")
@click.option("--request", "request_id", help="Which question, if more than one is open.")
def answer(remote: Remote, run_id: str, option: str, request_id: str | None, as_json: bool) -> None:
    """Answer RUN's open question with OPTION, or with any text if it has no options."""
    client = remote.runs()
    open_ids = [question["id"] for question in _open_questions(client, run_id)]
    ids = [request_id] if request_id else open_ids
    if len(ids) != 1:
        which = f"Choose one with --request: {printable(', '.join(ids))}." if ids else ""
        raise AgoraError(
            f"The run has {len(ids) or 'no'} open questions. {which}".strip(),
            code=ErrorCode.CONFLICT,
        )
    Controller(client, run_id).answer(ids[0], option)
    _sent(as_json)
