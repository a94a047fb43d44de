"""One job for a binding, and how its outcome is scored."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_jsonable_python

import agora

SECONDS = 3600
#: The first release takes no `effect=`, and cannot call an OpenAPI service.
IS_FIRST_RELEASE = "effect" not in inspect.signature(agora.Sender.task).parameters

#: What the offered tasks have changed. Each task that writes appends to it.
done: list[Any] = []


@dataclass
class Try:
    """One call of the wanted function, with all that must come of it."""

    arguments: dict[str, Any]
    result: Any = None
    #: What the offered tasks must have appended to `done`.
    done: list[Any] = field(default_factory=list)


@dataclass
class Case:
    """A function that is wanted, and what is on offer for it.

    Attributes:
        offered: The receiver's functions. Without any, the target is Gitea.
        tries: The calls to make. With no right answer, only their arguments count.
        effects: The `effect=` of each function that declares one, wanted or offered.
        changes: For Gitea, a function of a client that returns what has been changed there.
    """

    wanted: Callable[..., Any]
    offered: list[Callable[..., Any]]
    tries: list[Try]
    has_answer: bool = True
    effects: dict[Callable[..., Any], str] = field(default_factory=dict)
    changes: Callable[[Any], list[Any]] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        self.name = self.name or self.wanted.__name__

    def score(self, sender: agora.Sender, gitea: Any) -> tuple[str, str]:
        """Make the calls. Return "right", "refused" or "wrong", and what was seen.

        Wrong is a wrong result or a wrong change. With no right answer, an error is right.
        """
        if IS_FIRST_RELEASE and not self.offered:
            return "refused" if self.has_answer else "right", "it cannot call an OpenAPI service"
        target = self._receiver() if self.offered else gitea.reset()
        stub = sender.task(**self._options(self.wanted))(self.wanted).at(target)
        for each in self.tries:
            done.clear()
            error = None
            try:
                result = stub(**each.arguments)
            except agora.AgoraError as raised:
                error = raised
            changes = self.changes(gitea) if self.changes else list(done)
            if changes and not (self.has_answer and _is_same(changes, each.done)):
                return "wrong", f"it did {changes}"
            if error is not None:
                reason = f"{error.code}: {error.message.splitlines()[-1]}"
                return "refused" if self.has_answer else "right", reason
            if not (self.has_answer and _is_same([result, changes], [each.result, each.done])):
                return "wrong", f"it gave {result!r} and did {changes}"
        return "right", ""

    def _receiver(self) -> agora.Receiver:
        receiver = agora.Receiver(store=":memory:")
        for function in self.offered:
            receiver.task(**self._options(function))(function)
        return receiver

    def _options(self, function: Callable[..., Any]) -> dict[str, Any]:
        if IS_FIRST_RELEASE or function not in self.effects:
            return {}
        return {"effect": self.effects[function]}


def _is_same(got: Any, wanted: Any) -> bool:
    """Compare two values as JSON. Only a float may be out, and by a thousandth at most."""
    got, wanted = to_jsonable_python([got, wanted])
    if isinstance(got, dict) and isinstance(wanted, dict):
        return got.keys() == wanted.keys() and all(_is_same(got[key], wanted[key]) for key in got)
    if isinstance(got, list) and isinstance(wanted, list):
        return len(got) == len(wanted) and all(map(_is_same, got, wanted))
    if isinstance(wanted, float) and isinstance(got, int | float):
        return math.isclose(got, wanted, rel_tol=1e-3, abs_tol=1e-9)
    return got == wanted
