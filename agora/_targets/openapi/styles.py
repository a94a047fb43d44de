"""Spelling a value in a path, a query, a header, a cookie or a form, as its `style` says.

A value must arrive as it was given, or not be sent. Most servers decode a parameter before they
split it, so an item that holds its own list's delimiter would arrive as two. It is refused.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from agora import _json
from agora._json import BadValue
from agora._targets.openapi.specification import as_text

#: Names with their values, not yet percent-encoded.
Pairs = list[tuple[str, str]]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


class Style(NamedTuple):
    """How one parameter, or one field of a form, is spelt."""

    name: str
    explode: bool

    @classmethod
    def of(cls, definition: dict[str, Any], default: str) -> "Style":
        """Read the `style` and `explode` of a parameter or of a form's encoding."""
        name = as_text(definition.get("style")) or default
        explode = definition.get("explode")
        return cls(name, explode if isinstance(explode, bool) else name == "form")

    @property
    def delimiter(self) -> str:
        return _DELIMITERS.get(self.name, ",")


def as_plain_text(value: Any) -> str:
    """Spell one value: text as it is, a number with no exponent, and anything else as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return format(Decimal(repr(value)), "f")
    return _json.text_of(value)


def as_pairs(name: str, value: Any, style: Style) -> Pairs:
    """Spell a value for a query, a cookie or a form. A null is left out. Raises BadValue."""
    if value is None:
        return []
    if not isinstance(value, dict | list):
        return [(name, as_plain_text(value))]
    if style.name == "deepObject":
        return list(_bracketed(name, value))
    if not style.explode:
        return [(name, _joined(_flat(value), style.delimiter))]
    if isinstance(value, dict):
        return [pair for key, item in value.items() for pair in _repeated(key, item)]
    return _repeated(name, value)


def as_one_text(name: str, value: Any, style: Style) -> str:
    """Spell a value for a path or a header. Raises BadValue."""
    if style.name == "matrix":
        pairs = as_pairs(name, value, style)
        parts = [f"{key}={text}" if text else key for key, text in pairs]
        return ";" + _joined(parts, ";")

    prefix = "." if style.name == "label" else ""
    if not isinstance(value, dict | list):
        return prefix + as_plain_text(value)
    if not style.explode:
        return prefix + _joined(_flat(value), style.delimiter)
    if isinstance(value, dict):
        parts = [f"{key}={as_plain_text(item)}" for key, item in value.items() if item is not None]
    else:
        parts = _flat(value)
    return prefix + _joined(parts, prefix or style.delimiter)


def _flat(value: dict[str, Any] | list[Any]) -> list[str]:
    """Return a list's items, or an object's names and values in turn."""
    if isinstance(value, dict):
        value = [part for pair in value.items() if pair[1] is not None for part in pair]
    return [_item_text(item) for item in value]


def _repeated(name: str, value: Any) -> Pairs:
    if isinstance(value, list):
        return [(name, _item_text(item)) for item in value]
    return [] if value is None else [(name, as_plain_text(value))]


def _item_text(item: Any) -> str:
    if item is None:
        raise BadValue.at((), "a list that is sent as text cannot hold a null")
    return as_plain_text(item)


def _joined(parts: list[str], delimiter: str) -> str:
    if any(delimiter in part for part in parts):
        why = f"an item holds {delimiter!r}, which the service would take for the end of that item"
        raise BadValue.at((), why)
    return delimiter.join(parts)


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Spell nested values as `name[key][0]=text`."""
    if isinstance(value, dict):
        for key, item in value.items():
            if "[" in key or "]" in key:
                raise BadValue.at((key,), "a name that is sent in brackets cannot hold one")
            yield from _bracketed(f"{name}[{key}]", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _bracketed(f"{name}[{index}]", item)
    elif value is not None:
        yield name, as_plain_text(value)
