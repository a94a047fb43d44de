"""Starts a throwaway PostgreSQL, two receivers and two workers, and kills a worker in mid-run."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

from postgres import Postgres

import agora

sender = agora.Sender()


@sender.task
def count_primes(thousands: int) -> int:
    raise NotImplementedError


if not Postgres.programs():
    sys.exit("This needs PostgreSQL's initdb and pg_ctl. On Debian: apt-get install postgresql")

with Postgres() as database, contextlib.ExitStack() as stack:

    def start(command: str, *options: str) -> subprocess.Popen:
        process = subprocess.Popen(
            [
                sys.executable,
                "-u",
                "-m",
                "agora",
                command,
                Path(__file__).with_name("app.py"),
                *options,
            ],
            env={**os.environ, "AGORA_STORE": database.url},
            stdout=subprocess.PIPE,
            text=True,
        )
        stack.enter_context(process)
        stack.callback(process.terminate)
        return process

    receivers = [start("serve", "--port", "0", "--accept-only") for _ in range(2)]
    workers = {process.pid: process for process in (start("worker"), start("worker"))}
    first, second = (re.search(r"http://\S+", each.stdout.readline())[0] for each in receivers)

    run_id = count_primes.at(first).start(6).id
    print(f"Started on {first}, following on {second}")
    run = sender.attach(second, run_id)
    for event in run.events():
        print(event.sequence, event.kind, event.data or "")
        if event.data.get("below") == 3000 and len(workers) == 2:
            workers.pop(event.data["process"]).kill()
            print("Killed that worker. The other takes over once its heartbeat is 8 seconds old.")
    print("Primes below 6,000:", run.result().output)
