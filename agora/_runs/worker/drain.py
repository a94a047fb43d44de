"""When a process that is stopping should start no more steps.

A durable run that is cut off inside a step has an unknown outcome, while one that is cut off
between two steps simply resumes. So runs go on through most of a drain, to finish if they can,
and near its end they stop at their next step and wait to be handed on.
"""

import contextlib
import time
from collections.abc import Callable, Iterator

from agora._runs.worker.stop_signal import StopSignal, Suspended

#: The part of a drain, at its end, in which no step starts.
_RESERVE = 0.25
#: Nor does a step start with less time left than this many times its run's longest step.
_MARGIN = 1.5


class Drain:
    """The time that a runtime has left to finish its runs."""

    def __init__(self) -> None:
        self._began = 0.0
        self._deadline: Callable[[], float] | None = None

    def begin(self, deadline: Callable[[], float]) -> None:
        """Start the countdown, unless it has started. It is safe in a signal handler.

        Args:
            deadline: Returns the end by the monotonic clock. A second signal brings it forward.
        """
        if self._deadline is None:
            self._began = time.monotonic()
            self._deadline = deadline

    def has_time_for_step(self, longest_seconds: float) -> bool:
        """Whether a run, whose longest step so far took that long, may start another."""
        if self._deadline is None:
            return True
        deadline = self._deadline()
        reserve = max((deadline - self._began) * _RESERVE, longest_seconds * _MARGIN)
        return time.monotonic() + reserve <= deadline


class StepGate:
    """Times one attempt's steps, and holds back any that a drain would cut off."""

    def __init__(self, drain: Drain, stop: StopSignal) -> None:
        self._drain = drain
        self._stop = stop
        self._steps_in_progress = 0
        self._longest_seconds = 0.0
        self._is_holding = False

    @property
    def is_ready_for_handover(self) -> bool:
        """Whether the run has been stopped between two steps."""
        return self._is_holding and not self._steps_in_progress

    @property
    def is_in_step(self) -> bool:
        """Whether any of the handler's threads is inside a step."""
        return self._steps_in_progress > 0

    @contextlib.contextmanager
    def step(self, *, may_be_held: bool) -> Iterator[None]:
        """Count the block as a step. Near the end of a drain, wait to be handed on instead."""
        with self._stop.changed:
            if self._stop.is_suspending:
                raise Suspended
            if may_be_held and not self._drain.has_time_for_step(self._longest_seconds):
                self._is_holding = True
                self._stop.wait_until(lambda: False)
            self._steps_in_progress += 1
        began = time.monotonic()
        try:
            yield
        finally:
            with self._stop.changed:
                self._steps_in_progress -= 1
                self._longest_seconds = max(self._longest_seconds, time.monotonic() - began)
