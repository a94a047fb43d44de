"""Reading any unit that a field states, with pint.

Every call compares the common units, by the small table in `_schema/comparing/units.py`. pint knows
a thousand more, and takes a second to load, so it is used only here. It would also find a unit in
most short English words. So it is shown only the places where people write one: after "in", inside
brackets, and at the end of a name.
"""

import functools
import re
from typing import Any

from agora._schema.comparing.leaves import Leaf, Outline
from agora._schema.comparing.names import words_of
from agora._schema.comparing.units import Unit, units_in

#: What each dimension is called, and its base unit. The first few are those of the small table.
_DIMENSIONS = {
    "temperature": "degC",
    "speed": "m/s",
    "length": "m",
    "mass": "kg",
    "volume": "l",
    "duration": "s",
    "area": "m**2",
    "pressure": "Pa",
    "energy": "J",
    "power": "W",
    "force": "N",
    "frequency": "Hz",
    "voltage": "V",
    "current": "A",
    "flow": "l/s",
    "density": "kg/l",
    "distance for fuel": "km/l",
    "data": "byte",
    "data rate": "byte/s",
}
#: Spellings that pint lacks, or reads in a way that nobody means. Keys are in lower case.
_SPELLINGS = {
    **{f"{p}b": f"{p.upper()}B" for p in "mgt"},
    **{f"{p}ib": f"{p.upper()}iB" for p in "kmgt"},
    **{f"{p}bps": f"{p.upper()}bit/s" for p in "mg"},
    **{spelt.lower(): spelt for spelt in ("kPa", "hPa", "MPa", "kWh", "kW", "kHz", "MHz", "GHz")},
    "kb": "kB",
    "kbps": "kbit/s",
    "hz": "Hz",
    "sqft": "ft**2",
    "sqm": "m**2",
    "m2": "m**2",
    "mpg": "mile/gallon",
    "mmhg": "mmHg",
}
#: pint would read "fare" as a femto-are. So only these units count, by pint's names for them.
_METRIC = {
    "meter",
    "gram",
    "second",
    "liter",
    "pascal",
    "bar",
    "joule",
    "watt",
    "watt_hour",
    "hertz",
}
_METRIC |= {"newton", "volt", "ampere", "byte", "bit", "calorie"}
_PREFIXES = {"nano", "micro", "milli", "centi", "deci", "hecto", "kilo", "mega", "giga", "tera"}
_PREFIXES |= {"kibi", "mebi", "gibi", "tebi"}
_OTHERS = {
    *("inch", "foot", "yard", "mile", "nautical_mile", "furlong", "fathom", "acre", "hectare"),
    *("ounce", "pound", "stone", "metric_ton", "carat", "gallon", "quart", "pint", "fluid_ounce"),
    *("cup", "tablespoon", "teaspoon", "barrel", "minute", "hour", "day", "week", "month", "year"),
    *("pound_force_per_square_inch", "standard_atmosphere", "torr", "millimeter_Hg", "horsepower"),
    *("british_thermal_unit", "knot", "degree_Celsius", "degree_Fahrenheit", "kelvin"),
}
#: Words that name one of those, and more often mean something else. "pounds" may be money.
_NOT_UNITS = {"a", "at", "in", "us", "nm", "mm", "min", "pt", "st", "ct", "ds", "cs", "ha", "pa"}
_NOT_UNITS |= {"second", "minute", "hour", "day", "week", "month", "year", "pound", "pounds", "bit"}
_PHRASE = r"(?:square |cubic |sq )?[A-Za-zµ][\w²³]*(?:(?: per |/)(?:square )?[A-Za-z][\w²³]*)?"
_PLACES = re.compile(rf"\b[Ii]n (?:whole )?({_PHRASE})|[(\[]({_PHRASE})[)\]]|^({_PHRASE})\.?$")
_DENOMINATOR = re.compile(r"\bper (\d+ ?)?(?:US |UK |imperial )?([A-Za-z]+)")
_AMOUNT = re.compile(r"amount|price|cost|total|balance|fee", re.IGNORECASE)


