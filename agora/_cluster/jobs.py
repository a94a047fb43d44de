"""Procrastinate's jobs, locks and heartbeats, within the store's own transactions.

Its own worker is not used. That worker ends a job apart from the job's work, and without asking
whose the job now is, so one that woke after a takeover would free an address that another holds.
"""

import hashlib
from collections.abc import Coroutine
from datetime import UTC, datetime
from typing import Any, TypeVar

from procrastinate import SyncPsycopgConnector, exceptions
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager

from agora._runs.record import Run
from agora._store.postgres import PostgresStore

T = TypeVar("T")

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class _Connector(SyncPsycopgConnector):
    """`JobManager` is mostly async. Given these methods, its coroutines never suspend."""

    def __init__(self, store: PostgresStore) -> None:
        super().__init__()
        self._store = store

    def execute_query_all(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        with self._store.connection() as connection:
            try:
                return self.execute_query_all_with_connection(connection, query, **arguments)
            except exceptions.ConnectorException as error:
                raise (error.__cause__ or error.__context__ or error) from None

    def execute_query_one(self, query: Any, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_all(query, **arguments)[0]

    async def execute_query_all_async(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        return self.execute_query_all(query, **arguments)

    async def execute_query_one_async(self, query: Any, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_one(query, **arguments)

    async def execute_query_async(self, query: Any, **arguments: Any) -> None:
        self.execute_query_all(query, **arguments)


def _now(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        value: T = end.value
        return value
    raise AssertionError("Procrastinate waited for something other than its connector.")


class Jobs:
    """One receiver's. A run is one job, whose lock is the run's address."""

    def __init__(self, store: PostgresStore, receiver: str) -> None:
        self._store, self._manager = store, JobManager(_Connector(store))
        self.shared = hashlib.sha256(f"{store.schema} {receiver}".encode()).hexdigest()[:24]

    def own_queue(self, worker: str) -> str:
        return f"{self.shared}:{worker}"

    def defer(self, run: Run, queue: str) -> None:
        lock = run.address and hashlib.sha256((self.shared + run.address).encode()).hexdigest()
        job = Job(
            queue=queue,
            lock=lock,
            queueing_lock=None,
            task_name=self.shared,
            task_kwargs={"run": run.id},
        )
        run.job = self._manager.defer_job(job).id

    def fetch(self, queues: list[str], worker: str) -> tuple[int, str] | None:
        """The first job that no earlier one blocks, and its run's id."""
        job = _now(self._manager.fetch_job(queues, int(worker)))
        return None if job is None else (job.id or 0, str(job.task_kwargs["run"]))

    def finish(self, job: int) -> None:
        _now(self._manager.finish_job_by_id_async(job, Status.SUCCEEDED, delete_job=True))

    def retry(self, job: int) -> None:
        """It keeps its number, and so its place at its address."""
        _now(self._manager.retry_job_by_id_async(job, _LONG_AGO))

    def drop(self, job: int) -> None:
        self._manager.cancel_job_by_id(job, delete_job=True)

    def register(self, forgetting_seconds: float) -> str:
        _now(self._manager.prune_stalled_workers(forgetting_seconds))
        return str(_now(self._manager.register_worker()))

    def beat(self, worker: str) -> None:
        _now(self._manager.update_heartbeat(int(worker)))

    def unregister(self, worker: str) -> None:
        _now(self._manager.unregister_worker(int(worker)))

    def stalled(self, seconds: float) -> list[tuple[str, str | None]]:
        """The runs that silent workers had begun, each with its worker if that is still known."""
        jobs = _now(
            self._manager.get_stalled_jobs(task_name=self.shared, seconds_since_heartbeat=seconds)
        )
        return [
            (str(job.task_kwargs["run"]), str(job.worker_id) if job.worker_id else None)
            for job in jobs
        ]

    def stranded(self, seconds: float) -> list[tuple[int, str]]:
        """The jobs, and their runs, that wait in a silent worker's own queue."""
        return self._store.sql(
            "SELECT id, args ->> 'run' FROM procrastinate_jobs WHERE status = 'todo' "
            "AND task_name = ? AND queue_name <> task_name AND split_part(queue_name, ':', 2) "
            "NOT IN (SELECT id::text FROM procrastinate_workers "
            "WHERE last_heartbeat > now() - make_interval(secs => ?))",
            *(self.shared, seconds),
        )
