"""Finding out where a routine sends each value, by changing one value at a time.

A routine is code, so nothing says which field it fills from which. But given an example, we can
change one thing that the routine is given, run it again on the recorded replies, and see what
changes in what it produces. That gives it a `Wiring`, as a mapping has, for the same checks.

One run is seen as two JSON documents. A *place* is a path into either:

    given       {"arguments": ..., "received": [each call's result]}
    produced    {"sent": [each call's arguments], "result": ...}
"""

import copy
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agora._json import KeyPath, identity
from agora._learning.checks.wiring import Constant, Wire, Wiring
from agora._learning.mapping.apply import choice_key
from agora._learning.routines.host import has_steps, host_function
from agora._learning.routines.sandbox import RoutineFailed
from agora._learning.routines.trial import Exchange, altered, replay
from agora._schema.comparing.leaves import Leaf, Outline
from agora._schema.comparing.names import words_of

#: The most values of one example that are changed in turn.
MAX_SOURCES = 200
_MAX_CHOICES = 12
_ABSENT: Any = object()


@dataclass
class Outcome:
    """What one run of a routine produced. If it failed, that is only the calls until then."""

    produced: dict[str, Any]
    failure: RoutineFailed | None

    def at(self, place: KeyPath) -> Any:
        """Return the value at a place, or None if there is none."""
        value = _value_at(self.produced, place)
        return None if value is _ABSENT else value


class Experiment:
    """One example of a routine, which can be run again with one value changed.

    Args:
        tasks: The tasks that the routine may call. One that has no steps calls the first.
    """

    def __init__(self, code: str, example: Exchange, ours: Outline, tasks: list[Outline]) -> None:
        self._code = code
        self.ours = ours
        self.has_steps = has_steps(code)
        by_id = {task.id: task for task in tasks}
        #: The task of each call in the example.
        self.called = [by_id[made[0]] if self.has_steps else tasks[0] for made, _ in example.calls]
        received = [outcome["result"] for _, outcome in example.calls]
        self.given = {"arguments": example.input, "received": received}
        self.base = self._run(self.given)

    def run_with(self, place: KeyPath, value: Any) -> Outcome:
        given = copy.deepcopy(self.given)
        _value_at(given, place[:-1])[place[-1]] = value
        return self._run(given)

    def leaf_at(self, place: KeyPath) -> Leaf | None:
        """Return the field that a place is in."""
        layouts = {"arguments": self.ours.inputs, "result": self.ours.outputs}
        if place[0] in layouts:
            layout = layouts[str(place[0])]
            inside = place[1:]
        elif (index := int(place[1])) < len(self.called):
            task = self.called[index]
            layout = task.inputs if place[0] == "sent" else task.outputs
            inside = place[2:]
        else:
            return None
        return layout.holding(tuple(None if isinstance(step, int) else step for step in inside))

    @functools.cached_property
    def sources(self) -> list["Source"]:
        """Each value that the routine is given, once for each field, with what depends on it."""
        by_field: dict[tuple[int, str], Source] = {}
        for place, value in itertools.islice(scalars_in(self.given), MAX_SOURCES):
            leaf = self.leaf_at(place)
            if leaf is None or value is None:
                continue
            field = (id(leaf.shapes), leaf.path)
            if field not in by_field or not by_field[field].sinks:
                by_field[field] = Source(place, value, leaf, self._affected(place, value, leaf))
        return list(by_field.values())

    def is_pooled(self, source: "Source", sink: Leaf) -> bool:
        """Say whether a sink may come from many values of a source: of a list, or of many calls."""
        side, *inside = source.place
        is_repeated = side == "received" and self.called.count(self.called[int(inside.pop(0))]) > 1
        is_in_list = any(isinstance(step, int) for step in inside)
        return (is_repeated or is_in_list) and not sink.array_depth

    def _affected(self, place: KeyPath, value: Any, leaf: Leaf) -> list[KeyPath]:
        """Return the places that get another value when this one does."""
        others = [choice for choice in leaf.choices or [altered(value)] if choice != value]
        outcomes = [self.run_with(place, other) for other in others[:_MAX_CHOICES]]
        return [
            sink
            for sink, before in scalars_in(self.base.produced)
            if any(_has_changed(before, outcome, sink) for outcome in outcomes)
        ]

    def _run(self, given: dict[str, Any]) -> Outcome:
        calls: list[Any] = [([], {"result": reply}) for reply in given["received"]]
        function = host_function(self._code)
        made, output = replay(self._code, function, Exchange(given["arguments"], calls, None))
        sent = [arguments[-1] for arguments in made if arguments]
        if isinstance(output, RoutineFailed):
            return Outcome({"sent": sent}, output)
        return Outcome({"sent": sent, "result": output}, None)


