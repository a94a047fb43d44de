"""Type hints for the nodes of a schema, and the models that they need."""

import builtins
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from agora import _json
from agora._cli.stubgen.docstrings import docstring
from agora._cli.stubgen.names import USED, Scope, class_name, field_name
from agora._schema.comparing.decimals import decimal_in
from agora._schema.json_schema.shapes import Shape, Shapes, kind_of
from agora._schema.json_schema.walk import Schema, resolve, subschemas

_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_FORMATS = {
    "date": "datetime.date",
    "date-time": "datetime.datetime",
    "time": "datetime.time",
    "duration": "datetime.timedelta",
    "uuid": "UUID",
}
# `bytes` travels in the URL-safe alphabet, so text in the standard one stays text.
_BASE64_TEXT = 'Annotated[str, Field(json_schema_extra={"contentEncoding": "base64"})]'
_UNCONSTRAINED = {"type", "title", "description", "default", "enum", "const", "examples"}
_NOT_FIELDS = {*USED, *dir(BaseModel), "model_config", "self"}
_MAX_DEPTH = 24
_MAX_HINT = 100_000


def literal(value: Any) -> str:
    """Write a JSON scalar as Python source."""
    text = repr(value)
    is_simple = isinstance(value, str) and "'" not in value and '"' not in value
    return f'"{text[1:-1]}"' if is_simple else text


def aliased(hint: str, name: str, wire_name: str) -> str:
    """Add an alias to a hint if the name in Python differs from the one on the wire."""
    return hint if name == wire_name else f"Annotated[{hint}, Field(alias={literal(wire_name)})]"


@dataclass
class Models:
    """The classes of one module. Equal schemas share one, so a result can be passed back."""

    scope: Scope
    names: dict[bytes, str] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)

    def claim(self, stem: str) -> str:
        name = class_name(stem)
        return self.scope.claim(f"{name}Model" if hasattr(builtins, name) else name, "")


