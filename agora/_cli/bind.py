"""`agora bind` and `agora verify`: planning bindings ahead of any call, and checking them later."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from agora._cli.apps import is_python_name, load_object
from agora._cli.output import FAILED, echo_text, in_shell_terms, reporting_errors
from agora._cli.targets import Address, take_address, target_options
from agora._errors import AgoraError, ErrorCode, printable, setting_error
from agora._learning import parser
from agora._learning.bindings.binding import Binding
from agora._learning.bindings.reviewed import ReviewedBindings
from agora._learning.bindings_file import file_text, read_path
from agora._learning.learner import Learner
from agora._receiver.receiver import Receiver
from agora._sender.call import Call, SendOptions
from agora._sender.learning import review
from agora._sender.remote_server import BaseRemoteServer
from agora._sender.resolve import TargetSetting
from agora._sender.sender import Sender, allowing_missing_files
from agora._sender.stub import RemoteTask
from agora._store.opening import LazyStore

_TARGETS = (BaseRemoteServer, Receiver)
_timeout_option = click.option("--timeout", type=float, help="Seconds for each task.")


@click.command()
@click.argument("app")
@click.argument("target")
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--model", help="The model's name. Default: the sender's own.")
@click.option(
    "--out", type=click.Path(dir_okay=False), help="The bindings file to write or update."
)
@target_options
@_timeout_option
def bind(
    app: str,
    target: str,
    tasks: tuple[str, ...],
    model: str | None,
    out: str | None,
    timeout: float | None,
    **options: Any,
) -> None:
    """Learn and check how the tasks of APP call TARGET, and change nothing there.

    APP is a sender, written as module:sender or path/to/file.py:sender. TARGET is a URL, or a
    RemoteServer or Receiver that is named in the same way. With no --out, the bindings go in the
    sender's store.
    """
    with reporting_errors():
        with allowing_missing_files():
            sender: Sender = load_object(app, (Sender,), "sender")
        earlier = read_path(out) if out and Path(out).exists() else ReviewedBindings()
        with _Planner(sender, take_address(target, options), timeout) as planner:
            store = LazyStore(":memory:") if out else sender._store
            learner = Learner(model or sender._learner.model, store, sender._learner.settings)
            checker = _checker(sender, earlier, LazyStore(":memory:"))
            outcomes = {
                task: _bind_one(planner.call(task, checker), planner.call(task, learner))
                for task in planner.tasks(tasks)
            }
        if out:
            _update_file(out, earlier, outcomes, sender)
    if not all(map(_may_run, outcomes.values())):
        sys.exit(FAILED)


@click.command()
@click.argument("app")
@click.argument("target")
@click.argument("tasks", nargs=-1, metavar="[TASK]...")
@click.option("--bindings", type=click.Path(dir_okay=False), help="Default: the sender's own.")
@target_options
@_timeout_option
def verify(
    app: str,
    target: str,
    tasks: tuple[str, ...],
    bindings: str | None,
    timeout: float | None,
    **options: Any,
) -> None:
    """Check that the tasks of APP still fit TARGET, with no model. Exit with 1 if any does not.

    APP and TARGET are as for agora bind.
    """
    with reporting_errors():
        with allowing_missing_files() if bindings else contextlib.nullcontext():
            sender = load_object(app, (Sender,), "sender")
        if bindings:
            checker = _checker(sender, read_path(bindings), LazyStore(":memory:"))
        else:
            checker = _checker(sender, sender._learner.reviewed, sender._store)
        with _Planner(sender, take_address(target, options), timeout) as planner:
            calls = [planner.call(task, checker) for task in planner.tasks(tasks)]
            reports = [(call, review.verify(call)) for call in calls]
    for call, report in reports:
        _print_report(call.task_id, report)
    used = [entry for call, _ in reports for entry in checker.reviewed.for_task(call.task_id)]
    for entry in checker.reviewed.bindings if not tasks else ():
        if entry.side == "sender" and entry not in used:
            place = checker.reviewed.place_of(entry)
            click.echo(f"The sender has no task {printable(entry.task)} ({place}).", err=True)
    if any(report.problems for _, report in reports):
        sys.exit(FAILED)


class _Planner(contextlib.ExitStack):
    """A sender's tasks and one target, for which it makes calls that have no arguments."""

    def __init__(self, sender: Sender, address: Address, timeout: float | None) -> None:
        super().__init__()
        self._sender = sender
        self._headers = address.context(1).headers
        sender._calling.ca_file = address.ca_file or sender._calling.ca_file
        self._options = SendOptions(self._open(address), timeout)

    def tasks(self, names: tuple[str, ...]) -> list[RemoteTask[..., Any]]:
        """Return the tasks with those ids, or all of them."""
        defined = list(self._sender._tasks.values())
        ids = [task._definition.task_id for task in defined]
        if not defined:
            raise setting_error("The sender has no tasks. Decorate some with @sender.task.")
        if missing := set(names) - set(ids):
            raise setting_error(f"The sender has no task {min(missing)}. It has {', '.join(ids)}.")
        by_fingerprint = {
            task._definition.contract.fingerprint: task
            for task, task_id in zip(defined, ids, strict=True)
            if not names or task_id in names
        }
        return list(by_fingerprint.values())

    def call(self, task: RemoteTask[..., Any], learner: Learner) -> Call:
        call, _ = self._sender._calling.new_call(task._definition.contract, b"", self._options)
        call.context.headers = {**call.context.headers, **self._headers}
        return replace(call, learner=learner)

    def _open(self, address: Address) -> TargetSetting:
        if is_python_name(address.text):
            with allowing_missing_files():
                found: TargetSetting = load_object(address.text, _TARGETS, "receiver")
            return found
        setting = address.setting()
        return self.enter_context(setting) if isinstance(setting, BaseRemoteServer) else setting


