"""The checks that fields are not crossed, and that listed values are not permuted."""

import itertools
from collections.abc import Iterator

from agora._errors import printable
from agora._learning.checks.wiring import Wire, Wiring
from agora._learning.mapping.apply import choice_key
from agora._learning.shortlist import stems_of
from agora._schema.comparing.leaves import Leaf
from agora._schema.comparing.names import fold


def check_names(wiring: Wiring) -> Iterator[str]:
    wires = [wire for wire in wiring.wires if wire.is_sole]
    for one, other in itertools.combinations(wires, 2):
        if _are_crossed(one, other):
            yield f"{_route(one)} and {_route(other)}, so the two are crossed"
    for wire in wires:
        ours, theirs = (wire.source, wire.sink) if wire.is_argument else (wire.sink, wire.source)
        namesake = _namesake(ours, theirs, wiring)
        is_used = any({ours, namesake} == {each.source, each.sink} for each in wiring.wires)
        if namesake is not None and not is_used:
            yield f"{_route(wire)}, though the receiver has a field {printable(namesake.path)}"


def check_values(wiring: Wiring) -> Iterator[str]:
    for wire in wiring.wires:
        spellings = {fold(choice_key(value)): value for value in wire.sink.choices or ()}
        is_same_field = fold(wire.source.name) == fold(wire.sink.name)
        for given, becomes in (wire.translations or {}).items():
            same = spellings.get(fold(given), becomes)
            # `enabled` is rightly the opposite of `disabled`, and grade 1 may be another's 5.
            if same != becomes and (isinstance(same, str) or is_same_field):
                yield (
                    f"{printable(wire.source.path)} has {printable(given)} become "
                    f"{printable(choice_key(becomes))}, though {printable(wire.sink.path)} can be "
                    f"{printable(choice_key(same))}"
                )


def _route(wire: Wire) -> str:
    return f"{printable(wire.source.path)} goes to {printable(wire.sink.path)}"


def _are_crossed(one: Wire, other: Wire) -> bool:
    """Say whether each source's name is closer to the other's sink than to its own."""
    if one.is_argument != other.is_argument or not _could_swap(one.sink, other.sink):
        return False
    first_is_closer = _likeness(one.source, other.sink) > _likeness(one.source, one.sink)
    second_is_closer = _likeness(other.source, one.sink) > _likeness(other.source, other.sink)
    return first_is_closer and second_is_closer


def _likeness(one: Leaf, other: Leaf) -> float:
    """Return the share of their words that two paths have in common."""
    words = set(stems_of(one.path))
    other_words = set(stems_of(other.path))
    return len(words & other_words) / max(len(words | other_words), 1)


def _could_swap(one: Leaf, other: Leaf) -> bool:
    kinds = [{shape.kind for shape in leaf.options} for leaf in (one, other)]
    return one.array_depth == other.array_depth and not kinds[0].isdisjoint(kinds[1])


def _namesake(ours: Leaf, partner: Leaf, wiring: Wiring) -> Leaf | None:
    """Return the field beside our field's partner that has our field's own name, if any."""
    if not ours.name or fold(ours.name) == fold(partner.name):
        return None
    for task in wiring.theirs:
        for layout in (task.inputs, task.outputs):
            if layout.shapes is not partner.shapes:
                continue
            for leaf in layout.leaves.values():
                is_beside = leaf.steps[:-1] == partner.steps[:-1]
                if is_beside and fold(leaf.name) == fold(ours.name) and _could_swap(leaf, partner):
                    return leaf
    return None
