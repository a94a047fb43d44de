"""Turning a specification's schemas into normalized JSON Schema 2020-12.

Swagger 2.0, OpenAPI 3.0 and OpenAPI 3.1 each have a dialect, and authors mix them. So every
spelling is read, whatever version the specification claims. A keyword that has the wrong form is
dropped, since the service checks its own input in any case.

References are kept, and what they point at becomes a definition. Each definition is converted
once, and is shared by all the schemas that need it. So nobody may change a converted schema.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from agora._schema.comparing.decimals import DECIMAL_PATTERN, is_decimal_pattern
from agora._schema.json_schema.keywords import KINDS, without_malformed
from agora._schema.json_schema.walk import Schema, subschemas
from agora._schema.notes import as_object
from agora._targets.openapi.specification import Specification, as_list, as_text

#: The schema of Python's `bytes`.
BYTES: Schema = {"type": "string", "contentEncoding": "base64url"}

#: The keywords that are copied. Patterns and conditions are left to the service.
_COPIED = (
    *("title", "description", "default", "deprecated", "const", "format"),
    *("contentEncoding", "contentMediaType", "multipleOf", "uniqueItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_ANNOTATIONS = ("title", "description", "default", "deprecated")
_COMPOSING = ("$ref", "allOf", "anyOf", "const")
_NAMED_SCHEMA = re.compile(r"#/(?:components/schemas|definitions)/([\w.-]+)", re.ASCII)
_DEFINITION = "#/$defs/"
_MAX_INHERITED_SCHEMAS = 200


class Fields(NamedTuple):
    """The names of an object's fields, across the schemas from which it is composed."""

    #: Those that have a schema in any part or branch.
    described: frozenset[str]
    #: Those that are left out in this direction.
    hidden: frozenset[str]


_NO_FIELDS = Fields(frozenset(), frozenset())


def is_file(schema: Schema) -> bool:
    """Say whether a converted schema, with no reference, stands for raw bytes."""
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return schema.get("format") == "binary" or (is_raw and "json" not in schema["contentMediaType"])


