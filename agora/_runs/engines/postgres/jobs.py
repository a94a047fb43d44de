"""The queue of jobs, kept in Procrastinate's tables within the store's own transactions.

This is the one module that uses Procrastinate's job manager or reads its tables. Neither is a
stable interface, so pyproject.toml allows only the minor version that we have run.

Procrastinate's worker is not used. It ends a job in a transaction of its own, without asking who
holds the job now. So a worker that woke after a takeover would free an address that another holds.

Nor is its query for the next job, which compares every waiting job with the others at its address.
Here a job's priority says whether its turn has come, so a fetch reads one index entry however many
jobs wait. A job is `_READY` if its run has no address or is the first unfinished one there, and
else `_BEHIND`. The transaction that ends a run makes the next one ready, under the lock on the
address that accepting a run also takes.

Other programs may share the tables without keeping that rule: a process of the first release
leaves every priority at 0, and a command with no engine changes runs but not jobs. `repair` catches
up with both. The older process can still take any job, since Procrastinate's query finds the same
order.
"""

import hashlib
from collections.abc import Coroutine
from datetime import UTC, datetime
from typing import Any, TypeVar

from procrastinate import SyncPsycopgConnector, exceptions
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from agora._runs.state.record import Run
from agora._store.postgres.store import PostgresStore

T = TypeVar("T")

#: When a retried job may start, which is at once by any machine's clock.
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_READY = 1
_BEHIND = 0

_OPEN_RUNS = "runs WHERE receiver = ? AND ended IS NULL AND wakes = 0"
_FETCH = f"""
    UPDATE procrastinate_jobs SET status = 'doing', worker_id = ? WHERE id = (
        SELECT id FROM procrastinate_jobs AS job
        WHERE status = 'todo' AND priority > {_BEHIND} AND queue_name = ANY(?)
            AND NOT EXISTS (
                SELECT FROM procrastinate_jobs WHERE status = 'doing' AND lock = job.lock)
        ORDER BY priority DESC, id LIMIT 1 FOR UPDATE SKIP LOCKED)
    RETURNING id, args ->> 'run'
"""
_PROMOTE_NEXT = f"""
    UPDATE procrastinate_jobs SET priority = {_READY}
    WHERE status = 'todo' AND priority = {_BEHIND} AND id = (
        SELECT job FROM {_OPEN_RUNS} AND address = ? AND id <> ? ORDER BY serial LIMIT 1)
"""
# The next two use set operations and arrays. With stale statistics, a join may be planned as a loop
# within a loop.
_PROMOTE_ALL = f"""
    UPDATE procrastinate_jobs SET priority = {_READY} WHERE id = ANY(ARRAY(
        SELECT id FROM procrastinate_jobs WHERE priority = {_BEHIND} AND id = ANY(ARRAY(
            SELECT min(job) FROM {_OPEN_RUNS} GROUP BY coalesce(address, id)))
        FOR UPDATE SKIP LOCKED))
    RETURNING id
"""
_DELETE_LEFTOVERS = f"""
    DELETE FROM procrastinate_jobs WHERE id = ANY(ARRAY(
        SELECT id FROM procrastinate_jobs WHERE id = ANY(ARRAY(
            SELECT id FROM procrastinate_jobs WHERE task_name = ?
            EXCEPT SELECT job FROM {_OPEN_RUNS}))
        FOR UPDATE SKIP LOCKED))
    RETURNING id
"""
#: Of the workers given with their latest known heartbeats, those that have sent none since.
_STILL_SILENT = """
    SELECT id FROM procrastinate_workers
    WHERE (id::text, last_heartbeat) IN (SELECT * FROM unnest(?::text[], ?::timestamptz[]))
"""
_STALLED = f"""
    SELECT args ->> 'run', worker_id::text FROM procrastinate_jobs
    WHERE status = 'doing' AND task_name = ?
        AND (worker_id IS NULL OR worker_id IN ({_STILL_SILENT}))
"""
_STRANDED = f"""
    SELECT id, args ->> 'run' FROM procrastinate_jobs
    WHERE status = 'todo' AND task_name = ? AND queue_name <> task_name
        AND split_part(queue_name, ':', 2) NOT IN (
            SELECT id::text FROM procrastinate_workers WHERE id NOT IN ({_STILL_SILENT}))
"""


