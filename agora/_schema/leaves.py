"""A schema as a flat list of places that hold values, each with a path such as `menu[].price`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from agora._errors import printable
from agora._json import TooComplex
from agora._schema.shapes import Shape, Shapes
from agora._schema.units import Unit, units_in
from agora._schema.walk import Schema

WHOLE = "$"
MAX_LEAVES = 200
_MAX_DEPTH = 6

#: A field's name, or None for each item of an array.
Steps = tuple[str | None, ...]


def spell(steps: Steps) -> str:
    def escaped(name: str) -> str:
        return "".join("\\" + c if c in ".[\\$" else c for c in name) or '""'

    text = "".join("[]" if step is None else "." + escaped(step) for step in steps)
    return text.removeprefix(".") or WHOLE


@dataclass(eq=False)
class Leaf:
    steps: Steps
    node: Any
    shapes: Shapes
    #: Whether every valid value has it: it is required, and so is all that encloses it.
    required: bool
    #: The task's own words, which speak for a number only if they could mean no other.
    context: str = ""

    @cached_property
    def path(self) -> str:
        return spell(self.steps)

    @property
    def options(self) -> list[Shape]:
        return [shape for shape in self.shapes.of(self.node) if shape.kind != "null"]

    @property
    def nullable(self) -> bool:
        return any(shape.kind in ("null", "any") for shape in self.shapes.of(self.node))

    @property
    def numeric(self) -> bool:
        return any(shape.kind in ("integer", "number") for shape in self.options)

    @cached_property
    def choices(self) -> list[Any] | None:
        """Its values, if they can be listed."""
        listed = [
            [True, False] if s.kind == "boolean" and not s.values else s.values
            for s in self.options
        ]
        return [v for each in listed for v in each or ()] if listed and all(listed) else None

    @cached_property
    def description(self) -> str:
        return self.shapes.description(self.node)

    @cached_property
    def units(self) -> set[Unit]:
        name = next((step for step in reversed(self.steps) if step), "")
        iso = " yyyy-mm-dd" * any(shape.format == "date" for shape in self.options)
        own = units_in(self.description + iso, name, numeric=self.numeric)
        return own or units_in(self.context, numeric=self.numeric)

    def values_in(self, value: Any) -> list[Any]:
        found = [value]
        for step in self.steps:
            if step is None:
                found = [item for each in found if isinstance(each, list) for item in each]
            else:
                found = [each[step] for each in found if isinstance(each, dict) and step in each]
        return [each for each in found if each is not None]

    def __str__(self) -> str:
        optional = "" if self.required else ", optional"
        note = f": {printable(self.description, 200)}" if self.description else ""
        return f"{printable(self.path, 200)} ({self.shapes.describe(self.node)}{optional}){note}"


@dataclass
class Layout:
    """The leaves of one schema, and what must stand around them even when they are absent."""

    schema: Schema
    leaves: dict[str, Leaf] = field(default_factory=dict)
    #: Required objects, outermost first, and whether each may be null.
    frames: list[tuple[Steps, bool]] = field(default_factory=list)

    @classmethod
    def of(cls, schema: Schema, *, arguments: bool = False) -> "Layout":
        layout = cls(schema)
        for leaf in layout._walk(Shapes(schema), schema, (), True, ()):
            if len(layout.leaves) >= MAX_LEAVES:
                raise TooComplex.at((), f"the schema has over {MAX_LEAVES} fields")
            if leaf.steps or not arguments:
                layout.leaves[leaf.path] = leaf
        return layout

    def _walk(
        self, shapes: Shapes, node: Any, steps: Steps, required: bool, above: tuple[int, ...]
    ) -> Iterator[Leaf]:
        leaf = Leaf(steps, node, shapes, required)
        shape = leaf.options[0] if len(leaf.options) == 1 else None
        if shape is None or shape.values or len(steps) >= _MAX_DEPTH:
            yield leaf
        elif shape.kind == "object" and shape.properties and id(shape.properties) not in above:
            if required and None not in steps:
                self.frames.append((steps, leaf.nullable))
            for name, inner in shape.properties.items():
                needed = required and name in shape.required
                yield from self._walk(
                    shapes, inner, (*steps, name), needed, (*above, id(shape.properties))
                )
        elif shape.kind == "array" and _holds_records(shapes, shape, above):
            yield from self._walk(shapes, shape.node["items"], (*steps, None), required, above)
        else:
            yield leaf


def _holds_records(shapes: Shapes, array: Shape, above: tuple[int, ...]) -> bool:
    items = [] if "prefixItems" in array.node else shapes.of(array.node.get("items", True))
    return len(items) == 1 and bool(items[0].properties) and id(items[0].properties) not in above


@dataclass
class Outline:
    """A task as its leaves: what a model is shown, and what a mapping is checked against."""

    id: str
    description: str
    inputs: Layout
    outputs: Layout

    @classmethod
    def of(cls, task_id: str, description: str, takes: Schema, gives: Schema) -> "Outline":
        inputs, outputs = Layout.of(takes, arguments=True), Layout.of(gives)
        numbers = [[x for x in side.leaves.values() if x.numeric] for side in (outputs, inputs)]
        if len(candidates := numbers[0] + numbers[1]) == 1:
            candidates[0].context = f"{task_id.replace('_', ' ')} {description}"
        return cls(task_id, description, inputs, outputs)

    def __str__(self) -> str:
        lines = [f"{printable(self.id)}: {printable(' '.join(self.description.split()))}"]
        lines += [f"  argument {leaf}" for leaf in self.inputs.leaves.values()]
        lines += [f"  result {leaf}" for leaf in self.outputs.leaves.values()]
        return "\n".join(lines)
