"""Schemas and tool names cut down to what model servers accept. The full ones are checked here."""

import re
from collections.abc import Iterable
from typing import Any

from agora._schema.shapes import Shape, Shapes
from agora._schema.walk import Schema, subschemas

_MAX_NODES = 2000
_MAX_DEPTH = 10


def reduced(schema: Schema) -> Schema:
    """The schema with references inlined, and with only types, fields, items and enums."""
    return _Reducer(Shapes(schema)).node(schema, 0)


class _Reducer:
    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self._left = _MAX_NODES

    def node(self, node: Any, depth: int) -> Schema:
        self._left -= 1
        if depth > _MAX_DEPTH or self._left < 0:
            return {}
        options = [self._shape(shape, depth) for shape in self._shapes.of(node)]
        return options[0] if len(options) == 1 else {"anyOf": options} if options else {}

    def _shape(self, shape: Shape, depth: int) -> Schema:
        out: Schema = {} if shape.kind == "any" else {"type": shape.kind}
        notes = [shape.node.get("description"), shape.format and f"Format: {shape.format}."]
        if text := " ".join(filter(None, notes)):
            out["description"] = text
        if shape.values is not None:
            out["enum"] = shape.values
        elif shape.kind == "array":
            positions = shape.node.get("prefixItems")
            items = {"anyOf": positions} if positions else shape.node.get("items", True)
            out["items"] = self.node(items, depth + 1)
        elif shape.kind == "object":
            out["properties"] = {k: self.node(v, depth + 1) for k, v in shape.properties.items()}
            out["required"] = [name for name in shape.required if name in shape.properties]
            extra = shape.node.get("additionalProperties", not shape.properties)
            out["additionalProperties"] = (
                extra if isinstance(extra, bool) else self.node(extra, depth + 1)
            )
        return out


def is_strict(schema: Schema) -> bool:
    """Whether a reduced schema is within the subset that OpenAI's `strict` mode takes."""
    return schema.get("type") == "object" and all(
        ("type" in node or "anyOf" in node)
        and not node.get("additionalProperties")
        and len(node.get("required", ())) == len(node.get("properties", ()))
        for _, node in subschemas(schema)
    )


def safe_names(names: Iterable[str]) -> dict[str, str]:
    """For each tool name, a distinct one made of letters, digits, `_` and `-`."""
    names = list(names)
    chosen = {name: name for name in names if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)}
    for name in names:
        stem = candidate = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:58]
        number = 1
        while name not in chosen and candidate in chosen.values():
            number += 1
            candidate = f"{stem}_{number}"
        chosen.setdefault(name, candidate)
    return chosen
