"""`Receiver.include`: one receiver serves another's tasks, those that are added later too."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from agora._errors import AgoraError, setting_error
from agora._receiver.hooks import Hooks, Origin
from agora._receiver.lifespan import Lifespan, LifespanFunction
from agora._receiver.registry import TaskRegistry

R = TypeVar("R")

#: Adds one task or agent to a receiver.
Entry = Callable[[R, Origin], None]


def not_includable(name: str) -> AgoraError:
    return setting_error(
        f"The receiver {name!r} cannot both be included and have addressed tasks or "
        "prose protocols. Add those to the receiver that you serve."
    )


class Inclusions(Generic[R]):
    """All that has been added to one receiver, and the receivers that have included it."""

    def __init__(
        self, receiver: R, registry: TaskRegistry, hooks: Hooks, lifespan: Lifespan
    ) -> None:
        self._receiver = receiver
        self._registry = registry
        self._hooks = hooks
        self._lifespan = lifespan
        self._entries: list[tuple[Entry[R], Origin]] = []
        #: Each comes with the prefix that it puts before our ids.
        self._outers: list[tuple[Inclusions[R], str]] = []

    @property
    def is_included(self) -> bool:
        return bool(self._outers)

    def is_part_of(self, other: "Inclusions[R]") -> bool:
        return self is other or any(outer.is_part_of(other) for outer, _ in self._outers)

    def add(self, entry: Entry[R], origin: Origin) -> None:
        """Add a task or an agent here, and to each receiver that has included this one."""
        entry(self._receiver, origin)
        self._entries.append((entry, origin))
        for outer, prefix in self._outers:
            outer.add(entry, origin.inside(prefix, self._hooks))

    def include(self, inner: "Inclusions[R]", prefix: str) -> None:
        """Add all that another receiver has, or will have. If an id is taken, add nothing."""
        for task_id in inner._registry.ids:
            self._require_free(prefix + task_id)
        self._add_lifespans(inner._lifespan.functions)
        for entry, origin in inner._entries:
            self.add(entry, origin.inside(prefix, inner._hooks))
        inner._outers.append((self, prefix))

    def _require_free(self, task_id: str) -> None:
        self._registry.require_free(task_id)
        for outer, prefix in self._outers:
            outer._require_free(prefix + task_id)

    def _add_lifespans(self, functions: Iterable[LifespanFunction]) -> None:
        for function in functions:
            self._lifespan.add(function)
        for outer, _ in self._outers:
            outer._add_lifespans(functions)
