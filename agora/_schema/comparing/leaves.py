"""A schema as a flat list of *leaves*: the fields that hold values.

Each leaf has a path, such as `rider.name` or `menu[].price`. The path `$` is the whole value.
Models are shown tasks in this form, and mappings name fields by these paths.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from agora._errors import printable
from agora._json import TooComplex
from agora._schema.comparing.units import Unit, units_in
from agora._schema.effect import Effect
from agora._schema.json_schema.shapes import Shape, Shapes
from agora._schema.json_schema.walk import Schema

WHOLE = "$"
MAX_LEAVES = 2000
_MAX_DEPTH = 6
_STEP = re.compile(r"\[\]|((?:\\.|[^.\[\\])+)", re.DOTALL)
_EFFECTS = {"read": " [only reads]", "write": " [writes]", None: ""}

#: A path as data. Each step is a field's name, or None for each item of an array.
Steps = tuple[str | None, ...]


def spell(steps: Steps) -> str:
    """Return a path as text, such as `menu[].price`."""
    text = "".join("[]" if step is None else "." + _escaped(step) for step in steps)
    return text.removeprefix(".") or WHOLE


def steps_of(path: str) -> Steps:
    """Undo `spell`."""
    if path == WHOLE:
        return ()
    return tuple(re.sub(r"\\(.)", r"\1", name) or None for name in _STEP.findall(path))


def _escaped(name: str) -> str:
    return "".join("\\" + char if char in ".[\\$" else char for char in name) or '""'


@dataclass(eq=False)
class Leaf:
    """One field of a schema that is not divided further."""

    steps: Steps
    #: Its own schema.
    node: Any
    #: The reader of the schema that it is a part of.
    shapes: Shapes
    #: Whether every valid value has it: it is required, and so is all that encloses it.
    required: bool
    #: The task's id and description, if this is the task's only number. They may state its unit.
    task_text: str = ""

    @cached_property
    def path(self) -> str:
        return spell(self.steps)

    @property
    def name(self) -> str:
        """The last name on its path. It is empty for the whole value."""
        return next((step for step in reversed(self.steps) if step), "")

    @property
    def is_undeclared(self) -> bool:
        """Whether its schema says nothing of what is inside it."""
        options = self.options
        if len(options) == 1 and options[0].kind == "array":
            options = self.shapes.of(options[0].node.get("items", True))
        return any(
            shape.kind == "any"
            or (shape.kind == "object" and not shape.properties and shape.field("") is True)
            for shape in options
        )

    @property
    def array_depth(self) -> int:
        """The number of arrays that enclose it."""
        return self.steps.count(None)

    @property
    def options(self) -> list[Shape]:
        """What it may be, other than null."""
        return [shape for shape in self.shapes.of(self.node) if shape.kind != "null"]

    @property
    def nullable(self) -> bool:
        return any(shape.kind in ("null", "any") for shape in self.shapes.of(self.node))

    @property
    def default(self) -> Any:
        """Its default, or None if it states none."""
        return next(
            (shape.node["default"] for shape in self.options if "default" in shape.node), None
        )

    @property
    def numeric(self) -> bool:
        return any(shape.kind in ("integer", "number") for shape in self.options)

    @cached_property
    def choices(self) -> list[Any] | None:
        """All of its values other than null, if they can be listed."""
        choices = []
        for shape in self.options:
            if shape.values:
                choices += shape.values
            elif shape.kind == "boolean":
                choices += [True, False]
            else:
                return None
        return choices or None

    @cached_property
    def description(self) -> str:
        return self.shapes.description(self.node)

    @cached_property
    def units(self) -> set[Unit]:
        """The units and formats that its name and description state, or else its task's text."""
        text = self.description
        if any(shape.format == "date" for shape in self.options):
            text += " yyyy-mm-dd"
        own_units = units_in(text, self.name, numeric=self.numeric)
        return own_units or units_in(self.task_text, numeric=self.numeric)

    def values_in(self, value: Any) -> list[Any]:
        """Return what a whole value holds at this leaf's path, without nulls."""
        found = [value]
        for step in self.steps:
            if step is None:
                found = [item for each in found if isinstance(each, list) for item in each]
            else:
                found = [each[step] for each in found if isinstance(each, dict) and step in each]
        return [each for each in found if each is not None]

    def __str__(self) -> str:
        kind = self.shapes.describe(self.node)
        if not self.required:
            kind += ", optional"
        text = f"{printable(self.path, 200)} ({kind})"
        if self.description:
            text += f": {printable(self.description, 200)}"
        return text


class RequiredObject(NamedTuple):
    """An object that every valid value has, even when none of the leaves inside it is given."""

    steps: Steps
    nullable: bool


