"""Runs a second as workers are added, latency beside bare Procrastinate, and one busy address."""

import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import procrastinate
import psycopg

import agora
from benchmarks.cluster import bare
from benchmarks.cluster.fleet import Fleet
from benchmarks.processes import running
from benchmarks.report import Targets
from examples.cluster.postgres import Postgres

SLOTS = 2
sender = agora.Sender()


@sender.task
def nap(seconds: float) -> float: ...


def completed(run):
    if run.result().status != "completed":
        raise RuntimeError(run.result())


def runs_a_second(database, workers):
    with Fleet(f"{database.url}?schema=w{workers}", SLOTS=str(SLOTS)) as fleet:
        start, count = nap.at(fleet.replica().url).start, 60 * workers
        for _ in range(workers):
            fleet.worker()
        with psycopg.connect(database.url, autocommit=True) as db:
            completed(start(0))
            registered = f"SELECT count(*) FROM w{workers}.procrastinate_workers"
            while db.execute(registered).fetchone()[0] <= workers:
                time.sleep(0.1)
        began = time.perf_counter()
        for run in [start(0.1) for _ in range(count)]:
            completed(run)
        return count / (time.perf_counter() - began)


def latencies(database, start):
    """Median milliseconds from start to result. For a bare job, that is its polled status."""
    app, task = bare.make_app(procrastinate.SyncPsycopgConnector, database.url)

    def theirs():
        job = task.defer()
        while app.job_manager.get_job_status(job).value != "succeeded":
            time.sleep(0.0005)

    times = {"Agora": [], "Procrastinate": []}
    with app.open():
        app.schema_manager.apply_schema()
        command, env = [sys.executable, bare.__file__], {"DATABASE": database.url}
        with running(command, env=env, stderr=subprocess.DEVNULL):
            for _ in range(200):
                for name, once in zip(times, (lambda: completed(start(0)), theirs), strict=True):
                    time.sleep(0.01)  # so that each meets an idle worker
                    began = time.perf_counter()
                    once()
                    times[name].append(time.perf_counter() - began)
    return {name: statistics.median(each) * 1000 for name, each in times.items()}


def messages_a_second(url, senders, count=400):
    def send(_):
        if sender.send_message("", agora.AgentId("log", "one"), target=url).error:
            raise RuntimeError("A message failed")

    began = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, range(count)))
    return count / (time.perf_counter() - began)


def round_trips(database, start, count=200):
    """For each run, from the server's own log: statements sent, and transactions that wrote."""
    with psycopg.connect(database.url, autocommit=True) as db:
        db.execute("ALTER SYSTEM SET log_statement = 'all'")
        db.execute("SELECT pg_reload_conf()")
        time.sleep(0.5)

        def counts():
            return database.log.read_text().count(" LOG: "), db.execute(
                "SELECT txid_current()"
            ).fetchone()[0]

        before = counts()
        for _ in range(count):
            completed(start(0))
        return [(now - then) / count for now, then in zip(counts(), before, strict=True)]


def main():
    targets = Targets()
    with Postgres(durable=True) as database:
        rates = {workers: runs_a_second(database, workers) for workers in (1, 2, 4)}
        for workers, rate in rates.items():
            targets.add(f"Runs a second, workers: {workers}", rate, unit="")
        targets.add("From 1 worker to 4", rates[4] / rates[1], least=3)
        with Fleet(database.url) as fleet:
            fleet.worker()
            url = fleet.replica().url
            ms = latencies(database, nap.at(url).start)
            for name, each in ms.items():
                targets.add(f"Start to result, {name}", each, unit=" ms")
            targets.add("Against Procrastinate", ms["Agora"] / ms["Procrastinate"], most=3)
            for senders in (1, 8):
                rate = messages_a_second(url, senders)
                targets.add(
                    f"Messages a second to one address, senders: {senders}", rate, least=30, unit=""
                )
            statements, commits = round_trips(database, nap.at(url).start)
            targets.add("Statements for each run", statements, unit="")
            targets.add("Commits for each run", commits, unit="")
    targets.finish()


main()
