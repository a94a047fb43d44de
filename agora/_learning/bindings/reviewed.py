"""The bindings that a sender runs from a file, which a person has reviewed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agora._json import KeyPath
from agora._learning.bindings.binding import Binding


@dataclass(frozen=True)
class ReviewedBindings:
    """What a bindings file holds. By default, nothing.

    Attributes:
        name: The file's name, for messages.
        schemas: The parser's answers, by their ids.
        line_at: Gives the line on which a part of the file stands.
    """

    name: str = ""
    bindings: list[Binding] = field(default_factory=list)
    schemas: dict[str, Any] = field(default_factory=dict)
    line_at: Callable[[KeyPath], int] = lambda path: 0

    def for_task(self, task_id: str) -> list[Binding]:
        return [each for each in self.bindings if each.side == "sender" and each.task == task_id]

    def place_of(self, binding: Binding, inside: KeyPath = ()) -> str:
        """Return where a binding, or a part of it, stands: "bindings.yaml, line 7"."""
        line = self.line_at(("bindings", self.bindings.index(binding), *inside))
        return f"{self.name}, line {line}"
