"""The embedded store: one SQLite file, which threads and processes may share.

Each process has one connection, under one lock. A transaction holds that lock for its thread.

SQLite lets one connection write at a time, and its own way to wait for another is to sleep inside
the statement. That would hold our lock, and stop every reader in this process. So SQLite is told
never to wait. A statement that finds the file locked gives up our lock, pauses and tries again.
When its time is up the store counts as unavailable, and a run waits for it to come back.

A forked child must not use its parent's connection, so it opens its own. It also gets a copy of
SQLite's internal locks, but not of the threads that would release them. So the forking thread takes
every store's lock just before the fork, and both processes release them afterwards.
"""

import contextlib
import logging
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from agora._errors import AgoraError
from agora._store.base import ANYTHING, Feed, Store, StoreDown, store_error
from agora._store.tables import FORMAT_VERSION, NEWEST_TABLE, OLDEST_READER, definitions, upgrade

#: How long a write waits for a lock that another process holds.
BUSY_SECONDS = 30
#: The same for a read, which is held up only while a whole file is locked.
READ_BUSY_SECONDS = 5
_LONGEST_PAUSE_SECONDS = 0.05
#: How long a fork waits for each store's lock. Waiting for ever could deadlock with a thread that
#: holds one store's lock and wants another's.
_FORK_WAIT_SECONDS = 5
_APPLICATION_ID = 0x41474F52  # "AGOR"
#: A larger file is not checked for damage when it is opened, since that would take too long.
_CHECKED_UP_TO_BYTES = 64 * 1024 * 1024
_SCHEMA = (
    *definitions(serial="INTEGER PRIMARY KEY AUTOINCREMENT", clustered="WITHOUT ROWID"),
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {OLDEST_READER}",
)

# Closing a connection inherited through a fork would release the parent's locks.
_inherited: list[sqlite3.Connection] = []

log = logging.getLogger("agora.store")


class _Locked(Exception):
    """Another connection holds a lock that the statement needs. Nothing was changed."""