def units_of(leaf: Leaf) -> set[Unit]:
    """Return the units and formats that a field states, or else that its task's text does."""
    may_be_number = any(shape.kind == "any" for shape in leaf.options) or _AMOUNT.search(leaf.name)
    if not (leaf.numeric or may_be_number):
        return leaf.units
    return read_units(leaf.description, leaf.name) or read_units(leaf.task_text)


def units_stated_by(task: Outline) -> set[Unit]:
    """Return every unit that a task's fields or its description state."""
    leaves = [*task.inputs.leaves.values(), *task.outputs.leaves.values()]
    return {unit for leaf in leaves for unit in units_of(leaf)} | read_units(task.description)


def units_selected_by(value: Any, field: Leaf) -> set[Unit]:
    """Return the units that a value such as "EUR", "C" or "metric" stands for in a field."""
    whole = re.compile(rf"(?<!\w){re.escape(str(value))}(?!\w)", re.IGNORECASE)
    explained = [part for part in re.split(r"[,;()]|\.\s", field.description) if whole.search(part)]
    # A clause such as "USD or EUR" lists the choices, and explains none of them.
    return read_units(f"in {value}, °{value}") or read_units(" ".join(explained))


@functools.lru_cache(maxsize=4096)
def read_units(text: str, name: str = "") -> set[Unit]:
    """Return the units that a number's description and name mention. Do not change the set."""
    found = set()
    for match in _PLACES.finditer(text[:2000]):
        whole = match[1] or match[2] or match[3]
        for phrase in (whole, re.split(" per |/", whole)[0]):  # as in "kg per box"
            if unit := _parse(phrase):
                found.add(unit)
                # The table would find the "feet" in "square feet".
                text = re.sub(rf"(?<!\w){re.escape(phrase)}(?!\w)", " ", text)
                break
    words = words_of(name)
    for length in (3, 2, 1):
        ending = " ".join(words[-length:])
        is_phrase = len(words) >= length and len(ending) > 1 and re.fullmatch(_PHRASE, ending)
        if is_phrase and (unit := _parse(ending)):
            found.add(unit)
            name = "_".join(words[:-length])
            break
    return _with_denominators(found, text, name)


def _with_denominators(found: set[Unit], text: str, name: str) -> set[Unit]:
    """Add the table's units. In a ratio such as "litres per 100 km", none has a fixed rate."""
    denominators = set()
    for match in _DENOMINATOR.finditer(text):
        unit = _parse(match[2]) or _parse(f"{match[2]}s")
        is_speed = any(each.dimension == "speed" for each in units_in(text[: match.end()]))
        if unit is not None and not is_speed:
            spelt = f"per {match[1] or ''}{unit.name.removesuffix('s')}"
            denominators.add(Unit(f"per {unit.dimension}", spelt))
            text = text.replace(match[0], " " * len(match[0]))
    found |= units_in(text, name)
    if not denominators:
        return found
    return denominators | {unit._replace(scale=0, offset=0) for unit in found}


def _parse(phrase: str) -> Unit | None:
    """Return the unit that a phrase names, if it is one of a dimension that we know."""
    is_compound = re.search(r"[ /²³]", phrase) is not None
    if phrase.lower() in _NOT_UNITS:
        return None
    if not is_compound and (known := units_in(phrase)):
        return None if len(known) > 1 else next(iter(known))
    registry = _registry()
    spelt = _SPELLINGS.get(phrase.lower(), phrase).replace("etre", "eter").replace("itre", "iter")
    try:
        unit = registry.parse_units(spelt)
        if not all(map(_is_in_use, registry.Quantity(1, unit).unit_items())):
            return None
        for dimension, base in _DIMENSIONS.items():
            # To pint a byte is a plain number, so the units themselves are compared.
            if registry.get_root_units(unit)[1] == registry.get_root_units(base)[1]:
                offset, one = (registry.Quantity(n, unit).to(base).magnitude for n in (0, 1))
                return Unit(dimension, phrase, one - offset, offset)
    except Exception:  # pint's parser raises errors of many kinds on what is no unit
        return None
    return None


def _is_in_use(factor: tuple[str, float]) -> bool:
    name, _ = factor
    return name in _OTHERS or any(name.removeprefix(prefix) in _METRIC for prefix in _PREFIXES)


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()
