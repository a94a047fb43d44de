"""Keeping pydantic's unions from taking exponential time on recursive types.

pydantic tries every member of a union in full, so each level of a tree can double the work.
"""

from typing import Any

from pydantic_core import PydanticCustomError
from pydantic_core import core_schema as cs

from agora._schema import steps

Node = Any

STEP = "agora_step"
_SCALARS = ("int", "float", "str", "bool", "none", "literal", "enum", "decimal", "uuid")


def members(union: Node) -> list[Node]:
    return [choice[0] if isinstance(choice, tuple) else choice for choice in union["choices"]]


def has_rivals(node: Node) -> bool:
    """Whether a union has two members that the same JSON could be."""
    if node.get("type") != "union":
        return False
    kinds = [member["type"] for member in members(node)]
    return "bytes" in kinds or sum(kind not in _SCALARS for kind in kinds) > 1


def bounded(union: Node, definitions: dict[str, Node]) -> Node:
    """Go straight to the member that a tag names, if there are tags; else count the attempt."""
    # The default stands in for the input, so the counter runs without copying it into Python.
    ignore_input = cs.with_default_schema(cs.none_schema(), default=None, on_error="default")
    counter = cs.chain_schema([ignore_input, cs.no_info_plain_validator_function(_count)])
    tagged = _tagged([m for m in members(union) if m["type"] not in _SCALARS], definitions)
    choices = [*([(tagged, STEP)] if tagged else []), (counter, STEP), (union, "[]")]
    return cs.union_schema(list(choices), mode="left_to_right")


def _count(_: Any) -> None:
    steps.take(1)
    raise PydanticCustomError(STEP, "")


def _tagged(records: list[Node], definitions: dict[str, Node]) -> Node:
    tags = [_tags(definitions.get(record.get("schema_ref"), record)) for record in records]
    for name in tags[0] if tags else ():
        values = [each.get(name) for each in tags]
        if None not in values and len(set(values)) == len(values):
            return cs.tagged_union_schema(dict(zip(values, records, strict=True)), name)
    return None


def _tags(record: Node) -> dict[str, str]:
    """The fields of a model, dataclass or TypedDict that can have only one value."""
    while "fields" not in record and "schema" in record:
        record = record["schema"]
    fields = record.get("fields", {})
    found = {}
    for name, field in (
        fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields)
    ):
        schema = field.get("schema", {})
        expected = schema.get("schema", schema).get("expected", ())
        if len(expected) == 1 and type(expected[0]) is str and "validation_alias" not in field:
            found[name] = expected[0]
    return found
