"""Comparing two schemas: can the values that one end writes be read by the other?

Theory of operation
-------------------

A call has two directions. The sender writes the arguments and the receiver reads them; for the
result it is the other way round. One `Comparison` looks at one direction, before anything is sent.

It walks both schemas together. At each place, `Shapes` gives each side as a list of plain
alternatives, with references and unions already opened. Each of the writer's alternatives must fit
one of the reader's. Scalars fit if their types, formats, listed values and stated units agree.
Arrays fit if their items do. Objects fit if their fields do, and the reader gets all that it
requires. Fields are paired by name, whatever its style, or else by an alias. Where a union gives
the reader several objects, the one with the fewest disagreements is taken.

This is no proof that every value fits. Ranges, lengths, patterns, and whatever the writer leaves
open, are checked on each value as it crosses.

The walk gives two things: the disagreements, in words for the user, and a `Renaming`, which says
how to respell a value for the reader. The renaming is only data; `_learning/mapping/apply.py`
applies it.

A *tolerant* comparison also accepts the changes that a receiver makes as it grows, which matter
only to some values. Its result may have gained a null, a listed value or a member of a union, and
it may have dropped an optional argument. Those too are then checked on each value. And where an
optional argument of the receiver's cannot be null, a null leaves it out.

Schemas may be recursive. So the outcome for a pair of nodes is recorded before their insides are
compared, and a pair that is met again is given that same outcome. The renaming then has the same
cycle as the schemas. A schema may also be a hostile peer's, so the steps and the depth are bounded.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agora._errors import printable
from agora._json import TooComplex, identity
from agora._schema.comparing.decimals import decimal_in
from agora._schema.comparing.names import pair_fields
from agora._schema.comparing.units import Clash, find_clash, units_in
from agora._schema.json_schema.shapes import Shape, Shapes

_MAX_STEPS = 100_000
_MAX_DEPTH = 100
_MAX_PROBLEMS_PER_ALTERNATIVE = 20
#: Formats of which no value belongs to another.
_DISTINCT_FORMATS = {"date", "date-time", "time", "duration", "uuid", "base64"}


@dataclass(eq=False)
class Renaming:
    """How to respell the value at one place: a branch for each object or array that it may be."""

    branches: list["Branch"] = field(default_factory=list)
    #: Whether the value is a decimal, written as text, and the reader takes only a number.
    makes_number: bool = False


@dataclass(eq=False)
class Branch:
    """How to respell one kind of object or array."""

    is_object: bool
    #: By the writer's name for a field: the reader's name, and the renaming of its value.
    fields: dict[str, tuple[str, Renaming]] = field(default_factory=dict)
    #: The fields that have listed values, which tell the members of a union apart.
    tags: dict[str, set[Any]] = field(default_factory=dict)
    #: For the first items of an array, where each has a schema of its own.
    positions: list[Renaming] = field(default_factory=list)
    #: For the remaining items of an array, or values of an object.
    rest: Renaming | None = None
    #: Fields for which the reader has no null, so that a null is left out.
    never_null: set[str] = field(default_factory=set)
    #: Optional fields that the reader lacks. Giving one a value is an error.
    unplaced: set[str] = field(default_factory=set)

    def for_item(self, index: int) -> Renaming | None:
        """Return the renaming for one item of an array."""
        return self.positions[index] if index < len(self.positions) else self.rest


class Fit(NamedTuple):
    """The outcome of a comparison. The schemas agree if there are no problems."""

    #: None if values can pass as they are.
    renaming: Renaming | None
    problems: list[str]


class Comparison:
    """Compares the writer's schema with the reader's, for one direction of a call.

    Args:
        arguments: Whether these are arguments going out, and not a result coming back.
        units: Whether to compare the units that descriptions name.
        tolerant: Whether to accept schemas that agree only for some values, as described above.
    """

    def __init__(
        self,
        writer: Shapes,
        reader: Shapes,
        *,
        arguments: bool,
        units: bool = True,
        tolerant: bool = False,
    ) -> None:
        self._writer = writer
        self._reader = reader
        self._is_arguments = arguments
        self._compares_units = units
        self._is_tolerant = tolerant
        self._outcomes: dict[tuple[int, int, bool], tuple[Renaming, list[str]]] = {}
        self._steps = 0
        self._changes_values = False

    def compare(self, written: Any, read: Any, path: str) -> Fit:
        """Compare a node of the writer's schema with one of the reader's. Raises TooComplex.

        Args:
            path: What the problems call this place.
        """
        renaming, problems = self._compare_nodes(written, read, path, 0)
        distinct_problems = list(dict.fromkeys(problems))
        return Fit(renaming if self._changes_values else None, distinct_problems)

    def _compare_nodes(
        self, written: Any, read: Any, path: str, depth: int, drops_null: bool = False
    ) -> tuple[Renaming, list[str]]:
        key = (id(written), id(read), drops_null)
        if key in self._outcomes:
            return self._outcomes[key]
        renaming = Renaming()
        problems: list[str] = []
        self._outcomes[key] = (renaming, problems)

        readers = self._reader.of(read)
        shapes = self._writer.of(written)
        if drops_null:
            shapes = [shape for shape in shapes if shape.kind != "null"]
        if self._is_arguments:
            shapes = self._with_one_form_of_decimal(shapes, readers, renaming)
        for shape in self._without_additions(shapes, readers):
            self._count_steps(len(readers) + 1, depth)
            if shape.kind == "any" or any(reader.kind == "any" for reader in readers):
                continue
            candidates = [reader for reader in readers if _kind_fits(shape, reader)]
            has_parts = shape.kind in ("object", "array") and shape.values is None
            if has_parts and candidates:
                branch, found = self._best_branch(shape, candidates, path, depth + 1)
                renaming.branches.append(branch)
                problems += found[:_MAX_PROBLEMS_PER_ALTERNATIVE]
            elif not _scalar_fits(shape, candidates):
                problems.append(self._describe_difference(written, read, path))
            elif self._compares_units:
                clash = _unit_clash(shape, candidates[0])
                if clash is not None:
                    problems.append(f"{path}: {clash}")
        return renaming, problems

    def _with_one_form_of_decimal(
        self, shapes: list[Shape], readers: list[Shape], renaming: Renaming
    ) -> list[Shape]:
        """Return an argument's alternatives, with a decimal only in the form that is to be sent."""
        decimal = decimal_in(shapes)
        if not decimal or sum(shape.kind in ("number", "string") for shape in shapes) > 2:
            return shapes
        number, text = decimal
        kinds = {reader.kind for reader in readers}
        if "string" in kinds and "number" not in kinds:
            return [shape for shape in shapes if shape is not number]
        if "number" in kinds and kinds.isdisjoint({"string", "any"}):
            renaming.makes_number = True
            self._changes_values = True
            return [shape for shape in shapes if shape is not text]
        return shapes

    def _best_branch(
        self, written: Shape, candidates: list[Shape], path: str, depth: int
    ) -> tuple[Branch, list[str]]:
        """Compare an object or array with each candidate, and keep the fewest problems."""
        compare = self._compare_objects if written.kind == "object" else self._compare_arrays
        outcomes = [compare(written, read, path, depth) for read in candidates]
        return min(outcomes, key=lambda outcome: len(outcome[1]))

    def _count_steps(self, steps: int, depth: int = 0) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS or depth > _MAX_DEPTH:
            raise TooComplex.at((), "the schemas are too large to compare")

    def _without_additions(self, shapes: list[Shape], readers: list[Shape]) -> list[Shape]:
        """Return a result's alternatives, less those that the receiver seems to have added.

        Only what the reader is sure to refuse is set aside, so nothing is misread.
        """
        if self._is_arguments or not self._is_tolerant:
            return shapes
        kept = []
        for shape in shapes:
            self._count_steps(len(readers) + 1)
            candidates = [reader for reader in readers if _may_overlap(shape, reader)]
            if shape.kind == "object" and shape.values is None:
                candidates = [read for read in candidates if not self._tags_differ(shape, read)]
            if candidates:
                kept.append(_without_added_values(shape, candidates))
        if any(shape.kind != "null" for shape in kept):
            return kept
        return shapes

    def _tags_differ(self, written: Shape, read: Shape) -> bool:
        """Return whether a field has listed values on both sides, with none in common."""
        self._count_steps(len(written.properties))
        for name in written.properties.keys() & read.properties.keys():
            written_values = _listed(self._writer.of(written.properties[name]))
            read_values = _listed(self._reader.of(read.properties[name]))
            if written_values and read_values and written_values.isdisjoint(read_values):
                return True
        return False

    def _describe_difference(self, written: Any, read: Any, path: str) -> str:
        given = self._writer.describe(written, 1)
        taken = self._reader.describe(read, 1)
        if self._is_arguments:
            return f"{path or 'arguments'}: you send {given}, the receiver takes {taken}"
        return f"{path}: the receiver returns {given}, you expect {taken}"

    def _compare_objects(
        self, written: Shape, read: Shape, path: str, depth: int
    ) -> tuple[Branch, list[str]]:
        branch = Branch(is_object=True)
        problems = []
        self._steps += len(written.properties) + len(read.required)
        pairs = pair_fields(written.properties, read.properties)
        written_extra = written.node.get("additionalProperties")
        read_extra = read.node.get("additionalProperties")
        # If the receiver has a field that we do not know, one of ours may have become it.
        may_drop = self._is_tolerant and len(pairs) == len(read.properties)

        for name, node in written.properties.items():
            inside = _field_path(path, name)
            listed = _listed(self._writer.of(node))
            if listed:
                branch.tags[name] = listed
            if name in pairs or isinstance(read_extra, dict):
                read_name = pairs.get(name, name)
                read_node = read.properties.get(read_name, read_extra)
                drops_null = name in pairs and self._null_means_absent(node, read, read_name)
                inner, found = self._compare_nodes(node, read_node, inside, depth, drops_null)
                branch.fields[name] = (read_name, inner)
                problems += found
                if drops_null:
                    branch.never_null.add(name)
                if drops_null or read_name != name:
                    self._changes_values = True
            elif "patternProperties" in read.node:
                continue
            elif self._is_arguments and _has_only_named_fields(read):
                if may_drop and name not in written.required:
                    branch.unplaced.add(name)
                    self._changes_values = True
                else:
                    problems.append(f"{inside}: the receiver has no such field")
            elif read_extra is False:
                problems.append(f"{inside}: the receiver returns it, and you allow no such field")

        writes_no_others = written_extra is False or (written.properties and not written_extra)
        if writes_no_others:
            problems += self._missing_fields(written, read, pairs, path)
            share_no_field = bool(written.properties and read.properties) and not pairs
            if share_no_field and not self._is_arguments and not problems:
                problems.append(f"{path}: the receiver returns none of the fields that you expect")
        if isinstance(written_extra, dict) and isinstance(read_extra, dict):
            branch.rest, found = self._compare_nodes(written_extra, read_extra, f"{path}.*", depth)
            problems += found
        return branch, problems

    def _missing_fields(
        self, written: Shape, read: Shape, pairs: dict[str, str], path: str
    ) -> list[str]:
        """Return a problem for each field that the reader requires and the writer lacks."""
        why = (
            "the receiver requires it" if self._is_arguments else "the receiver does not return it"
        )
        present = {*pairs.values(), *written.properties}
        return [
            f"{_field_path(path, name)}: {why}" for name in read.required if name not in present
        ]

    def _null_means_absent(self, written: Any, read: Shape, name: str) -> bool:
        """Return whether an argument may be None where the receiver can only do without it."""
        if not (self._is_arguments and self._is_tolerant) or name in read.required:
            return False
        written_kinds = {shape.kind for shape in self._writer.of(written)}
        read_kinds = {shape.kind for shape in self._reader.of(read.properties[name])}
        return written_kinds > {"null"} and read_kinds.isdisjoint({"null", "any"})

    def _compare_arrays(
        self, written: Shape, read: Shape, path: str, depth: int
    ) -> tuple[Branch, list[str]]:
        branch = Branch(is_object=False)
        if _is_always_longer(written, read) or _is_always_longer(read, written):
            return branch, [f"{path}: the arrays differ in length"]
        problems = []
        positions = max(len(shape.node.get("prefixItems", ())) for shape in (written, read))
        for index in range(positions):
            inside = f"{path}[{index}]"
            inner, found = self._compare_nodes(written.item(index), read.item(index), inside, depth)
            branch.positions.append(inner)
            problems += found
        written_items = written.node.get("items", True)
        read_items = read.node.get("items", True)
        branch.rest, found = self._compare_nodes(written_items, read_items, f"{path}[]", depth)
        return branch, problems + found