@dataclass
class Source:
    """One value that a routine is given, and the places that depend on it."""

    place: KeyPath
    value: Any
    leaf: Leaf
    sinks: list[KeyPath]


def wiring_of(experiments: list[Experiment], tasks: list[Outline]) -> Wiring:
    """Return where a routine sends each value, as its examples show."""
    wires: dict[tuple[object, ...], Wire] = {}
    for experiment in experiments:
        for wire in _wires(experiment):
            ends = [(id(leaf.shapes), leaf.path) for leaf in (wire.source, wire.sink)]
            wires.setdefault(tuple(ends), wire)
    wired = {(id(wire.sink.shapes), wire.sink.path) for wire in wires.values()}
    constants = [
        constant
        for experiment in experiments
        for constant in _constants(experiment)
        if (id(constant.sink.shapes), constant.sink.path) not in wired
    ]
    repeated = {
        one.id
        for experiment in experiments
        for one, other in itertools.pairwise(experiment.called)
        if one is other
    }
    return Wiring(experiments[0].ours, tasks, list(wires.values()), constants, repeated)


def _wires(experiment: Experiment) -> Iterator[Wire]:
    for source in experiment.sources:
        for place in source.sinks:
            sink = experiment.leaf_at(place)
            if sink is None:
                continue

            def convert(value: Any, source: Source = source, place: KeyPath = place) -> Any:
                return experiment.run_with(source.place, value).at(place)

            translations = None
            if source.leaf.choices and sink.choices and len(source.leaf.choices) <= _MAX_CHOICES:
                results = {choice_key(choice): convert(choice) for choice in source.leaf.choices}
                translations = {key: value for key, value in results.items() if value is not None}
            is_argument = source.place[0] == "arguments"
            others = [
                each for each in experiment.sources if place in each.sinks and each is not source
            ]
            yield Wire(
                source.leaf,
                sink,
                is_argument,
                translations,
                convert,
                is_across=is_argument == (place[0] == "sent"),
                companions=tuple(other.value for other in others),
                is_pooled=experiment.is_pooled(source, sink),
                has_rate=any(_could_be_rate(other, source) for other in others),
            )


def _could_be_rate(other: Source, amount: Source) -> bool:
    """Say whether a source is called a rate, or comes from another call than the amount does."""
    is_from_another_call = other.place[0] == "received" and other.place[:2] != amount.place[:2]
    return is_from_another_call or "rate" in words_of(f"{other.leaf.path} {other.leaf.description}")


def _constants(experiment: Experiment) -> Iterator[Constant]:
    """Yield each value that is sent, and that comes from nothing which the routine was given."""
    given = {identity(v) for _, v in scalars_in(experiment.given) if not isinstance(v, bool)}
    for place, value in scalars_in({"sent": experiment.base.produced["sent"]}):
        sink = experiment.leaf_at(place)
        if sink is not None and value is not None and identity(value) not in given:
            yield Constant(sink, value)


def _has_changed(before: Any, outcome: Outcome, place: KeyPath) -> bool:
    after = _value_at(outcome.produced, place)
    if after is _ABSENT:
        # A call that was never made, or an item that was filtered out, shows nothing.
        holder = _value_at(outcome.produced, place[:-1])
        return place[0] == "sent" and isinstance(holder, dict) and outcome.failure is None
    return bool(identity(after) != identity(before))


def scalars_in(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each number, text, boolean and null in a value, with its path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from scalars_in(item, (*path, key))
    else:
        yield path, value


def _value_at(document: Any, place: KeyPath) -> Any:
    for step in place:
        is_in_object = isinstance(document, dict) and step in document
        is_in_list = isinstance(document, list) and isinstance(step, int) and step < len(document)
        if not (is_in_object or is_in_list):
            return _ABSENT
        document = document[step]
    return document