def _may_run(binding: Binding | None) -> bool:
    return binding is not None and (not binding.failed_checks or binding.approval == "approved")


def _checker(sender: Sender, reviewed: ReviewedBindings, store: LazyStore) -> Learner:
    """Return a learner that has no model, and so can only check what there is."""
    return Learner(None, store, sender._learner.settings, reviewed)


def _bind_one(checking: Call, learning: Call) -> Binding | None:
    """Keep a task's entry in the file if it still holds, or else learn one. Print the outcome."""
    if checking.learner.reviewed.for_task(checking.task_id):
        report = review.verify(checking)
        if report.binding is not None and not report.problems:
            click.echo(f"{printable(checking.task_id)} is unchanged.\n")
            return review.bind(checking)
    try:
        binding = review.bind(learning)
    except AgoraError as error:
        if error.code != ErrorCode.NO_MATCHING_TASK:
            raise
        refused = learning.learner.bindings.refused(learning.binding_id)
        reason = learning.progress().reason.partition(" If `agora bindings")[0]
        if refused is None:
            echo_text(f"{printable(learning.task_id)} is not bound. {reason or error.message}\n")
            return None
        binding = refused
    echo_text(f"{binding}\n")
    return binding


def _update_file(
    out: str, earlier: ReviewedBindings, outcomes: dict[Any, Binding | None], sender: Sender
) -> None:
    """Write the new bindings in place of the file's old ones for the same tasks and target."""
    new = [binding for binding in outcomes.values() if binding and binding.rung != "direct"]
    replaced = {
        (each.task, target) for each in outcomes.values() if each for target in (each.target, "")
    }
    kept = [old for old in earlier.bindings if (old.task, old.target) not in replaced]
    ids = {task._definition.task_id for task in outcomes}
    answers = sender._learner.store.values(parser.KIND)
    schemas = {**earlier.schemas, **{k: v for k, v in answers.items() if v["task"] in ids}}
    text = file_text([*kept, *new], schemas)
    # A file that is written by hand keeps its comments for as long as nothing in it changes.
    if Path(out).exists() and text == file_text(earlier.bindings, earlier.schemas):
        click.echo(f"{out} is up to date.")
        return
    try:
        Path(out).write_bytes(text.encode())
    except OSError as error:
        raise setting_error(f"Cannot write {out}: {error.strerror}.") from None
    click.echo(f"Wrote {out}. Review it before you run from it: that is your approval.")
    if not all(map(_may_run, new)):
        click.echo("A binding that failed a check runs only if you write `approval: approved`.")


def _print_report(task_id: str, report: review.Report) -> None:
    name = printable(task_id)
    if report.problems or report.binding is None:
        click.echo(f"FAILED  {name}")
    else:
        calls = printable(", ".join(report.binding.calls) or "a protocol")
        checks = f" ({', '.join(report.binding.checks)})" if report.binding.checks else ""
        click.echo(f"ok      {name} calls {calls}{checks}")
    for line in _lines([*report.problems, *report.notes]):
        echo_text(f"        {line}")


def _lines(texts: list[str]) -> Iterator[str]:
    for text in texts:
        yield from in_shell_terms(text).split("\n")
