"""Parsing a mapping's plan into a `TaskMapping`.

There are three steps, and each raises BadValue:

1. `read_sections` checks the plan's form. It needs neither task, so it can run on import.
2. `resolve_plan` finds the field that each path names.
3. `parse_mapping` checks that the plan can be carried out: types fit, no argument is dropped, and
   each required field gets one value.

These rules are part of the stored format. A stricter one would break bindings that users already
have, so it belongs in `_learning/checks`.
"""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agora import _json
from agora._errors import printable
from agora._json import BadValue, KeyPath, identity
from agora._learning.mapping.apply import Move, TaskMapping, choice_key
from agora._schema.comparing.comparison import Comparison, Fit
from agora._schema.comparing.leaves import Layout, Leaf, Outline, Steps, spell, steps_of
from agora._schema.json_schema.shapes import Shape, Shapes, kind_of

SECTIONS = ("arguments", "constants", "result")


@dataclass(frozen=True)
class FieldPair:
    """Two fields that a plan pairs. The value goes from `source` to `sink`."""

    source: Leaf
    sink: Leaf
    #: What each listed value becomes, if the plan translates them.
    translations: dict[str, Any] | None


@dataclass(frozen=True)
class ResolvedPlan:
    """A plan between two tasks, with each of its paths replaced by the field that it names."""

    ours: Outline
    theirs: Outline
    arguments: list[FieldPair]
    constants: list[tuple[Leaf, Any]]
    result: list[FieldPair]


def read_sections(plan: dict[str, Any], at: KeyPath = ()) -> dict[str, dict[str, Any]]:
    """Check a plan's form, and return all of its sections, without their null entries.

    Args:
        at: Where the plan stands in its file, for error messages.
    """
    refuse_unknown_keys(plan, SECTIONS, at)
    sections = {}
    for name in SECTIONS:
        section = plan.get(name) or {}
        if not isinstance(section, dict):
            raise BadValue.at((*at, name), "must be an object")
        sections[name] = {path: entry for path, entry in section.items() if entry is not None}
        if name != "constants":
            for path, entry in sections[name].items():
                _read_entry(entry, (*at, name, path))
    return sections


def refuse_unknown_keys(data: dict[str, Any], known: Sequence[str], at: KeyPath = ()) -> None:
    """Raise BadValue if `data` has a key that is not among `known`."""
    unknown = data.keys() - set(known)
    if unknown:
        raise BadValue.at((*at, min(unknown)), f"no such key (the keys are {', '.join(known)})")


def _read_entry(entry: Any, at: KeyPath = ()) -> tuple[str, dict[str, Any] | None]:
    """Return the path that an entry names, and its table of translations if it has one."""
    translations = None
    if isinstance(entry, dict):
        refuse_unknown_keys(entry, ("field", "values"), at)
        translations = entry.get("values")
        if not isinstance(translations, dict | None):
            raise BadValue.at((*at, "values"), "must be an object")
        entry = entry.get("field")
    if not isinstance(entry, str):
        raise BadValue.at(at, "must name a field")
    return entry, translations


def resolve_plan(plan: dict[str, Any], ours: Outline, theirs: Outline) -> ResolvedPlan:
    """Find the field that each of a plan's paths names."""
    sections = read_sections(plan)
    arguments = []
    for our_path, entry in sections["arguments"].items():
        at = ("arguments", our_path)
        their_path, translations = _read_entry(entry)
        source = _find_leaf(ours.inputs, our_path, at)
        sink = _find_leaf(theirs.inputs, their_path, at)
        arguments.append(FieldPair(source, sink, translations))
    result = []
    for our_path, entry in sections["result"].items():
        at = ("result", our_path)
        their_path, translations = _read_entry(entry)
        sink = _find_leaf(ours.outputs, our_path, at)
        source = _find_leaf(theirs.outputs, their_path, at, may_be_undeclared=True)
        result.append(FieldPair(source, sink, translations))
    constants = [
        (_find_leaf(theirs.inputs, path, ("constants", path)), value)
        for path, value in sections["constants"].items()
    ]
    return ResolvedPlan(ours, theirs, arguments, constants, result)


def _find_leaf(layout: Layout, path: str, at: KeyPath, *, may_be_undeclared: bool = False) -> Leaf:
    """Return the field at a path. `at` is the entry of the plan that names it."""
    if path in layout.leaves:
        return layout.leaves[path]
    inside = layout.holding(steps_of(path)) if may_be_undeclared else None
    if inside is None or inside.path != path:
        nearest = difflib.get_close_matches(path, layout.leaves, len(layout.leaves) or 1, 0)
        known = printable(", ".join(nearest)) or "none"
        raise BadValue.at(at, f"there is no field {printable(path, 80)} (the fields are {known})")
    return inside


