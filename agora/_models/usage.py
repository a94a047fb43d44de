"""Counting calls and tokens."""

import threading
from dataclasses import dataclass, field, replace

MAX_ROWS = 10_000


@dataclass(frozen=True)
class Usage:
    """What was spent on a model. `estimated` is true if any count came from the text's length."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.model_calls + other.model_calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.estimated or other.estimated,
        )


@dataclass
class TaskUsage:
    """One task with one peer: its calls, the rung of the latest, and what the model cost."""

    task: str
    peer: str | None
    rung: str | None = None
    calls: int = 0
    by_purpose: dict[str, Usage] = field(default_factory=dict)

    @property
    def total(self) -> Usage:
        return sum(self.by_purpose.values(), Usage())


class Meter:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows: dict[tuple[str, str | None], TaskUsage] = {}

    def called(self, task: str, peer: str | None, rung: str) -> None:
        with self._lock:
            row = self._row(task, peer)
            row.rung = rung
            row.calls += 1

    def spent(self, task: str, peer: str | None, purpose: str, usage: Usage) -> None:
        with self._lock:
            purposes = self._row(task, peer).by_purpose
            purposes[purpose] = purposes.get(purpose, Usage()) + usage

    def rows(self) -> list[TaskUsage]:
        with self._lock:
            return [replace(row, by_purpose=dict(row.by_purpose)) for row in self._rows.values()]

    def _row(self, task: str, peer: str | None) -> TaskUsage:
        if (task, peer) not in self._rows:
            if len(self._rows) >= MAX_ROWS:
                task, peer = "(others)", None
            self._rows.setdefault((task, peer), TaskUsage(task, peer))
        return self._rows[task, peer]
