"""A routine with steps, which makes several calls to typed tasks for one call of ours.

It may call only the tasks that its binding names. Once a call that may have changed something has
been made, no error says that nothing ran, and each error lists what was done.
"""

from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, TaskError, printable
from agora._learning.bindings.binding import Binding
from agora._learning.routines.sandbox import RoutineFailed, plain, run_routine
from agora._schema.comparing.leaves import Outline
from agora._sender.call import Call
from agora._sender.routes.routine import RoutineRoute, as_arguments
from agora._wire.errors import InterruptedTaskError
from agora._wire.task_spec import TaskSpec

_WRITES_SHOWN = 5


class StepsRoute(RoutineRoute):
    """Carries calls by a routine that follows pages, looks up and then acts, or loops."""

    def __init__(self, binding: Binding, ours: Outline, tasks: list[TaskSpec]) -> None:
        super().__init__(binding, ours)
        # By the names that the routine knows, which may be spelt in another style than the ids.
        self._tasks = dict(zip(binding.calls, tasks, strict=True))

    def carry(self, call: Call) -> Any:
        steps = _Steps(call, self._tasks)
        code = self._binding.routine or ""
        try:
            result = run_routine(code, _json.loads(call.arguments), "call", steps.call)
            call.contract.decode_result(result)
        except RoutineFailed as failure:
            # A look-up that finds nothing ends so, and that is no reason to retire the routine.
            stopped = TaskError(f"The routine for {call.task_id} stopped: {failure}.")
            raise steps.with_what_was_done(stopped) from None
        except AgoraError as error:
            raise steps.with_what_was_done(error) from None
        return result


class _Steps:
    """The calls that a routine makes in one run, within the limits."""

    def __init__(self, call: Call, tasks: dict[str, TaskSpec]) -> None:
        self._call = call
        self._tasks = tasks
        self._count = 0
        self._bytes_received = 0
        #: Each call that succeeded, unless its task is known only to read.
        self._writes: list[dict[str, Any]] = []

    def call(self, name: Any, arguments: Any) -> Any:
        """The routine's host function."""
        task = self._tasks.get(name) if isinstance(name, str) else None
        if task is None:
            raise RoutineFailed(f"it called {printable(name, 80)}, which its binding does not name")
        limits = self._call.context.limits
        self._count += 1
        if self._count > limits.max_routine_calls:
            raise self._over(f"{limits.max_routine_calls:,} calls", "max_routine_calls")

        sent = plain(arguments)
        reply = _json.dumps(self._call.send(task, as_arguments(sent)))
        result = _json.loads(reply)
        if not task.only_reads:
            self._writes.append({"task": task.id, "arguments": sent, "result": result})
        self._bytes_received += len(reply)
        if self._bytes_received > limits.max_reply_bytes:
            raise self._over(f"{limits.max_reply_bytes:,} bytes of replies", "max_reply_bytes")
        return result

    def with_what_was_done(self, error: AgoraError) -> AgoraError:
        """Return an error as it is if nothing was changed, and otherwise with the calls made."""
        if not self._writes:
            return error
        shown = [
            f"{printable(write['task'])}({printable(_json.text_of(write['arguments']), 200)})"
            for write in self._writes[:_WRITES_SHOWN]
        ]
        if len(self._writes) > _WRITES_SHOWN:
            shown.append(f"and {len(self._writes) - _WRITES_SHOWN} more")
        kind = InterruptedTaskError if isinstance(error, OutcomeUnknownError) else TaskError
        cause = error.message.removesuffix(" Nothing ran.")
        return kind(
            f"{self._call.task_id} failed part of the way. {cause} "
            f"These calls had succeeded, and were not undone: {', '.join(shown)}.",
            code=error.code,
            details={"completed": self._writes, "cause": error.details},
            status=error.status,
        )

    def _over(self, what: str, setting: str) -> AgoraError:
        return AgoraError(
            f"The routine for {self._call.task_id} needs over {what} (Limits.{setting}).",
            code=ErrorCode.TOO_LARGE,
        )
