"""Applying a mapping: moving the values of one call from one task's fields to the other's.

A mapping is a list of *moves* for the arguments, and another for the result. A move takes the value
at one path of its input, converts it, and sets it at a path of the output. Where the paths pass
through arrays, it does so for each item. Two tasks whose fields have the same names need only one
move each way, of the whole value.

A move converts a value in one of two ways. It translates a listed value by a table, or it respells
the field names inside the value, by the `Renaming` that the comparison of the two schemas gave.

Fields that are marked as unset (see `_schema/codecs/unset.py`) keep their marks as they move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agora import _json
from agora._errors import printable
from agora._json import BadValue, KeyPath, identity
from agora._schema.codecs import unset
from agora._schema.codecs.omission import without_unset
from agora._schema.comparing.comparison import Branch, Renaming
from agora._schema.comparing.decimals import as_json_number
from agora._schema.comparing.leaves import RequiredObject, Steps, spell
from agora._schema.json_schema.shapes import Shapes

#: Stands for a place in the output at which nothing has been set.
_ABSENT: Any = object()


@dataclass(frozen=True)
class Move:
    """One value's way from the input to the output. By default, the whole input, unchanged."""

    source: Steps = ()
    sink: Steps = ()
    #: Whether the sink can be null. If it cannot, a null is left out.
    keeps_null: bool = True
    renaming: Renaming | None = None
    #: What each listed value becomes, by its `choice_key`.
    translations: dict[str, Any] | None = None


class TaskMapping:
    """Converts a sender's arguments for a receiver's task, and that task's result for the sender.

    Args:
        their_inputs: The receiver's input schema. Its defaults decide which unset fields need not
            be sent.
        constants: Fixed arguments, each with the place at which it is set.
        argument_objects: The objects that the arguments must have, even if no move fills them.
        result_objects: The same, for the result.
    """

    def __init__(
        self,
        their_inputs: Shapes,
        argument_moves: Sequence[Move],
        result_moves: Sequence[Move],
        *,
        constants: Sequence[tuple[Steps, Any]] = (),
        argument_objects: Sequence[RequiredObject] = (),
        result_objects: Sequence[RequiredObject] = (),
    ) -> None:
        self._their_inputs = their_inputs
        self._argument_moves = list(argument_moves)
        self._result_moves = result_moves
        self._constants = constants
        self._argument_objects = argument_objects
        self._result_objects = result_objects
        self._sources = {move.source for move in argument_moves}
        self._above_sources = {steps[:n] for steps in self._sources for n in range(len(steps))}
        self._changes_arguments = bool(constants) or self._argument_moves != [Move()]

    def arguments(self, text: bytes) -> bytes:
        """Convert the sender's arguments, as JSON text, into the receiver's.

        Unset fields that the receiver would fill in alike are left out. Raises BadValue if an
        argument has no place in the receiver's task.
        """
        if not self._changes_arguments and not unset.outline_of(text):
            return text
        data = unset.loads(text)
        self._refuse_leftovers(data, ())
        output = _skeleton(self._argument_objects) or {}
        for sink, value in self._constants:
            output = _apply(Move(sink=sink), value, output)
        for move in self._argument_moves:
            output = _apply(move, data, output)
        return _json.dumps(unset.unmarked(without_unset(output, self._their_inputs)))

    def result(self, data: Any) -> Any:
        """Convert the receiver's result, as JSON data, into the sender's. Raises BadValue."""
        output = _skeleton(self._result_objects)
        for move in self._result_moves:
            output = _apply(move, data, output)
        return output

    def _refuse_leftovers(self, value: Any, steps: Steps) -> None:
        """Raise BadValue if `value` has a part that no move takes, which would be lost."""
        if value is None or steps in self._sources:
            return
        holds_sources = not steps or steps in self._above_sources
        if holds_sources and isinstance(value, dict):
            for name, item in value.items():
                self._refuse_leftovers(item, (*steps, name))
        elif holds_sources and isinstance(value, list):
            for item in value:
                self._refuse_leftovers(item, (*steps, None))
        else:
            raise BadValue.at((), f"the receiver's task has no place for {printable(spell(steps))}")


def choice_key(value: Any) -> str:
    """Return the key under which a plan translates a listed value. JSON's keys must be text."""
    return value if isinstance(value, str) else _json.text_of(value)


