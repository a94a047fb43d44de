"""Which failures of a step are worth another try, and how long to wait before it."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from agora._errors import AgoraError, ErrorCode, NotExecutedError, OutcomeUnknownError, TaskError

MAX_RETRIES = 1000
FIRST_PAUSE_SECONDS = 1
MAX_PAUSE_SECONDS = 600

# Not the module's shared generator, which a program may have seeded for its own use.
_jitter = random.SystemRandom()


class StepPolicy(NamedTuple):
    """When a step may run again.

    Attributes:
        repeatable: Whether it may if nobody knows how far it got.
        retries: How many times it may after a failure.
    """

    repeatable: bool = False
    retries: int = 0

    def pause_after(
        self, error: Exception, failures: int, earlier: BaseException | None
    ) -> float | None:
        """Return the seconds until the next try, or None if this failure is the step's last.

        Args:
            earlier: The exception in whose `except` block the step is, which is not the step's.
        """
        if failures > self.retries or not self._is_worth_retrying(error, earlier):
            return None
        doubled = FIRST_PAUSE_SECONDS * 2.0 ** (failures - 1)
        return min(doubled, MAX_PAUSE_SECONDS) * _jitter.uniform(0.75, 1)

    def _is_worth_retrying(self, error: Exception, earlier: BaseException | None) -> bool:
        if any(map(_has_unknown_outcome, _causes(error, earlier))):
            return self.repeatable
        if not isinstance(error, AgoraError) or isinstance(error, NotExecutedError):
            return True
        # Any other code is a decision, such as `no_funds`, which another try would not change.
        return error.retryable or error.code == TaskError.code


def _has_unknown_outcome(error: BaseException) -> bool:
    if isinstance(error, OutcomeUnknownError):
        return True
    return isinstance(error, AgoraError) and error.code == ErrorCode.OUTCOME_UNKNOWN


def _causes(error: BaseException, earlier: BaseException | None) -> Iterator[BaseException]:
    """Yield an exception, those that it groups, and those during which it was raised.

    The search stops at `earlier`.
    """
    pending = [error]
    seen = set() if error is earlier else {id(earlier)}
    while pending:
        each = pending.pop()
        if id(each) not in seen:
            seen.add(id(each))
            yield each
            pending += filter(None, [each.__cause__, each.__context__])
            if isinstance(each, BaseExceptionGroup):
                pending += each.exceptions