class SchemaConverter:
    """Converts the schemas of one specification, for one direction of a call.

    Args:
        for_arguments: True for what is sent, which has no `readOnly` fields. False for what comes
            back, which has no `writeOnly` fields.
    """

    def __init__(self, spec: Specification, *, for_arguments: bool) -> None:
        self._spec = spec
        self._for_arguments = for_arguments
        self._hiding_keyword = "readOnly" if for_arguments else "writeOnly"
        #: By the name of each definition: the reference by which the specification knows it.
        self._references: dict[str, str] = {}
        #: By name: each definition that has been converted, and the names that it refers to.
        self._definitions: dict[str, tuple[Any, list[str]]] = {}

    def convert(self, node: Any, enclosing: Fields = _NO_FIELDS) -> Any:
        """Convert one schema. `with_definitions` then makes it whole. Raises BadValue.

        Args:
            enclosing: The fields of the object of which this schema is a part or a branch.
        """
        if not isinstance(node, dict):
            return node if isinstance(node, bool) else {}
        schema = {key: node[key] for key in _COPIED if key in node}
        _convert_bounds(schema)
        _convert_type(node, schema)
        if isinstance(node.get("$ref"), str):
            schema["$ref"] = _DEFINITION + self._name(node["$ref"])
        fields = Fields(
            described=enclosing.described | self._described_fields(node),
            hidden=enclosing.hidden | self._hidden_fields(node),
        )
        self._convert_fields(node, schema, fields.hidden)
        _loosen_undescribed(schema, fields.described)
        self._convert_items(node, schema)
        self._convert_branches(node, schema, fields)
        schema = without_malformed(schema)
        is_nullable = node.get("nullable") is True or node.get("x-nullable") is True
        return _or_null(schema) if is_nullable else schema

    def with_definitions(self, schema: Any) -> Schema:
        """Return a converted schema with each definition that it needs. Raises BadValue."""
        if isinstance(schema, bool):
            return {}
        definitions: dict[str, Any] = {}
        pending = _names_in(schema)
        while pending:
            name = pending.pop()
            if name not in definitions:
                definitions[name], referred = self._definition(name)
                pending.extend(referred)
        return {**schema, "$defs": definitions} if definitions else dict(schema)

    def _definition(self, name: str) -> tuple[Any, list[str]]:
        if name not in self._definitions:
            reference = self._references[name]
            schema = self.convert(self._spec.look_up(reference))
            if isinstance(schema, dict) and not _NAMED_SCHEMA.fullmatch(reference):
                schema.setdefault("title", name.partition(".")[0])
            self._definitions[name] = (schema, _names_in(schema))
        return self._definitions[name]

    def _name(self, reference: str) -> str:
        """Return the name of the definition for a reference."""
        if named := _NAMED_SCHEMA.fullmatch(reference):
            name = named[1]
        else:
            last_step = reference.rpartition("/")[2].partition(".")[0]
            digest = hashlib.sha256(reference.encode()).hexdigest()[:12]
            name = f"{re.sub(r'[^A-Za-z0-9]', '_', last_step)[:60]}.{digest}"
        if self._references.setdefault(name, reference) != reference:
            name += ".2"  # It is both under `definitions` and under `components`.
            self._references[name] = reference
        return name

    def _described_fields(self, node: Schema) -> frozenset[str]:
        """Return the fields that have a schema in an object, or in any of its parts or branches."""
        return frozenset(name for name, _ in self._fields_in(node, ("allOf", "oneOf", "anyOf")))

    def _hidden_fields(self, node: Schema) -> frozenset[str]:
        """Return the fields, its own or inherited, that an object lacks in this direction."""
        fields = self._fields_in(node, ("allOf",))
        return frozenset(name for name, field in fields if self._is_hidden(field))

    def _fields_in(self, node: Schema, keywords: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        """Yield an object's fields, and those of the schemas that it lists under `keywords`."""
        if not ("properties" in node or "required" in node or "allOf" in node):
            return
        pending = [node]
        for _ in range(_MAX_INHERITED_SCHEMAS):
            if not pending:
                break
            part = self._spec.follow(pending.pop())
            yield from as_object(part.get("properties")).items()
            for keyword in keywords:
                pending.extend(as_list(part.get(keyword)))

    def _is_hidden(self, field: Any) -> bool:
        parts = [field, *as_list(as_object(field).get("allOf"))]
        return any(self._spec.follow(part).get(self._hiding_keyword) is True for part in parts)

    def _convert_fields(self, node: Schema, schema: Schema, hidden: frozenset[str]) -> None:
        if isinstance(fields := node.get("properties"), dict):
            schema["properties"] = {
                name: self.convert(field) for name, field in fields.items() if name not in hidden
            }
        names = [name for name in as_list(node.get("required")) if isinstance(name, str)]
        if required := [name for name in dict.fromkeys(names) if name not in hidden]:
            schema["required"] = required

        others = True if "patternProperties" in node else node.get("additionalProperties")
        # A service may add fields to its results at any time, whatever it says today.
        if others is not None and (self._for_arguments or others is not False):
            converted = self.convert(others)
            schema["additionalProperties"] = True if converted == {} else converted

    def _convert_items(self, node: Schema, schema: Schema) -> None:
        items = node.get("items")
        if first_items := as_list(node.get("prefixItems")) or as_list(items):
            schema["prefixItems"] = [self.convert(item) for item in first_items]
        if isinstance(items, dict | bool):
            schema["items"] = self.convert(items)

    def _convert_branches(self, node: Schema, schema: Schema, fields: Fields) -> None:
        def branches(keyword: str) -> list[Any]:
            return [self.convert(branch, fields) for branch in as_list(node.get(keyword))]

        # The branches of a real `oneOf` often overlap, and only its discriminator tells them apart.
        unions = [found for found in (branches("oneOf"), branches("anyOf")) if found]
        if unions:
            schema["anyOf"] = unions[0]
            if self._for_arguments:
                _mark_decimal(unions[0])
        if parts := branches("allOf") + [{"anyOf": union} for union in unions[1:]]:
            schema["allOf"] = parts


def _loosen_undescribed(schema: Schema, described: frozenset[str]) -> None:
    """Make each required name that has no schema an optional field of any type.

    No function could match otherwise: one with the field would send what the object does not
    list, and one without it would lack what the object requires. The name is most often left over
    from a field that was renamed or removed, so the service is left to say whether it is needed.
    """
    if not described or schema.get("additionalProperties"):
        return
    required = schema.get("required", [])
    undescribed: Schema = {name: {} for name in required if name not in described}
    if undescribed:
        schema["properties"] = {**schema.get("properties", {}), **undescribed}
        schema["required"] = [name for name in required if name in described]


def _convert_bounds(schema: Schema) -> None:
    """Rewrite a boolean `exclusiveMinimum` or `exclusiveMaximum` as the bound itself."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True and bound in schema:
            schema[flag] = schema.pop(bound)


def _convert_type(node: Schema, schema: Schema) -> None:
    """Write the type, the listed values, and what the format says about bytes."""
    stated = as_list(node.get("type")) or [node.get("type")]
    if stated == ["file"]:
        stated = ["string"]
        schema["format"] = "binary"
    if kinds := [kind for kind in KINDS if kind in stated]:
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds

    # An author who writes 01 or true for a string means text, whose spelling YAML has lost.
    values = as_list(node.get("enum"))
    is_text = kinds == ["string"]
    if is_text and not isinstance(schema.get("default"), str | None):
        del schema["default"]
    is_misspelt = is_text and not all(isinstance(value, str | None) for value in values)
    if values and not is_misspelt and kinds != ["array"]:  # on an array, it is meant for the items
        schema["enum"] = values

    if schema.get("contentEncoding") == "binary":  # MIME's word for bytes that are not encoded
        del schema["contentEncoding"]
        schema["format"] = "binary"
    if schema.get("format") == "byte":
        del schema["format"]
        schema["contentEncoding"] = "base64"
    if is_decimal_pattern(as_text(node.get("pattern"))):
        schema["pattern"] = DECIMAL_PATTERN


def _mark_decimal(branches: list[Any]) -> None:
    """Mark a number that may also be any text. That is how pydantic describes a `Decimal`."""
    kinds = [as_object(branch).get("type") for branch in branches]
    if kinds in (["number", "string"], ["number", "string", "null"]) and len(branches[1]) == 1:
        branches[1]["format"] = "decimal"


def _or_null(schema: Schema) -> Schema:
    """Return a schema that also allows null."""
    if any(keyword in schema for keyword in _COMPOSING):
        annotations = {key: schema.pop(key) for key in _ANNOTATIONS if key in schema}
        return {**annotations, "anyOf": [schema, {"type": "null"}]}
    if "type" in schema:
        kinds = as_list(schema["type"]) or [schema["type"]]
        schema["type"] = list(dict.fromkeys([*kinds, "null"]))
    elif "properties" in schema:
        schema["type"] = ["object", "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _names_in(schema: Any) -> list[str]:
    """Return the names of the definitions that a converted schema refers to."""
    references = (node.get("$ref") for _, node in subschemas(schema))
    return [reference.removeprefix(_DEFINITION) for reference in references if reference]
