"""The store that many machines share."""

import contextlib
import functools
import hashlib
import logging
import re
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import psycopg
import psycopg_pool
from psycopg import sql as composed

from agora._errors import AgoraError
from agora._store import postgres_schema
from agora._store.base import ANYTHING, CommitLost, Feed, Store, StoreDown, store_error
from agora._store.postgres_url import read_url
from agora._threads import shared

MAX_CONNECTIONS = 10
WAIT_SECONDS = 10
#: A process that freezes in a transaction must not hold its rows against a takeover.
FROZEN_SECONDS = 5
_DOWN_WAIT_SECONDS = 0.5
# libpq gives a failed connection no SQLSTATE. In another language, these count as an outage.
_TURNED_AWAY = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|not permitted to log in"
    r'|permission denied for database|(database|role|certificate file) ".*" does not exist'
    r"|does not support SSL|certificate verify failed|does not match host name"
).search

log = logging.getLogger("agora.store")

Connection = psycopg.Connection[Any]

_POOL_NAME = "agora"
#: What our pools have logged since one last connected.
_complaints: set[str] = set()


def _is_news(record: logging.LogRecord) -> bool:
    """In an outage, a pool logs each of its attempts, several times a second."""
    is_ours = isinstance(record.args, tuple) and record.args[:1] == (_POOL_NAME,)
    if not is_ours or record.levelno < logging.WARNING:
        return True
    is_new = record.getMessage() not in _complaints
    _complaints.add(record.getMessage())
    return is_new


logging.getLogger("psycopg.pool").addFilter(_is_news)


class _Transaction(threading.local):
    connection: Connection | None = None
    actions: list[Callable[[], None]]
    topics: list[str]


