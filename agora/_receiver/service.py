"""The `TaskService` of a receiver in this process.

Every call takes the same steps, whichever protocol brought it:

1. `authenticate` names the caller. Before that, it enters the lifespan if no server has.
2. `handle` admits the request. It refuses one that comes during a shutdown or over a limit on
   concurrent calls. It gives the others their own context variables, a span and a `Context`, and
   hides the receiver's own faults from the caller.
3. `invoke` runs the task: at once on this thread, or as a run if the call must be recorded.

`call` is steps 2 and 3 together. A request that may use several tasks, such as a message that a
model answers, is admitted once with `handle`, and then uses `invoke` for each of them.
"""

import contextvars
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from agora import _clock
from agora._receiver.auth import Authenticator
from agora._receiver.capacity import CallsInProgress
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._receiver.interface import CallOptions, Requester
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.masking import masking_faults
from agora._receiver.registry import TaskRegistry
from agora._receiver.runs.client import ServedRunClient
from agora._receiver.runs.lifecycle import Lifecycle
from agora._receiver.runs.service import RunService
from agora._runs.runtime import stopping
from agora._wire.exchange import Streams
from agora._wire.runs import RunOptions
from agora._wire.task_spec import TaskSpec

T = TypeVar("T")

_PLAIN = RunOptions()


class LocalTaskService:
    """Serves the tasks of one receiver. `TaskService` describes its first four methods."""

    def __init__(
        self,
        registry: TaskRegistry,
        auth: Authenticator | None,
        runs: RunService,
        lifecycle: Lifecycle,
        calls: CallsInProgress,
    ) -> None:
        self._registry = registry
        self._auth = auth
        self._runs = runs
        self._lifecycle = lifecycle
        self._calls = calls

    def authenticate(self, headers: Mapping[str, str]) -> Requester:
        variables = contextvars.copy_context()
        variables.run(self._lifecycle.prepare_for_call)
        if self._auth is None:
            return Requester(None, headers, variables)
        caller = variables.run(self._auth.caller, headers)
        return Requester(caller.name, headers, variables, caller.claims)

    def tasks(self, caller: Requester) -> list[TaskSpec]:
        def specs(_: Context) -> list[TaskSpec]:
            return [task.spec for task in self._registry.tasks().values()]

        return self.handle(caller, specs, traced=False)

    def call(
        self, task: TaskSpec, arguments: Any, caller: Requester, options: CallOptions
    ) -> bytes:
        handler = self._registry.require(task.version)

        def invoke(context: Context) -> bytes:
            run_options = RunOptions(options.idempotency_key)
            return self.invoke(handler, arguments, context, run_options, options.pipe)

        return self.handle(caller, invoke, task_id=task.id, timeout=options.timeout)

    def runs(self, caller: Requester, streams: Streams | None = None) -> ServedRunClient:
        """Return the caller's run client. `streams` bounds the threads that its waits may hold."""
        with masking_faults():
            return ServedRunClient(self._registry, self._runs, caller, streams)

    def handle(
        self,
        caller: Requester,
        work: Callable[[Context], T],
        *,
        task_id: str | None = None,
        timeout: float | None = None,
        traced: bool = True,
    ) -> T:
        """Admit a request, and do its work.

        Args:
            task_id: Names the request in its span and in the log, if it is for one task.
            timeout: For how many seconds the caller will wait.
            traced: False for a request that runs nothing, and so gets no span.
        """
        context = self._runs.joined(Context(caller=caller.name, claims=caller.claims))
        if timeout is not None:
            context.deadline = _clock.now() + timeout
        span = task_id or "_OTHER"  # OpenTelemetry's name for a method that is not known
        with self.admitted(caller, task_id or "other requests"), masking_faults():
            return caller.run(lambda: work(context), span=span if traced else None)

    def admitted(self, caller: Requester, label: str) -> AbstractContextManager[None]:
        """Count a block as a call in progress, or refuse it. The log knows it by `label`."""
        if self._lifecycle.is_stopping:
            raise stopping()
        return self._calls.admit(label, caller.name)

    def invoke(
        self,
        task: TaskHandler,
        arguments: Any,
        context: Context,
        run_options: RunOptions = _PLAIN,
        pipe: ItemPipe | None = None,
    ) -> bytes:
        """Run a task for a request that has been admitted, and return its result as JSON."""
        if run_options.key is not None or task.is_agent:
            return self._runs.call(task, arguments, context, run_options)
        context._pipe = pipe
        return task.invoke(arguments, context, pipe=pipe)

    def readiness(self) -> dict[str, str]:
        """Say whether more work can be taken: a `status`, and a `reason` if there is one."""
        if self._lifecycle.is_stopping:
            return {"status": "draining"}
        if reason := self._calls.why_full():
            return {"status": "overloaded", "reason": reason}
        if reason := self._lifecycle.why_unwritable():
            return {"status": "unavailable", "reason": reason}
        return {"status": "busy" if self._lifecycle.is_busy else "ready"}
