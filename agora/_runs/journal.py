"""What a durable run has already done, so that a resumed handler does none of it again."""

import contextlib
import contextvars
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from agora import _json
from agora._errors import ErrorCode, TaskError, printable

# Entries are named by a JSON array of the steps that enclose them. Other notes are not arrays.
_scope: contextvars.ContextVar[tuple["Journal | None", tuple[str, ...]]] = contextvars.ContextVar(
    "scope", default=(None, ())
)


class Journal:
    """For a run that is not durable, `save` is None, and this only hands out names."""

    def __init__(self, notes: dict[str, str], save: Callable[[str, str], None] | None) -> None:
        self._save = save
        self._lock = threading.Lock()
        self._uses: Counter[tuple[str, ...]] = Counter()
        self._strands: dict[tuple[str, ...], object] = {}
        self._entries = {name: text for name, text in notes.items() if name.startswith("[")}
        self._ahead = {name for name in self._entries if len(_json.loads(name)) == 1}
        #: For each steering text already delivered, how many entries had been named by then,
        #: and the step that read it.
        self._steered = {
            int(name.split()[1]): _json.loads(text)
            for name, text in notes.items()
            if name.startswith("steering ")
        }
        self._position = 0

    @property
    def replaying(self) -> bool:
        """Whether the handler has yet to reach something that it did before."""
        return bool(self._ahead) and not self._path

    @property
    def _path(self) -> tuple[str, ...]:
        journal, path = _scope.get()
        return path if journal is self else ()

    def name(self, label: str, strand: object = None) -> str:
        """The same at each attempt, since a label's uses are counted within their own step.

        Args:
            strand: The thread or asyncio task. Two that share a label could swap their counts.
        """
        path = self._path
        with self._lock:
            if self._save and self._strands.setdefault((*path, label), strand) is not strand:
                raise TaskError(
                    f"The {printable(label)} is used by two threads or asyncio tasks, which a "
                    "resumed run could not tell apart. Give each its own name.",
                    code=ErrorCode.CONFLICT,
                )
            self._uses[*path, label] += 1
            self._position += not path
            return _json.text_of([*path, f"{label} #{self._uses[*path, label]}"])

    @contextlib.contextmanager
    def within(self, name: str) -> Iterator[None]:
        token = _scope.set((self, tuple(_json.loads(name))))
        try:
            yield
        finally:
            _scope.reset(token)

    def recall(self, name: str) -> dict[str, Any] | None:
        self._ahead.discard(name)
        text = self._entries.pop(name, None)
        if text is None and not self._path:
            self._ahead.clear()  # the handler has taken a new way
        return None if text is None else dict(_json.loads(text))

    def keep(self, name: str, entry: dict[str, Any]) -> None:
        if self._save is not None:
            self._save(name, _json.text_of(entry))

    def deliver(self, arrived: list[int]) -> list[int]:
        """Which steering texts to hand over: on a replay, each at the point where it was before."""
        due = []
        for sequence in arrived:
            if sequence in self._steered:
                position, path = self._steered[sequence]
                if path == [*self._path] and (position <= self._position or not self._ahead):
                    due.append(sequence)
            elif not self.replaying:
                due.append(sequence)
                if self._save is not None:
                    self._save(f"steering {sequence}", _json.text_of([self._position, self._path]))
        return due
