"""Many calls at once: `.map` against FastMCP's best, and slow calls through a mount in FastAPI."""

import asyncio
import itertools
import statistics
import sys
import time

import agora
from benchmarks import report
from benchmarks.lineup import AGORA, FASTMCP
from benchmarks.peers.workload import TEMPERATURES
from benchmarks.processes import serving
from benchmarks.speed import started
from benchmarks.subjects import in_turns

ROUNDS = 7
MAPPED_CALLS = 10_000
CALLERS = (1, 4, 16, 64)
SLOW_CALLS = 500

sender = agora.Sender(max_concurrent_calls=SLOW_CALLS)


@sender.task
def get_temperature(city: str) -> float:
    """Return the temperature in a city."""


@sender.task
async def wait() -> int: ...


def mapped_calls_a_second(url):
    cities = list(itertools.islice(itertools.cycle(TEMPERATURES), MAPPED_CALLS))
    began = time.perf_counter()
    results = list(get_temperature.at(url).map({"city": city} for city in cities))
    seconds = time.perf_counter() - began
    if results != [TEMPERATURES[city] for city in cities]:
        raise RuntimeError("A result of map is wrong.")
    return MAPPED_CALLS / seconds


def compare_map(targets):
    with serving(AGORA.command("serve")) as server, started(FASTMCP) as time_fastmcp:
        timers = {"map": lambda: mapped_calls_a_second(server.url)}
        for callers in CALLERS:
            timers[callers] = lambda callers=callers: time_fastmcp(f"concurrent {callers}", 1)
        figures = {name: [] for name in timers}
        for order in in_turns(list(timers), ROUNDS):
            for name in order:
                figures[name].append(timers[name]())
    medians = {name: statistics.median(rounds) for name, rounds in figures.items()}
    best = max(CALLERS, key=medians.get)
    targets.add("map", medians["map"], unit=" calls/s")
    targets.add(f"FastMCP at its best, with {best} callers", medians[best], unit=" calls/s")
    targets.add("map against that", medians["map"] / medians[best], least=20)


async def seconds_for_slow_calls(target):
    stub = wait.at(target)
    await stub()
    began = time.perf_counter()
    results = await asyncio.gather(*(stub() for _ in range(SLOW_CALLS)))
    if results != [1] * SLOW_CALLS:
        raise RuntimeError("A result is wrong.")
    return time.perf_counter() - began


def compare_mount(targets):
    with serving([sys.executable, "-m", "benchmarks.mounted_receiver"]) as server:
        mounted = asyncio.run(seconds_for_slow_calls(f"{server.url}/agora"))
        plain = asyncio.run(seconds_for_slow_calls(server.url))
    targets.add(f"{SLOW_CALLS} calls of 1 s through the mount", mounted, most=4, unit=" s")
    targets.add("The same to a route of FastAPI's own", plain, unit=" s")


def main():
    targets = report.Targets()
    compare_map(targets)
    compare_mount(targets)
    targets.finish()


if __name__ == "__main__":
    main()
