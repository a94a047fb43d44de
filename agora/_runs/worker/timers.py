"""Waiting for a time of day, which is how a run sleeps, backs off and gives up on a question.

The time is written to the journal when it is first set. A resumed run reads it back, and so waits
for the same moment whatever restarts lie between.
"""

import math
from collections.abc import Callable

from agora import _clock
from agora._errors import ErrorCode, TaskError
from agora._runs.worker import replay
from agora._runs.worker.execution import Execution
from agora._runs.worker.stop_signal import AbandonedWaitError
from agora._runs.worker.suspension import Wakeup


def sleep(execution: Execution, name: str, until: float) -> None:
    """Wait until a time, or until the time that an earlier attempt set under this name."""
    execution.stop.check()
    entry = execution.journal.recall(name)
    if entry is None:
        replay.before_effect(execution, name)
        check_within_lifetime(execution, until, "The sleep")
        execution.journal.keep(name, {"until": until})
        execution.emit("sleeping", {"until": until})
    else:
        until = entry["until"]
    try:
        if entry and entry.get("abandoned"):  # the handler will give up on it again
            wait_until(execution, math.inf, may_suspend=False)
        else:
            wait_until(execution, until)
    except AbandonedWaitError:
        if not execution.stop.is_finished:
            execution.journal.keep(name, {"until": until, "abandoned": True})
        raise


def check_within_lifetime(execution: Execution, moment: float, what: str) -> None:
    """Refuse a time that no run can reach, so that this shows now and not in a month."""
    longest = execution.limits.max_run_seconds
    if moment > execution.run.created + longest:
        raise TaskError(
            f"{what} would end after the {longest / 86_400:g} days that a run may last. "
            "Raise Limits.max_run_seconds.",
            code=ErrorCode.TOO_LARGE,
        )


def wait_until(
    execution: Execution,
    moment: float,
    is_done: Callable[[], bool] = lambda: False,
    *,
    may_suspend: bool = True,
) -> None:
    """Wait for a time, or for a condition that a control makes true. The run may be suspended."""
    controls = execution.inbox.count  # before the condition, so that no control goes unnoticed
    if is_done() or _clock.now() >= moment:
        return
    if may_suspend:
        execution.suspend_if_possible(Wakeup(moment, controls))
    if moment == math.inf:
        with execution.waiting():
            execution.stop.wait_until(is_done)
        return
    execution.timers.append(moment)
    try:
        with execution.waiting():
            while _clock.now() < moment:
                if execution.stop.wait_until(is_done, _clock.pause_towards(moment)):
                    break
    finally:
        execution.timers.remove(moment)
