"""The checks that units are converted rightly, and that no currency passes for another."""

import math
from collections.abc import Iterator
from typing import Any

from agora._errors import printable
from agora._json import text_of
from agora._learning.checks.quantities import units_of, units_selected_by, units_stated_by
from agora._learning.checks.wiring import Wire, Wiring
from agora._schema.comparing.names import words_of
from agora._schema.comparing.units import Clash, Unit, are_unrelated, find_clash

#: Whole numbers, so that any numeric field takes them. `awkward.py` tries the hard ones.
_PROBES = (3, 50, 7200)


def check_units(wiring: Wiring) -> Iterator[str]:
    for wire in wiring.wires:
        if wire.translations is not None:
            continue
        if wire.convert is None and are_unrelated(units_of(wire.source), units_of(wire.sink)):
            paths = (printable(leaf.path) for leaf in (wire.source, wire.sink))
            yield f"{' and '.join(paths)} measure different things"
        if clash := _unit_clash(wire):
            yield from _conversion_faults(wire, clash)
    if not any(wire.convert for wire in wiring.wires):
        yield from _selection_faults(wiring, "unit")


def check_currency(wiring: Wiring) -> Iterator[str]:
    for wire in wiring.wires:
        if not wire.has_rate and (clash := find_clash(*_units(wire, currencies=True))):
            yield f"{printable(wire.source.path)} in {clash}, and no fixed rate converts them"
    if not any(wire.has_rate for wire in wiring.wires):
        yield from _selection_faults(wiring, "currency")


def _conversion_faults(wire: Wire, clash: Clash) -> Iterator[str]:
    unconverted = f"{printable(wire.source.path)} in {clash}"
    if wire.convert is None:
        yield unconverted
        return
    if not clash.has_fixed_rate:
        return
    results = {value: got for value in _PROBES if (got := wire.convert(value)) is not None}
    if wire.is_pooled or wire.companions:
        if _is_unscaled(results, wire.companions, clash):
            yield unconverted
        return
    for value, got in results.items():
        if not clash.is_converted(value, got):
            yield (
                f"{printable(wire.source.path)} is not rightly converted: {value} "
                f"{clash.written.name} becomes {printable(text_of(got), 40)} {clash.read.name}"
            )


def _is_unscaled(results: dict[int, Any], companions: tuple[Any, ...], clash: Clash) -> bool:
    """Say whether a sum or a product grows with one of its parts as if the units were the same."""
    low, high = (results.get(value) for value in (_PROBES[0], _PROBES[-1]))
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        return False
    slope = (high - low) / (_PROBES[-1] - _PROBES[0])
    rate = clash.convert(1) - clash.convert(0)
    factors = [1, *(value for value in companions if isinstance(value, int | float))]

    def is_a_factor(number: float) -> bool:
        return any(math.isclose(number, factor, rel_tol=0.005) for factor in factors)

    return is_a_factor(slope) and not is_a_factor(slope / rate)


def _selection_faults(wiring: Wiring, word: str) -> Iterator[str]:
    """Check each argument of theirs that selects a unit or a currency, as `word` says."""
    stated = units_stated_by(wiring.ours)
    given = {wire.sink for wire in wiring.wires}
    constants = {constant.sink: constant.value for constant in wiring.constants}
    for task in wiring.theirs:
        for leaf in task.inputs.leaves.values():
            value = constants.get(leaf, leaf.default)
            is_selector = not {word, f"{word}s"}.isdisjoint(words_of(leaf.name))
            if is_selector and isinstance(value, str) and leaf not in given:
                selected = {u for u in units_selected_by(value, leaf) if u.dimension != "money"}
                if clash := find_clash(stated, selected):
                    yield f"with {printable(leaf.path)} as {printable(value, 40)}, {clash}"


def has_clash(wire: Wire) -> bool:
    """Say whether a wire's two ends state other units, formats or currencies."""
    return find_clash(units_of(wire.source), units_of(wire.sink)) is not None


def _unit_clash(wire: Wire) -> Clash | None:
    """Return how the units or the formats at a wire's two ends differ, currencies apart."""
    return find_clash(*_units(wire, currencies=False))


def _units(wire: Wire, *, currencies: bool) -> tuple[set[Unit], set[Unit]]:
    source, sink = (
        {unit for unit in units_of(leaf) if (unit.dimension == "currency") == currencies}
        for leaf in (wire.source, wire.sink)
    )
    return source, sink
