"""The units and formats that names and descriptions mention, and that types cannot show."""

import datetime
import math
import re
from typing import Any, NamedTuple

from agora._schema.comparing.currencies import currencies_in


class Unit(NamedTuple):
    """A unit, such as metres, or a format, such as DD/MM/YYYY."""

    dimension: str
    name: str
    #: To the dimension's base unit: `value * scale + offset`. Zero if there is no fixed rate.
    scale: float = 0
    offset: float = 0

    def is_same(self, other: "Unit") -> bool:
        """Say whether two units are one, though they may be spelt in different ways."""
        if self.dimension != other.dimension:
            return False
        if self.name == other.name:
            return True
        has_same_scale = bool(self.scale) and math.isclose(self.scale, other.scale, rel_tol=1e-5)
        return has_same_scale and math.isclose(self.offset, other.offset, abs_tol=1e-6)


# A word that is also ordinary English ("second", "foot") counts only in the plural.
# A pattern such as `_m$` matches the end of a field's name.
_PATTERNS = {
    Unit("temperature", "Celsius", 1): r"celsius|centigrade|°\s?c|℃|deg(rees?)? c|_c$",
    Unit("temperature", "Fahrenheit", 5 / 9, -160 / 9): r"fahrenheit|°\s?f|℉|deg(rees?)? f|_f$",
    Unit("temperature", "kelvin", 1, -273.15): r"kelvins?",
    Unit("speed", "km/h", 1 / 3.6): r"km/h|kmh|kph|kilomet(er|re)s per hour",
    Unit("speed", "mph", 0.44704): r"mph|miles per hour",
    Unit("speed", "m/s", 1): r"m/s|met(er|re)s per second",
    Unit("speed", "knots", 0.514444): r"knots",
    Unit("length", "kilometres", 1000): r"kilomet(er|re)s?|km",
    Unit("length", "centimetres", 0.01): r"centimet(er|re)s?|cm",
    Unit("length", "millimetres", 0.001): r"millimet(er|re)s?|mm",
    Unit("length", "metres", 1): r"met(er|re)s|_m$",
    Unit("length", "nautical miles", 1852): r"nautical miles?",
    Unit("length", "miles", 1609.344): r"miles|_mi$",
    Unit("length", "feet", 0.3048): r"feet|ft",
    Unit("length", "inches", 0.0254): r"inch(es)?",
    Unit("mass", "kilograms", 1): r"kilograms?|kilos|kgs?",
    Unit("mass", "grams", 0.001): r"grams|_g$",
    Unit("mass", "pounds", 0.45359237): r"pounds(?! sterling)|lbs?",
    Unit("mass", "ounces", 0.028349523): r"ounces|oz",
    Unit("volume", "millilitres", 0.001): r"millilit(er|re)s?|ml",
    Unit("volume", "litres", 1): r"lit(er|re)s",
    Unit("volume", "gallons"): r"gallons",
    Unit("duration", "milliseconds", 0.001): r"milliseconds|millis|ms",
    Unit("duration", "seconds", 1): r"seconds|secs|_s$|_sec$",
    Unit("duration", "minutes", 60): r"minutes|mins",
    Unit("duration", "hours", 3600): r"hours|hrs",
    Unit("duration", "days", 86400): r"days",
    Unit("angle", "radians", 1): r"radians",
    Unit("angle", "degrees", math.pi / 180): r"degrees",
    Unit("share", "percent", 0.01): r"percent(age)?|pct",
    Unit("share", "a fraction", 1): r"fraction",
    Unit("money", "cents", 0.01): r"cents|pence",
    # A yen has no cents and a dinar has a thousand, so this has no fixed rate.
    Unit("money", "cents"): r"minor units?|smallest (currency )?unit",
    Unit("clock", "the 12-hour clock"): r"12.hour|am/pm",
    Unit("clock", "the 24-hour clock"): r"24.hour",
}
_WHOLE_MONEY = Unit("money", "whole currency units", 1)
_PHYSICAL = {
    "temperature",
    "speed",
    "length",
    "mass",
    "volume",
    "area",
    "distance for fuel",
    "pressure",
    "energy",
    "power",
}
_DATE = re.compile(r"\b(yyyy|dd|mm)([-/.]?)(dd|mm)\2(yyyy|yy|dd|mm)\b")
_STRFTIME = {"yyyy": "%Y", "yy": "%y", "mm": "%m", "dd": "%d"}