def _field_path(path: str, name: str) -> str:
    return f"{path}.{printable(name, 80)}".removeprefix(".")


def _has_only_named_fields(shape: Shape) -> bool:
    """Return whether an object forbids other fields, or names some and is silent on the rest."""
    extra = shape.node.get("additionalProperties")
    return extra is False or (extra is None and bool(shape.properties))


def _is_always_longer(array: Shape, other: Shape) -> bool:
    return bool(array.node.get("minItems", 0) > other.node.get("maxItems", math.inf))


def _listed(shapes: list[Shape]) -> set[Any]:
    """Return every value that these alternatives allow, or nothing unless they all list theirs."""
    if not all(shape.values for shape in shapes):
        return set()
    return {identity(value) for shape in shapes for value in shape.values or ()}


def _may_overlap(written: Shape, read: Shape) -> bool:
    """Return whether some value could fit both."""
    if "any" in (written.kind, read.kind):
        return True
    if written.kind != read.kind and {written.kind, read.kind} != {"integer", "number"}:
        return False
    if written.values is None or read.values is None:
        return True
    return not _listed([written]).isdisjoint(_listed([read]))


def _without_added_values(written: Shape, readers: list[Shape]) -> Shape:
    """Narrow listed values to the reader's, provided that they include all of the reader's."""
    known = _listed(readers)
    if written.values is None or not known or not known <= _listed([written]):
        return written
    values = [value for value in written.values if identity(value) in known]
    return Shape(written.kind, written.node, values)


def _unit_clash(written: Shape, read: Shape) -> Clash | None:
    written_text = written.node.get("description", "")
    read_text = read.node.get("description", "")
    if not (written_text and read_text) or written_text == read_text:
        return None
    numeric = written.kind in ("integer", "number")
    return find_clash(units_in(written_text, numeric=numeric), units_in(read_text, numeric=numeric))


def _kind_fits(written: Shape, read: Shape) -> bool:
    return written.kind == read.kind or (written.kind, read.kind) == ("integer", "number")


def _scalar_fits(written: Shape, readers: list[Shape]) -> bool:
    """Return whether readers of the right kind also take the format, and each listed value."""
    readers = [read for read in readers if _format_fits(written.format, read.format)]
    if written.values is None or any(read.values is None for read in readers):
        return bool(readers)
    allowed = {identity(value) for read in readers for value in read.values or ()}
    return all(identity(value) in allowed for value in written.values)


def _format_fits(written: str | None, read: str | None) -> bool:
    if written == read:
        return True
    if "base64" in (written, read):  # bytes are text only by accident
        return False
    return not {written, read} <= _DISTINCT_FORMATS
