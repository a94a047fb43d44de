"""Trying a routine on awkward values, before any real call.

A routine can reproduce its examples and still turn 19.99 into 1998 cents. Nobody has written down
the right result for such a value, so it is worked out from how the routine treats easy ones:

- A number that is scaled must be scaled alike, by the known rate if the fields state their units.
- A date that is moved by so many days must be moved alike at a month's end.
- A text that is passed on must be passed on whole when it is not ASCII.
- An empty list must not make it fail.
- A list that never ends must not make it return a part.

It may refuse a negative number or zero by raising, since that is not silent.
"""

import datetime
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agora._errors import printable
from agora._json import KeyPath, text_of
from agora._learning.checks.quantities import units_of
from agora._learning.routines.experiments import Experiment, Outcome, Source
from agora._learning.routines.sandbox import RoutineFailed, run_routine
from agora._learning.routines.trial import Exchange
from agora._schema.comparing.leaves import Leaf
from agora._schema.comparing.units import date_format, find_clash

FRACTIONS = (19.99, 0.29, 1.15, 4.35, -19.99, -5, 0)
WHOLE_NUMBERS = (1999, 29, 5, -1999, -5, 0)
MONTH_ENDS = tuple(map(datetime.date.fromisoformat, ("2030-01-31", "2028-02-29", "2030-12-31")))
NOT_ASCII = "Zoë東京"
#: After this many calls, a routine has shown that it would follow an endless list.
ENDLESS_CALLS = 990

#: Large and round, so that rounding cannot hide the rate. The second set is for a narrow range.
_EASY_NUMBERS = ((3_600_000, 7_200_000, 18_000_000), (10, 20, 50))
_EASY_DATES = (datetime.date(2030, 3, 10), datetime.date(2031, 6, 15))
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ROUNDS_ONE_WAY = re.compile(r"round(s|ed|ing)? (up|down)|\b(completed?|started|full)\b")


def find_faults(experiment: Experiment) -> Iterator[str]:
    """Yield a reason for each way in which a routine mishandles an awkward value."""
    if experiment.base.failure is not None:
        return
    for source in experiment.sources:
        if source.leaf.choices:
            continue
        if _as_number(source.value) is not None and (source.leaf.numeric or not _is_text(source)):
            yield from _number_faults(experiment, source)
        elif _as_date(source.value, source.leaf) is not None:
            yield from _date_faults(experiment, source)
        elif _is_text(source):
            yield from _text_faults(experiment, source)
    yield from _empty_list_faults(experiment, experiment.given, ())


def paging_fault(code: str, example: Exchange) -> str | None:
    """Say so if a routine with steps gives up on a long list, and returns what it has."""
    tasks = [made[0] for made, _ in example.calls]
    first_page = next((i for i in range(len(tasks) - 1) if tasks[i] == tasks[i + 1]), None)
    if first_page is None:
        return None
    count = 0

    def endless(task: Any = None, arguments: Any = None) -> Any:
        nonlocal count
        count += 1
        if count > ENDLESS_CALLS:
            raise RoutineFailed("it follows the list")
        index = min(count - 1, first_page)
        if task != tasks[index]:  # It has left the pages, and goes on with the next step.
            raise RoutineFailed("it has found what it was looking for")
        return example.calls[index][1]["result"]

    try:
        run_routine(code, example.input, "call", endless)
    except RoutineFailed:
        return None
    if count <= len(tasks):  # The list said how long it was.
        return None
    return f"on a long list it stops after {count} calls, and returns only a part. Set no limit"


class _Line(NamedTuple):
    """How a routine turns one number into another."""

    slope: float
    intercept: float
    #: How far the intercept may be out, since it was measured on rounded numbers.
    doubt: float = 0


