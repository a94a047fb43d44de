"""A document's YAML, read as JSON data within fixed bounds, and written so that it is also JSON."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from agora._errors import printable
from agora._json import BadValue, TooComplex

MAX_DEPTH = 64
MAX_VALUES = 200_000
#: YAML's own bound, which counts the quotes and escapes.
MAX_KEY_CHARS = 1024

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,400}").fullmatch
_NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?").fullmatch
_PAIR = re.compile(r"\\\\|\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_NOT_PLAIN = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|(?<=-)-(?=-)")


def write_value(value: Any) -> str:
    """Write data as one line with no `---`, which JSON, YAML 1.1 and YAML 1.2 all read alike."""
    if isinstance(value, dict):
        pairs = (f"{_write_key(key)}: {write_value(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(write_value, value)) + "]"
    text = json.dumps(value, ensure_ascii=False)
    if isinstance(value, float) and "." not in text:  # YAML 1.1 reads 1e-07 as text
        return text.replace("e", ".0e")
    return _NOT_PLAIN.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _write_key(key: str) -> str:
    if len(text := write_value(key)) > MAX_KEY_CHARS:
        raise BadValue.at(
            (),
            f"the name {printable(key, 40)} takes {len(text):,} characters in quotes, "
            f"and YAML allows a key {MAX_KEY_CHARS:,}",
        )
    return text


def read_yaml(text: str, max_values: int = MAX_VALUES) -> tuple[Any, int]:
    """Read YAML by the core rules of 1.2. Return its data and its size with aliases expanded."""
    try:
        try:
            return _read(text, max_values)
        except yaml.YAMLError:
            # JSON writers escape an emoji as a surrogate pair, which libyaml refuses. It is not
            # rewritten at first, since outside double quotes the same characters are plain text.
            if (joined := _PAIR.sub(_as_one_escape, text)) == text:
                raise
            return _read(joined, max_values)
    except (yaml.YAMLError, ValueError) as error:
        why = " ".join(str(error).split())
        hint = ". It has no-break spaces, which YAML reads as text" if "\xa0" in text else ""
        raise BadValue.at((), f"it is not valid YAML ({printable(why, 300)}){hint}") from None


def _read(text: str, max_values: int) -> tuple[Any, int]:
    reader = _Reader(yaml.parse(text, _Loader), max_values)
    return reader.document(), reader.size


def _as_one_escape(match: re.Match[str]) -> str:
    if not match[1]:  # an escaped backslash
        return match[0]
    return f"\\U{ord(bytes.fromhex(match[1] + match[2]).decode('utf-16-be')):08x}"


class _Reader:
    """Builds JSON data from a parser's events.

    PyYAML's own loader would follow YAML 1.1, where `no` is false and `2024-01-01` is a date. It
    would also let a few aliases stand for billions of values, so here each alias counts in full.
    """

    def __init__(self, events: Iterator[Any], max_values: int) -> None:
        self._max_values = max_values
        self._events = events
        #: For each anchor: its value, that value's size, and how many levels it spans.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self.size = 0
        self._deepest = 0

    def document(self) -> Any:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                return self._value(event, 0)
        return None

    def _count(self, size: int, depth: int) -> None:
        self.size += size
        self._deepest = max(self._deepest, depth)
        if self.size > self._max_values or depth > MAX_DEPTH:
            raise TooComplex.at(
                (), f"its YAML is over {self._max_values:,} values or {MAX_DEPTH} levels deep"
            )

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise BadValue.at((), "its YAML has an alias to itself, or to nothing")
            value, size, height = self._anchors[event.anchor]
            self._count(size, depth + height)
            return value
        before = self.size
        outer = self._deepest
        self._deepest = depth
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // 32, depth)
            value = _scalar(event)
        else:
            self._count(1, depth)
            value = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = (value, self.size - before, self._deepest - depth)
        self._deepest = max(outer, self._deepest)
        return value

    def _collection(self, start: Any, depth: int) -> Any:
        is_map = isinstance(start, yaml.MappingStartEvent)
        items: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            value = self._value(event, depth + 1)
            if is_map and len(items) % 2 == 0:
                value = getattr(event, "value", value)  # a key is text, even `1` or `null`
                if not isinstance(value, str):
                    raise BadValue.at((), "its YAML has a key that is not text")
            items.append(value)
        if not is_map:
            return items
        mapping = dict(zip(items[::2], items[1::2], strict=False))
        merged = mapping.get("<<")
        bases: list[Any] = merged if isinstance(merged, list) else [merged]
        if start.flow_style or not all(isinstance(base, dict) for base in bases):
            return mapping
        del mapping["<<"]
        return {key: value for part in (*reversed(bases), mapping) for key, value in part.items()}


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER(text):
        return int(text)
    return float(text) if _NUMBER(text) and math.isfinite(float(text)) else text
