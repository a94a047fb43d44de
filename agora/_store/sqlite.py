"""The embedded store."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agora import _json
from agora._errors import AgoraError
from agora._store.base import FORMAT_VERSION, Store, store_error

BUSY_SECONDS = 30
_APPLICATION_ID = 0x41474F52  # "AGOR"
_CHECKED_UP_TO_BYTES = 64 * 1024 * 1024
_PRUNE_EVERY_SECONDS = 60
_LIVE = "kind = ? AND (expires IS NULL OR expires > ?)"
_SCHEMA = (
    """CREATE TABLE records (
        kind TEXT NOT NULL, key TEXT NOT NULL, owner TEXT NOT NULL, expires REAL,
        value TEXT NOT NULL, PRIMARY KEY (kind, key))""",
    "CREATE INDEX records_by_owner ON records (kind, owner, expires)",
    "CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

# Closing a connection inherited through a fork would release the parent's locks.
_inherited: list[sqlite3.Connection] = []


class SqliteStore(Store):
    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._pid = os.getpid()
        self._pruned_at = 0.0

    def get(self, kind: str, key: str) -> Any:
        rows = self._read(f"SELECT value FROM records WHERE {_LIVE} AND key = ?", kind, key)
        return self._parse(rows[0][0]) if rows else None

    def values(self, kind: str, owner: str | None = None) -> dict[str, Any]:
        rows = self._owned("key, value", kind, owner, "ORDER BY key")
        return {key: self._parse(value) for key, value in rows}

    def count(self, kind: str, owner: str | None = None) -> int:
        return sum(count for (count,) in self._owned("count(*)", kind, owner))

    def put(
        self, kind: str, key: str, value: Any, *, owner: str = "", expires: float | None = None
    ) -> None:
        row = kind, key, owner, expires, _json.text_of(value)
        with self._using() as db:
            if (now := time.time()) > self._pruned_at + _PRUNE_EVERY_SECONDS:
                self._pruned_at = now
                db.execute("DELETE FROM records WHERE expires <= ?", (now,))
            db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)", row)

    def delete(self, kind: str, key: str) -> None:
        if self._exists():
            with self._using() as db:
                db.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))

    @contextlib.contextmanager
    def transaction(self, name: str) -> Iterator[None]:
        with self._using() as db:
            if db.in_transaction:
                yield
                return
            db.execute("BEGIN IMMEDIATE")
            with db:
                yield

    def close(self) -> None:
        with self._lock:
            if self._connection is not None and self._path != ":memory:":
                self._connection.close()
                self._connection = None

    def _exists(self) -> bool:
        return self._connection is not None or os.path.exists(self._path)

    def _owned(self, columns: str, kind: str, owner: str | None, order: str = "") -> list[Any]:
        only, values = ("", ()) if owner is None else ("AND owner = ?", (owner,))
        return self._read(
            f"SELECT {columns} FROM records WHERE {_LIVE} {only} {order}", kind, *values
        )

    def _read(self, query: str, kind: str, *values: str) -> list[Any]:
        if not self._exists():
            return []
        with self._using() as db:
            return db.execute(query, (kind, time.time(), *values)).fetchall()

    def _parse(self, text: str) -> Any:
        try:
            return _json.loads(text)
        except _json.BadValue as error:
            raise self._damaged(f"a record is {error}") from None

    @contextlib.contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        if self._pid != os.getpid():
            self._pid, self._lock = os.getpid(), threading.RLock()
            if self._connection is not None and self._path != ":memory:":
                _inherited.append(self._connection)
                self._connection = None
        with self._lock:
            try:
                self._connection = self._connection or self._open()
                yield self._connection
            except (sqlite3.OperationalError, OSError) as error:
                raise store_error(f"The store {self._path} cannot be used: {error}.") from None
            except sqlite3.DatabaseError as error:
                raise self._damaged(str(error)) from None

    def _open(self) -> sqlite3.Connection:
        if self._path != ":memory:":
            path = Path(self._path)
            path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                path.touch(mode=0o600, exist_ok=False)  # it holds conversations
            # Read-only, so that a file that we will refuse is not even checkpointed.
            reader = sqlite3.connect(f"{path.as_uri()}?mode=ro", BUSY_SECONDS, uri=True)
            with contextlib.closing(reader):
                self._is_empty(reader)
                if path.stat().st_size <= _CHECKED_UP_TO_BYTES:
                    (verdict,) = reader.execute("PRAGMA quick_check(1)").fetchone()
                    if verdict != "ok":
                        raise self._damaged(" ".join(verdict.split()))
        db = sqlite3.connect(
            self._path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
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
            raise store_error(f"{self._path} is another program's database, not an Agora store.")
        if version > FORMAT_VERSION:
            raise store_error(
                f"The store {self._path} has format {version}, and this version of Agora reads "
                f"up to {FORMAT_VERSION}. Upgrade Agora. The file was not changed."
            )
        return False

    def _damaged(self, why: str) -> AgoraError:
        return store_error(
            f"The store {self._path} is damaged, or is not a store ({why}). It was not changed: "
            "restore it from a backup, or move it aside to start afresh."
        )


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