def _number_faults(experiment: Experiment, source: Source) -> Iterator[str]:
    kinds = {shape.kind for shape in source.leaf.options}
    is_whole = "number" not in kinds and ("integer" in kinds or isinstance(source.value, int))

    def run(number: float) -> Outcome:
        return experiment.run_with(source.place, str(number) if _is_text(source) else number)

    lines = {place: _line(experiment, source, place, run) for place in source.sinks}
    if not any(lines.values()):
        return
    for number in WHOLE_NUMBERS if is_whole else FRACTIONS:
        outcome = run(number)
        must_work = number > 0 and not experiment.has_steps and _is_unbounded(source.leaf)
        if outcome.failure is not None and must_work:
            yield _crash(source, number, outcome)
        for place, line in lines.items():
            got = outcome.at(place)
            if line is not None and got is not None:
                expected = line.slope * number + line.intercept
                if not _is_near(got, expected, line, experiment, place):
                    yield _wrong(experiment, source, number, place, got, f"{expected:.10g}")
            elif line is not None and outcome.failure is None and not experiment.has_steps:
                yield _wrong(experiment, source, number, place, None, "a number")


def _line(
    experiment: Experiment, source: Source, place: KeyPath, run: Callable[[float], Outcome]
) -> _Line | None:
    """Return the line on which a sink's values lie, if they lie on one."""
    sink = experiment.leaf_at(place)
    own_result = _as_number(experiment.base.at(place))
    if sink is None or own_result is None:
        return None
    clash = find_clash(units_of(source.leaf), units_of(sink))
    is_sole = sum(place in other.sinks for other in experiment.sources) == 1
    if (
        clash is not None
        and clash.has_fixed_rate
        and is_sole
        and not experiment.is_pooled(source, sink)
    ):
        return _Line(clash.convert(1) - clash.convert(0), clash.convert(0))

    for inputs in _EASY_NUMBERS:
        outputs = [n for x in inputs if (n := _as_number(run(x).at(place))) is not None]
        if len(outputs) < len(inputs):
            continue
        slope = (outputs[2] - outputs[0]) / (inputs[2] - inputs[0])
        intercept = outputs[0] - slope * inputs[0]
        line = _Line(slope, 0) if abs(intercept) < 1e-6 else _Line(slope, intercept, doubt=1)
        points = [(inputs[1], outputs[1]), (float(source.value), own_result)]
        if slope and all(abs(slope * x + line.intercept - y) <= 1 for x, y in points):
            return line
    return None


def _is_near(
    got: Any, expected: float, line: _Line, experiment: Experiment, place: KeyPath
) -> bool:
    """Say whether a number is what the line gives, as nearly as its field allows."""
    number = _as_number(got)
    sink = experiment.leaf_at(place)
    if number is None or sink is None:
        return False
    kinds = {shape.kind for shape in sink.options}
    if kinds == {"integer"} and not number.is_integer():
        return False
    error = abs(number - expected) - line.doubt - 1e-6
    if kinds == {"integer"} or (isinstance(got, int) and "number" not in kinds):
        is_exact = abs(expected - round(expected)) < 1e-6
        text = f"{experiment.ours.description} {sink.description}".lower()
        return error <= (1 if _ROUNDS_ONE_WAY.search(text) and not is_exact else 0.5)
    # Where only the decimal point moves, as with money, no digit may be lost.
    power = math.log10(abs(line.slope))
    is_shift = abs(power - round(power)) < 1e-9 and not line.intercept
    return error <= (0 if is_shift else max(0.051, abs(expected) * 0.005))


def _is_unbounded(leaf: Leaf) -> bool:
    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
    return not any(bound in shape.node for shape in leaf.options for bound in bounds)


