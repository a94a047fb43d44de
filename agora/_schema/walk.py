"""Moving about in a JSON Schema."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from agora._json import BadValue

Schema = dict[str, Any]

_ONE = (
    *("items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "contains"),
    *("propertyNames", "not", "if", "then", "else"),
)
_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_MAP = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def transform(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """Copy a schema, passing each subschema through `change`, parents first."""
    if not isinstance(schema, dict):
        return schema
    copy = change(dict(schema))
    for key, child in copy.items():
        if key in _ONE:
            copy[key] = transform(child, change)
        elif key in _LIST and isinstance(child, list):
            copy[key] = [transform(item, change) for item in child]
        elif key in _MAP and isinstance(child, dict):
            copy[key] = {name: transform(item, change) for name, item in child.items()}
    return copy


def resolve(root: Schema, ref: str) -> Any:
    """Follow a `$ref` inside its own schema. Nothing is ever fetched."""
    if ref != "#" and not ref.startswith("#/"):
        raise BadValue.at((), f"$ref {ref[:80]!r} must point inside the schema, as '#/$defs/Name'")
    node: Any = root
    try:
        for step in unquote(ref).split("/")[1:]:
            key = step.replace("~1", "/").replace("~0", "~")
            node = node[int(key)] if isinstance(node, list) else node[key]
    except (LookupError, TypeError, ValueError):
        node = None
    if not isinstance(node, dict | bool):
        raise BadValue.at((), f"$ref {ref[:80]!r} points at no schema")
    return node


def subschemas(schema: Any) -> Iterator[Schema]:
    found: list[Schema] = []

    def note(node: Schema) -> Schema:
        found.append(node)
        return node

    transform(schema, note)
    return iter(found)


def without_patterns(schema: Schema) -> Schema:
    """A peer's schema with no regular expression left to run, allowing all that it allowed.

    The peer checks its own patterns on arrival; here one could only cost us time and memory.
    """
    if not any("pattern" in node or "patternProperties" in node for node in subschemas(schema)):
        return schema

    def loosen(node: Schema) -> Schema:
        if node.pop("patternProperties", None) is not None:
            node["additionalProperties"] = True
        if "oneOf" in node:
            node["anyOf"] = node.pop("oneOf")
        for key in ("pattern", "not", "if", "maxContains", "unevaluatedProperties"):
            node.pop(key, None)
        return node

    loosened: Schema = transform(schema, loosen)
    return loosened