def parse_mapping(plan: dict[str, Any], ours: Outline, theirs: Outline) -> TaskMapping:
    """Return the mapping that a plan describes. Raises BadValue if it cannot be carried out."""
    resolved = resolve_plan(plan, ours, theirs)
    argument_moves = [_parse_pair(pair, arguments=True) for pair in resolved.arguments]
    result_moves = [_parse_pair(pair, arguments=False) for pair in resolved.result]
    for sink, value in resolved.constants:
        _check_value_fits(value, sink)
        if sink.array_depth:
            raise BadValue.at((), f"{sink.path} is inside an array, so it cannot be a constant")
    constants = [(sink.steps, value) for sink, value in resolved.constants]

    _check_nothing_is_dropped(ours.inputs, argument_moves)
    _check_filled(theirs.inputs, argument_moves + [Move(sink=steps) for steps, _ in constants])
    returns_something = any(leaf.options for leaf in ours.outputs.leaves.values())
    if returns_something:
        _check_filled(ours.outputs, result_moves)
        if not result_moves:
            raise BadValue.at((), "no part of the result is used")

    return TaskMapping(
        Shapes(theirs.inputs.schema),
        argument_moves,
        result_moves,
        constants=constants,
        argument_objects=theirs.inputs.required_objects,
        result_objects=ours.outputs.required_objects if returns_something else (),
    )


def _parse_pair(pair: FieldPair, *, arguments: bool) -> Move:
    source = pair.source
    sink = pair.sink
    if pair.translations is not None:
        _check_translations(pair.translations, source, sink)
        return Move(source.steps, sink.steps, sink.nullable, translations=pair.translations)
    fit = compare_leaves(source, sink, arguments=arguments)
    if fit.problems:
        raise BadValue.at((), fit.problems[0])
    return Move(source.steps, sink.steps, sink.nullable, fit.renaming)


def compare_leaves(source: Leaf, sink: Leaf, *, arguments: bool) -> Fit:
    """Say whether the types let a value move from one field to the other. Units are not compared.

    Args:
        arguments: Whether these are arguments going out, and not a result coming back.
    """
    if source.array_depth != sink.array_depth:
        return Fit(None, [f"{source.path} and {sink.path} are not in equally many arrays"])
    written = source.node
    leaves_null_out = not (sink.nullable or sink.required)
    if leaves_null_out:
        written = {"anyOf": [_schema_of(shape) for shape in source.options] or [False]}
    comparison = Comparison(source.shapes, sink.shapes, arguments=arguments, units=False)
    our_path = source.path if arguments else sink.path
    return comparison.compare(written, sink.node, our_path)


def _schema_of(shape: Shape) -> dict[str, Any]:
    if shape.kind == "any":
        return {}
    return {**shape.node, "type": shape.kind}


def _check_translations(translations: dict[str, Any], source: Leaf, sink: Leaf) -> None:
    if source.choices is None or source.array_depth != sink.array_depth:
        raise BadValue.at((), f"{source.path} has no fixed list of values to translate")
    if translations.keys() != set(map(choice_key, source.choices)):
        raise BadValue.at((), f"the values of {source.path} must each be translated, and no others")
    for value in translations.values():
        _check_value_fits(value, sink)


def _check_value_fits(value: Any, sink: Leaf) -> None:
    kinds = {"any", kind_of(value)}
    if "integer" in kinds:
        kinds.add("number")
    for shape in sink.options:
        is_allowed = shape.values is None or identity(value) in map(identity, shape.values)
        if shape.kind in kinds and is_allowed:
            return
    raise BadValue.at((), f"{sink.path} cannot be {printable(_json.text_of(value), 80)}")


def _check_nothing_is_dropped(inputs: Layout, moves: list[Move]) -> None:
    """Check that each argument that every call has is moved. A stub sends its defaults too."""
    moved = {move.source for move in moves}
    for leaf in inputs.leaves.values():
        has_default = isinstance(leaf.node, dict) and leaf.node.get("default") is not None
        if leaf.steps not in moved and (leaf.required or has_default):
            raise BadValue.at((), f"the argument {leaf.path} would be dropped")


def _check_filled(layout: Layout, moves: list[Move]) -> None:
    """Check that each required field gets a value, and that no field or array has two sources."""
    filled = [move.sink for move in moves]
    for leaf in layout.leaves.values():
        if filled.count(leaf.steps) > 1:
            raise BadValue.at((), f"{leaf.path} is given two values")
        if leaf.required and leaf.steps not in filled:
            raise BadValue.at((), f"{leaf.path} is required and is given no value")
    source_of_array: dict[Steps, Steps] = {}
    for move in moves:
        for sink, source in zip(_arrays_on(move.sink), _arrays_on(move.source), strict=True):
            if source_of_array.setdefault(sink, source) != source:
                why = f"the array {spell(sink)} is filled from two different arrays"
                raise BadValue.at((), why)


def _arrays_on(steps: Steps) -> list[Steps]:
    """Return the path of each array that `steps` passes through."""
    return [steps[:index] for index, step in enumerate(steps) if step is None]
