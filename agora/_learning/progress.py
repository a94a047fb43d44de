"""How far learning has come for one binding: counts, recorded exchanges, and failures."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from agora import _json
from agora._learning.bindings import PROGRESS, Binding
from agora._store.base import Store

FIRST_BACKOFF_SECONDS = 60
MAX_BACKOFF_SECONDS = 24 * 3600
KEPT_SECONDS = 30 * 24 * 3600
MAX_EXCHANGES = 12
MAX_EXCHANGE_BYTES = 16 * 1024


class Subject(NamedTuple):
    """What is being learnt: the id that its binding has or will have, and how a user names it."""

    key: str
    side: str
    task: str
    target: str

    @classmethod
    def of(cls, binding: Binding) -> "Subject":
        return cls(binding.id, binding.side, binding.task, binding.target)


@dataclass
class Progress:
    side: str = ""
    task: str = ""
    target: str = ""
    #: On the present rung.
    calls: int = 0
    failures: int = 0
    retry_at: float = 0
    #: Why learning last failed, and whether that rules out plain language too.
    reason: str = ""
    blocked: bool = False
    #: The typed tasks among which the model found none that fits.
    unmatched: str = ""
    #: Prose documents that were found wanting.
    judged: list[str] = field(default_factory=list)
    exchanges: list[Any] = field(default_factory=list)

    @property
    def waiting(self) -> bool:
        return time.time() < self.retry_at

    def fail(self, reason: str, *, blocked: bool = False) -> None:
        pause = min(FIRST_BACKOFF_SECONDS * 2 ** min(self.failures, 20), MAX_BACKOFF_SECONDS)
        self.failures += 1
        self.retry_at, self.reason, self.blocked = time.time() + pause, reason, blocked

    def record(self, exchange: Any) -> None:
        """Keep the latest distinct exchanges."""
        text = _json.dumps(exchange)
        if len(text) <= MAX_EXCHANGE_BYTES and (plain := _json.loads(text)) not in self.exchanges:
            self.exchanges = [*self.exchanges, plain][-MAX_EXCHANGES:]


def read_progress(store: Store, key: str) -> Progress:
    return Progress(**store.get(PROGRESS, key) or {})


@contextlib.contextmanager
def changing_progress(
    store: Store, subject: Subject, kept_seconds: float = KEPT_SECONDS
) -> Iterator[Progress]:
    with store.transaction(subject.key):
        progress = read_progress(store, subject.key)
        _, progress.side, progress.task, progress.target = subject
        yield progress
        store.put(PROGRESS, subject.key, asdict(progress), expires=time.time() + kept_seconds)
