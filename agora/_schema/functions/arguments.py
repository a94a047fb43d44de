"""Converting a call's arguments to one JSON object and back.

There are two ways, with the same interface. `TypedArguments` derives the input schema from the
function's annotations. `WrittenArguments` takes an `input_schema` that the user wrote, and fits its
fields to the function's parameters.
"""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Annotated, Any, NotRequired, Optional

from pydantic import ConfigDict, Field, PydanticUserError, with_config
from pydantic.fields import FieldInfo
from pydantic_core import SchemaError as CoreSchemaError
from typing_extensions import TypedDict

from agora import _json
from agora._errors import SchemaError
from agora._json import BadValue
from agora._schema.codecs import unset
from agora._schema.codecs.core.emit import default_as_json
from agora._schema.codecs.raw import RawCodec
from agora._schema.codecs.typed import TypedCodec
from agora._schema.comparing.names import pair_names
from agora._schema.functions.signature import MISSING, Declaration, Signature
from agora._schema.json_schema.shapes import Shapes
from agora._schema.json_schema.walk import Schema
from agora._schema.notes import Aliases

#: What making a `TypedCodec` raises for a type that has no JSON form.
UNCARRIABLE = (PydanticUserError, CoreSchemaError, NameError, TypeError, BadValue)


def declared_codec(
    declared: Declaration, signature: Signature, *, published: bool = True
) -> TypedCodec:
    """Return the codec for a parameter or a result. Raises SchemaError if there can be none."""
    try:
        return TypedCodec(declared.type, signature.namespace, published=published)
    except UNCARRIABLE as error:
        type_name = inspect.formatannotation(declared.type)
        raise SchemaError(
            f"{declared.label} of {signature.name}: the type {type_name} "
            "cannot travel as JSON. Use a type that pydantic supports. "
            f"({str(error).splitlines()[0]})"
        ) from None


def optional_codec(declared: Declaration, signature: Signature) -> TypedCodec | None:
    """Return the codec for an annotation that stands beside a written schema, if it has one."""
    try:
        return None if declared.type is MISSING else declared_codec(declared, signature)
    except SchemaError:
        return None


def as_annotated(value: Any, codec: TypedCodec | None) -> Any:
    """Return a value in the JSON form of its annotation, or unchanged if it does not fit that.

    A misfit is no error here, because the written schema decides what is valid.
    """
    if codec is not None and not isinstance(value, Iterator):
        with contextlib.suppress(BadValue):
            return unset.loads(codec.encode(value))
    return value


def default_of(declared: Declaration) -> Any:
    """Return a parameter's default, looking inside a `Field(...)`, or MISSING if it has none."""
    if not isinstance(declared.default, FieldInfo):
        return declared.default
    if declared.default.is_required():
        return MISSING
    return declared.default.get_default(call_default_factory=True)


