"""Running a receiver's tasks as runs.

The runtime in `agora._runs` stores and schedules runs, and knows nothing of tasks. `RunService`
joins the two in both directions. It turns a task and its arguments into a request for the runtime.
When the runtime is ready to execute a run, perhaps in another process, it finds the handler.
"""

import logging
from collections.abc import Callable
from typing import Any, Unpack

from agora import _clock, _json
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._receiver.addressed.messages import MessageRouter
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._receiver.hooks import Hooks
from agora._receiver.lifespan import Lifespan
from agora._receiver.registry import TaskRegistry
from agora._runs.runtime import Runtime
from agora._runs.state.admission import RunRequest
from agora._runs.state.details import RunDetails
from agora._runs.state.record import Run
from agora._runs.values import AgentId
from agora._runs.worker.execution import Execution
from agora._wire.errors import InterruptedTaskError, read_error
from agora._wire.runs import RunOptions

#: How long a recorded call is waited for when its caller states no timeout.
CALL_SECONDS = 300

log = logging.getLogger("agora.receiver")


class RunService:
    """Starts runs of one receiver's tasks, and executes them for its runtime.

    Attributes:
        runtime: Returns this process's runtime, which starts on first use.
        messages: Starts the runs that handle messages to addressed tasks.
    """

    def __init__(
        self,
        registry: TaskRegistry,
        messages: MessageRouter,
        runtime: Callable[[], Runtime],
        hooks: Hooks,
        lifespan: Lifespan,
    ) -> None:
        self.lifespan = lifespan
        self._hooks = hooks
        self.runtime = runtime
        self.messages = messages
        self._registry = registry
        self._instances = messages.instances

    def joined(self, context: Context) -> Context:
        """Join the context of a call or a run to this receiver, and return it."""
        return context._served_by(self._hooks, self.messages.client_for)

    def start(
        self,
        task: TaskHandler,
        arguments: Any,
        caller: str | None,
        run_options: RunOptions,
        **extras: Unpack[RunDetails],
    ) -> Run:
        """Check the arguments and store a new run. `extras` are added to its details."""
        task.check(arguments)
        request = RunRequest(
            task.contract.task_id, arguments, caller, run_options, task.durable, extras=extras
        )
        task.amend(request)
        return self.runtime().submit(request)

    def call(
        self, task: TaskHandler, arguments: Any, context: Context, run_options: RunOptions
    ) -> bytes:
        """Make a plain call as a run: start it, wait for it, and return its result as JSON."""
        seconds = CALL_SECONDS if context.deadline is None else context.deadline - _clock.now()
        extras: RunDetails = {}
        run_options = run_options._replace(claims=context.claims)
        if run_options.key is None:
            # Nobody could come back for its result, or answer its questions.
            run_options = run_options._replace(timeout=max(seconds, 0.001))
            extras["unattended"] = True
        elif context.deadline is not None:
            extras["patience"] = context.deadline
        run = self.start(task, arguments, context.caller, run_options, **extras)
        try:
            run = self.runtime().reader.wait(run.id, run.caller, seconds)
        except AgoraError as error:
            log.error("The run %s cannot be read: %s", run.id, error)
        if (output := run.marked_output()) is not None:
            return output
        if run.error is not None:
            raise read_error(_json.loads(run.error))
        message = "The task has not ended in time."
        if run_options.key:
            message += " Call again with the same key to get its result."
        raise InterruptedTaskError(message, code=ErrorCode.TIMED_OUT, details={"run_id": run.id})

    def can_run(self, run: Run) -> bool:
        """Say whether this process has a handler for a run."""
        details = _json.loads(run.details)
        if "recipient" in details:
            return self._instances.handles(AgentId(**details["recipient"]), details["type"])
        if "unlisted" in details:
            return run.task in self._registry.unlisted
        return run.task in self._registry.ids

    def must_run_here(self, run: Run) -> bool:
        """Say whether a run is a message to an instance that exists only in this process."""
        recipient = _json.loads(run.details).get("recipient")
        return recipient is not None and self._instances.is_bound(AgentId(**recipient))

    def run(self, execution: Execution, data: Any) -> bytes:
        """Execute a run that the runtime has claimed, and return its result as JSON."""
        self.lifespan.prepare()
        context = self.joined(Context._for_run(execution))
        if "recipient" in execution.details:
            return self._instances.deliver(execution, data, context)
        task_id = execution.run.task
        if "unlisted" in execution.details:
            task = self._registry.unlisted.get(task_id)
        else:
            task = self._registry.task(task_id) or self._registry.tasks().get(task_id)
        if task is None:
            raise TaskError(
                f"The receiver no longer has the task {task_id}.", code=ErrorCode.NO_MATCHING_TASK
            )
        return task.invoke(task.stored_arguments(execution, data), context)
