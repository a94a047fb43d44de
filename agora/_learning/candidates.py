"""Choosing the tasks, and the fields of each, that a model is shown.

However many tasks a target has, and however large their schemas, the prompt stays within a bound.
"""

from collections.abc import Iterable
from dataclasses import replace

from agora._errors import AgoraError
from agora._json import BadValue
from agora._learning.shortlist import search, stems_of
from agora._schema.comparing.leaves import Layout, Leaf, Outline
from agora._wire.task_spec import TaskSpec

MAX_CANDIDATES = 32
MAX_ARGUMENTS_SHOWN = 40
MAX_RESULT_FIELDS_SHOWN = 24


def find_candidates(
    ours: Outline, tasks: Iterable[TaskSpec], max_chars: int, more_words: str = ""
) -> list[TaskSpec]:
    """Return the tasks that are most like ours, in their own order, as many as fit in a prompt.

    Args:
        more_words: What else to search for, such as words that the model has suggested.
    """
    order = {task: index for index, task in enumerate(tasks)}
    query = " ".join([ours.id, ours.id, _our_words(ours), more_words, more_words])
    chosen: dict[str, TaskSpec] = {}
    room = max_chars
    for task in search_tasks(order, query)[:MAX_CANDIDATES]:
        try:
            size = len(str(abridged(task.outline, ours)))
        except (AgoraError, BadValue):
            continue
        if size <= room and task.id not in chosen:
            chosen[task.id] = task
            room -= size
    return sorted(chosen.values(), key=order.__getitem__)


def search_tasks(tasks: Iterable[TaskSpec], query: str) -> list[TaskSpec]:
    """Return the tasks with the likeliest for a query first."""
    return search(tasks, lambda task: task.id, lambda task: task.description, query)


def abridged(theirs: Outline, ours: Outline) -> Outline:
    """Return a task with only the fields that are likeliest to matter to ours."""
    wanted = set(stems_of(_our_words(ours)))

    def likeliest(layout: Layout, most: int, *, needs_required: bool) -> Layout:
        def priority(leaf: Leaf) -> tuple[bool, int, int]:
            depth = len(leaf.steps) - leaf.array_depth
            own_stems = set(stems_of(leaf.path))
            is_needed = needs_required and leaf.required
            # A field comes a level sooner if all its words are ours, and a level later if none is.
            return (
                not is_needed,
                depth - (own_stems <= wanted) + own_stems.isdisjoint(wanted),
                depth,
            )

        return layout.only(sorted(layout.leaves.values(), key=priority)[:most])

    most_results = max(MAX_RESULT_FIELDS_SHOWN, 2 * len(ours.outputs.leaves))
    most_arguments = max(MAX_ARGUMENTS_SHOWN, 2 * len(ours.inputs.leaves))
    return replace(
        theirs,
        inputs=likeliest(theirs.inputs, most_arguments, needs_required=True),
        outputs=likeliest(theirs.outputs, most_results, needs_required=False),
    )


def _our_words(ours: Outline) -> str:
    leaves = [*ours.inputs.leaves.values(), *ours.outputs.leaves.values()]
    return " ".join([ours.id, ours.description, *(leaf.path for leaf in leaves)])
