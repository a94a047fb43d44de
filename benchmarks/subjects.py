"""Timing processes in turns, so that a change in the machine's speed falls on all alike."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack

ROUND_SECONDS = 0.05


def answer_rounds(work: Callable[[], object], batch: int = 1) -> None:
    """In a subject: for each line of input, print the median milliseconds of one of a batch."""
    for _ in range(20):
        work()
    print("ready", flush=True)
    for _ in sys.stdin:
        times, end = [], time.perf_counter() + ROUND_SECONDS
        while (began := time.perf_counter()) < end or len(times) < 3:
            work()
            times.append(time.perf_counter() - began)
        print(statistics.median(times) * 1000 / batch, flush=True)


def in_turns(subjects: list, rounds: int) -> Iterator[list]:
    """The subjects in each round's order, so that none always goes first."""
    for number in range(rounds):
        first = number % len(subjects)
        yield subjects[first:] + subjects[:first]


def interleaved(commands: Mapping[str, tuple[list, dict]], rounds: int) -> dict[str, float]:
    """By subject, from its command and environment: its median milliseconds over all rounds."""
    from benchmarks.processes import running

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with ExitStack() as stack:
        subjects = [
            (name, stack.enter_context(running(command, env=env, **pipes)))
            for name, (command, env) in commands.items()
        ]
        for name, subject in subjects:
            if subject.stdout.readline() != "ready\n":
                raise RuntimeError(f"{name} did not start")
        figures = {name: [] for name in commands}
        for order in in_turns(subjects, rounds):
            for name, subject in order:
                subject.stdin.write("\n")
                figures[name].append(float(subject.stdout.readline()))
    return {name: statistics.median(values) for name, values in figures.items()}