class PostgresStore(Store):
    for_update = " FOR UPDATE"

    def __init__(self, url: str) -> None:
        self._settings, self.schema = read_url(url)
        self._channel = f"agora_{self.schema}"
        self._opening, self._local = threading.Lock(), _Transaction()
        self._pools: dict[int, psycopg_pool.ConnectionPool[Any]] = {}
        self._token, self._is_down = secrets.token_hex(4), False

    def sql(self, statement: str, *values: Any) -> list[Any]:
        with self.connection() as connection:
            cursor = connection.execute(_with_placeholders(statement), values)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def exists(self) -> bool:
        """Asked on a connection of its own, since opening the pool makes the tables."""
        if shared.pid in self._pools:
            return True
        try:
            with self._connect() as connection:
                return bool(postgres_schema.tables_in(connection, self.schema))
        except psycopg.Error as error:
            raise self._explain(error) from None

    @contextlib.contextmanager
    def connection(self) -> Iterator[Connection]:
        """That of this thread's transaction, if it has one."""
        try:
            if self._local.connection is not None:
                yield self._local.connection
                return
            pool = self._pools.get(shared.pid) or self._open()
            connection = pool.getconn(_DOWN_WAIT_SECONDS if self._is_down else WAIT_SECONDS)
            try:
                yield connection
                self._is_down = False
            finally:
                if connection.broken:
                    self._is_down = True
                    pool.drain()  # after a restart, the others are dead too
                pool.putconn(connection)
        except psycopg.Error as error:
            raise self._explain(error) from None

    @contextlib.contextmanager
    def transaction(self, *names: str) -> Iterator[None]:
        keys = sorted(_lock_key(self.schema, name) for name in names)
        locks = "".join(f"SELECT pg_advisory_xact_lock({key});" for key in keys)
        local = self._local
        with self.connection() as connection:
            if local.connection is not None:
                if locks:
                    connection.execute(locks.encode(), prepare=False)
                yield
                return
            local.connection, local.actions, local.topics = connection, [], []
            try:
                connection.execute(f"BEGIN; {locks}".encode(), prepare=False)
                yield
                self._commit(connection)
            except BaseException:
                with contextlib.suppress(psycopg.Error):
                    connection.rollback()
                raise
            finally:
                local.connection = None
        for action in local.actions:
            action()

    def after_commit(self, action: Callable[[], None]) -> None:
        self._local.actions.append(action)

    def announce(self, topic: str) -> None:
        self._local.topics.append(topic)

    def feed(self) -> Feed:
        return _Listening(self._connect, self._channel, self._signature())

    def damaged(self, why: str) -> AgoraError:
        return store_error(f"The store in the schema {self.schema} is damaged ({why}).")

    def close(self) -> None:
        if (pool := self._pools.pop(shared.pid, None)) is not None:
            pool.close()

    def _commit(self, connection: Connection) -> None:
        news = composed.SQL("")
        if self._local.topics:
            payload = " ".join([self._signature(), *self._local.topics][:200])
            notify = composed.SQL("NOTIFY {}, {};")
            news = notify.format(composed.Identifier(self._channel), payload)  # type: ignore[assignment]
        try:
            connection.execute(news + composed.SQL("COMMIT"), prepare=False)
        except psycopg.Error:
            if connection.broken:
                raise CommitLost from None
            raise

    def _signature(self) -> str:
        return f"{self._token}.{shared.pid}"

    def _connect(self) -> Connection:
        return psycopg.connect(**self._settings, autocommit=True)

    def _open(self) -> psycopg_pool.ConnectionPool[Any]:
        configure = functools.partial(_configure, self.schema)
        with self._connect() as first:  # unlike the pool, it says why it cannot connect
            configure(first)
            postgres_schema.install(first, self.schema, _lock_key(self.schema, "install"))
        with self._opening:
            if shared.pid not in self._pools:
                pool = self._pools[shared.pid] = psycopg_pool.ConnectionPool(
                    kwargs={**self._settings, "autocommit": True},
                    name=_POOL_NAME,
                    min_size=1,
                    max_size=MAX_CONNECTIONS,
                    configure=configure,
                    reconnect_timeout=1,  # the next use tries again, with no backoff to sit out
                    open=True,
                )
                weakref.finalize(self, pool.close)
            return self._pools[shared.pid]

    def _explain(self, error: psycopg.Error) -> AgoraError:
        said = " ".join(str(error).split())
        state = error.sqlstate or ""
        # Lost connections, shutdowns, deadlocks, lock timeouts, and our own idle timeout.
        passing = state[:2] in ("08", "40", "55", "57") or state in ("25P03", "53300")
        unreached = not state and isinstance(error, psycopg.OperationalError)
        if passing or (unreached and not _TURNED_AWAY(said)):
            if not self._is_down:
                log.warning("PostgreSQL is unavailable: %s", said)
            self._is_down |= not state
            return StoreDown(said)
        return store_error(f"The store in the schema {self.schema} cannot be used: {said}")


@functools.lru_cache(maxsize=256)
def _with_placeholders(statement: str) -> bytes:
    return statement.replace("?", "%s").encode()


def _lock_key(schema: str, name: str) -> int:
    digest = hashlib.sha256(f"{schema} {name}".encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def _configure(schema: str, connection: Connection) -> None:
    _complaints.clear()
    settings = composed.SQL(
        "SET search_path = {}; SET idle_in_transaction_session_timeout = {}; SET lock_timeout = {};"
        "SET default_transaction_isolation = 'read committed'"
    )
    connection.execute(
        settings.format(composed.Identifier(schema), FROZEN_SECONDS * 1000, WAIT_SECONDS * 3000)
    )


class _Listening:
    def __init__(self, connect: Callable[[], Connection], channel: str, own: str) -> None:
        self._connect, self._channel, self._own = connect, channel, own
        self._connection: Connection | None = None

    def wait(self, seconds: float) -> Iterable[str]:
        try:
            if self._connection is None:
                self._connection = self._connect()
                self._connection.execute(
                    composed.SQL("LISTEN {}").format(composed.Identifier(self._channel))
                )
                return (ANYTHING,)  # what was said meanwhile is lost
            heard = self._connection.notifies(timeout=seconds, stop_after=1)
            lines = [notice.payload.split() for notice in heard]
            return {topic for line in lines if line[:1] != [self._own] for topic in line[1:]}
        except psycopg.Error:
            self.close()
            time.sleep(_DOWN_WAIT_SECONDS)
            return ()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None
