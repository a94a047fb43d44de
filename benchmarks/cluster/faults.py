"""Load two replicas and three workers, break each part in turn, and check the history."""

import argparse
import contextlib
import os
import random
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

import agora
from benchmarks.cluster.checker import History, takeovers, violations
from benchmarks.cluster.fleet import Fleet
from benchmarks.report import Targets
from examples.cluster.postgres import Postgres

JOBS, ADDRESSES, MESSAGES_EACH = 2000, 200, 5
SECONDS = 75

sender = agora.Sender(timeout=10)


@sender.task
def job(name: str) -> str: ...


class Load:
    def __init__(self, replicas):
        self.replicas, self.history, self.began = replicas, History(), time.monotonic()

    def at(self, seconds):
        time.sleep(max(self.began + seconds - time.monotonic(), 0))

    def somewhere(self, request):
        """Each request is safe to repeat, so try any replica until one answers."""
        while True:
            try:
                return request(random.choice(self.replicas).url)
            except agora.AgoraError as error:
                if error.code not in ("unavailable", "outcome_unknown", "timed_out"):
                    raise

    def start_job(self, number):
        self.at(SECONDS * number / JOBS)
        name = f"job{number}"
        run = self.somewhere(lambda url: job.at(url, idempotency_key=name).start(name))
        self.history.jobs[name] = run.id
        if number % 20 == 0:
            time.sleep(random.uniform(0, 0.4))
            self.somewhere(lambda url: sender.attach(url, run.id).controller().cancel())
            with contextlib.suppress(agora.AgoraError):
                if run.result(timeout=0.3).status == "cancelled":
                    self.history.cancelled.add(run.id)

    def send_messages(self, number):
        self.at(SECONDS * number / ADDRESSES)
        topic = agora.TopicId("entries", f"a{number}")
        sent = self.history.messages[topic.key] = []
        for n in range(MESSAGES_EACH):
            key = f"{topic.key}.{n}"
            (receipt,) = self.somewhere(
                lambda url, n=n, key=key: sender.publish_message(
                    n, topic, target=url, idempotency_key=key
                )
            )
            sent.append((n, receipt.run_id))


def break_things(load, fleet, workers, database):
    def hit(worker, number):
        load.history.faults[worker.pid] = time.time()
        worker.send_signal(number)

    for moment, place in ((4, 0), (12, 1)):
        load.at(moment)
        hit(workers[place], signal.SIGKILL)
        workers[place] = fleet.worker()
    load.at(24)
    hit(workers[2], signal.SIGSTOP)
    load.at(40)
    workers[2].send_signal(signal.SIGCONT)
    load.at(45)
    os.kill(load.replicas[0].pid, signal.SIGKILL)
    load.replicas[0] = fleet.replica()
    load.at(52)
    database.stop()
    load.at(55)
    database.start()
    load.at(66)
    hit(workers[0], signal.SIGKILL)
    workers[0] = fleet.worker()


def read_back(history, url, database):
    end = time.monotonic() + 120
    for run_id in history.accepted:
        with contextlib.suppress(agora.AgoraError):
            history.results[run_id] = sender.attach(url, run_id).result(
                max(end - time.monotonic(), 0)
            )
    # From the table, since a client stops at the first event that ends a run.
    query = (
        "SELECT id, e.sequence, kind, data::json, time "
        "FROM agora.events e JOIN agora.runs ON run = serial ORDER BY 1, 2"
    )
    with psycopg.connect(database.url) as connection:
        for run_id, *fields in connection.execute(query):
            history.events.setdefault(run_id, []).append(agora.Event(*fields))
    for key in history.messages:
        history.states[key] = sender.send_message("", agora.AgentId("log", key), target=url).output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-fence", action="store_true", help="to see the checker fail")
    env = {"NO_FENCE": "1"} if parser.parse_args().no_fence else {}
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as database:
        effects = Path(folder, "effects")
        with (
            Fleet(database.url, EFFECTS=str(effects), **env) as fleet,
            ThreadPoolExecutor(32) as pool,
            ThreadPoolExecutor(8) as post,
        ):
            workers = [fleet.worker() for _ in range(3)]
            load = Load([fleet.replica(), fleet.replica()])
            sent = [
                pool.map(load.start_job, range(JOBS)),
                post.map(load.send_messages, range(ADDRESSES)),
            ]
            break_things(load, fleet, workers, database)
            for results in sent:
                list(results)
            read_back(history := load.history, load.replicas[0].url, database)
        history.effects = effects.read_text().split()

    targets, seconds = Targets(), takeovers(history)
    endings = Counter(r.error.code if r.error else r.status for r in history.results.values())
    for what, count in {
        "Accepted": len(history.accepted),
        **endings,
        "Taken over": len(seconds),
    }.items():
        targets.add(what, count, unit="")
    targets.add("The slowest takeover", max(seconds), most=15, unit=" s")
    for promise, count in violations(history).items():
        targets.add(promise, count, most=0, unit="")
    targets.finish()


main()
