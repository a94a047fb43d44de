"""The interface of a store, its errors, and the operations that all stores share.

A store offers three things:

- SQL in transactions, in the subset that SQLite and PostgreSQL both read. Runs are kept this way.
- *Records*, which are JSON values by kind and key. Everything else is kept this way.
- Notice of changes. A transaction can `announce` a *topic*, and each other process learns of it
  from its `Feed`. A topic only says where to look: the data is always read from the tables.

A transaction belongs to the thread that began it, and takes in every statement that the thread runs
until it ends. SQLite runs one at a time. PostgreSQL runs many, so code that reads and then writes
must say what it depends on: a row by `for_update`, and anything else by a name. Effects outside the
store, such as waking a thread, go in `after_commit`, so that they never outrun the data.

A failure says whether anything was written. After `StoreDown` nothing was, so the work may be
repeated. After `CommitLost` nobody knows.
"""

import contextlib
import math
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, OutcomeUnknownError
from agora._threads import start_thread

#: The topic that stands for any, from a store that cannot say what changed.
ANYTHING = "*"

_PRUNE_EVERY_SECONDS = 60
#: The condition for a kind's unexpired records. Its values are the kind and the time now.
_LIVE = "kind = ? AND (expires IS NULL OR expires > ?)"


class StoreError(AgoraError):
    """The store failed. The message may name a file, so it is for the owner and not for callers."""

    code: str = ErrorCode.STORE_ERROR


class StoreDown(StoreError, NotExecutedError):
    """The store is unavailable for now, and nothing was written. `why` is for the owner alone."""

    def __init__(self, why: str) -> None:
        message = "The store cannot be reached just now."
        super().__init__(message, code=ErrorCode.UNAVAILABLE, retryable=True, status=503)
        self.add_note(why)


class CommitLost(StoreError, OutcomeUnknownError):
    """The connection broke during a commit, which may or may not have happened."""

    def __init__(self) -> None:
        message = "The store went away while saving. The change may have been made."
        super().__init__(message, code=ErrorCode.UNAVAILABLE, status=500)


def store_error(message: str) -> AgoraError:
    """Return the error for a fault of the store that only its owner can mend."""
    return StoreError(message)


class Feed(Protocol):
    """A subscription to the topics that other processes announce."""

    def wait(self, seconds: float) -> Iterable[str]:
        """Wait up to `seconds`, and return the topics announced since the last call."""

    def close(self) -> None:
        """End the subscription."""


