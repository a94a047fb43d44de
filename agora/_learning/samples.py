"""Going between schemas and sample values, in both directions."""

from typing import Any

from agora._errors import printable
from agora._json import BadValue, KeyPath
from agora._schema.json_schema.shapes import Shapes, kind_of
from agora._schema.json_schema.walk import Schema

_MAX_DEPTH = 6
_MAX_ITEMS_READ = 20
_TEXT_BY_FORMAT = {
    "date": "2030-03-10",
    "date-time": "2030-03-10T09:30:00Z",
    "time": "09:30:00",
    "duration": "PT1H",
    "uuid": "00000000-0000-4000-8000-000000000001",
    "base64": "AAEC",
}


def schema_of(values: list[Any]) -> Schema:
    """Return a schema that describes some values of one place, as far as they show it."""
    present = [value for value in values if value is not None]
    kinds = {kind_of(value) for value in present}
    if any(isinstance(value, float) for value in present):
        kinds = {"number" if kind == "integer" else kind for kind in kinds}
    if len(kinds) != 1:
        return {}
    (kind,) = kinds
    schema: Schema = {"type": kind if len(present) == len(values) else [kind, "null"]}
    if kind == "object":
        names = dict.fromkeys(name for value in present for name in value)
        schema["properties"] = {
            name: schema_of([value[name] for value in present if name in value]) for name in names
        }
    elif kind == "array":
        schema["items"] = schema_of([item for value in present for item in value[:_MAX_ITEMS_READ]])
    return schema


def sample_of(shapes: Shapes, node: Any, depth: int = 0, *, is_empty: bool = False) -> Any:
    """Return a plain value for a schema, with each of its fields. Ranges are not heeded.

    Args:
        is_empty: Whether each value is as on the last page of a list: empty, null or false.
    """
    if is_empty and any(option.kind == "null" for option in shapes.of(node)):
        return None
    shape = next((option for option in shapes.of(node) if option.kind != "null"), None)
    if shape is None or shape.kind == "any" or depth > _MAX_DEPTH:
        return None
    if shape.values:
        return shape.values[0]
    if shape.kind == "object":
        is_shallow = depth < 3
        wanted = [name for name in shape.properties if is_shallow or name in shape.required]
        return {
            name: sample_of(shapes, shape.field(name), depth + 1, is_empty=is_empty)
            for name in wanted
        }
    if shape.kind == "array":
        return [] if is_empty else [sample_of(shapes, shape.item(0), depth + 1)]
    if shape.kind == "string":
        return _TEXT_BY_FORMAT.get(shape.format or "", "" if is_empty else "text")
    return {"boolean": not is_empty, "integer": 20, "number": 20.0}[shape.kind]


def check_part(value: Any, node: Any, shapes: Shapes, path: KeyPath = ()) -> None:
    """Check that a value could be a part of one that fits a schema. Raises BadValue.

    Any field may be missing, but none may be of another type, or unknown.
    """
    kind = kind_of(value)
    options = shapes.of(node)
    if value is None or any(option.kind == "any" for option in options):
        return
    fitting = [o for o in options if o.kind == kind or (kind, o.kind) == ("integer", "number")]
    if not fitting:
        raise BadValue.at(path, f"must be {shapes.describe(node, 0)}")
    if kind == "array":
        for index, item in enumerate(value):
            check_part(item, fitting[0].item(index), shapes, (*path, index))
    elif kind == "object":
        shape = max(fitting, key=lambda option: len(option.properties.keys() & value.keys()))
        is_open = shape.node.get("additionalProperties", not shape.properties) is not False
        for name, item in value.items():
            if name not in shape.properties and not is_open:
                raise BadValue.at(path, f"there is no field {printable(name, 80)}")
            check_part(item, shape.field(name), shapes, (*path, name))