class Hints:
    """Writes the hints for one schema, and adds the models that they need to `models`.

    The schema is a peer's, so its patterns are only ever compared as text.
    """

    def __init__(self, root: Schema, models: Models) -> None:
        self.shapes = Shapes(root)
        self._models = models
        self._hints: dict[int, str] = {}
        self._inside: set[int] = set()
        # A shape is a merged copy. The node that it came from has the model's own name and text.
        self._origins: dict[int, tuple[str, Schema]] = {}
        for path, node in subschemas(root):
            self.shapes.of(node)  # so that a bad one fails before any model is begun
            if "properties" in node:
                is_named = len(path) == 2 and path[0] in ("$defs", "definitions")
                self._origins[id(node["properties"])] = str(path[1]) if is_named else "", node

    def of(self, node: Any, place: str, depth: int = 0) -> str:
        """Return the hint for a node. `place` names a model that has no name of its own."""
        if id(node) in self._inside or depth > _MAX_DEPTH:  # only a class can refer to itself
            return "Any"
        if id(node) not in self._hints:
            self._inside.add(id(node))
            hint = self._union(self.shapes.of(node), place, depth + 1)
            self._inside.discard(id(node))
            self._hints[id(node)] = hint if len(hint) < _MAX_HINT else "Any"
        return self._hints[id(node)]

    def default(self, node: Any) -> str | None:
        """Return a node's default as source, if sending it is sure to be allowed."""
        if not isinstance(node, dict) or isinstance(value := node.get("default", []), list | dict):
            return None
        shapes = self.shapes.of(node)
        kind = kind_of(value)
        for shape in shapes:
            if value is None and shape.kind in ("null", "any"):
                return "None"
            fits = shape.kind == kind or (shape.kind, kind) == ("number", "integer")
            is_listed = shape.values is None or value in shape.values
            if (
                fits
                and is_listed
                and shape.node.keys() <= _UNCONSTRAINED
                and not decimal_in(shapes)
            ):
                return literal(int(value) if shape.kind == "integer" else value)
        return None

    def about(self, node: Any) -> str:
        """Return a node's description, with any default that the source cannot show."""
        if not isinstance(node, dict):
            return ""
        text = " ".join(node.get("description", "").split())
        if node.get("default") is not None and self.default(node) is None:
            text += f" Default: {_json.text_of(node['default'])[:200]}."
        return text.strip()

    def _union(self, shapes: list[Shape], place: str, depth: int) -> str:
        members = []
        values = []
        if decimal := decimal_in(shapes):
            members.append("Decimal")
        for shape in shapes:
            if shape in decimal:
                continue
            if shape.values and shape.kind in ("string", "integer", "boolean"):
                values += [literal(int(v) if isinstance(v, float) else v) for v in shape.values]
            else:
                members.append(self._member(shape, place, depth))
        if values:
            members.insert(0, f"Literal[{', '.join(dict.fromkeys(values))}]")
        if not members or "Any" in members:
            return "Any"
        return " | ".join(sorted(dict.fromkeys(members), key=lambda member: member == "None"))

    def _member(self, shape: Shape, place: str, depth: int) -> str:
        node = shape.node
        if shape.kind == "array":
            if not (fixed := node.get("prefixItems")):
                return f"list[{self.of(node.get('items', True), f'{place} item', depth)}]"
            if node.get("minItems") == node.get("maxItems") == len(fixed):
                return f"tuple[{', '.join(self.of(n, f'{place} item', depth) for n in fixed)}]"
            return "list[Any]"
        if shape.kind == "object":
            if shape.properties:
                return self._model(shape, place, depth)
            values = "patternProperties" in node or node.get("additionalProperties", True)
            return f"dict[str, {self.of(values, f'{place} value', depth)}]"
        if shape.kind == "string" and shape.format == "base64":
            return "bytes" if node.get("contentEncoding") == "base64url" else _BASE64_TEXT
        if shape.kind == "string":
            return _FORMATS.get(shape.format or "", "str")
        return _PLAIN.get(shape.kind, "Any")

    def _model(self, shape: Shape, place: str, depth: int) -> str:
        """Return the name of the class for an object, and write the class if it is new."""
        defined_as, origin = self._origins.get(id(shape.properties), ("", shape.node))
        key = self._identity(shape, origin.get("title") or defined_as)
        if key not in self._models.names:
            name = self._models.claim(origin.get("title") or defined_as or place)
            self._models.names[key] = name
            outer = self._inside
            self._inside = set()
            source = self._class(name, shape, origin.get("description", ""), depth)
            self._inside = outer
            self._models.sources.append(source)
        return self._models.names[key]

    def _identity(self, shape: Shape, name: str) -> bytes:
        """Return a key that is equal for objects that can share one class."""
        referred: dict[str, Any] = {}
        pending: list[Any] = [{"properties": shape.properties}]
        while pending:
            for _, node in subschemas(pending.pop()):
                if (ref := node.get("$ref")) and ref not in referred:
                    referred[ref] = resolve(self.shapes.root, ref)
                    pending.append(referred[ref])
        return _json.dumps([name, shape.properties, shape.required, _extra(shape), referred])

    def _class(self, name: str, shape: Shape, description: str, depth: int) -> str:
        fields = {key: node for key, node in shape.properties.items() if self.shapes.of(node)}
        names = Scope(_NOT_FIELDS).claim_all(fields, field_name)
        settings = [f'extra="{extra}"'] if (extra := _extra(shape)) else []
        if any(wire_name != own for wire_name, own in names.items()):
            settings.append("validate_by_name=True")
        if any(own.startswith("model_") for own in names.values()):
            settings.append("protected_namespaces=()")
        lines = []
        for wire_name, node in fields.items():
            hint = self.of(node, f"{name} {wire_name}", depth)
            is_required = wire_name in shape.required
            default = None if is_required else self.default(node)
            if not is_required and default is None:
                hint = f"Omittable[{hint}]"
                default = "None"
            line = f"    {names[wire_name]}: {aliased(hint, names[wire_name], wire_name)}"
            lines += [f"{line} = {default}" if default else line, *docstring(self.about(node))]
        config = [f"    model_config = ConfigDict({', '.join(settings)})"] if settings else []
        parts = ["\n".join(part) for part in (docstring(description), config, lines) if part]
        return f"class {name}(BaseModel):\n" + ("\n\n".join(parts) or "    pass")


def is_open(shape: Shape) -> bool:
    """Say whether an object asks for, or expressly allows, fields that it does not describe."""
    return (
        shape.node.get("additionalProperties", False) is not False
        or "patternProperties" in shape.node
        or not set(shape.required) <= shape.properties.keys()
    )


def _extra(shape: Shape) -> str | None:
    if is_open(shape):
        return "allow"
    return "forbid" if "additionalProperties" in shape.node else None
