"""The timing loops, for blocking clients and for asyncio ones. Every answer is checked."""

import asyncio
import statistics
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from time import perf_counter
from typing import Any

from pydantic_core import to_jsonable_python

CALLERS = 16
FEWEST_CALLS = 3

Cases = Sequence[tuple[Any, Any]]  # an argument, and the right answer as plain JSON data

# The threads outlive a round, so that a client can keep a connection for each.
_threads = ThreadPoolExecutor(CALLERS)


def latency(call: Callable, cases: Cases, seconds: float) -> float:
    """Return the median milliseconds of calls made one after another."""
    return statistics.median(_durations(call, cases, perf_counter() + seconds, FEWEST_CALLS)) * 1000


async def async_latency(call: Callable, cases: Cases, seconds: float) -> float:
    durations = await _async_durations(call, cases, perf_counter() + seconds, FEWEST_CALLS)
    return statistics.median(durations) * 1000


def throughput(call: Callable, cases: Cases, seconds: float) -> float:
    """Return the calls a second that `CALLERS` callers complete together."""
    start = perf_counter()
    callers = [_threads.submit(_durations, call, cases, start + seconds) for _ in range(CALLERS)]
    calls = sum(len(caller.result()) for caller in callers)
    return calls / (perf_counter() - start)


async def async_throughput(
    call: Callable, cases: Cases, seconds: float, count: int = CALLERS
) -> float:
    start = perf_counter()
    callers = [_async_durations(call, cases, start + seconds) for _ in range(count)]
    calls = sum(map(len, await asyncio.gather(*callers)))
    return calls / (perf_counter() - start)


def _durations(call: Callable, cases: Cases, deadline: float, fewest: int = 1) -> list[float]:
    durations = []
    for argument, expected in _until(cases, deadline, fewest):
        start = perf_counter()
        answer = call(argument)
        durations.append(perf_counter() - start)
        _check(answer, expected)
    return durations


async def _async_durations(
    call: Callable, cases: Cases, deadline: float, fewest: int = 1
) -> list[float]:
    durations = []
    for argument, expected in _until(cases, deadline, fewest):
        start = perf_counter()
        answer = await call(argument)
        durations.append(perf_counter() - start)
        _check(answer, expected)
    return durations


def _until(cases: Cases, deadline: float, fewest: int) -> Iterator[tuple[Any, Any]]:
    for done, case in enumerate(cycle(cases)):
        if done >= fewest and perf_counter() >= deadline:
            return
        yield case


def _check(answer: Any, expected: Any) -> None:
    # Clients answer with models, dataclasses or dicts; as JSON data these are all the same.
    if to_jsonable_python(answer) != expected:
        raise RuntimeError(f"Wrong answer: {answer!r:.200}")
