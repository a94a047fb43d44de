"""Making up an operation's arguments from the input schema that Agora gives it."""

import base64
import functools
import math
import random
import re
import string
from collections import deque
from typing import Any

import hypothesis

from benchmarks.openapi.documents import look_up

SEED = 0
FORMATS = {
    "date": "2030-03-01",
    "date-time": "2030-03-01T12:00:00Z",
    "email": "ann@example.invalid",
    "uri": "https://example.invalid/a",
    "url": "https://example.invalid/a",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


class Generator:
    """Makes the required arguments of one operation.

    Args:
        schema: Agora's input schema.
        patterns: The pattern for each name that has one. Agora's schemas leave patterns out.
    """

    def __init__(self, schema: dict, patterns: dict[str, str]) -> None:
        self._schema = schema
        self._patterns = patterns
        self._random = random.Random(SEED)

    def arguments(self) -> dict[str, Any]:
        return self._object(self._schema)

    def _value(self, node: Any, name: str) -> Any:
        schema = self._flattened(node)
        if listed := [value for value in schema.get("enum", ()) if value is not None]:
            return self._random.choice(listed)
        if "const" in schema:
            return schema["const"]
        match _kind(schema):
            case "object":
                return self._object(schema) or self._one_text_field(schema)
            case "array":
                count = min(max(schema.get("minItems", 0), 1), schema.get("maxItems", 1_000))
                return [self._value(schema.get("items"), name) for _ in range(count)]
            case "integer" | "number":
                return self._number(schema)
            case "boolean":
                return self._random.choice([True, False])
            case "null":
                return None
        return self._text(schema, name)

    def _flattened(self, node: Any) -> dict:
        """Merge a schema with its reference, its `allOf`, and its first branch that is not null."""
        schema = dict(node) if isinstance(node, dict) else {}
        parts = list(schema.pop("allOf", ()))
        if "$ref" in schema:
            parts.append(look_up(self._schema, schema.pop("$ref")))
        parts += [each for each in schema.pop("anyOf", ()) if each != {"type": "null"}][:1]
        for part in map(self._flattened, parts):
            fields = dict(schema.get("properties", {}))
            for name, field in part.get("properties", {}).items():
                fields[name] = {"allOf": [fields[name], field]} if name in fields else field
            required = [*schema.get("required", ()), *part.get("required", ())]
            schema = {**part, **schema, "properties": fields, "required": required}
        return schema

    def _object(self, schema: dict) -> dict[str, Any]:
        fields = schema.get("properties", {})
        return {name: self._value(fields.get(name), name) for name in schema.get("required", ())}

    def _one_text_field(self, schema: dict) -> dict[str, Any]:
        """Fill an object that requires nothing, since an empty one cannot be spelt in a path."""
        for name, field in schema.get("properties", {}).items():
            if self._flattened(field).get("type") == "string":
                return {name: self._value(field, name)}
        return {}

    def _number(self, schema: dict) -> int:
        low = math.ceil(schema.get("minimum", schema.get("exclusiveMinimum", -1e9) + 1))
        high = math.floor(schema.get("maximum", schema.get("exclusiveMaximum", 1e9) - 1))
        return max(low, min(high, self._random.randint(1, 99)))

    def _text(self, schema: dict, name: str) -> str:
        if "contentEncoding" in schema:
            return base64.b64encode(b"a file").decode()
        if schema.get("format") in FORMATS:
            return FORMATS[schema["format"]]
        shortest = max(schema.get("minLength", 0), 1)
        longest = schema.get("maxLength", 1_000)
        length = max(shortest, min(longest, 8))
        word = "".join(self._random.choices(string.ascii_lowercase, k=length))
        pattern = self._patterns.get(name, "")
        if re.search(pattern, word):
            return word
        return self._random.choice(_matching(pattern, shortest, longest))


def patterns_in(document: dict, parts: list) -> dict[str, str]:
    """Return the pattern of each parameter and field of an operation. The outermost one wins."""
    patterns: dict[str, str] = {}
    followed = set()
    pending: deque[tuple[str, Any]] = deque([("body", parts)])
    while pending:
        name, node = pending.popleft()
        if isinstance(node, list):
            pending.extend((name, item) for item in node)
        elif isinstance(node, dict):
            if "in" in node:
                name = node.get("name", name)
            if isinstance(node.get("pattern"), str):
                patterns.setdefault(name, node["pattern"])
            if "$ref" in node and (name, node["$ref"]) not in followed:
                followed.add((name, node["$ref"]))
                pending.append((name, look_up(document, node["$ref"])))
            for key, value in node.items():
                is_fields = key == "properties" and isinstance(value, dict)
                pending.extend(value.items() if is_fields else [(name, value)])
    return patterns


def _kind(schema: dict) -> str:
    stated = schema.get("type")
    if isinstance(stated, list):
        return next((kind for kind in stated if kind != "null"), "null")
    if stated is None and (schema.get("properties") or schema.get("required")):
        return "object"
    return stated or ("array" if "items" in schema else "string")


@functools.cache
def _matching(pattern: str, shortest: int, longest: int) -> list[str]:
    """Return some texts that match a pattern. They are the same in every run."""
    visible = string.ascii_letters + string.digits + string.punctuation
    found = set()

    @hypothesis.seed(SEED)
    @hypothesis.settings(database=None, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(hypothesis.strategies.from_regex(pattern, fullmatch=True, alphabet=visible))
    def collect(text: str) -> None:
        hypothesis.assume(shortest <= len(text) <= longest)
        found.add(text)

    collect()
    return sorted(found, key=lambda text: (not text.isalnum(), len(text), text))[:20]