@dataclass
class Layout:
    """The leaves of one schema, by their paths, and the objects that must stand around them."""

    shapes: Shapes
    leaves: dict[str, Leaf] = field(default_factory=dict)
    #: The outermost comes first.
    required_objects: list[RequiredObject] = field(default_factory=list)

    #: How many of the schema's leaves are not in `leaves`, to keep a prompt short.
    left_out: int = 0

    @classmethod
    def of(cls, schema: Schema, *, arguments: bool = False) -> "Layout":
        """Find a schema's leaves. If there are too many, its deepest parts are left undivided.

        Args:
            arguments: Whether it is an input schema, in which the whole value is never a leaf.

        Raises:
            TooComplex: There are too many even at the top.
        """
        shapes = Shapes(schema)
        root = Leaf((), schema, shapes, required=True)
        for depth in range(_MAX_DEPTH, 0, -1):
            layout = cls(shapes)
            leaves = list(islice(layout._divide(root, (), depth), MAX_LEAVES + 1))
            if len(leaves) <= MAX_LEAVES:
                layout.leaves = {leaf.path: leaf for leaf in leaves if leaf.steps or not arguments}
                return layout
        raise TooComplex.at((), f"the schema has over {MAX_LEAVES:,} fields")

    @property
    def schema(self) -> Schema:
        return self.shapes.root

    def holding(self, steps: Steps) -> Leaf | None:
        """Return the leaf at a path, or the one that has that path inside it.

        Inside an undeclared leaf any path may exist, so a leaf is made for it.
        """
        for length in range(len(steps), -1, -1):
            if leaf := self.leaves.get(spell(steps[:length])):
                is_inside = length < len(steps) and leaf.is_undeclared
                return Leaf(steps, True, self.shapes, required=False) if is_inside else leaf
        return None

    def only(self, leaves: list[Leaf]) -> "Layout":
        """Return this layout with only some of its leaves, in their own order."""
        kept = set(leaves)
        by_path = {path: leaf for path, leaf in self.leaves.items() if leaf in kept}
        return replace(self, leaves=by_path, left_out=len(self.leaves) - len(by_path))

    def _divide(self, place: Leaf, enclosing: tuple[int, ...], depth: int) -> Iterator[Leaf]:
        """Yield the leaves inside a place, or the place itself if it cannot be divided.

        Args:
            enclosing: The `id` of each enclosing object's properties, to stop a recursive schema.
            depth: The length of the longest path.
        """
        options = place.options
        if len(options) != 1 or options[0].values or len(place.steps) >= depth:
            yield place
            return
        shape = options[0]
        if shape.kind == "object" and _has_new_fields(shape, enclosing):
            if place.required and not place.array_depth:
                self.required_objects.append(RequiredObject(place.steps, place.nullable))
            for name, node in shape.properties.items():
                required = place.required and name in shape.required
                inner = Leaf((*place.steps, name), node, place.shapes, required)
                yield from self._divide(inner, (*enclosing, id(shape.properties)), depth)
        elif shape.kind == "array" and _holds_records(place.shapes, shape, enclosing):
            item = Leaf((*place.steps, None), shape.node["items"], place.shapes, place.required)
            yield from self._divide(item, enclosing, depth)
        else:
            yield place


def _has_new_fields(shape: Shape, enclosing: tuple[int, ...]) -> bool:
    return bool(shape.properties) and id(shape.properties) not in enclosing


def _holds_records(shapes: Shapes, array: Shape, enclosing: tuple[int, ...]) -> bool:
    """Return whether all of an array's items are one kind of object, with named fields."""
    if "prefixItems" in array.node:
        return False
    items = shapes.of(array.node.get("items", True))
    return len(items) == 1 and _has_new_fields(items[0], enclosing)


@dataclass
class Outline:
    """A task's fields as leaves. A mapping is checked against it, and a model is shown its text."""

    id: str
    description: str
    inputs: Layout
    outputs: Layout
    effect: Effect | None = None

    @classmethod
    def of(
        cls,
        task_id: str,
        description: str,
        input_schema: Schema,
        output_schema: Schema,
        effect: Effect | None = None,
    ) -> "Outline":
        """Outline a task. Raises TooComplex if a schema has too many fields."""
        inputs = Layout.of(input_schema, arguments=True)
        outputs = Layout.of(output_schema)
        leaves = [*inputs.leaves.values(), *outputs.leaves.values()]
        numbers = [leaf for leaf in leaves if leaf.numeric]
        if len(numbers) == 1:
            numbers[0].task_text = f"{task_id.replace('_', ' ')} {description}"
        return cls(task_id, description, inputs, outputs, effect)

    @property
    def heading(self) -> str:
        """Its id, its description and its effect, on one line."""
        description = printable(" ".join(self.description.split()))
        return f"{printable(self.id)}: {description}{_EFFECTS[self.effect]}"

    def reversed(self) -> "Outline":
        """Return the same task with its fields in the opposite order."""
        inputs, outputs = (
            replace(layout, leaves=dict(reversed(layout.leaves.items())))
            for layout in (self.inputs, self.outputs)
        )
        return replace(self, inputs=inputs, outputs=outputs)

    def __str__(self) -> str:
        lines = [self.heading]
        for kind, layout in (("argument", self.inputs), ("result", self.outputs)):
            lines += [f"  {kind} {leaf}" for leaf in layout.leaves.values()]
            if layout.left_out:
                lines.append(f"  (and {layout.left_out} more {kind} fields)")
        return "\n".join(lines)