def _skeleton(objects: Sequence[RequiredObject]) -> Any:
    """Return the required objects with nothing in them yet. One that may be null starts as null."""
    root: dict[str | None, Any] = {}
    for required in objects:
        *outer_steps, last_step = (None, *required.steps)
        holder: Any = root
        for step in outer_steps:
            if holder is not None:
                holder = holder[step]
        if holder is not None:
            holder[last_step] = None if required.nullable else {}
    return root.get(None)


def _apply(move: Move, data: Any, output: Any) -> Any:
    """Make one move from `data`, and return `output` with the value set in it."""

    def carry(value: Any, source: Steps, into: Any, sink: Steps, is_unset: bool) -> Any:
        # Go down the input, as far as the next array. If the value is missing, nothing is set.
        while source and source[0] is not None:
            name = source[0]
            if not isinstance(value, dict) or name not in value:
                return into
            is_unset = name in unset.names_in(value)
            value = value[name]
            source = source[1:]

        # Go down the output likewise. An object is added only once something is set inside it.
        if sink and sink[0] is not None:
            name = sink[0]
            holder = _as_marked_object(into)
            inner = carry(value, source, holder.get(name, _ABSENT), sink[1:], is_unset)
            if inner is _ABSENT:
                return into
            holder[name] = inner
            if is_unset and len(sink) == 1:
                holder.unset.add(name)
            return holder

        # Both paths now stand at an array, or both have ended.
        if source:
            if not isinstance(value, list):
                return into
            if not isinstance(into, list):
                into = [{} for _ in value]
            return [
                carry(item, source[1:], into_item, sink[1:], False)
                for item, into_item in zip(value, into, strict=True)
            ]
        if value is None and not move.keeps_null:
            return into
        return _convert(move, value)

    return carry(data, move.source, output, move.sink, False)


def _as_marked_object(value: Any) -> unset.MarkedObject:
    if isinstance(value, unset.MarkedObject):
        return value
    return unset.MarkedObject(value if isinstance(value, dict) else {})


def _convert(move: Move, value: Any) -> Any:
    if move.translations is None or value is None:
        return _rename([move.renaming], value, ())
    key = choice_key(value)
    if key not in move.translations:
        raise BadValue.at((), f"{spell(move.source)} has a value that its schema does not list")
    return move.translations[key]


def _rename(renamings: list[Renaming | None], value: Any, path: KeyPath) -> Any:
    """Respell the field names in `value`.

    There are several renamings where an enclosing value fitted several members of a union.
    """
    if isinstance(value, str) and all(each and each.makes_number for each in renamings):
        return as_json_number(value, path)
    if not isinstance(value, dict | list):
        return value
    branches = [
        branch
        for renaming in dict.fromkeys(renamings)
        if renaming is not None
        for branch in renaming.branches
        if branch.is_object == isinstance(value, dict)
    ]
    if not branches:
        return value
    if isinstance(value, dict):
        return _rename_fields(_closest(branches, value), value, path)
    return [
        _rename([branch.for_item(index) for branch in branches], item, (*path, index))
        for index, item in enumerate(value)
    ]


def _closest(branches: list[Branch], value: dict[str, Any]) -> list[Branch]:
    """Return the members of a union that an object fits best: by its tags, then by its fields."""

    def closeness(branch: Branch) -> tuple[bool, int, bool]:
        tags_fit = all(
            identity(value[name]) in listed for name, listed in branch.tags.items() if name in value
        )
        known = branch.fields.keys() | branch.unplaced
        return tags_fit, len(value.keys() & known), branch.rest is not None

    if len(branches) == 1:
        return branches
    best = max(map(closeness, branches))
    return [branch for branch in branches if closeness(branch) == best]


def _rename_fields(branches: list[Branch], value: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    """Respell one object's fields, on which all of `branches` must agree."""
    renamed = {}
    renamed_unset = []
    for key, item in value.items():
        is_unset = key in unset.names_in(value)
        if all(key in branch.unplaced for branch in branches):
            if item is not None and not is_unset:
                raise BadValue.at((*path, key), "the receiver has no such field")
            continue
        if item is None and all(key in branch.never_null for branch in branches):
            continue
        readings = [branch.fields.get(key, (key, branch.rest)) for branch in branches]
        name = readings[0][0]
        if name in renamed or any(other != name for other, _ in readings):
            raise BadValue.at((), f"the two ends spell {printable(key, 80)} in ways that conflict")
        renamed[name] = _rename([inner for _, inner in readings], item, (*path, key))
        if is_unset:
            renamed_unset.append(name)
    if isinstance(value, unset.MarkedObject):
        return unset.MarkedObject(renamed, renamed_unset)
    return renamed
