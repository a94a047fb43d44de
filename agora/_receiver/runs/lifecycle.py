"""When a receiver's runtime starts and stops, and whether it is fit for more work.

A receiver that only answers plain calls never starts a runtime, and never opens its store. The
runtime starts with the first run, or when `resume` finds runs that an earlier process left. A
forked child has none of its parent's threads, so each process starts a runtime of its own.

Stopping has these steps:

1. `begin_drain` tells the runs how long they have. A signal handler may call it.
2. `shutdown` refuses new work, waits for the runs, hands on those that are left, closes the
   store, and leaves the lifespan.
3. `reopen` undoes a finished shutdown when a server is started again, unless the process is
   exiting.
"""

import contextvars
import logging
import os
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from agora._errors import AgoraError, ErrorCode, NotExecutedError, setting_error
from agora._limits import Limits, require_count
from agora._receiver.capacity import CallsInProgress
from agora._receiver.lifespan import BlockedLoopError
from agora._receiver.runs.service import RunService
from agora._runs.engines.interface import Engine
from agora._runs.runtime import Runtime, stopping
from agora._runs.state.outages import retry_store
from agora._runs.state.table import RunTable
from agora._runs.worker.executor import Executor
from agora._store.base import Store
from agora._store.opening import LazyStore, is_postgres
from agora._threads import NoThreadError, shared, threads

#: How long after its deadline a shutdown still waits for the store, to hand on the runs.
HANDOVER_SECONDS = 5
#: How long a check of readiness waits for the store.
PROBE_SECONDS = 2
_POLL_SECONDS = 0.1

#: Returns a time by the monotonic clock. It is a function, since a signal may bring it forward.
Deadline = Callable[[], float]

log = logging.getLogger("agora.receiver")


