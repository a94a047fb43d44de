"""Reading a JSON Schema as a short list of plain alternatives, for comparing and describing it.

JSON Schema has many ways to say one thing: `$ref`, `allOf`, `anyOf`, `oneOf`, a list of types, an
`enum` of mixed values. `Shapes.of` expands all of them into a flat list of *shapes*, each of which
has a single JSON type. So `{"type": ["string", "null"]}` and an `anyOf` of those two read alike.

Only the top level is expanded. The fields and items of a shape are still schemas, which the caller
expands in turn, so a recursive schema is no problem. The reading is approximate: where the parts of
an `allOf` set the same keyword, one of them wins. It is never used to check a value.
"""

import dataclasses
from typing import Any

from agora._errors import printable
from agora._json import TooComplex, text_of
from agora._schema.json_schema.walk import Schema, resolve

_MAX_EXPANSIONS = 200_000
_MAX_DEPTH = 50
_KINDS = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}


def kind_of(value: Any) -> str:
    """Return the JSON Schema type of a JSON value. As in JSON Schema, 2.0 is an integer."""
    if isinstance(value, float) and value.is_integer():
        return "integer"
    return "null" if value is None else _KINDS.get(type(value), "object")


def record(fields: dict[str, Any]) -> Schema:
    """Return the schema of an object that has exactly these fields."""
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


@dataclasses.dataclass(eq=False)
class Shape:
    """One alternative of a schema, with a single JSON type or "any"."""

    kind: str
    node: Schema = dataclasses.field(default_factory=dict)
    #: The only values allowed, if the schema lists them with `enum` or `const`.
    values: list[Any] | None = None

    @property
    def properties(self) -> dict[str, Any]:
        found: dict[str, Any] = self.node.get("properties", {})
        return found

    @property
    def required(self) -> list[str]:
        found: list[str] = self.node.get("required", [])
        return found

    @property
    def format(self) -> str | None:
        if self.kind == "null":  # as in {"type": ["string", "null"], "format": "date"}
            return None
        found: str | None = self.node.get("contentEncoding") or self.node.get("format")
        return "base64" if found == "base64url" else found

    def field(self, name: str) -> Any:
        """Return the schema that an object gives to the field of that name."""
        return self.properties.get(name, self.node.get("additionalProperties", True))

    def item(self, index: int) -> Any:
        """Return the schema of one item of an array."""
        prefix = self.node.get("prefixItems", ())
        return prefix[index] if index < len(prefix) else self.node.get("items", True)

    def __str__(self) -> str:
        if self.values is not None:
            return printable(" | ".join(map(text_of, self.values)), 120)
        return printable(f"{self.kind} ({self.format})" if self.format else self.kind, 120)


class Shapes:
    """Expands the subschemas of one well-formed schema into shapes, and describes them."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        # By the subschema's id. Each entry holds its subschema, so that the id is not reused.
        self._known: dict[int, tuple[Any, list[Shape]]] = {}
        self._expansions = 0

    def of(self, node: Any) -> list[Shape]:
        """Return the alternatives that a subschema allows. Raises TooComplex."""
        if id(node) not in self._known:
            self._known[id(node)] = (node, self._expand(node, 0))
        return self._known[id(node)][1]

    def description(self, node: Any) -> str:
        """Return the first description that a subschema's alternatives have, on one line."""
        texts = (shape.node.get("description", "") for shape in self.of(node))
        return " ".join(next(filter(None, texts), "").split())

    def describe(self, node: Any, depth: int = 2) -> str:
        """Return a type in a few words: `array of string`, `{id: integer}`, `string | null`."""
        words = []
        for shape in self.of(node):
            if depth and shape.kind == "array" and "items" in shape.node:
                inner = self.describe(shape.node["items"], depth - 1)
                words.append(f"array of ({inner})" if " | " in inner else f"array of {inner}")
            elif depth and shape.kind == "object" and shape.properties:
                words.append("{" + self.describe_fields(shape, depth - 1) + "}")
            else:
                words.append(str(shape))
        return printable(" | ".join(dict.fromkeys(words)) or "nothing", 400)

    def describe_fields(self, shape: Shape, depth: int = 1) -> str:
        """Return an object's first fields as `id: integer, note?: string`."""
        fields = []
        for name, node in list(shape.properties.items())[:50]:
            optional = "" if name in shape.required else "?"
            fields.append(f"{printable(name, 80)}{optional}: {self.describe(node, depth)}")
        return ", ".join(fields)

    def _expand(self, node: Any, depth: int) -> list[Shape]:
        self._expansions += 1
        if depth > _MAX_DEPTH or self._expansions > _MAX_EXPANSIONS:
            raise TooComplex.at((), "the schema has too many alternatives, or refers to itself")
        if isinstance(node, bool):
            return [Shape("any")] if node else []
        rest = dict(node)
        if "$ref" in rest:
            return self._expand(_merge(resolve(self.root, rest.pop("$ref")), rest), depth + 1)
        if "allOf" in rest:
            first, *others = rest.pop("allOf")
            self._expansions += len(others)
            merged = _merge(first, rest)
            if others and merged is not False:
                return [
                    shape
                    for part in self._expand(merged, depth + 1)
                    for shape in self._expand({**part.node, "allOf": others}, depth + 1)
                ]
            return self._expand(merged, depth + 1)
        for key in ("anyOf", "oneOf"):
            if key in rest:
                branches = rest.pop(key)
                return [
                    shape
                    for branch in branches
                    for shape in self._expand(_merge(branch, rest), depth + 1)
                ]
        return _by_kind(rest)


def _merge(base: Any, extra: Schema) -> Any:
    """Combine a subschema with the keywords beside it. It wins a clash, except in description."""
    if isinstance(base, bool):
        return extra if base else False
    merged = {**extra, **base}
    if "description" in extra:
        merged["description"] = extra["description"]
    if "properties" in base and "properties" in extra:
        merged["properties"] = {**extra["properties"], **base["properties"]}
    if "required" in base and "required" in extra:
        merged["required"] = list(dict.fromkeys(base["required"] + extra["required"]))
    return merged


def _by_kind(node: Schema) -> list[Shape]:
    """Split a schema that has no references or unions into one shape for each JSON type."""
    kinds = _kinds(node)
    values = [node["const"]] if "const" in node else node.get("enum")
    if values is None:
        return [Shape(kind, node) for kind in kinds]
    grouped: dict[str, list[Any]] = {}
    for value in values:
        grouped.setdefault(kind_of(value), []).append(value)
    # Some authors put the enum of an array's items on the array itself.
    if "type" in node and kinds == ["array"] and "array" not in grouped:
        return [Shape("array", node)]
    return [Shape(kind, node, group) for kind, group in grouped.items()]


def _kinds(node: Schema) -> list[str]:
    """Return the JSON types that a schema states, or else the one that its keywords imply."""
    stated = node.get("type")
    if stated is not None:
        return [stated] if isinstance(stated, str) else stated
    if "properties" in node:
        return ["object"]
    if "items" in node:
        return ["array"]
    return ["any"]
