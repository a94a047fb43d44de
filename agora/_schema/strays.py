"""Fields written outside "properties", which JSON Schema takes for annotations and ignores."""

import copy
from collections.abc import Iterator
from typing import Any

from agora._json import BadValue, Path
from agora._schema.keywords import KEYWORDS, KINDS
from agora._schema.walk import Schema, subschemas

# Keywords of JSON Schema, its draft 7 and OpenAPI whose values no rule of ours checks.
_UNCHECKED = {
    *("const", "default", "contentSchema", "additionalItems", "dependencies"),
    *("example", "discriminator", "externalDocs"),
}
_MARKS = {"$ref", "enum", "const", "anyOf", "oneOf", "allOf", "properties", "items"}


def refuse_strays(schema: Schema) -> None:
    for path, _, key in _strays(schema):
        raise BadValue.at(
            (*path, key),
            'this is no keyword, so it would check nothing. Fields go under "properties", '
            'as in {"properties": {"city": {"type": "string"}}}',
        )


def without_strays(schema: Schema) -> Schema:
    """It allows the same values."""
    schema = copy.deepcopy(schema)
    for _, node, key in list(_strays(schema)):
        del node[key]
    return schema


def _strays(schema: Schema) -> Iterator[tuple[Path, Schema, str]]:
    nodes = list(subschemas(schema))
    referred = {step for _, node in nodes for step in str(node.get("$ref", "")).split("/")}
    for path, node in nodes:
        if "object" not in node.get("type", "object"):
            continue
        for key, value in node.items():
            if key in KEYWORDS or key in _UNCHECKED or key in referred:
                continue
            if key.startswith(("x-", "$")):
                continue
            if _is_schema(value) or ("properties" not in node and _suggests_fields(value)):
                yield path, node, key


def _is_schema(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    kinds = value["type"] if isinstance(value.get("type"), list) else [value.get("type")]
    return any(kind in KINDS for kind in kinds) or not _MARKS.isdisjoint(value)


def _suggests_fields(value: Any) -> bool:
    """A type's bare name, a field with no type, or a misspelt "properties"."""
    if not isinstance(value, dict):
        return value in KINDS
    return bool(value) and (
        value.keys() <= KEYWORDS - {"type"} or all(map(_is_schema, value.values()))
    )