class Store(ABC):
    """A SQL database with the tables of `tables.py`, which threads and processes may share.

    Its own methods keep JSON records by kind and key. A record may have an owner, and a time when
    it expires. Reading never creates a store.
    """

    #: The clause to add to a SELECT whose rows the transaction will change.
    for_update = ""
    #: When expired records were last deleted, by the monotonic clock.
    _pruned_at = -math.inf

    @abstractmethod
    def sql(self, statement: str, *values: Any) -> list[Any]:
        """Run one statement, with `?` for each value, and return its rows."""

    @abstractmethod
    def exists(self) -> bool:
        """Return whether the store has been created, without creating it."""

    @abstractmethod
    def transaction(self, *names: str) -> AbstractContextManager[None]:
        """Make a block's statements take effect together or not at all.

        Transactions that share one of `names` run one at a time. A nested one joins the outer one.
        """

    @abstractmethod
    def after_commit(self, action: Callable[[], None]) -> None:
        """Call `action` once the transaction in progress has committed, and not if it fails."""

    @abstractmethod
    def announce(self, topic: str) -> None:
        """Send a topic to other processes' feeds when the transaction in progress commits."""

    @abstractmethod
    def feed(self) -> Feed:
        """Subscribe to the topics that other processes announce."""

    @abstractmethod
    def damaged(self, why: str) -> AgoraError:
        """Return the error that tells the owner that this store's data is corrupt."""

    @abstractmethod
    def close(self) -> None:
        """Release the store's connections."""

    def read(self, query: str, *values: Any) -> list[Any]:
        """Run a statement as `sql` does, but return no rows if the store does not exist yet."""
        return self.sql(query, *values) if self.exists() else []

    def parse(self, text: str) -> Any:
        """Parse JSON that came from this store, where bad JSON means that it is damaged."""
        try:
            return _json.loads(text)
        except _json.BadValue as error:
            raise self.damaged(f"a record is {error}") from None

    def get(self, kind: str, key: str) -> Any:
        """Return a record, or None if there is none or it has expired."""
        query = f"SELECT value FROM records WHERE {_LIVE} AND key = ?"
        rows = self.read(query, kind, time.time(), key)
        return self.parse(rows[0][0]) if rows else None

    def put(
        self, kind: str, key: str, value: Any, *, owner: str = "", expires: float | None = None
    ) -> None:
        """Add or replace a record. `expires` is a Unix time."""
        text = _json.text_of(value)
        if time.monotonic() > self._pruned_at + _PRUNE_EVERY_SECONDS:
            self._pruned_at = time.monotonic()
            self.sql("DELETE FROM records WHERE expires <= ?", time.time())
        self.sql(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (kind, key) DO UPDATE "
            "SET owner = excluded.owner, expires = excluded.expires, value = excluded.value",
            kind,
            key,
            owner,
            expires,
            text,
        )

    def delete(self, kind: str, key: str) -> None:
        """Delete a record, if there is one."""
        self.read("DELETE FROM records WHERE kind = ? AND key = ?", kind, key)

    def prolong(self, kind: str, owner: str, expires: float) -> None:
        """Set when an owner's records of one kind expire, except those that already have."""
        query = f"UPDATE records SET expires = ? WHERE {_LIVE} AND owner = ?"
        self.sql(query, expires, kind, time.time(), owner)

    def values(self, kind: str, owner: str | None = None) -> dict[str, Any]:
        """Return the records of a kind, or only one owner's, in order of key."""
        rows = sorted(self._select("key, value", kind, owner))
        return {key: self.parse(value) for key, value in rows}

    def last_values(self, kind: str, owner: str, max_chars: int) -> tuple[list[Any], int]:
        """Return as many of an owner's last records as fit, by key, and how many did not fit.

        The very last is returned even if it alone is too large.
        """
        sizes = sorted(self._select("key, length(value)", kind, owner), reverse=True)
        if not sizes:
            return [], 0
        first_key = sizes[0][0]
        for key, size in sizes:
            max_chars -= size
            if max_chars < 0:
                break
            first_key = key
        query = f"SELECT key, value FROM records WHERE {_LIVE} AND owner = ? AND key >= ?"
        rows = sorted(self.read(query, kind, time.time(), owner, first_key))
        return [self.parse(value) for _, value in rows], len(sizes) - len(rows)

    def count(self, kind: str, owner: str | None = None) -> int:
        """Count the records of a kind, or only one owner's."""
        return sum(count for (count,) in self._select("count(*)", kind, owner))

    def _select(self, columns: str, kind: str, owner: str | None) -> list[Any]:
        query = f"SELECT {columns} FROM records WHERE {_LIVE}"
        if owner is None:
            return self.read(query, kind, time.time())
        return self.read(f"{query} AND owner = ?", kind, time.time(), owner)

    @contextlib.contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[bool]:
        """Claim a piece of slow work. Yields False if someone else has it.

        The claim is renewed while its holder lives, so a crash frees it within `seconds`.
        """
        token = secrets.token_hex(8)

        def claim() -> bool:
            with self.transaction(name):
                if self.get("lease", name) not in (None, token):
                    return False
                self.put("lease", name, token, expires=time.time() + seconds)
                return True

        if not claim():
            yield False
            return
        released = threading.Event()

        def renew() -> None:
            while not released.wait(seconds / 3):
                with contextlib.suppress(AgoraError):
                    claim()

        renewer = start_thread("agora-lease", renew)
        try:
            yield True
        finally:
            released.set()
            renewer.join()
            # A failure to release must not fail the finished work. The lease expires anyway.
            with contextlib.suppress(StoreError), self.transaction(name):
                if self.get("lease", name) == token:
                    self.delete("lease", name)