class Clash(NamedTuple):
    """The writer of a value means one unit or format, and its reader another."""

    written: Unit
    read: Unit

    def __str__(self) -> str:
        return f"{self.written.name} would be read as {self.read.name}"

    @property
    def has_fixed_rate(self) -> bool:
        return bool(self.written.scale and self.read.scale)

    def convert(self, value: float) -> float:
        """Return a number in the reader's unit. There must be a fixed rate."""
        base = value * self.written.scale + self.written.offset
        return (base - self.read.offset) / self.read.scale

    def is_converted(self, before: Any, after: Any) -> bool:
        """Return whether `after` may be `before` in the reader's unit, allowing for rounding.

        Where there is no fixed rate, any value may be.
        """
        if self.written.dimension == "date":
            try:
                return _parse_date(before, self.written) == _parse_date(after, self.read)
            except (ValueError, TypeError):
                return False
        if not self.has_fixed_rate:
            return True
        try:
            expected = self.convert(float(before))
            rounding = 0.5 if isinstance(after, int) else 0.051
            return math.isclose(float(after), expected, rel_tol=0.005, abs_tol=rounding)
        except (ValueError, TypeError, OverflowError):
            return False


def date_format(unit: Unit) -> str:
    """Return the format of a date, such as DD/MM/YYYY, as `strftime` takes it."""
    return re.sub("yyyy|yy|mm|dd", lambda match: _STRFTIME[match[0]], unit.name.lower())


def _parse_date(text: str, unit: Unit) -> datetime.datetime:
    return datetime.datetime.strptime(text, date_format(unit))


def units_in(text: str, name: str = "", *, numeric: bool = True) -> set[Unit]:
    """Return the units that a field's description and name mention.

    Args:
        numeric: Whether the field is a number. Any other can have a format, but no unit.
    """
    snake_name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[- ]", "_", name[:200]).lower()
    words = f"{snake_name.replace('_', ' ')} {text[:2000].lower()}"
    found = {Unit("date", match[0].upper()) for match in _DATE.finditer(words)}
    # The "mm" of a date or a time is not millimetres.
    words = _DATE.sub(" ", words).replace("hh:mm", " ")
    for unit, pattern in _PATTERNS.items():
        if not numeric and unit.dimension != "clock":
            continue
        if "_" in pattern and re.search(rf"(?=_)(?:{pattern})", snake_name):
            found.add(unit)
        # A word counts once, so "km/h" is not also "km".
        words, count = re.subn(rf"(?<![a-z])(?:{pattern})(?![a-z])", " ", words)
        if count:
            found.add(unit)
    if numeric and (codes := currencies_in(f"{snake_name.replace('_', ' ')} {text[:2000]}")):
        found.update(Unit("currency", code) for code in codes)
        if not any(unit.dimension == "money" for unit in found):
            found.add(_WHOLE_MONEY)
    return found


def find_clash(written: set[Unit], read: set[Unit]) -> Clash | None:
    """Return a clash if both sides name units of some dimension, and share none of them."""
    for written_unit in sorted(written):
        comparable = sorted(unit for unit in read if unit.dimension == written_unit.dimension)
        is_shared = any(one.is_same(other) for one in written for other in comparable)
        if comparable and not is_shared:
            return Clash(written_unit, comparable[0])
    return None


def are_unrelated(written: set[Unit], read: set[Unit]) -> bool:
    """Return whether each side names a physical quantity, and they name different ones."""
    written_quantities = {unit.dimension for unit in written} & _PHYSICAL
    read_quantities = {unit.dimension for unit in read} & _PHYSICAL
    if not (written_quantities and read_quantities):
        return False
    return written_quantities.isdisjoint(read_quantities)
