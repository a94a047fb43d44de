"""One phase of the benchmark for Agora: `python agora_subject.py PHASE STORE COUNT`."""

import json
import statistics
import sys
import time

from measures import Firings, at_rest

import agora

PHASE, STORE, COUNT = sys.argv[1], sys.argv[2], int(sys.argv[3])
WEEK = 7 * 86_400

firings = Firings(COUNT)
receiver = agora.Receiver(store=STORE)
sender = agora.Sender(target=receiver, retry_seconds=600)


@sender.task
@receiver(durable=True, suspend=True)
def nap(number: int, until: float, ctx: agora.Context) -> None:
    ctx.sleep(until - time.time())
    ctx.step("fire", lambda: firings.add(number))


@sender.task
@receiver
def unrelated() -> None:
    """Do nothing."""


def start_all(until):
    for number in range(COUNT):
        nap.start(number, until)
        if number % 500 == 499:
            receiver.wait_for_idle()
    receiver.wait_for_idle()


def median_ms(work):
    times = []
    for _ in range(500):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def latencies(url):
    call = unrelated.at(url)
    return {"call": median_ms(call), "run": median_ms(lambda: call.start().result())}


def fill():
    with agora.ReceiverServer(receiver).start(port=0) as server:
        before = latencies(server.url)
        start_all(time.time() + WEEK)
        figures = {**at_rest(), "before": before, "after": latencies(server.url)}
    began = time.perf_counter()
    receiver.shutdown()
    return {**figures, "stop": time.perf_counter() - began}


def restart():
    began = time.perf_counter()
    unrelated.start().result()
    receiver.wait_for_idle()
    return {"start": time.perf_counter() - began, **at_rest()}


def fire():
    due = time.time() + float(sys.argv[4])
    start_all(due)
    return firings.after(due)


print(json.dumps({"fill": fill, "restart": restart, "fire": fire}[PHASE]()), flush=True)
