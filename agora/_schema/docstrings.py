"""What a Google, NumPy or reST docstring says about a function."""

import ast
import datetime
import decimal
import inspect
import re
import typing
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import docstring_parser
from docstring_parser import DocstringStyle

_GOOGLE_TITLES = re.compile(
    r"^(Args|Arguments|Parameters|Params|Keyword Arg(?:ument)?s|Returns?|Raises):[ \t]*(.*)$",
    re.MULTILINE,
)
_PLAIN_WORDS = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "dictionary": dict,
    "array": list,
    "any": Any,
    "Decimal": decimal.Decimal,
    "UUID": uuid.UUID,
    **{name: getattr(datetime, name) for name in ("date", "datetime", "time", "timedelta")},
    **{name: getattr(typing, name) for name in typing.__all__},
    **{kind.__name__: kind for kind in (str, int, float, bool, bytes, list, dict, set, tuple)},
    "frozenset": frozenset,
    "object": Any,
}
_TYPE_SYNTAX = (
    *(ast.Expression, ast.Name, ast.Attribute, ast.Subscript, ast.Tuple, ast.Constant),
    *(ast.BinOp, ast.BitOr, ast.UnaryOp, ast.USub, ast.Load),
)


@dataclass(frozen=True)
class Entry:
    """One parameter, or the result."""

    description: str = ""
    type_text: str = ""


@dataclass(frozen=True)
class Docs:
    description: str = ""
    parameters: Mapping[str, Entry] = field(default_factory=dict)
    result: Entry = Entry()


def read_docstring(docstring: str | None) -> Docs:
    if not docstring or not docstring.strip():
        return Docs()
    text = _regular(docstring)
    readings = []
    for style in (DocstringStyle.GOOGLE, DocstringStyle.NUMPYDOC, DocstringStyle.REST):
        try:
            # The parser cleans the text again; the blank line keeps the first line's indent.
            readings.append(docstring_parser.parse("\n" + text, style))
        except (docstring_parser.ParseError, IndexError):
            continue
    if not readings:
        return Docs(text)
    parsed = max(readings, key=lambda reading: len(reading.meta))
    gap = "\n\n" if parsed.blank_after_short_description else "\n"
    results = [_entry(r.description, r.type_name or r.return_name) for r in parsed.many_returns]
    return Docs(
        gap.join(filter(None, (parsed.short_description, parsed.long_description))).strip(),
        {
            name.strip(): _entry(item.description, item.type_name)
            for item in parsed.params
            for name in item.arg_name.split(",")
        },
        _as_one(results),
    )


def _as_one(results: list[Entry]) -> Entry:
    """NumPy style lists the parts of a tuple one by one."""
    if len(results) < 2:
        return results[0] if results else Entry()
    types = ", ".join(result.type_text for result in results)
    return Entry(" ".join(result.description for result in results), f"tuple[{types}]")


def _entry(description: str | None, type_text: str | None) -> Entry:
    return Entry(" ".join((description or "").split()), (type_text or "").strip())


def _regular(docstring: str) -> str:
    """Bring the Google forms that the parser misses to the one that it reads."""
    text = inspect.cleandoc(docstring)
    first, _, rest = text.partition("\n")
    if _GOOGLE_TITLES.match(first) and rest and not rest[0].isspace():
        # A title on the opening line: cleaning took the indent from the lines under it.
        lines = (line if _GOOGLE_TITLES.match(line) else "    " + line for line in rest.split("\n"))
        text = "\n".join([first, *lines])

    def title(match: re.Match[str]) -> str:
        name = {"Return": "Returns", "Returns": "Returns", "Raises": "Raises"}.get(match[1], "Args")
        return f"{name}:\n    {match[2]}" if match[2] else f"{name}:"

    text = re.sub(r"^Args:\n\s+None\.?$", "", _GOOGLE_TITLES.sub(title, text), flags=re.MULTILINE)
    # The parser takes a result's type only when it has no space in it.
    return re.sub(
        r"^(Returns:\n\s+)([\w.]+(?:\[.*?\])?(?: *\| *[\w.]+(?:\[.*?\])?)*):",
        lambda match: match[1] + match[2].replace(", ", ",").replace(" | ", "|") + ":",
        text,
        flags=re.MULTILINE,
    )


def read_type(text: str, namespace: Mapping[str, Any]) -> Any:
    """The type that a docstring names. Raises ValueError if it names none."""
    source = re.sub(r":\w+:|[`~]|,\s*(optional|default\b.*)$", "", text).strip()
    if "Literal" not in source and re.match(r"(list|set|tuple|dict)\(", source):  # as Sphinx has it
        source = source.replace("(", "[").replace(")", "]")
    source = re.sub(r"^\{(.*)\}$", r"Literal[\1]", source)
    while (nested := re.sub(r"\b(list|set|array) of ([\w.\[\]]+)$", r"\1[\2]", source)) != source:
        source = nested
    if "Literal" not in source:
        source = source.replace(" or ", " | ")
    try:
        tree = ast.parse(source, mode="eval")
        if not all(isinstance(node, _TYPE_SYNTAX) for node in ast.walk(tree)):
            raise ValueError(text)
        names = {**_PLAIN_WORDS, **namespace}
        if names["datetime"] is datetime and "datetime." not in source:
            names["datetime"] = datetime.datetime
        found = eval(compile(tree, "<docstring>", "eval"), {"__builtins__": {}}, names)
    except (SyntaxError, NameError, AttributeError, TypeError) as error:
        raise ValueError(text) from error
    if found is None:
        return type(None)
    if not (isinstance(found, type) or typing.get_origin(found) or found is Any):
        raise ValueError(text)
    return found
