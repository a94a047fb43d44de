"""The time of day as runs see it. `agora.testing.Clock` can put it forward."""

import time
from collections.abc import Callable
from datetime import timedelta

#: The longest that a wait for a time of day goes without looking at the clock, which may be set.
_LOOK_SECONDS = 60
_TEST_LOOK_SECONDS = 0.02

#: While a test has put the clock forward, returns by how many seconds.
lead: Callable[[], float] | None = None


def now() -> float:
    """Return the time in Unix seconds."""
    read_lead = lead
    return time.time() + (read_lead() if read_lead else 0)


def pause_towards(moment: float) -> float:
    """Return for how many seconds a wait for that moment may pause before it looks again."""
    longest = _LOOK_SECONDS if lead is None else _TEST_LOOK_SECONDS
    return max(min(moment - now(), longest), 0)


def seconds_in(duration: object) -> float | None:
    """Return a timedelta or a finite number as seconds, and None for anything else."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    if (
        isinstance(duration, int | float)
        and not isinstance(duration, bool)
        and abs(duration) < 1e15
    ):
        return float(duration)
    return None
