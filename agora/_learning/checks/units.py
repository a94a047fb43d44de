"""The checks that units are converted rightly, and that no currency passes for another."""

from collections.abc import Iterator

from agora._errors import printable
from agora._json import text_of
from agora._learning.checks.quantities import units_of
from agora._learning.checks.wiring import Wire, Wiring
from agora._schema.comparing.units import Clash, Unit, are_unrelated, find_clash

#: Whole numbers, so that any numeric field takes them. `awkward.py` tries the hard ones.
_PROBES = (3, 50, 7200)


def check_units(wiring: Wiring) -> Iterator[str]:
    for wire in wiring.wires:
        if wire.translations is not None or not wire.is_sole:
            continue
        source = printable(wire.source.path)
        if wire.convert is None and are_unrelated(units_of(wire.source), units_of(wire.sink)):
            yield f"{source} and {printable(wire.sink.path)} measure different things"
        clash = unit_clash(wire)
        if clash is not None:
            yield from _conversion_faults(wire, clash)


def _conversion_faults(wire: Wire, clash: Clash) -> Iterator[str]:
    unconverted = f"{printable(wire.source.path)} in {clash}"
    if wire.convert is None:
        yield unconverted
        return
    if not clash.has_fixed_rate:
        return
    results = {value: got for value in _PROBES if (got := wire.convert(value)) is not None}
    for value, got in results.items():
        if not wire.is_pooled and not clash.is_converted(value, got):
            yield (
                f"{printable(wire.source.path)} is not rightly converted: {value} "
                f"{clash.written.name} becomes {printable(text_of(got), 40)} {clash.read.name}"
            )
    # The other items of a sum are unknown, but it must not grow as fast as this one does.
    gains = {
        round(got - value, 6) for value, got in results.items() if isinstance(got, int | float)
    }
    if wire.is_pooled and len(results) == len(_PROBES) and len(gains) == 1:
        yield unconverted


def check_currency(wiring: Wiring) -> Iterator[str]:
    for wire in wiring.wires:
        # A rate that comes from a call is a second source of the converted amount.
        if wire.is_sole and (clash := find_clash(*_units(wire, currencies=True))):
            yield f"{printable(wire.source.path)} in {clash}, and no fixed rate converts them"


def unit_clash(wire: Wire) -> Clash | None:
    """Return how the units or the formats at a wire's two ends differ, currencies apart."""
    return find_clash(*_units(wire, currencies=False))


def _units(wire: Wire, *, currencies: bool) -> tuple[set[Unit], set[Unit]]:
    source, sink = (
        {unit for unit in units_of(leaf) if (unit.dimension == "currency") == currencies}
        for leaf in (wire.source, wire.sink)
    )
    return source, sink
