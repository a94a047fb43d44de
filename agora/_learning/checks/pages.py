"""The check that one page of a list does not pass for the whole of it."""

import re
from collections.abc import Iterator

from agora._errors import printable
from agora._learning.checks.wiring import Wiring
from agora._schema.comparing.leaves import Leaf, Outline
from agora._schema.comparing.names import fold

#: The names, folded, of arguments that say where a page begins, and of those that give its size.
_POSITION = re.compile(
    r"page(number|num|no|index)?|offset|skip|start(ing)?(at|after|index)|marker"
    r"|(next|page|start)?cursor|(next|page|nextpage|continuation)token"
).fullmatch
_SIZE = re.compile(
    r"limit|perpage|page(size|len|limit)|size|count|max(results|items)|top"
).fullmatch
_WANTS_A_PART = re.compile(r"\b(first|latest|newest|top|recent)\b", re.IGNORECASE)
_WANTS_ALL = re.compile(r"\b(all|every|each)\b", re.IGNORECASE)


def is_about_paging(argument: Leaf) -> bool:
    is_size = _SIZE(fold(argument.name)) and argument.numeric
    return bool(is_size) or _is_position(argument)


def page_position(task: Outline) -> Leaf | None:
    """Return the argument by which a task is asked for a later page, if it has one."""
    return next(filter(_is_position, task.inputs.leaves.values()), None)


def check_pages(wiring: Wiring) -> Iterator[str]:
    ours = wiring.ours
    text = f"{ours.id.replace('_', ' ')} {ours.description}"
    asks_for_a_part = _WANTS_A_PART.search(text) and not _WANTS_ALL.search(text)
    caller_pages = any(wire.is_argument and is_about_paging(wire.sink) for wire in wiring.wires)
    if asks_for_a_part or caller_pages:
        return
    is_counted = any(wire.convert for wire in wiring.wires) and _has_kind(ours, "integer")
    if not (_has_kind(ours, "array") or is_counted):
        return
    for task in wiring.theirs:
        position = page_position(task)
        if position and _has_kind(task, "array") and task.id not in wiring.repeated:
            yield (
                f"{printable(task.id)} gives one page at a time, by "
                f"{printable(position.path)}, so one call could return only a part"
            )


def _is_position(argument: Leaf) -> bool:
    is_a_time = any(shape.format in ("date", "date-time") for shape in argument.options)
    return bool(_POSITION(fold(argument.name))) and not is_a_time


def _has_kind(task: Outline, kind: str) -> bool:
    """Say whether a task's result is, or has at its top, a value of that JSON type."""
    for leaf in task.outputs.leaves.values():
        if kind == "array" and None in leaf.steps[:2]:
            return True
        if len(leaf.steps) <= 1 and any(shape.kind == kind for shape in leaf.options):
            return True
    return False
