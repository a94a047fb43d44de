"""The bindings that a sender runs from a file, which a person has reviewed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agora._json import KeyPath
from agora._learning.bindings.binding import Binding
from agora._schema.comparing.names import fold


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
        """Return a sender's entries with that id, or else those that have it in another style."""
        senders = [each for each in self.bindings if each.side == "sender"]
        alike = [each for each in senders if fold(each.task) == fold(task_id)]
        return [each for each in alike if each.task == task_id] or alike

    def place_of(self, binding: Binding, inside: KeyPath = ()) -> str:
        """Return where a binding, or a part of it, stands: "bindings.yaml, line 7"."""
        line = self.line_at(("bindings", self.bindings.index(binding), *inside))
        return f"{self.name}, line {line}"
