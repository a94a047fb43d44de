"""Respelling the field names in a value, from one schema's style to another's."""

from dataclasses import dataclass, field
from typing import Any

from agora._errors import printable
from agora._json import BadValue, identity


@dataclass(eq=False)
class Renaming:
    """For one place in a schema: a branch for each kind of object or array that it allows."""

    branches: list["Branch"] = field(default_factory=list)

    def apply(self, value: Any) -> Any:
        return _apply([self], value)


@dataclass(eq=False)
class Branch:
    is_object: bool
    fields: dict[str, tuple[str, Renaming]] = field(default_factory=dict)
    #: The fields that have listed values, which tell the members of a union apart.
    tags: dict[str, set[Any]] = field(default_factory=dict)
    positions: list[Renaming] = field(default_factory=list)
    #: For the remaining items of an array, or values of an object.
    rest: Renaming | None = None

    def closeness(self, value: dict[str, Any]) -> tuple[bool, int, bool]:
        tagged = all(identity(value[k]) in tags for k, tags in self.tags.items() if k in value)
        return tagged, len(value.keys() & self.fields.keys()), self.rest is not None


def _apply(plans: list[Renaming | None], value: Any) -> Any:
    if not isinstance(value, dict | list):
        return value
    is_object = isinstance(value, dict)
    branches = [
        branch
        for plan in dict.fromkeys(plans)
        for branch in (plan.branches if plan else ())
        if branch.is_object == is_object
    ]
    if not branches:
        return value
    if isinstance(value, list):
        return [
            _apply([b.positions[i] if i < len(b.positions) else b.rest for b in branches], item)
            for i, item in enumerate(value)
        ]
    if len(branches) > 1:
        closest = max(branch.closeness(value) for branch in branches)
        branches = [branch for branch in branches if branch.closeness(value) == closest]
    renamed = {}
    for key, item in value.items():
        readings = [branch.fields.get(key, (key, branch.rest)) for branch in branches]
        name = readings[0][0]
        if name in renamed or any(other != name for other, _ in readings):
            raise BadValue.at((), f"the two ends spell {printable(key, 80)} in ways that conflict")
        renamed[name] = _apply([inner for _, inner in readings], item)
    return renamed
