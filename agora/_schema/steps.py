"""A bound on the work of checking one value, in proportion to its size."""

import threading

from agora._json import TooComplex

_BASE = 20_000
_PER_BYTE = 1
_MOST = 2_000_000

_budget = threading.local()


def allow(size: int) -> None:
    """Start on a value that is `size` bytes as JSON."""
    _budget.left = min(_BASE + _PER_BYTE * size, _MOST)


def take(count: int) -> None:
    _budget.left -= count
    if _budget.left < 0:
        raise TooComplex.at((), "checking this value against the schema takes too many steps")