class _Connector(SyncPsycopgConnector):
    """Runs Procrastinate's queries on the store's connection, in the transaction in progress.

    `JobManager` is mostly async. The async methods here block instead, so its coroutines never
    suspend, and `_complete` can run them with no event loop.
    """

    def __init__(self, store: PostgresStore) -> None:
        super().__init__()
        self._store = store

    def execute_query_all(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        with self._store.connection() as connection:
            try:
                return self.execute_query_all_with_connection(connection, query, **arguments)
            except exceptions.ConnectorException as error:
                # The store tells an outage from a fault by psycopg's own error.
                raise (error.__cause__ or error.__context__ or error) from None

    def execute_query_one(self, query: Any, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_all(query, **arguments)[0]

    async def execute_query_all_async(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        return self.execute_query_all(query, **arguments)

    async def execute_query_one_async(self, query: Any, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_one(query, **arguments)

    async def execute_query_async(self, query: Any, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)


def _complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends, and return its result."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    raise AssertionError("Procrastinate waited for something other than its connector.")


class JobQueue:
    """One receiver's jobs, and the workers that take them.

    Each run has one job, whose Procrastinate lock stands for the run's address.
    """

    def __init__(self, store: PostgresStore, receiver: str) -> None:
        self._store = store
        self._receiver = receiver
        self._manager = JobManager(_Connector(store))
        #: The name of the queue that all workers take from, and of every job's task.
        self.shared = hashlib.sha256(f"{store.schema} {receiver}".encode()).hexdigest()[:24]

    def own_queue(self, worker: str) -> str:
        """Return the name of the queue for the jobs that only this worker can take."""
        return f"{self.shared}:{worker}"

    def defer(self, run: Run, queue: str, *, is_ready: bool) -> None:
        """Add the run's job. It is ready if no unfinished run is ahead of it at its address."""
        lock = None
        if run.address:
            lock = hashlib.sha256((self.shared + run.address).encode()).hexdigest()
        job = Job(
            queue=queue,
            priority=_READY if is_ready else _BEHIND,
            lock=lock,
            queueing_lock=None,
            task_name=self.shared,
            task_kwargs={"run": run.id},
        )
        run.job = self._manager.defer_job(job).id

    def fetch(self, queues: list[str], worker: str) -> tuple[int, str] | None:
        """Take the oldest job that is ready, and return its number and its run's id."""
        rows = self._store.sql(_FETCH, int(worker), queues)
        return rows[0] if rows else None

    def finish(self, job: int) -> None:
        """Delete a job that a worker has fetched, which frees its address."""
        _complete(self._manager.finish_job_by_id_async(job, Status.SUCCEEDED, delete_job=True))

    def retry(self, job: int) -> None:
        """Queue a job again. It keeps its number, and so its place at its address."""
        _complete(self._manager.retry_job_by_id_async(job, _LONG_AGO, priority=_READY))

    def drop(self, job: int) -> None:
        """Delete a job, unless a worker has it."""
        self._store.sql("DELETE FROM procrastinate_jobs WHERE id = ? AND status = 'todo'", job)

    def promote_next(self, ended: Run) -> None:
        """Make the first unfinished run at this run's address ready."""
        assert ended.address is not None
        with self._store.transaction(ended.address):
            self._store.sql(_PROMOTE_NEXT, self._receiver, ended.address, ended.id)

    def repair(self) -> bool:
        """Delete the jobs of ended runs, and make ready those whose turn has come.

        Returns:
            Whether any job was changed.
        """
        deleted = self._store.sql(_DELETE_LEFTOVERS, self.shared, self._receiver)
        promoted = self._store.sql(_PROMOTE_ALL, self._receiver)
        return bool(deleted or promoted)

    def register(self, forgetting_seconds: float) -> str:
        """Add a worker and return its id. Workers that have been silent that long are deleted."""
        _complete(self._manager.prune_stalled_workers(forgetting_seconds))
        return str(_complete(self._manager.register_worker()))

    def heartbeat(self, worker: str) -> dict[str, datetime]:
        """Send this worker's heartbeat, and return the latest one of every worker."""
        with self._store.transaction():
            _complete(self._manager.update_heartbeat(int(worker)))
            rows = self._store.sql("SELECT id::text, last_heartbeat FROM procrastinate_workers")
        return dict(rows)

    def unregister(self, worker: str) -> None:
        """Delete a worker, so that others take over its jobs without waiting for its silence."""
        _complete(self._manager.unregister_worker(int(worker)))

    def stalled(self, silent: dict[str, datetime]) -> list[tuple[str, str | None]]:
        """List the runs begun by workers that are silent or gone, each with its worker if known."""
        return self._store.sql(_STALLED, self.shared, list(silent), list(silent.values()))

    def stranded(self, silent: dict[str, datetime]) -> list[tuple[int, str]]:
        """List the jobs, and their runs, in the own queue of a worker that is silent or gone."""
        return self._store.sql(_STRANDED, self.shared, list(silent), list(silent.values()))