class TypedArguments:
    """A function's arguments, treated as a TypedDict with one field for each parameter."""

    def __init__(self, signature: Signature, *, published: bool = True) -> None:
        fields = {declared.name: _field(declared) for declared in signature.parameters}
        record = with_config(ConfigDict(extra="forbid"))(_record("Arguments", fields))
        try:
            self._codec = TypedCodec(record, signature.namespace, published=published)
        except UNCARRIABLE as error:
            # If one parameter is at fault, this raises the error that names it.
            for declared in signature.parameters:
                declared_codec(declared, signature)
            raise SchemaError(f"The parameters of {signature.name}: {error}") from None
        self.schema = self._codec.schema
        self.schema.pop("title", None)
        self.aliases = self._codec.aliases
        self._defaulted = [
            declared for declared in signature.parameters if _can_send_default(declared, signature)
        ]
        for declared in self._defaulted:
            self._publish_default(declared)

    def _publish_default(self, declared: Declaration) -> None:
        """Put a plain default in the schema, unless it is a secret. pydantic does a `Field`'s."""
        default = declared.default
        if isinstance(default, FieldInfo) or hasattr(default, "get_secret_value"):
            return
        field = self.schema["properties"].get(declared.name, {})
        with contextlib.suppress(ValueError):
            field["default"] = default_as_json(default)

    def encode(self, arguments: dict[str, Any]) -> bytes:
        """Write a call's arguments. A stub's own defaults are added, and marked as unset."""
        defaulted = []
        for declared in self._defaulted:
            if declared.name not in arguments:
                arguments[declared.name] = default_of(declared)
                defaulted.append(self._codec.key_of(declared.name))
        text = self._codec.encode(arguments)
        if not defaulted:
            return text
        outline = unset.outline_of(text) or {}
        return unset.marked_text(text, {**outline, "fields": defaulted})

    def decode(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return a JSON object as keyword arguments. Raises BadValue."""
        known = self.schema["properties"]
        if not data.keys() <= known.keys():
            raise _unknown_argument(data, known)
        decoded: dict[str, Any] = self._codec.decode(data)
        return decoded


def _can_send_default(declared: Declaration, signature: Signature) -> bool:
    """Return whether a parameter has a default that fits its type.

    One that does not is a sentinel, and the only way to send it is to leave the argument out.
    """
    default = declared.default
    if isinstance(default, FieldInfo):
        return not default.is_required()
    if default is MISSING:
        return False
    if default is None:
        return True
    # The type goes in a record, since pydantic warns of an alias anywhere else.
    record = _record("Default", {"value": declared.type})
    try:
        TypedCodec(record, signature.namespace).encode({"value": default})
    except BadValue:
        return False
    return True


def _record(name: str, fields: dict[str, Any]) -> Any:
    return TypedDict(name, fields)  # type: ignore[operator]


def _field(declared: Declaration) -> Any:
    """Return the annotation of the TypedDict field that stands for a parameter."""
    kind = declared.type
    if declared.default is None:
        kind = _nullable(kind)
    if declared.description and not _has_description(kind, declared.default):
        kind = Annotated[kind, Field(description=declared.description)]
    if isinstance(declared.default, FieldInfo):
        return Annotated[kind, declared.default]
    return kind if declared.default is MISSING else NotRequired[kind]


def _nullable(kind: Any) -> Any:
    """Return a type that also allows None. A `Field` stays outermost, or it would not count."""
    if any(isinstance(item, FieldInfo) for item in getattr(kind, "__metadata__", ())):
        return Annotated[(Optional[kind.__origin__], *kind.__metadata__)]  # noqa: UP045
    return Optional[kind]  # noqa: UP045


def _has_description(kind: Any, default: Any) -> bool:
    items = (*getattr(kind, "__metadata__", ()), default)
    return any(isinstance(item, FieldInfo) and item.description for item in items)


def _unknown_argument(data: dict[str, Any], known: Any) -> BadValue:
    why = f"no such argument (the task takes {', '.join(known) or 'none'})"
    return BadValue.at((next(name for name in data if name not in known),), why)


def published_fields(schema: Schema) -> dict[str, Any]:
    """Return the schema of each argument that an input schema lists, in any of its forms."""
    shapes = Shapes(schema).of(schema)
    return {name: node for shape in shapes for name, node in shape.properties.items()}


class WrittenArguments:
    """Arguments under a written `input_schema`, fitted to the parameters of a function, if any.

    A *field* is a name in the schema, and a *parameter* is a name in Python. They are paired across
    styles, so the field `userId` fills the parameter `user_id`. The schema alone decides what is
    valid. A parameter's annotation only converts the value, say from a dict to a model.
    """

    def __init__(self, schema: Schema, signature: Signature | None) -> None:
        self._shapes = Shapes(schema)
        self._properties = published_fields(schema)
        parameters = signature.parameters if signature else ()
        self._declared = {declared.name: declared for declared in parameters}
        self._field_of = pair_names(self._declared, self._properties)
        self._parameter_of = {field: name for name, field in self._field_of.items()}
        self._codecs: dict[str, TypedCodec | None] = {}
        #: Whether there is a function, and it has no **kwargs to take other fields.
        self._closed = False
        #: Python names that a caller must not reach through **kwargs, around the schema.
        self._reserved = {name for name, field in self._field_of.items() if name != field}
        if signature is not None:
            for declared in parameters:
                self._codecs[declared.name] = optional_codec(declared, signature)
            self._closed = not signature.variadic(inspect.Parameter.VAR_KEYWORD)
            self._reserved |= signature.fixed | signature.providers.keys()
            self._reserved |= {declared.name for declared in parameters if declared.marker}
            self._check_fit(signature)

        self.schema = schema
        self.aliases: Aliases = {}
        if self._closed and self._lists_every_field(schema):
            # The function cannot take more, so the published schema must not allow more.
            self.schema = {**schema, "additionalProperties": False}
        self._codec = RawCodec(self.schema)

    def _lists_every_field(self, schema: Schema) -> bool:
        """Return whether the schema's own `properties` has all the fields that a call may use."""
        if "$ref" in schema or self._properties.keys() != schema.get("properties", {}).keys():
            return False
        return bool(self._properties) or not self._declared

    def _check_fit(self, signature: Signature) -> None:
        """Raise SchemaError if a field has no parameter, or a required parameter has no field."""
        for field in self._properties:
            if self._closed and field not in self._parameter_of:
                raise SchemaError(
                    f"input_schema has the field {field!r}, which {signature.name} does not take. "
                    "Add that parameter, or **kwargs."
                )
        for declared in self._declared.values():
            if (
                self._properties
                and declared.default is MISSING
                and declared.name not in self._field_of
            ):
                raise SchemaError(
                    f"Parameter {declared.name!r} of {signature.name} is not in input_schema. "
                    "Add it to the properties, or give it a default."
                )

    def encode(self, arguments: dict[str, Any]) -> bytes:
        """Write a call's arguments. A stub's own defaults are added, and marked as unset."""
        data = unset.MarkedObject({})
        for name, field in self._field_of.items():
            default = default_of(self._declared[name])
            if name not in arguments and default is not MISSING and default is not None:
                arguments[name] = default
                data.unset.add(field)
        for name, value in arguments.items():
            if value is not None or not self._none_means_absent(name):
                data[self._field_of.get(name, name)] = as_annotated(value, self._codecs.get(name))
        return unset.marked_text(self._codec.encode(data), unset.outline_of(data))

    def _none_means_absent(self, name: str) -> bool:
        """Return whether None for this parameter means to leave out its optional field."""
        field = self._field_of.get(name)
        if field is None or field in self.schema.get("required", ()):
            return False
        shapes = self._shapes.of(self._properties[field])
        return all(shape.kind not in ("null", "any") for shape in shapes)

    def decode(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return a JSON object as keyword arguments. Raises BadValue."""
        self._codec.decode(data)
        if reserved := self._reserved & data.keys():
            raise _unknown_argument(dict.fromkeys(reserved), self._properties.keys() - reserved)
        arguments = {self._parameter_of.get(field, field): value for field, value in data.items()}
        if self._closed and not arguments.keys() <= self._declared.keys():
            raise _unknown_argument(arguments, self._declared)
        for name, declared in self._declared.items():
            if name in arguments:
                arguments[name] = self._convert(name, arguments[name])
            elif (default := default_of(declared)) is not MISSING:
                arguments[name] = default
            else:
                arguments[name] = self._convert(name, self._default_in_schema(name))
        return arguments

    def _default_in_schema(self, name: str) -> Any:
        """Return a copy of the default that the schema gives a parameter, or else None."""
        if name not in self._field_of:
            raise BadValue.at((name,), "Field required")
        field = self._properties[self._field_of[name]]
        return _json.plain_copy(field.get("default")) if isinstance(field, dict) else None

    def _convert(self, name: str, value: Any) -> Any:
        """Convert a JSON value to the type that its parameter is annotated with, if any."""
        codec = self._codecs[name]
        if value is None or codec is None:
            return value
        try:
            return codec.decode(value)
        except BadValue as error:
            raise error.inside(name) from None