class SqliteStore(Store):
    """A store in a SQLite file, which is opened, and if need be made, at its first statement."""

    #: What to do when the transaction in progress commits. None if there is no transaction.
    _after_commit: list[Callable[[], None]] | None

    def __init__(self, path: str) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._reset_for_this_process()
        _forks.watch(self)

    def sql(self, statement: str, *values: Any) -> list[Any]:
        only_reads = statement.startswith(("SELECT", "PRAGMA"))
        attempts = self._attempts(READ_BUSY_SECONDS if only_reads else BUSY_SECONDS)
        while True:
            next(attempts)
            with self.lock(), contextlib.suppress(_Locked):
                return self._execute(statement, values)

    @contextlib.contextmanager
    def transaction(self, *names: str) -> Iterator[None]:
        actions: list[Callable[[], None]] = []
        for _ in self._attempts(BUSY_SECONDS):
            with self.lock():
                if self._after_commit is not None:  # this thread is already in a transaction
                    yield
                    return
                try:
                    if not self._try_to_begin():
                        continue  # The pause before the next attempt is outside our lock.
                    self._after_commit = actions
                    yield
                    self.sql("COMMIT")
                finally:
                    self._after_commit = None
                    self._roll_back()
            break
        for action in actions:
            action()

    def _attempts(self, seconds: float) -> Iterator[None]:
        """Yield once for each attempt, with a growing pause between. Raise when time is up."""
        deadline = time.monotonic() + seconds
        pause = 0.001
        while True:
            yield
            if time.monotonic() > deadline:
                why = f"Another program has held a lock on {self.path} for {seconds:g} seconds."
                log.warning("%s", why)
                raise StoreDown(why)
            time.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _try_to_begin(self) -> bool:
        """Begin a transaction with the file's write lock, unless another connection holds it."""
        try:
            self._execute("BEGIN IMMEDIATE", ())
        except _Locked:
            return False
        return True

    def _roll_back(self) -> None:
        """Undo the open transaction, if it has not been committed."""
        if self._connection is not None and self._connection.in_transaction:
            with contextlib.suppress(sqlite3.Error):
                self._connection.rollback()

    def _execute(self, statement: str, values: tuple[Any, ...]) -> list[Any]:
        """Run a statement once, under our lock. Raises `_Locked` if the file is locked."""
        try:
            if self._connection is None:
                self._connection = self._open()
            return self._connection.execute(statement, values).fetchall()
        except (sqlite3.OperationalError, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise _Locked from None
            raise store_error(f"The store {self.path} cannot be used: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise self.damaged(str(error)) from None

    def rows(self, table: str) -> Iterator[Any]:
        """Iterate over a whole table without loading it. Call this within a transaction."""
        assert self._connection is not None
        return self._connection.execute(f"SELECT * FROM {table}")

    def exists(self) -> bool:
        return self._connection is not None or os.path.exists(self.path)

    def after_commit(self, action: Callable[[], None]) -> None:
        assert self._after_commit is not None
        self._after_commit.append(action)

    def announce(self, topic: str) -> None:
        """Do nothing, since other processes' feeds notice every commit."""

    def feed(self) -> Feed:
        return _PollingFeed(self)

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def lock(self) -> "threading.RLock":
        """Return the lock that guards the connection. A forked child gets a new one of each."""
        if self._pid != os.getpid():
            self._reset_for_this_process()
        return self._lock

    def _reset_for_this_process(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._after_commit = None
        self._forget_connection()

    def _forget_connection(self) -> None:
        """Stop using a connection that came through a fork, without closing it."""
        if self._connection is not None:
            _inherited.append(self._connection)
            self._connection = None

    def _prepare_file(self) -> None:
        """Create the file if need be, and raise if it is damaged or is not a store of ours."""
        path = Path(self.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # it holds conversations
        # Read-only, so that a file that we will refuse is not even checkpointed.
        reader = sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=0, uri=True)
        with contextlib.closing(reader):
            self._is_empty(reader)  # This raises if the file is not ours.
            if path.stat().st_size <= _CHECKED_UP_TO_BYTES:
                (verdict,) = reader.execute("PRAGMA quick_check(1)").fetchone()
                if verdict != "ok":
                    raise self.damaged(" ".join(verdict.split()))

    def _open(self) -> sqlite3.Connection:
        """Connect to the file, and make or upgrade the tables if need be."""
        self._prepare_file()
        db = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            if not _is_current(db):
                self._install(db)
        except BaseException:
            db.close()
            raise
        return db

    def _install(self, db: sqlite3.Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        with db:
            if not _is_current(db):  # another process may have got there first
                for statement in (*(_SCHEMA if self._is_empty(db) else ()), *upgrade()):
                    db.execute(statement)

    def _is_empty(self, db: sqlite3.Connection) -> bool:
        """Return whether the file has no tables yet. Raises if it is no store that we can read."""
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


def _is_current(db: sqlite3.Connection) -> bool:
    found = db.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [NEWEST_TABLE])
    return bool(found.fetchall())


class MemoryStore(SqliteStore):
    """A SQLite database in memory, which only this object can see."""

    def __init__(self) -> None:
        super().__init__(":memory:")

    def feed(self) -> Feed:
        return _EmptyFeed()

    def close(self) -> None:
        """Do nothing, since closing the connection would lose the data."""

    def _prepare_file(self) -> None:
        """Do nothing: there is no file."""

    def _forget_connection(self) -> None:
        """Keep the connection, since a forked child has a whole copy of the database."""


class _EmptyFeed:
    """The feed of a store that no other process can change."""

    def wait(self, seconds: float) -> Iterable[str]:
        time.sleep(seconds)
        return ()

    def close(self) -> None:
        pass


class _PollingFeed:
    """A feed that polls `data_version`, which changes when any other connection commits."""

    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        self._version: list[Any] = []

    def wait(self, seconds: float) -> Iterable[str]:
        time.sleep(seconds)
        before = self._version
        self._version = self._store.read("PRAGMA data_version")
        return () if before == self._version else (ANYTHING,)

    def close(self) -> None:
        pass


class _ForkGuard:
    """Makes each fork wait until no other thread is inside SQLite."""

    def __init__(self) -> None:
        self._stores: weakref.WeakSet[SqliteStore] = weakref.WeakSet()
        self._forking = threading.RLock()
        self._releases: list[Callable[[], None]] = []
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._lock_all,
                after_in_parent=self._unlock_all,
                after_in_child=self._unlock_all,
            )

    def watch(self, store: SqliteStore) -> None:
        """Make every later fork wait for this store's lock."""
        with self._forking:
            self._stores.add(store)

    def _lock_all(self) -> None:
        self._forking.acquire()
        for lock in [store.lock() for store in self._stores]:
            if lock.acquire(timeout=_FORK_WAIT_SECONDS):
                self._releases.append(lock.release)

    def _unlock_all(self) -> None:
        while self._releases:
            release = self._releases.pop()
            release()
        self._forking.release()


_forks = _ForkGuard()
