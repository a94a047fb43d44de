"""Decimals, whose schema allows a number or text, and which we always write as text."""

from decimal import Decimal

from agora._json import BadValue, KeyPath
from agora._schema.json_schema.shapes import Shape

DECIMAL_PATTERN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def is_decimal_pattern(pattern: str) -> bool:
    """Return whether a pattern is the one that we, or pydantic, write for a decimal."""
    return pattern.startswith((DECIMAL_PATTERN, "^(?!^[-+.]*$)"))


def decimal_in(shapes: list[Shape]) -> list[Shape]:
    """Return the number and the text that together stand for a decimal, if both are there."""
    numbers = [shape for shape in shapes if shape.kind == "number" and shape.values is None]
    texts = [
        shape
        for shape in shapes
        if shape.format == "decimal" or is_decimal_pattern(shape.node.get("pattern", ""))
    ]
    return [numbers[0], texts[0]] if numbers and texts else []


def as_json_number(text: str, path: KeyPath) -> int | float:
    """Return a decimal as a number of exactly the same value. Raises BadValue if there is none."""
    number = float(text)
    if Decimal(repr(number)) != Decimal(text):
        raise BadValue.at(path, "the receiver takes a number, which would lose some of its digits")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
