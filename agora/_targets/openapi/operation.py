"""One operation as a task: which arguments it takes, where each one goes, and what comes back."""

import contextlib
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from agora._errors import AgoraError, ErrorCode, printable
from agora._json import BadValue
from agora._schema.codecs.omission import OMIT_IF_UNSET
from agora._schema.comparing.names import ALIASES
from agora._schema.json_schema.shapes import Shapes
from agora._schema.json_schema.walk import Schema
from agora._schema.notes import as_object
from agora._targets.openapi import media, security, swagger
from agora._targets.openapi.bodies import Body, read_body
from agora._targets.openapi.replies import Result, read_result
from agora._targets.openapi.schemas import SchemaConverter
from agora._targets.openapi.specification import PLACEHOLDER, Entry, Specification, as_list, as_text
from agora._targets.openapi.styles import Style

#: The name of the argument that holds a whole body.
BODY = "body"
READING_METHODS = ("GET", "HEAD")

_DEFAULT_STYLES = {"path": "simple", "query": "form", "header": "simple", "cookie": "form"}
#: Headers that are never arguments, since they frame the request or say who makes it.
_RESERVED_HEADERS = {
    *("accept", "accept-encoding", "authorization", "connection", "content-length"),
    *("content-type", "cookie", "host", "proxy-authorization", "transfer-encoding"),
}


class Parameter(NamedTuple):
    """A value that goes in the path, the query, a header or a cookie."""

    name: str
    place: str
    is_required: bool
    schema: Any
    style: Style
    #: Whether the whole value is sent as JSON text, in place of a style.
    is_json: bool = False
    allows_reserved: bool = False


class Signature(NamedTuple):
    """Where each argument of an operation goes."""

    #: By the argument's name.
    parameters: dict[str, Parameter]
    body: Body | None
    #: Whether the body's fields are arguments. If not, the body is the one argument `body`.
    has_body_fields: bool


class Reader:
    """What the operations of one specification share while they are read.

    Args:
        fixed_headers: The headers that the user sends with every request. They are not arguments.
        reads: The ids of the operations that only read, whatever their method.
    """

    def __init__(
        self, spec: Specification, fixed_headers: Collection[str], reads: Collection[str]
    ) -> None:
        self.spec = spec
        self.reads = reads
        self.arguments = SchemaConverter(spec, for_arguments=True)
        self.results = SchemaConverter(spec, for_arguments=False)
        self.schemes = security.read_schemes(spec)
        self._supplied = {("header", name.lower()) for name in (*fixed_headers, *_RESERVED_HEADERS)}
        self._supplied.update(
            (scheme.place, scheme.parameter.lower()) for scheme in self.schemes.values()
        )

    def is_supplied(self, place: str, name: str) -> bool:
        """Say whether a parameter comes from the target's settings, and not from each call."""
        return (place, name.lower()) in self._supplied


