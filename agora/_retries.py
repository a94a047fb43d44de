"""How long to wait before asking a busy server again."""

import contextlib
import random
import time
from collections.abc import Mapping

ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 60
_MOST_DOUBLINGS = 5

# Not the module's shared generator, which a program may have seeded for its own use.
_jitter = random.SystemRandom()


def pause_before_retry(
    attempt: int, headers: Mapping[str, str], deadline: float, until: float | None = None
) -> bool:
    """Sleep after a failed attempt, and return whether to try again. The first attempt is 1.

    The pause doubles each time, and is at least what the reply's `Retry-After` asks for. This
    returns False at once if the attempts are used up, or if the pause would be too long or would
    pass the deadline.

    Args:
        until: When to make the last attempt, by the monotonic clock. With it, attempts are not
            counted.
    """
    now = time.monotonic()
    doublings = min(attempt, _MOST_DOUBLINGS + 1) - 1
    backoff = FIRST_PAUSE_SECONDS * 2.0**doublings * _jitter.uniform(0.75, 1.25)
    if until is None:
        longest = MAX_PAUSE_SECONDS if attempt < ATTEMPTS else 0.0
    else:
        longest = until - now
        backoff = min(backoff, longest)
    pause = max(backoff, _retry_after(headers.get("retry-after", "")))
    if longest <= 0 or pause > min(longest, deadline - now):
        return False
    time.sleep(pause)
    return True


def _retry_after(text: str) -> float:
    """Return the seconds that a `Retry-After` header asks for, as a number or as a date."""
    from email.utils import parsedate_to_datetime  # slow to import

    with contextlib.suppress(ValueError):
        return float(text)
    with contextlib.suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0
