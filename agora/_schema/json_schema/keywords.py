"""Checking that a JSON Schema is well formed.

These are the meta-schema's rules, run by pydantic: jsonschema takes seconds over a large schema,
and a peer decides how large its schemas are.
"""

from collections.abc import Sequence
from typing import Any

from pydantic_core import SchemaValidator, ValidationError
from pydantic_core import core_schema as cs

from agora._errors import printable
from agora._json import BadValue
from agora._schema.json_schema.walk import (
    LIST_KEYWORDS,
    MAP_KEYWORDS,
    ONE_KEYWORDS,
    Schema,
    subschemas,
)

KINDS = ["array", "boolean", "integer", "null", "number", "object", "string"]


def _either(message: str, *choices: Any) -> Any:
    return cs.union_schema(list(choices), custom_error_type="keyword", custom_error_message=message)


def _rules() -> dict[str, Any]:
    """Return, for each keyword, the pydantic rule that its value must meet."""
    subschema = _either(
        "should be a schema: an object, true or false", cs.bool_schema(), cs.dict_schema()
    )
    kind = cs.literal_schema(KINDS)
    kinds = cs.list_schema(kind, min_length=1)
    text = cs.str_schema()
    names = cs.list_schema(text, fail_fast=True)
    count = cs.float_schema(ge=0, multiple_of=1)
    groups: list[tuple[Sequence[str], Any]] = [
        (ONE_KEYWORDS, subschema),
        (LIST_KEYWORDS, cs.list_schema(subschema, min_length=1, fail_fast=True)),
        (MAP_KEYWORDS, cs.dict_schema(text, subschema, fail_fast=True)),
        (["$ref", "$anchor", "$comment", "title", "description"], text),
        (["pattern", "format", "contentEncoding", "contentMediaType"], text),
        (["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], cs.float_schema()),
        (["uniqueItems", "deprecated", "readOnly", "writeOnly"], cs.bool_schema()),
        (["enum", "examples"], cs.list_schema()),
        (["minLength", "minItems", "minContains", "minProperties"], count),
        (["maxLength", "maxItems", "maxContains", "maxProperties"], count),
        (["multipleOf"], cs.float_schema(gt=0)),
        (["required"], names),
        (["dependentRequired"], cs.dict_schema(text, names)),
        (["type"], _either(f"should be one of {', '.join(KINDS)}", kind, kinds)),
    ]
    return {
        keyword: cs.typed_dict_field(rule, required=False)
        for keywords, rule in groups
        for keyword in keywords
    }


_FIELDS = _rules()
_RULES = SchemaValidator(cs.typed_dict_schema(_FIELDS))
KEYWORDS = frozenset(_FIELDS)


def check_keywords(schema: Schema) -> None:
    """Raise BadValue at the first keyword whose value has the wrong form."""
    for path, node in subschemas(schema):
        try:
            _RULES.validate_python(node, strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            shown = printable(repr(first["input"]), 60)
            raise BadValue.at((*path, *first["loc"]), f"{first['msg']}, not {shown}") from None


def without_malformed(node: Schema) -> Schema:
    """Return one subschema without the keywords whose values have the wrong form."""
    try:
        _RULES.validate_python(node, strict=True)
    except ValidationError as error:
        malformed = {problem["loc"][0] for problem in error.errors()}
        return {keyword: value for keyword, value in node.items() if keyword not in malformed}
    return node
