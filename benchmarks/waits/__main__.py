"""What waiting runs cost, and how timers that fall due together fire, beside DBOS."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg

from benchmarks.environments import python_with
from benchmarks.processes import running
from benchmarks.report import Targets
from examples.cluster.postgres import Postgres

HERE = Path(__file__).resolve().parent


def phase(python, subject, *arguments):
    """Run one phase in a process of its own, and return its figures."""
    command = [python, HERE / f"{subject}_subject.py", *map(str, arguments)]
    with running(command, stdout=subprocess.PIPE, text=True) as child:
        figures = json.loads(child.stdout.read().splitlines()[-1])
    print(subject, arguments[0], figures, file=sys.stderr)
    return figures


def add_rest(targets, label, figures, **memory_bound):
    targets.add(f"{label}: memory", figures["megabytes"], unit=" MB", **memory_bound)
    targets.add(f"{label}: threads", figures["threads"], unit="")
    targets.add(f"{label}: CPU at rest", figures["cpu"], unit="%")


def measure_agora(targets, label, store, count):
    filled = phase(sys.executable, "agora", "fill", store, count)
    add_rest(targets, label, filled, most=150)
    for kind in ("call", "run"):
        slowdown = filled["after"][kind] / filled["before"][kind]
        targets.add(f"{label}: an unrelated {kind}, against none waiting", slowdown)
    targets.add(f"{label}: stop", filled["stop"], most=5, unit=" s")
    restarted = phase(sys.executable, "agora", "restart", store, count)
    targets.add(f"{label}: start", restarted["start"], most=5, unit=" s")


def add_firing(targets, label, figures, **bound):
    targets.add(f"{label}: timers that fired once", figures["once"], unit="", **bound)
    targets.add(f"{label}: until the last has fired", figures["seconds"], unit=" s")


def new_database(server, name):
    with psycopg.connect(server.url, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name}")
    return f"{server.url.rpartition('/')[0]}/{name}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suspended", type=int, default=100_000, help="runs on SQLite")
    parser.add_argument("--timers", type=int, default=10_000, help="runs on PostgreSQL")
    parser.add_argument("--lead", type=int, default=150, help="seconds in which to set the timers")
    options = parser.parse_args()
    count = options.timers
    dbos = python_with("dbos", ["dbos"])
    targets = Targets()
    with tempfile.TemporaryDirectory() as folder:
        label = f"Agora, SQLite, {options.suspended:,}"
        measure_agora(targets, label, f"{folder}/waits.db", options.suspended)
    with Postgres() as server:
        label = f"Agora, PostgreSQL, {count:,}"
        measure_agora(targets, label, new_database(server, "agora_rest"), count)
        url = new_database(server, "agora_fire")
        fired = phase(sys.executable, "agora", "fire", url, count, options.lead)
        add_firing(targets, label, fired, least=count)

        label = f"DBOS, PostgreSQL, {count:,}"
        url = new_database(server, "dbos_rest")
        add_rest(targets, label, phase(dbos, "dbos", "fill", url, count))
        targets.add(
            f"{label}: start", phase(dbos, "dbos", "restart", url, count)["start"], unit=" s"
        )
        url = new_database(server, "dbos_fire")
        add_firing(targets, label, phase(dbos, "dbos", "fire", url, count, options.lead))
    targets.finish()


if __name__ == "__main__":
    main()
