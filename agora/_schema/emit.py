"""The JSON Schema that we publish for a Python type."""

from typing import Any

import pydantic_core
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from agora._json import dumps
from agora._schema.core_schema import has_own_format

DECIMAL_PATTERN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_JSON_TYPES = {"int": "integer", "float": "number", "str": "string"}


def default_as_json(value: Any) -> Any:
    """A default as JSON, the same in every process. Raises ValueError if it has no such form."""
    plain = pydantic_core.to_jsonable_python(_in_order(value), bytes_mode="base64")
    pydantic_core.from_json(pydantic_core.to_json(plain), allow_inf_nan=False)
    return plain


def _in_order(value: Any) -> Any:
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
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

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
        for pattern, values in emitted.pop(
            "patternProperties", {}
        ).items():  # leaves other keys open
            emitted["additionalProperties"] = values
            emitted["propertyNames"] = {**emitted.get("propertyNames", {}), "pattern": pattern}
        return emitted

    def enum_schema(self, schema: Any) -> JsonSchemaValue:
        emitted = super().enum_schema(schema)
        if hasattr(schema["cls"], "_flag_mask_"):  # any combination of flags is a value
            del emitted["enum"]
        return emitted


def emit(core: Any, by_alias: bool) -> dict[str, Any]:
    schema: dict[str, Any] = pydantic_core.from_json(dumps(Emitter(by_alias).generate(core)))
    return schema
