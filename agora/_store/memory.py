"""The store that lasts as long as its process."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from typing import Any

from agora._store.base import Feed
from agora._store.sqlite import SqliteStore

_MOST_OVERDUE = 32


class MemoryStore(SqliteStore):
    """Only this object can see its database, and only by a statement, so writes can be late."""

    def __init__(self) -> None:
        super().__init__(":memory:")
        self._overdue: list[Callable[[], None]] = []
        #: Whether the transaction in progress has only read, for which the lock is enough.
        self._unbegun = False

    def _execute(self, statement: str, values: tuple[Any, ...]) -> sqlite3.Cursor:
        if self._overdue:
            self._catch_up()
        if self._unbegun and not statement.startswith("SELECT"):
            self._unbegun = False
            super()._begin()
        return super()._execute(statement, values)

    def put_off(self, write: Callable[[], None]) -> None:
        if not self._unbegun or self._depth > 1:
            write()
            return
        if len(self._overdue) >= _MOST_OVERDUE:
            self._catch_up()
        self._overdue.append(write)

    def _catch_up(self) -> None:
        """Outside the transaction in progress, whose failure must not undo them.

        All or none, even on Ctrl-C, since their callers have been told that they were made.
        """
        db, writes, unbegun = self._connected(), self._overdue, self._unbegun
        try:
            self._overdue, self._unbegun = [], False
            with db:
                db.execute("BEGIN")
                for write in writes:
                    try:
                        write()
                    except Exception:  # it would fail every later statement too
                        writes.remove(write)
                        raise
                writes = []
        finally:
            self._overdue, self._unbegun = writes, unbegun

    def _begin(self) -> None:
        self._unbegun = True

    def _end(self, *, commit: bool) -> None:
        if self._unbegun:
            self._unbegun = False
        else:
            super()._end(commit=commit)

    def feed(self) -> Feed:
        return _Silence()

    def close(self) -> None:
        """To close the connection would lose the data."""

    def _prepare_file(self) -> None:
        pass

    def _forget_connection(self) -> None:
        """A forked child has a copy of its own, and no thread in a transaction."""
        self._unbegun = False


class _Silence:
    def wait(self, seconds: float) -> Iterable[str]:
        time.sleep(seconds)
        return ()

    def close(self) -> None:
        pass
