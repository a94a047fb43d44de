"""Whether values written under one schema can be read under another, and with what renaming.

Types, fields, formats, listed values and stated units must agree here, before anything is sent.
Ranges, lengths, patterns, and whatever the writing side leaves open, are checked on each value.
"""

from typing import Any

from agora._errors import printable
from agora._json import TooComplex, identity
from agora._schema.names import pair_names
from agora._schema.renaming import Branch, Renaming
from agora._schema.shapes import Shape, Shapes
from agora._schema.units import Clash, clash, units_in

_MAX_STEPS = 100_000
_MAX_DEPTH = 100
_DISTINCT_FORMATS = {"date", "date-time", "time", "duration", "uuid", "base64"}


class Comparison:
    """One direction of a call: the arguments going out, or the result coming back."""

    def __init__(
        self, writer: Shapes, reader: Shapes, *, arguments: bool, units: bool = True
    ) -> None:
        self._units = units
        self._writer, self._reader, self._arguments = writer, reader, arguments
        self._seen: dict[tuple[int, int], tuple[Renaming, list[str]]] = {}
        self._steps = 0
        self._renames = False

    def compare(self, ours: Any, theirs: Any, path: str) -> tuple[Renaming | None, list[str]]:
        """The renaming (None if names agree) and the disagreements, from writer to reader node."""
        plan, problems = self._nodes(ours, theirs, path, 0)
        return plan if self._renames else None, list(dict.fromkeys(problems))

    def _nodes(self, written: Any, read: Any, path: str, depth: int) -> tuple[Renaming, list[str]]:
        key = (id(written), id(read))
        if key in self._seen:
            return self._seen[key]
        plan, problems = self._seen[key] = Renaming(), []
        readers = self._reader.of(read)
        for shape in self._writer.of(written):
            self._steps += len(readers) + 1
            if self._steps > _MAX_STEPS or depth > _MAX_DEPTH:
                raise TooComplex.at((), "the schemas are too large to compare")
            if shape.kind == "any" or any(other.kind == "any" for other in readers):
                continue
            rivals = [other for other in readers if _kind_fits(shape, other)]
            if shape.kind in ("object", "array") and rivals and shape.values is None:
                compare = self._objects if shape.kind == "object" else self._arrays
                tried = [compare(shape, other, path, depth + 1) for other in rivals]
                branch, found = min(tried, key=lambda outcome: len(outcome[1]))
                plan.branches.append(branch)
                problems += found[:20]
            elif not _scalar_fits(shape, rivals):
                problems.append(self._differ(written, read, path))
            elif self._units and (mismatch := _unit_clash(shape, rivals[0])):
                problems.append(f"{path}: {mismatch}")
        return plan, problems

    def _differ(self, written: Any, read: Any, path: str) -> str:
        given, taken = self._writer.describe(written, 1), self._reader.describe(read, 1)
        if self._arguments:
            return f"{path or 'arguments'}: you send {given}, the receiver takes {taken}"
        return f"{path}: the receiver returns {given}, you expect {taken}"

    def _objects(
        self, written: Shape, read: Shape, path: str, depth: int
    ) -> tuple[Branch, list[str]]:
        plan, problems = Branch(is_object=True), []
        pairs = pair_names(written.properties, read.properties)
        others = read.node.get("additionalProperties")
        self._steps += len(written.properties) + len(read.required)
        for name, node in written.properties.items():
            inside = f"{path}.{printable(name, 80)}".removeprefix(".")
            other = pairs.get(name, name)
            if all(listed := [shape.values for shape in self._writer.of(node)]):
                plan.tags[name] = {identity(value) for values in listed for value in values or ()}
            if name in pairs or isinstance(others, dict):
                inner, found = self._nodes(node, read.properties.get(other, others), inside, depth)
                plan.fields[name] = (other, inner)
                problems += found
                self._renames |= other != name
            elif "patternProperties" in read.node:
                continue
            elif self._arguments and (others is False or (others is None and read.properties)):
                problems.append(f"{inside}: the receiver has no such field")
            elif others is False:
                problems.append(f"{inside}: the receiver returns it, and you allow no such field")
        extra = written.node.get("additionalProperties")
        if extra is False or (written.properties and not extra):
            paired = set(pairs.values())
            why = (
                "the receiver requires it" if self._arguments else "the receiver does not return it"
            )
            problems += [
                f"{path}.{printable(name, 80)}: {why}".removeprefix(".")
                for name in read.required
                if name not in paired and name not in written.properties
            ]
            if (
                not (self._arguments or problems or pairs)
                and written.properties
                and read.properties
            ):
                problems.append(f"{path}: the receiver returns none of the fields that you expect")
        if isinstance(extra, dict) and isinstance(others, dict):
            plan.rest, found = self._nodes(extra, others, f"{path}.*", depth)
            problems += found
        return plan, problems

    def _arrays(
        self, written: Shape, read: Shape, path: str, depth: int
    ) -> tuple[Branch, list[str]]:
        plan, problems = Branch(is_object=False), []
        sides = (written.node, read.node)
        if any(
            a.get("minItems", 0) > b.get("maxItems", float("inf")) for a, b in (sides, sides[::-1])
        ):
            return plan, [f"{path}: the arrays differ in length"]
        fixed = max(len(side.get("prefixItems", ())) for side in sides)
        for index in range(fixed):
            ours, theirs = (_item(side, index) for side in sides)
            inner, found = self._nodes(ours, theirs, f"{path}[{index}]", depth)
            plan.positions.append(inner)
            problems += found
        ours, theirs = (side.get("items", True) for side in sides)
        plan.rest, found = self._nodes(ours, theirs, f"{path}[]", depth)
        return plan, problems + found


def _item(node: dict[str, Any], index: int) -> Any:
    prefix = node.get("prefixItems", ())
    return prefix[index] if index < len(prefix) else node.get("items", True)


def _unit_clash(written: Shape, read: Shape) -> Clash | None:
    texts = [shape.node.get("description", "") for shape in (written, read)]
    if not all(texts) or texts[0] == texts[1]:
        return None
    numeric = written.kind in ("integer", "number")
    return clash(*(units_in(text, numeric=numeric) for text in texts))


def _kind_fits(written: Shape, read: Shape) -> bool:
    return written.kind == read.kind or (written.kind, read.kind) == ("integer", "number")


def _scalar_fits(written: Shape, readers: list[Shape]) -> bool:
    readers = [read for read in readers if _format_fits(written.format, read.format)]
    if written.values is None or any(read.values is None for read in readers):
        return bool(readers)
    allowed = {identity(value) for read in readers for value in read.values or ()}
    return all(identity(value) in allowed for value in written.values)


def _format_fits(written: str | None, read: str | None) -> bool:
    if "base64" in (written, read):  # bytes are text only by accident
        return written == read
    return written == read or not {written, read} <= _DISTINCT_FORMATS
