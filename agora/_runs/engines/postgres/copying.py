"""Copying a SQLite store to PostgreSQL, with its unfinished runs."""

import functools

from agora._errors import setting_error
from agora._runs.engines.postgres.jobs import JobQueue
from agora._runs.engines.presence import Presence
from agora._runs.state.change import Change
from agora._runs.state.ledger import Ledger
from agora._runs.state.record import Run
from agora._runs.state.table import RunTable
from agora._store.postgres.store import PostgresStore
from agora._store.sqlite import SqliteStore

TABLES = ("records", "runs", "events", "journal", "inbox")


class _Unobserved:
    """The observer of a ledger that has no engine and no readers to notify."""

    def released(self, run: Run) -> None: ...

    def committed(self, run: Run, controlled: bool) -> None: ...


def copy_store(source: SqliteStore, target: PostgresStore) -> dict[str, int]:
    """Copy a whole store in one transaction, and return each table's count of rows.

    The source keeps its data. No receiver may be using it, and the target must be empty.
    """
    if not source.exists():
        raise setting_error(f"There is no store at {source.path}.")
    if Presence.any_alive(source.path):
        raise setting_error(f"A receiver is using {source.path}. Stop it first.")
    with (
        source.transaction(),
        target.transaction("copy"),
        target.connection() as connection,
        connection.in_bulk(),
    ):
        connection.execute("LOCK TABLE records, runs IN EXCLUSIVE MODE")
        if any(target.sql(f"SELECT 1 FROM {table} LIMIT 1") for table in TABLES):
            raise setting_error(
                f"The schema {target.schema} already holds a store's data. Name a new one, with "
                "?schema=NAME."
            )
        for table in TABLES:
            with connection.cursor().copy(f"COPY {table} FROM STDIN".encode()) as copy:
                for row in source.rows(table):
                    copy.write_row(row)
        target.sql("SELECT setval('runs_serial_seq', max(serial)) FROM runs")
        _queue_unfinished(target)
        return {table: target.sql(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES}


def _queue_unfinished(store: PostgresStore) -> None:
    """Treat unfinished runs as after a crash, and give a job to each that will resume."""
    query = (
        "SELECT receiver, id, worker FROM runs WHERE ended IS NULL AND wakes = 0 ORDER BY serial"
    )
    for receiver, run_id, worker in store.sql(query):
        ledger = Ledger(RunTable(store, receiver), _Unobserved())
        run = ledger.recover(run_id, worker, "")
        if not run.ended:
            ledger.change(run_id, functools.partial(_defer, JobQueue(store, receiver)))


def _defer(jobs: JobQueue, change: Change) -> None:
    # The first sweep of any engine makes the job ready, if its turn has come.
    jobs.defer(change.run, jobs.shared, is_ready=False)
