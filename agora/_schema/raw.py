"""JSON Schemas as people write them: tidied, then used to check values.

jsonschema is slow to import, so the checker loads only once a written schema appears.
"""

from collections.abc import Mapping
from typing import Any

from pydantic_core import SchemaSerializer

from agora import _json
from agora._errors import SchemaError
from agora._json import BadValue
from agora._schema.walk import Schema, transform

_ANY = SchemaSerializer({"type": "any"})


def _modernise(node: Schema) -> Schema:
    for key in ("$schema", "$id"):
        node.pop(key, None)
    if isinstance(node.get("items"), list):  # the tuple form of draft 7
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    return node


def tidy(schema: Any, name: str) -> Schema:
    """Check a written schema and return it as JSON Schema 2020-12.

    Raises:
        SchemaError: It is not a schema, or `name` is "input_schema" and it is not for an object.
    """
    from agora._schema.checker import check_schema

    if not isinstance(schema, Mapping):
        raise SchemaError(f"{name} must be a JSON Schema as a dict, not {type(schema).__name__}.")
    try:
        tidied: Schema = transform(_json.loads(_json.dumps(dict(schema))), _modernise)
        check_schema(tidied)
    except BadValue as error:
        raise SchemaError(f"{name} is not a valid JSON Schema: {error}.") from None
    if "type" not in tidied and (name == "input_schema" or "properties" in tidied):
        tidied = {"type": "object", **tidied}
    if name == "input_schema" and "object" not in tidied["type"]:
        raise SchemaError(
            f"input_schema must describe an object of named arguments, not {tidied['type']!r}."
        )
    return tidied


class RawCodec:
    """Checks JSON values against a written schema."""

    def __init__(self, schema: Schema) -> None:
        from agora._schema.checker import Checker

        self.schema = schema
        self._checker = Checker(schema)

    def encode(self, value: Any) -> bytes:
        text = _json.dumps(value)
        if b"null" in text:  # a model's own serializer writes null for NaN
            _json.require_finite(_ANY.to_python(value, warnings=False))
        self._checker.check(_json.loads(text), len(text))
        return text

    def decode(self, data: Any) -> Any:
        self._checker.check(data, len(_json.dumps(data)))
        return data