class Lifecycle:
    """Starts, resumes, drains and shuts down the runtime of one receiver.

    Attributes:
        is_stopping: True from the start of a shutdown until the receiver is reopened.
        is_exiting: Set when the process exits, after which the receiver cannot be reopened.
    """

    def __init__(
        self,
        name: str,
        store: LazyStore,
        runs: RunService,
        calls: CallsInProgress,
        limits: Limits,
        slots: int,
    ) -> None:
        require_count("max_concurrent_runs", slots)
        self.is_stopping = False
        self.is_exiting = False
        self._name = name
        self._store = store
        self._runs = runs
        self._calls = calls
        self.lifespan = runs.lifespan
        self._limits = limits
        self._slots = slots
        #: Whether the store is PostgreSQL, where other machines may add runs at any time.
        self._is_cluster = is_postgres(store.place)
        #: Whether readiness depends on the store. SQLite counts only once there have been runs.
        self._needs_store = self._is_cluster
        self._takes_work = True
        self._is_stopped = False
        self._lock = threading.Lock()
        # These two are by process id.
        self._runtimes: dict[int, Runtime] = {}
        self._probes: dict[int, _StoreProbe] = {}
        self._resumed_in_pid = 0

    def set_role(self, *, takes_work: bool) -> None:
        """Make this a process that only accepts runs, or a worker that executes them."""
        if not self._is_cluster:
            raise setting_error(
                "Workers, and receivers that only accept, need a postgresql:// store. "
                "Pass store= to the Receiver, or set AGORA_STORE."
            )
        if self._runtimes and takes_work != self._takes_work:
            raise setting_error("The receiver has already started a run in another role.")
        self._takes_work = takes_work

    # Starting

    def start(self) -> None:
        """Do what a server needs before its first request. Raises whatever the lifespan does."""
        self.reopen()
        contextvars.copy_context().run(self.lifespan.prepare)

    def prepare_for_call(self) -> None:
        """Make this context ready for a task, or refuse the request if the lifespan fails."""
        if self.is_stopping and self.lifespan.functions and not self.lifespan.is_entered:
            raise stopping()
        try:
            self.lifespan.prepare()
        except BlockedLoopError:
            raise
        except Exception:
            log.exception("The lifespan failed at start-up.")
            raise NotExecutedError(
                "The receiver could not start. Its log has the cause.",
                code=ErrorCode.UNAVAILABLE,
                status=503,
            ) from None

    def runtime(self) -> Runtime:
        """Return this process's runtime, and start it if this is the first use."""
        if (runtime := self._started) is not None:
            return runtime
        with self._lock:
            if shared.pid not in self._runtimes:
                if self.is_stopping:
                    raise stopping()
                self._needs_store = True
                if self._runtimes:  # they are those of the process that this one was forked from
                    self._runs.messages.instances.reset_locks()
                store = self._store.get()
                self._runtimes[shared.pid] = Runtime(
                    store, self._name, self._runs, self._limits, self._slots, self._make_engine
                )
            return self._runtimes[shared.pid]

    @property
    def _started(self) -> Runtime | None:
        return self._runtimes.get(shared.pid)

    def _make_engine(self, executor: Executor) -> Engine:
        if self._is_cluster:
            from agora._runs.engines.postgres.engine import ClusterEngine

            store: Any = self._store.get()
            return ClusterEngine(executor, store, self._runs.must_run_here, self._takes_work)
        from agora._runs.engines.embedded import EmbeddedEngine

        return EmbeddedEngine(executor, self._store.place)

    def resume(self) -> None:
        """Take up, in the background, the runs that an earlier process left. Repeats do nothing."""
        if self._resumed_in_pid == shared.pid:
            return
        self._resumed_in_pid = shared.pid
        self._runs.messages.check_subscribers()
        if self._is_cluster or os.path.exists(self._store.place):
            threads().run_soon(self._resume)

    def _resume(self) -> None:
        try:
            # Another process may hold the store for long, as when it upgrades the format.
            if retry_store(self._may_have_runs, give_up=lambda: self.is_stopping):
                self.runtime()
        except AgoraError as error:
            if not self.is_stopping:
                log.error("Unfinished runs cannot be resumed: %s", error)

    def _may_have_runs(self) -> bool:
        if self._runtimes or self._is_cluster:
            return True
        return RunTable(self._store.get(), self._name).has_unfinished()

    # Readiness

    @property
    def is_busy(self) -> bool:
        """Whether a new run would have to wait for a slot."""
        runtime = self._started
        return runtime is not None and runtime.executor.slots.busy

    def state(self) -> str:
        """Return `ready`, `busy`, `unavailable` or `draining`, without waiting for the store."""
        runtime = self._started
        if self.is_stopping:
            return "draining"
        if runtime and runtime.monitor.complaint:
            return "unavailable"
        return "busy" if self.is_busy else "ready"

    def why_unwritable(self) -> str | None:
        """Try the store if the receiver needs it, and say why it cannot be written."""
        if not self._needs_store:
            return None
        runtime = self._started
        if runtime is not None and runtime.reader.unsaved:
            return "The store has had no room for the end of a run. Its disk may be full."
        if shared.pid not in self._probes:
            self._probes[shared.pid] = _StoreProbe(self._store.get())
        return self._probes[shared.pid].why_unwritable()

    # Stopping

    def wait_for_idle(self, until: Deadline) -> bool:
        """Wait until no run can go on by itself. Return False if the deadline came first."""
        return not self._may_have_runs() or self.runtime().wait_for_idle(until)

    def begin_drain(self, until: Deadline) -> None:
        """Tell the runs when the process will stop. It is safe in a signal handler."""
        runtime = self._started
        can_be_resumed = self._store.place != ":memory:"
        if runtime is not None and can_be_resumed:
            runtime.executor.drain.begin(until)

    def shutdown(self, until: Deadline) -> None:
        """Refuse new work, wait for the runs, and hand on those that are left."""
        self.is_stopping = True
        self.begin_drain(until)
        try:
            self._stop_runs(until)
        finally:
            self._leave_lifespan(until)

    def _stop_runs(self, until: Deadline) -> None:
        try:
            # Another thread does the work, since the store may never answer.
            stopped = threads().submit(lambda: self._stop(until))
        except NoThreadError:
            self._stop(until)
            return
        while not wait([stopped], _POLL_SECONDS).done:
            if time.monotonic() > until() + HANDOVER_SECONDS:
                log.warning("The store does not answer. Other processes will take over the runs.")
                return
        stopped.result()

    def _leave_lifespan(self, until: Deadline) -> None:
        """Leave the lifespan once no call can be using what it opened, or at the deadline."""
        while self.lifespan.is_entered and self._calls.count and time.monotonic() < until():
            time.sleep(_POLL_SECONDS)
        self.lifespan.leave()

    def _stop(self, until: Deadline) -> None:
        with self._lock:  # a runtime may be starting
            runtime = self._started
        if runtime is not None:
            runtime.shutdown(until)
        self._store.close()
        self._is_stopped = True

    def reopen(self) -> None:
        """Take work again, if a shutdown has finished and the process is not exiting."""
        if not self._is_stopped or self.is_exiting or self.lifespan.is_entered:
            return
        with self._lock:
            if self._is_stopped:
                self._runtimes.pop(shared.pid, None)
                self._resumed_in_pid = 0
                self._is_stopped = False
                self.is_stopping = False


class _StoreProbe:
    """Finds out whether a store can be written, by a write that leaves nothing behind.

    The write is made on another thread, and one at a time, since a store may never answer.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._write_in_progress: Future[None] | None = None
        self._last_logged = ""

    def why_unwritable(self) -> str | None:
        """Say why the store cannot be written, in words that name no file or host."""
        try:
            self._begin_write().result(PROBE_SECONDS)
        except TimeoutError:
            return self._report(f"The store has not taken a write in {PROBE_SECONDS} seconds.")
        except NoThreadError as error:
            return self._report(error.message)
        except AgoraError as error:
            return self._report("The store cannot be written.", error.message)
        self._last_logged = ""
        return None

    def _begin_write(self) -> Future[None]:
        with self._lock:
            if self._write_in_progress is None or self._write_in_progress.done():
                self._write_in_progress = threads().submit(self._write)
            return self._write_in_progress

    def _write(self) -> None:
        key = secrets.token_hex(8)
        with self._store.transaction():
            self._store.put("probe", key, None)
            self._store.delete("probe", key)

    def _report(self, reason: str, cause: str = "") -> str:
        text = f"{reason} {cause}".strip()
        if text != self._last_logged:
            self._last_logged = text
            log.warning("The receiver is not ready. %s", text)
        return reason
