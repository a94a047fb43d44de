"""Generating the JSON Schema that we publish for a Python type.

A task is named by the hash of its document, which holds this schema. So the output must be the same
in every process, and any change to it makes the bindings that users have stored stale.
"""

from typing import Any

import pydantic_core
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from agora._json import dumps
from agora._schema.codecs.core.nodes import Node, fields_of, has_own_format, is_flag_enum, nodes
from agora._schema.comparing.decimals import DECIMAL_PATTERN
from agora._schema.comparing.names import ALIASES

_JSON_TYPES = {"int": "integer", "float": "number", "str": "string"}


def default_as_json(value: Any) -> Any:
    """Return a default as JSON, alike in every process. Raises ValueError if it is not JSON."""
    plain = pydantic_core.to_jsonable_python(_in_order(value), bytes_mode="base64")
    pydantic_core.from_json(pydantic_core.to_json(plain), allow_inf_nan=False)
    return plain


def _in_order(value: Any) -> Any:
    """Return a value with each of its sets turned into a sorted list."""
    if isinstance(value, set | frozenset):  # their order changes with the hash seed
        return sorted(map(_in_order, value), key=repr)
    if isinstance(value, list | tuple):
        return [_in_order(item) for item in value]
    if isinstance(value, dict):
        return {key: _in_order(item) for key, item in value.items()}
    if hasattr(value, "model_dump"):
        return _in_order(value.model_dump(by_alias=True))
    return value


class Emitter(GenerateJsonSchema):
    """pydantic's schema generator, changed to describe exactly what our codecs read and write."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012
    #: Whether fields list their other names. Only a type that uses `AliasChoices` does.
    lists_aliases = False

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def encode_default(self, dft: Any) -> Any:
        try:
            return default_as_json(dft)
        except ValueError as error:
            raise pydantic_core.PydanticSerializationError(str(error)) from None

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        emitted = super().generate_inner(schema)
        if has_own_format(schema):
            written = _JSON_TYPES[schema["serialization"]["return_schema"]["type"]]
            return {"anyOf": [emitted, {"type": written}]}
        return emitted

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        return self._with_aliases(super().model_fields_schema(schema), schema)

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        return self._with_aliases(super().typed_dict_schema(schema), schema)

    def dataclass_args_schema(self, schema: Any) -> JsonSchemaValue:
        return self._with_aliases(super().dataclass_args_schema(schema), schema)

    def _with_aliases(self, emitted: JsonSchemaValue, record: Node) -> JsonSchemaValue:
        """List each field's other names, so that a caller that knows an old one still matches."""
        if self.lists_aliases:
            fields = fields_of(record)
            for name, published in emitted.get("properties", {}).items():
                others = [alias for alias in _aliases(fields.get(name, {})) if alias != name]
                if others:
                    published[ALIASES] = others
        return emitted

    def bytes_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "contentEncoding": "base64url"}

    def date_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "date"}

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "date-time"}

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "time"}

    def timedelta_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "duration"}

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        number = super().decimal_schema(schema).get("anyOf", [{"type": "number"}])[0]
        return {"anyOf": [number, {"type": "string", "pattern": DECIMAL_PATTERN}]}

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        emitted = super().dict_schema(schema)
        # patternProperties alone would also allow the keys that do not match.
        for pattern, values in emitted.pop("patternProperties", {}).items():
            emitted["additionalProperties"] = values
            emitted["propertyNames"] = {**emitted.get("propertyNames", {}), "pattern": pattern}
        return emitted

    def enum_schema(self, schema: Any) -> JsonSchemaValue:
        emitted = super().enum_schema(schema)
        if is_flag_enum(schema):  # any combination of flags is a value
            del emitted["enum"]
        return emitted


def _aliases(field: Any) -> list[str]:
    """Return the plain names under which pydantic would read a field."""
    alias = field.get("validation_alias")
    if isinstance(alias, str):
        return [alias]
    if _has_choices(field):
        return [path[0] for path in alias if len(path) == 1]
    return []


def _has_choices(field: Any) -> bool:
    """Return whether a field has `AliasChoices`, which a core schema holds as a list of paths."""
    alias = field.get("validation_alias")
    return isinstance(alias, list) and all(isinstance(path, list) for path in alias)


def emit(core: Node, by_alias: bool) -> dict[str, Any]:
    """Return the JSON Schema of a core schema, in which fields list their aliases."""
    emitter = Emitter(by_alias)
    emitter.lists_aliases = any(map(_has_choices, nodes(core)))
    schema: dict[str, Any] = pydantic_core.from_json(dumps(emitter.generate(core)))
    return schema
