"""The command line that all the `with_*.py` scripts share.

`SCRIPT serve PORT` runs the library's server. `SCRIPT call URL` connects its client, then reads
lines of `[scenario, seconds]` and answers each with one figure.

The scripts import their neighbours by bare name: they run in the peers' environments, where the
`benchmarks` package is out of reach.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import NamedTuple

import timing
import workload

HOST = "127.0.0.1"

# Each turn opens with untimed calls, since idle connections may have closed since the last one.
WARM_UP_SECONDS = 0.1


class Calls(NamedTuple):
    """A connected client. Each function takes the one argument of its namesake in `workload`."""

    get_temperature: Callable
    echo: Callable


def main(serve: Callable[[int], None], connect: Callable) -> None:
    """Play the role given on the command line.

    `connect` takes a URL and gives a context manager, blocking or async, that yields `Calls`.
    """
    role, where = sys.argv[1:]
    if role == "serve":
        serve(int(where))
        return
    client = connect(where)
    if isinstance(client, AbstractAsyncContextManager):
        asyncio.run(_drive_async(client))
    else:
        _drive(client)


def _drive(client: AbstractContextManager[Calls]) -> None:
    with client as calls:
        scenarios = _scenarios(calls, timing.latency, timing.throughput)
        for line in sys.stdin:
            name, seconds = json.loads(line)
            measure, call, cases = scenarios[name]
            measure(call, cases, WARM_UP_SECONDS)
            print(measure(call, cases, seconds), flush=True)


async def _drive_async(client: AbstractAsyncContextManager[Calls]) -> None:
    async with client as calls:
        scenarios = _scenarios(calls, timing.async_latency, timing.async_throughput)
        while line := await asyncio.to_thread(sys.stdin.readline):
            name, seconds = json.loads(line)
            name, *callers = name.split()  # "concurrent 64" gives the number of callers
            measure, call, cases = scenarios[name]
            await measure(call, cases, WARM_UP_SECONDS, *map(int, callers))
            print(await measure(call, cases, seconds, *map(int, callers)), flush=True)


def _scenarios(calls: Calls, latency: Callable, throughput: Callable) -> dict[str, tuple]:
    cities = list(workload.TEMPERATURES.items())
    orders = [(order, order.model_dump()) for order in map(workload.large_order, ["A-1", "B-2"])]
    return {
        "small": (latency, calls.get_temperature, cities),
        "large": (latency, calls.echo, orders),
        "concurrent": (throughput, calls.get_temperature, cities),
    }