def _date_faults(experiment: Experiment, source: Source) -> Iterator[str]:
    def run(day: datetime.date) -> Outcome:
        if spelling := _stated_format(source.leaf):
            return experiment.run_with(source.place, day.strftime(spelling))
        return experiment.run_with(source.place, day.isoformat() + source.value[10:])

    def days_moved(day: datetime.date, place: KeyPath) -> int | None:
        sink = experiment.leaf_at(place)
        result = _as_date(run(day).at(place), sink) if sink else None
        return None if result is None else (result - day).days

    for day in MONTH_ENDS if source.sinks else ():
        outcome = run(day)
        if outcome.failure is not None and not experiment.has_steps:
            yield _crash(source, day.isoformat(), outcome)
        for place in source.sinks if outcome.failure is None else ():
            moves = {days_moved(easy, place) for easy in _EASY_DATES}
            if len(moves) == 1 and None not in moves and days_moved(day, place) not in moves:
                expected = day + datetime.timedelta(days=moves.pop() or 0)
                got = outcome.at(place)
                yield _wrong(experiment, source, day.isoformat(), place, got, expected.isoformat())


def _text_faults(experiment: Experiment, source: Source) -> Iterator[str]:
    carried = [place for place in source.sinks if experiment.base.at(place) == source.value]
    if not carried or any(shape.format for shape in source.leaf.options):
        return
    text = source.value + NOT_ASCII
    outcome = experiment.run_with(source.place, text)
    for place in carried:
        got = outcome.at(place)
        if got is not None and str(got).casefold() != text.casefold():
            yield _wrong(experiment, source, text, place, got, "the same text")


def _empty_list_faults(experiment: Experiment, value: Any, place: KeyPath) -> Iterator[str]:
    """Empty each list in turn. A look-up may fail for want of items, but a list may not."""
    if isinstance(value, list) and value and place != ("received",):
        is_argument = place[0] == "arguments"
        gives_list = isinstance(experiment.base.at(("result",)), list)
        outcome = experiment.run_with(place, [])
        leaf = experiment.leaf_at(place)
        needs_items = leaf is not None and any("minItems" in shape.node for shape in leaf.options)
        # With steps, the recorded replies no longer fit the calls that follow.
        is_comparable = not experiment.has_steps or len(outcome.produced["sent"]) == 0
        if outcome.failure and (is_argument or gives_list) and is_comparable and not needs_items:
            name = printable(next((s for s in reversed(place) if isinstance(s, str)), ""))
            yield f"it fails when the list in {name} is empty: {outcome.failure}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _empty_list_faults(experiment, item, (*place, key))
    elif isinstance(value, list) and value:
        yield from _empty_list_faults(experiment, value[0], (*place, 0))


def _crash(source: Source, value: Any, outcome: Outcome) -> str:
    return f"it fails when {printable(source.leaf.path)} is {text_of(value)}: {outcome.failure}"


def _wrong(
    experiment: Experiment, source: Source, value: Any, place: KeyPath, got: Any, expected: str
) -> str:
    sink = experiment.leaf_at(place)
    return (
        f"when {printable(source.leaf.path)} is {text_of(value)}, it makes "
        f"{printable(sink.path if sink else place[-1])} {printable(text_of(got), 80)}, "
        f"and not {expected}"
    )


def _is_text(source: Source) -> bool:
    return isinstance(source.value, str)


def _as_number(value: Any) -> float | None:
    """Return a JSON number, or a decimal that is written as text, as a float."""
    is_decimal = isinstance(value, str) and re.fullmatch(r"-?\d{1,30}(\.\d+)?", value)
    is_number = type(value) in (int, float) and abs(value) < 1e100
    return float(value) if is_decimal or is_number else None


def _stated_format(leaf: Leaf) -> str | None:
    formats = [
        unit for unit in leaf.units if unit.dimension == "date" and unit.name != "YYYY-MM-DD"
    ]
    return date_format(formats[0]) if formats else None


def _as_date(value: Any, leaf: Leaf) -> datetime.date | None:
    """Return the date with which a text begins, in its field's format."""
    try:
        if spelling := _stated_format(leaf):
            return datetime.datetime.strptime(value, spelling).date()
        return datetime.date.fromisoformat(value[:10]) if _ISO_DATE.match(value) else None
    except (TypeError, ValueError):
        return None
