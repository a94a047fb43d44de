"""Steps: work that a resumed run must not do twice.

A step writes an entry to the journal before it begins, and adds its result or its error when it
ends. An entry that has neither on a replay shows that the process stopped inside the step.

A step with retries also counts its `failures` there. Between two tries, its entry has `retryAt`,
the time of the next.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from agora import _clock
from agora._errors import ErrorCode, TaskError, printable
from agora._limits import MIB
from agora._runs.state.outages import log
from agora._runs.worker import replay, timers
from agora._runs.worker.execution import Execution
from agora._runs.worker.retrying import StepPolicy
from agora._runs.worker.step_errors import record_error, replay_error
from agora._schema.codecs import unset

MAX_RESULT_BYTES = 256 * MIB


def name_step(execution: Execution, label: str, user: object) -> str:
    """Take the journal's name for a handler's step."""
    name = execution.journal.name(f"step {label}", user)
    replay.warn_if_repeated(execution, name, f"the step name {printable(label)!r}")
    return name


class _Try(NamedTuple):
    """How one try of a step has ended: with a value, or with the time of the next."""

    value: Any = None
    retry_at: float | None = None


def step(
    execution: Execution,
    label: str,
    work: Callable[[], Any],
    *,
    repeatable: bool,
    retries: int = 0,
    name: str = "",
) -> Any:
    """Return what `work` returns, which must be JSON data, or what it gave in an earlier attempt.

    Args:
        repeatable: Whether it may run again if the process stopped in the middle of it.
        retries: How many times it may run again after a failure.
        name: Its name in the journal, if that had to be taken before a change of thread.
    """
    execution.stop.check()
    journal = execution.journal
    name = name or journal.name(f"step {label}")
    entry = journal.recall(name)
    if entry is None:
        replay.before_effect(execution, name)
        entry = {}
    elif "result" in entry:
        return unset.mark(entry["result"], entry.get("unset"))
    elif "error" in entry:
        raise replay_error(entry)
    elif not repeatable and "retryAt" not in entry:
        why = f"The process stopped during the step {printable(label)!r}, which may have run."
        execution.stop.request(TaskError(why, code=ErrorCode.OUTCOME_UNKNOWN))

    journal.skip_past(entry.get("enclosed", ()))
    running = _Step(execution, label, name, StepPolicy(repeatable, retries), entry)
    outcome = _Try(retry_at=entry.get("retryAt", 0))
    while outcome.retry_at is not None:
        timers.wait_until(execution, outcome.retry_at)
        execution.stop.check()
        with execution.gate.step(may_be_held=bool(execution.run.durable) and not journal.scope):
            outcome = running.try_once(work)
    return outcome.value


class _Step:
    """A step that has yet to end. It records that each try began, and how it ended."""

    def __init__(
        self, execution: Execution, label: str, name: str, policy: StepPolicy, entry: dict[str, Any]
    ) -> None:
        self._execution = execution
        self._label = label
        self._name = name
        self._policy = policy
        self._failures: int = entry.get("failures", 0)
        #: What the failed tries did on threads that have no scope.
        self._enclosed: list[str] = entry.get("enclosed", [])

    def try_once(self, work: Callable[[], Any]) -> _Try:
        """Do the work, and raise its exception unless there will be another try."""
        execution = self._execution
        earlier = sys.exception()
        self._keep()
        try:
            with execution.journal.within(self._name, self._failures) as enclosed:
                try:
                    value = work()
                finally:
                    if not execution.stop.was_seen:
                        replay.withdraw_unasked(execution)
        except Exception as error:
            if execution.stop.was_seen:
                raise
            self._enclosed += enclosed
            self._failures += 1
            if (pause := self._policy.pause_after(error, self._failures, earlier)) is not None:
                return self._retry_after(pause)
            # The handler may catch this and go on, and then a replay must take the same way.
            self._keep(**record_error(error, f"The step {printable(self._label)!r} failed."))
            raise
        self._enclosed += enclosed
        self._keep(result=value, **unset.beside(value))
        return _Try(value)

    def _retry_after(self, pause: float) -> _Try:
        run = self._execution.run
        label = printable(self._label)
        log.warning("The step %r of the run %s will be retried.", label, run.id, exc_info=True)
        retry_at = _clock.now() + pause
        self._keep(retryAt=retry_at)
        event = {"step": self._label, "failures": self._failures, "until": retry_at}
        self._execution.emit("retrying", event)
        return _Try(retry_at=retry_at)

    def _keep(self, **outcome: Any) -> None:
        facts = {
            "repeatable": self._policy.repeatable,
            "failures": self._failures,
            "enclosed": self._enclosed,
        }
        entry = {name: value for name, value in facts.items() if value}
        self._execution.journal.keep(self._name, {**entry, **outcome})
