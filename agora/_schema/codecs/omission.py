"""Leaving unset fields out of a call's arguments, where the receiver's default is the same.

The receiver then sees those fields as unset too: `unset.py` says why that matters. The arguments
are walked beside the receiver's input schema, and a marked field is dropped only if the receiver
will read the same value without it. In a union, what is left must still select the same member.
"""

from typing import Any

from agora._json import identity
from agora._schema.codecs import unset
from agora._schema.json_schema.shapes import Shape, Shapes

#: The keyword of an input schema that lists the arguments whose absence its task can see, as it can
#: for the fields of a PATCH. A stub's default of None must not wipe such a field.
OMIT_IF_UNSET = "x-omit-if-unset"

#: Keywords under which the absence of an optional field can make an object invalid.
_COUNTS_FIELDS = ("minProperties", "dependentRequired", "dependentSchemas", "if")


def without_unset(arguments: dict[str, Any], reader: Shapes) -> dict[str, Any]:
    """Return marked arguments without the fields that the receiver would fill in alike.

    An argument itself is kept, since a function cannot tell which were passed. The exceptions are
    those that the schema lists under `OMIT_IF_UNSET`.
    """
    shapes = [shape for shape in reader.of(reader.root) if shape.kind == "object"]
    return {
        name: _prune(value, reader, [shape.field(name) for shape in shapes])
        for name, value in arguments.items()
        if name not in unset.names_in(arguments) or not _may_omit(name, value, shapes)
    }


def _may_omit(name: str, value: Any, shapes: list[Shape]) -> bool:
    """Return whether an argument that has only the stub's default may be left out."""
    if len(shapes) != 1 or not _is_listed(name, shapes[0].node.get(OMIT_IF_UNSET)):
        return False
    is_optional = name not in shapes[0].required
    return (value is None and is_optional) or _is_default(name, value, value, shapes[0])


def _is_listed(name: str, names: Any) -> bool:
    return isinstance(names, list) and name in names


def _prune(data: Any, reader: Shapes, nodes: list[Any]) -> Any:
    """Prune a value that the receiver will read under one of the schemas in `nodes`."""
    if not isinstance(data, unset.MarkedObject | list):
        return data
    shapes = list(dict.fromkeys(shape for node in nodes for shape in reader.of(node)))
    if isinstance(data, list):
        arrays = [shape for shape in shapes if shape.kind == "array"]
        return [
            _prune(item, reader, [array.item(index) for array in arrays])
            for index, item in enumerate(data)
        ]
    objects = [shape for shape in shapes if shape.kind == "object"]
    if not objects:
        return data
    chosen = max(objects, key=lambda shape: _closeness(data, shape, reader))
    pruned = {}
    for name, value in data.items():
        inner = _prune(value, reader, [chosen.field(name)])
        is_tag = _is_tag(name, value, chosen, objects, reader)
        if name not in data.unset or is_tag or not _is_default(name, value, inner, chosen):
            pruned[name] = inner
    # What is left must still say which member of a union it is.
    closeness = _closeness(pruned, chosen, reader)
    others = [shape for shape in objects if shape.node != chosen.node]
    if any(_closeness(pruned, other, reader) >= closeness for other in others):
        return data
    return pruned


def _closeness(data: dict[str, Any], shape: Shape, reader: Shapes) -> tuple[bool, int]:
    """Rank a union's members as pydantic does: one that can fit, then by the fields matched."""
    has_required = all(name in data for name in shape.required)
    is_excluded = any(_excludes(shape, name, value, reader) for name, value in data.items())
    return has_required and not is_excluded, len(data.keys() & shape.properties.keys())


def _excludes(shape: Shape, name: str, value: Any, reader: Shapes) -> bool:
    """Return whether `shape` forbids that field, or lists values for it that lack this one."""
    options = reader.of(shape.field(name))
    if any(option.values is None for option in options):
        return False
    return not any(value in (option.values or ()) for option in options)


def _is_tag(name: str, value: Any, chosen: Shape, objects: list[Shape], reader: Shapes) -> bool:
    """Return whether the receiver tells the members of a union apart by this field."""
    discriminator = chosen.node.get("discriminator")
    if isinstance(discriminator, dict) and discriminator.get("propertyName") == name:
        return True
    others = [shape for shape in objects if shape is not chosen and name in shape.properties]
    return any(_excludes(shape, name, value, reader) for shape in others)


def _is_default(name: str, value: Any, pruned: Any, shape: Shape) -> bool:
    """Return whether the receiver would have the same value for this field if it were absent."""
    if name in shape.required or name not in shape.properties:
        return False
    if any(keyword in shape.node for keyword in _COUNTS_FIELDS):
        return False
    field = shape.properties[name]
    if isinstance(field, dict) and "default" in field:
        return bool(identity(value) == identity(field["default"]))
    # No default is published for a default_factory. An empty value says nothing, but any other,
    # such as a fresh id, must be sent.
    return pruned in (None, [], {})
