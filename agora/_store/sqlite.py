"""The embedded store."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from agora._errors import AgoraError
from agora._store.base import ANYTHING, FORMAT_VERSION, Feed, Store, store_error
from agora._store.forking import pause_for_forks
from agora._store.tables import definitions
from agora._threads import shared

BUSY_SECONDS = 30
_APPLICATION_ID = 0x41474F52  # "AGOR"
_CHECKED_UP_TO_BYTES = 64 * 1024 * 1024
_SCHEMA = (
    *definitions(serial="INTEGER PRIMARY KEY AUTOINCREMENT", clustered="WITHOUT ROWID"),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

# Closing a connection inherited through a fork would release the parent's locks.
_inherited: list[sqlite3.Connection] = []


class SqliteStore(Store):
    """One connection, which a transaction holds for its thread alone."""

    _actions: list[Callable[[], None]]
    _last_row: int | None

    def __init__(self, path: str) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._enter_process()
        pause_for_forks(self)

    def sql(self, statement: str, *values: Any) -> list[Any]:
        with self.lock():
            try:
                cursor = self._execute(statement, values)
                self._last_row = cursor.lastrowid
                return cursor.fetchall()
            except (sqlite3.OperationalError, OSError) as error:
                raise store_error(f"The store {self.path} cannot be used: {error}.") from None
            except sqlite3.DatabaseError as error:
                raise self.damaged(str(error)) from None

    def insert(self, statement: str, *values: Any) -> int:
        self.sql(statement, *values)  # RETURNING would double its cost
        return self._last_row or 0

    def _execute(self, statement: str, values: tuple[Any, ...]) -> sqlite3.Cursor:
        return self._connected().execute(statement, values)

    def _connected(self) -> sqlite3.Connection:
        self._connection = self._connection or self._open()
        return self._connection

    def rows(self, table: str) -> Iterator[Any]:
        """All of a table, however large. Call it within a transaction."""
        assert self._connection is not None
        return self._connection.execute(f"SELECT * FROM {table}")

    def exists(self) -> bool:
        return self._connection is not None or os.path.exists(self.path)

    def transaction(self, *names: str) -> "SqliteStore":
        return self

    def __enter__(self) -> None:
        self.lock().acquire()
        try:
            if not self._depth:
                self._begin()
        except BaseException:
            if not self._depth:
                self._end(commit=False)  # Ctrl-C may come once it has begun
            self._lock.release()
            raise
        self._depth += 1

    def __exit__(self, kind: object, *_: object) -> None:
        self._depth -= 1
        if self._depth:
            self._lock.release()
            return
        actions, self._actions = self._actions, []
        try:
            self._end(commit=kind is None)
        except BaseException:
            self._end(commit=False)  # before another thread can find it open
            raise
        finally:
            self._lock.release()
        for action in actions if kind is None else ():
            action()

    def let_go(self) -> None:
        if not self.lock().acquire(blocking=False):
            return
        try:
            self._depth, self._actions = 0, []
            self._end(commit=False)
        finally:
            with contextlib.suppress(RuntimeError):  # once this thread no longer holds it
                while True:
                    self._lock.release()

    def _begin(self) -> None:
        self.sql("BEGIN IMMEDIATE")

    def _end(self, *, commit: bool) -> None:
        if commit:
            self.sql("COMMIT")
        elif self._connection is not None and self._connection.in_transaction:
            with contextlib.suppress(sqlite3.Error):
                self._connection.rollback()

    def after_commit(self, action: Callable[[], None]) -> None:
        self._actions.append(action)

    def announce(self, topic: str) -> None:
        """Any commit does that."""

    def feed(self) -> Feed:
        return _Polling(self)

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def lock(self) -> "threading.RLock":
        if self._pid != shared.pid:
            self._enter_process()
        return self._lock

    def _enter_process(self) -> None:
        self._pid, self._lock, self._depth = shared.pid, threading.RLock(), 0
        self._actions = []
        self._forget_connection()

    def _forget_connection(self) -> None:
        if self._connection is not None:
            _inherited.append(self._connection)
            self._connection = None

    def _prepare_file(self) -> None:
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # it holds conversations
        # Read-only, so that a file that we will refuse is not even checkpointed.
        reader = sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=BUSY_SECONDS, uri=True)
        with contextlib.closing(reader):
            self._is_empty(reader)
            if path.stat().st_size <= _CHECKED_UP_TO_BYTES:
                (verdict,) = reader.execute("PRAGMA quick_check(1)").fetchone()
                if verdict != "ok":
                    raise self.damaged(" ".join(verdict.split()))

    def _open(self) -> sqlite3.Connection:
        self._prepare_file()
        db = sqlite3.connect(
            self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        _use_wal(db)
        db.execute("PRAGMA synchronous = NORMAL")
        if self._is_empty(db):
            db.execute("BEGIN IMMEDIATE")
            with db:
                for statement in _SCHEMA if self._is_empty(db) else ():
                    db.execute(statement)
        return db

    def _is_empty(self, db: sqlite3.Connection) -> bool:
        """Raises unless the file is empty, or is a store that this version can read."""
        application, version, tables = db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != _APPLICATION_ID:
            raise store_error(f"{self.path} is another program's database, not an Agora store.")
        if version > FORMAT_VERSION:
            raise store_error(
                f"The store {self.path} has format {version}, and this version of Agora reads "
                f"up to {FORMAT_VERSION}. Upgrade Agora. The file was not changed."
            )
        return False

    def damaged(self, why: str) -> AgoraError:
        return store_error(
            f"The store {self.path} is damaged, or is not a store ({why}). It was not changed: "
            "restore it from a backup, or move it aside to start afresh."
        )


class _Polling:
    """SQLite changes `data_version` when any other connection commits."""

    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        self._version: list[Any] = []

    def wait(self, seconds: float) -> Iterable[str]:
        time.sleep(seconds)
        before, self._version = self._version, self._store.read("PRAGMA data_version")
        return () if before == self._version else (ANYTHING,)

    def close(self) -> None:
        pass


def _use_wal(db: sqlite3.Connection) -> None:
    """This one statement fails at once, instead of waiting, when processes start together."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