class Operation:
    """One operation. It is read on first use, and then raises AgoraError if it is unusable."""

    def __init__(self, reader: Reader, entry: Entry) -> None:
        self._reader = reader
        self.spec = reader.spec
        self.schemes = reader.schemes
        self.entry = entry
        self.only_reads = entry.method in READING_METHODS or entry.id in reader.reads

    @property
    def description(self) -> str:
        """Its summary, its method and path, and its description. Many have only the second."""
        definition = self.entry.definition
        summary = as_text(definition.get("summary")).strip()
        details = as_text(definition.get("description")).strip()
        if not summary:
            summary, _, details = details.partition("\n")
        route = f"{self.entry.method} {self.entry.path}"
        return "\n\n".join(dict.fromkeys(filter(None, (summary, route, details.strip()))))

    @cached_property
    def signature(self) -> Signature:
        with self.reading():
            parameters = self._read_parameters()
            body = self._read_body()
            fields = body.record.properties if body and body.record else None
            names = {parameter.name for parameter in parameters}
            has_body_fields = fields is not None and names.isdisjoint(fields)
            taken = {BODY} if body and not has_body_fields else set(fields or ())
            return Signature(_by_argument(parameters, taken), body, has_body_fields)

    @cached_property
    def input_schema(self) -> Schema:
        parameters, body, has_body_fields = self.signature
        schema: Schema = {
            "type": "object",
            "properties": {name: _with_alias(name, p.schema) for name, p in parameters.items()},
            "required": [name for name, parameter in parameters.items() if parameter.is_required],
            "additionalProperties": False,
        }
        if body is not None and has_body_fields:
            _add_body_fields(schema, body)
        elif body is not None:
            schema["properties"][BODY] = body.schema
            schema[OMIT_IF_UNSET] = [BODY]
            if body.is_required:
                schema["required"].append(BODY)
        with self.reading():
            whole = self._reader.arguments.with_definitions(schema)
            shapes = Shapes(whole)
            for node in whole["properties"].values():
                shapes.of(node)  # so that a reference to itself fails now
            return whole

    @cached_property
    def result(self) -> Result:
        """What it returns. If that cannot be read, it is undeclared, and calls still work."""
        if self.entry.method == "HEAD":
            return Result({"type": "null"}, kinds={"null"})
        try:
            responses = as_object(self._definition.get("responses"))
            return read_result(self.spec, responses, self._reader.results)
        except BadValue:
            return Result()

    @property
    def output_schema(self) -> Schema:
        return self.result.schema

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a fault that the block finds in the specification into an error that names it."""
        try:
            yield
        except BadValue as error:
            raise AgoraError(
                f"The operation {printable(self.entry.id)} cannot be read: {error}.",
                code=ErrorCode.INVALID_DOCUMENT,
            ) from None

    @cached_property
    def _definition(self) -> dict[str, Any]:
        """The operation in the form of OpenAPI 3, with the parameters of its path."""
        entry = self.entry
        listed = [*as_list(entry.path_item.get("parameters"))]
        listed += as_list(entry.definition.get("parameters"))
        # The operation's own come last, and so replace those of the path.
        by_place = {
            (as_text(parameter.get("in")), as_text(parameter.get("name"))): parameter
            for parameter in map(self.spec.follow, listed)
        }
        parameters = list(by_place.values())
        if self.spec.is_swagger:
            return swagger.upgrade_operation(self.spec, entry, parameters)
        return {**entry.definition, "parameters": parameters}

    def _read_parameters(self) -> list[Parameter]:
        declared = [self._read_parameter(each) for each in self._definition["parameters"]]
        in_path = {each.name: each for each in declared if each.place == "path"}
        # The path itself says which parameters it has. Authors forget some, and list others.
        parameters = [
            in_path.get(name) or self._read_parameter({"name": name, "in": "path"})
            for name in dict.fromkeys(PLACEHOLDER.findall(self.entry.path))
        ]
        return parameters + [
            each
            for each in declared
            if each.place != "path" and not self._reader.is_supplied(each.place, each.name)
        ]

    def _read_parameter(self, definition: dict[str, Any]) -> Parameter:
        name = as_text(definition.get("name"))
        place = as_text(definition.get("in"))
        if not name or place not in _DEFAULT_STYLES:
            why = f"its parameter {printable(name, 80)!r} is not in the path, the query, a header"
            raise BadValue.at((), f"{why} or a cookie" if name else "a parameter has no name")
        content = as_object(definition.get("content"))
        holder = as_object(next(iter(content.values()), definition))
        schema = self._reader.arguments.convert(holder.get("schema"))
        if isinstance(schema, dict) and (description := as_text(definition.get("description"))):
            schema["description"] = description
        return Parameter(
            name,
            place,
            is_required=place == "path" or definition.get("required") is True,
            schema=schema,
            style=Style.of(definition, _DEFAULT_STYLES[place]),
            is_json=any(map(media.is_json, content)),
            allows_reserved=definition.get("allowReserved") is True,
        )

    def _read_body(self) -> Body | None:
        definition = self.spec.follow(self._definition.get("requestBody"))
        body = read_body(definition, self._reader.arguments)
        if body is None or body.is_required or self.entry.method not in READING_METHODS:
            return body
        # Some generators give every operation a body, with no fields if it takes none.
        return body if body.record and body.record.properties else None


def _by_argument(parameters: list[Parameter], taken: set[str]) -> dict[str, Parameter]:
    """Name each parameter's argument. If its own name is taken, its place is added: `id_query`."""
    by_argument: dict[str, Parameter] = {}
    for parameter in parameters:
        name = parameter.name
        while name in by_argument or name in taken:
            name += f"_{parameter.place}"
        by_argument[name] = parameter
    return by_argument


def _add_body_fields(schema: Schema, body: Body) -> None:
    """Add the fields of a plain body to the schema of the arguments."""
    assert body.record is not None
    fields = body.record.properties
    # A required name with no schema of its own is most often a read-only field of another part.
    for name in body.record.required:
        schema["properties"].setdefault(name, {})
    schema["properties"].update({name: _with_alias(name, node) for name, node in fields.items()})
    if body.is_required:
        schema["required"] += [name for name in body.record.required if name in fields]
    schema["additionalProperties"] = body.record.node.get("additionalProperties", False)
    schema[OMIT_IF_UNSET] = list(fields)


def _with_alias(name: str, schema: Any) -> Any:
    """Let a name such as `page[size]` be written as Python allows, as `page_size`."""
    alias = re.sub(r"[^\w-]+", "_", name)
    if alias == name or not isinstance(schema, dict):
        return schema
    return {**schema, ALIASES: [alias]}
