"""Strict JSON: bounded depth, finite numbers, and errors that say where the fault is."""

import json
import math
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import pydantic_core

from agora._errors import printable

#: The keys and indexes that lead from the top of a value to one of its parts.
KeyPath = tuple[str | int, ...]

#: How many of a value's faults one error lists.
MAX_PROBLEMS = 10


class BadValue(Exception):
    """A value is not JSON, or breaks a schema. Callers turn this into a coded error."""

    def __init__(self, problems: Iterable[tuple[KeyPath, str]]) -> None:
        self.problems = list(problems)
        super().__init__(
            "; ".join(f"{place(path)}: {why}" if path else why for path, why in self.problems)
        )

    @classmethod
    def at(cls, path: KeyPath, why: str) -> "BadValue":
        """Make the error for a single fault."""
        return cls([(path, why)])

    @property
    def details(self) -> list[dict[str, Any]]:
        """The faults as the `details` of a coded error."""
        return [{"path": list(path), "message": why} for path, why in self.problems]

    def inside(self, key: str | int) -> "BadValue":
        """Return the same faults, as seen from what holds this value under `key`."""
        return BadValue(((key, *path), why) for path, why in self.problems)


class TooComplex(BadValue):
    """A value is nested too deeply, or takes too much work to check."""


def place(path: KeyPath) -> str:
    """Spell a path as Python would: `orders[2].price`."""
    parts = (f"[{key}]" if isinstance(key, int) else f".{printable(key, 80)}" for key in path)
    return "".join(parts).removeprefix(".")


def loads(text: bytes | str) -> Any:
    """Parse JSON text. Raises BadValue."""
    try:
        return pydantic_core.from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:  # TypeError: a str with a lone surrogate
        if "recursion limit" in str(error):
            raise TooComplex.at((), "the JSON is nested more than 200 levels deep") from None
        raise BadValue.at((), f"not valid JSON ({error})") from None


def dumps(value: Any) -> bytes:
    """Write a value as compact JSON in UTF-8, with bytes as base64. Raises BadValue."""
    try:
        text = pydantic_core.to_json(
            value, bytes_mode="base64", inf_nan_mode="constants", fallback=plain_value
        )
    except ValueError as error:
        raise BadValue.at((), f"cannot be written as JSON ({printable(error)})") from None
    refuse_non_finite(text)
    return text


def plain_value(value: Any) -> Any:
    """Return a NumPy scalar or array as Python's own values. Raises ValueError for anything else.

    pydantic calls this for each value whose type it does not know.
    """
    bases = {(base.__module__, base.__name__) for base in type(value).__mro__}
    is_numpy = not bases.isdisjoint({("numpy", "generic"), ("numpy", "ndarray")})
    if is_numpy:
        # Python has no type for nanoseconds, so NumPy would give a bare count of them.
        is_time = value.dtype.kind in "mM"
        plain = value.tolist()
        is_count = is_time and any(isinstance(item, int) for item in value.ravel().tolist())
        if not is_count and type(plain) is not type(value):
            return plain
    raise ValueError(f"the type {type(value).__name__} has no JSON form")


def text_of(value: Any) -> str:
    """Write a value as `dumps` does, but return a string."""
    return dumps(value).decode()


def plain_copy(value: Any) -> Any:
    """Return what a value becomes once it is written as JSON and parsed again."""
    return loads(dumps(value))


def refuse_non_finite(text: bytes) -> None:
    """Raise BadValue, with its path, if JSON text that we wrote holds NaN or an infinity."""
    if b"NaN" in text or b"Infinity" in text:  # perhaps only inside a string
        try:
            value = pydantic_core.from_json(text)
        except ValueError:
            value = loads(text)
        require_finite(value)


def require_finite(value: Any, path: KeyPath = ()) -> None:
    """Raise BadValue, with its path, if a Python value holds NaN or an infinity."""
    if isinstance(value, float):
        if not math.isfinite(value):
            raise BadValue.at(path, f"{value} is not a JSON number")
    elif isinstance(value, Mapping):
        for key, item in value.items():
            require_finite(item, (*path, str(key)))
    elif isinstance(value, list | tuple | set | frozenset | deque):
        for index, item in enumerate(value):
            require_finite(item, (*path, index))


def identity(value: Any) -> Any:
    """Return a hashable key under JSON's equality, where 1 is 1.0 but is not true.

    A number is keyed by its text, whose hash a peer cannot predict and so cannot make collide.
    """
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    if isinstance(value, bool):
        return (bool, value)
    if isinstance(value, float) and not value.is_integer():
        return (float, value.hex())
    if isinstance(value, int | float):
        return (int, hex(int(value)))
    return value


def decode_file(content: bytes | str) -> str:
    """Decode text as editors and shells save it: UTF-8, 16 or 32, with or without a BOM."""
    if isinstance(content, str):
        return content.removeprefix("\ufeff")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise BadValue.at((), f"not UTF-8 text (byte {error.start}); save it as UTF-8") from None


def loads_file(content: bytes | str) -> Any:
    """Parse the content of a JSON file that a user saved. Raises BadValue."""
    return loads(decode_file(content))
