"""Which of a target's tasks a command covers."""

import fnmatch
from collections.abc import Sequence

import click

from agora._errors import AgoraError
from agora._sender.no_match import no_match
from agora._targets.catalog import Catalog
from agora._wire.task_spec import TaskSpec

only_option = click.option(
    "--only", multiple=True, metavar="TASK", help="Just this task, or a pattern such as 'issue*'."
)


def choose_tasks(catalog: Catalog, only: Sequence[str], label: str) -> list[TaskSpec]:
    """Return the tasks that `--only` names, or else all. Report each that has to be left out."""
    tasks = list(catalog.tasks.values())
    if only:
        chosen = {task for pattern in only for task in _matching(catalog, pattern, label)}
        tasks = [task for task in tasks if task in chosen]
    else:
        for problem in catalog.skipped:
            click.echo(f"Skipped {problem}", err=True)
    return [task for task in tasks if _is_readable(task)]


def _matching(catalog: Catalog, pattern: str, label: str) -> list[TaskSpec]:
    tasks = catalog.named(pattern)
    tasks = tasks or [t for t in catalog.tasks.values() if fnmatch.fnmatchcase(t.id, pattern)]
    if not tasks:
        raise no_match(pattern, label, catalog, [])
    return tasks


def _is_readable(task: TaskSpec) -> bool:
    try:
        task.schemas.input_schema  # noqa: B018  (an operation is read on first use)
    except AgoraError as error:
        click.echo(f"Skipped: {error}", err=True)
        return False
    return True
