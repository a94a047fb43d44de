"""One phase of the benchmark for DBOS: `python dbos_subject.py PHASE URL COUNT`.

Its workflows are async, which is how DBOS sleeps without a thread for each.
"""

import asyncio
import json
import os
import sys
import time

from dbos import DBOS
from measures import Firings, at_rest

PHASE, URL, COUNT = sys.argv[1], sys.argv[2], int(sys.argv[3])
WEEK = 7 * 86_400

firings = Firings(COUNT)
asleep = Firings(COUNT)
DBOS(
    config={
        "name": "waits",
        "system_database_url": URL,
        "application_version": "1",
        "run_admin_server": False,
        "enable_otlp": False,
        "log_level": "ERROR",
    }
)


@DBOS.step()
async def record(number):
    firings.add(number)


@DBOS.workflow()
async def nap(number, until):
    asleep.add(number)
    await DBOS.sleep_async(until - time.time())
    await record(number)


async def start_all(until):
    for number in range(COUNT):
        await DBOS.start_workflow_async(nap, number, until)
    await asyncio.to_thread(asleep.all_came.wait)


async def fill():
    await start_all(time.time() + WEEK)
    return await asyncio.to_thread(at_rest)


async def restart():
    await asyncio.to_thread(asleep.all_came.wait)
    return {"start": time.perf_counter() - BEGAN, **await asyncio.to_thread(at_rest)}


async def fire():
    due = time.time() + float(sys.argv[4])
    await start_all(due)
    return await asyncio.to_thread(firings.after, due)


async def main():
    DBOS.launch()
    figures = await {"fill": fill, "restart": restart, "fire": fire}[PHASE]()
    print(json.dumps(figures), flush=True)
    os._exit(0)  # so that its workflows are left pending


BEGAN = time.perf_counter()
asyncio.run(main())
