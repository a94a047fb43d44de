import signal
import time
from pathlib import Path

import pytest
import requests

import agora
from examples.cluster.postgres import Postgres
from tests.support import ROOT
from tests.support.databases import connect, eventually
from tests.support.processes import cli, run_python
from tests.support.runs import kinds, until

APP = Path(__file__).with_name("app.py")

#: Makes each attempt to fetch a job wait until this connection closes.
HOLD_UP_FETCHES = """
    SELECT pg_advisory_lock(1);
    CREATE FUNCTION hold_up() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
    CREATE TRIGGER hold_up BEFORE UPDATE OF worker_id ON procrastinate_jobs
        FOR EACH STATEMENT EXECUTE FUNCTION hold_up();
"""


@pytest.fixture
def held(postgres, sender, cleanup):
    """The task, at a receiver that only accepts."""
    receiver = agora.Receiver(name="cluster", store=postgres, accept_only=True)
    cleanup.callback(receiver.shutdown)

    @sender.task
    @receiver(durable=True)
    def held(path: str) -> int:
        raise AssertionError("This process must not run it.")

    return held.at(receiver)


@pytest.fixture
def worker(spawn, postgres):
    return lambda *args: spawn("-m", "agora", "worker", APP, *args, env={"AGORA_STORE": postgres})


def test_a_worker_reports_its_state_and_drains_on_sigterm(held, worker):
    process = worker("--port", 0)
    url = process.url()

    def state():
        reply = requests.get(f"{url}/readyz")
        return reply.status_code, reply.json()["status"]

    process.expect("ready")
    assert state() == (200, "ready")
    first, second = held.start("go"), held.start("go")
    process.expect("busy")
    process.popen.terminate()
    process.expect("draining")
    while state() != (503, "draining"):
        time.sleep(0.01)
    assert requests.get(f"{url}/healthz").status_code == 200
    Path("go").touch()
    assert (process.popen.wait(30), first.result().output) == (0, process.popen.pid)
    assert second.status == "queued"


def test_a_worker_that_is_only_looking_for_a_run_is_not_busy(postgres, worker):
    process = worker("--port", 0)
    url = process.url()
    process.expect("ready")
    is_held_up = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with connect(postgres) as database:
        database.execute(HOLD_UP_FETCHES)
        eventually(lambda: database.execute(is_held_up).fetchone())
        assert requests.get(f"{url}/readyz").json() == {"status": "ready"}


def test_a_worker_cut_off_from_the_database_says_so_once_and_does_not_sit_out_its_drain(
    postgres_server, spawn, sender
):
    def held(path: str) -> int: ...

    with Postgres() as database:
        front = agora.Receiver(name="cluster", store=database.url, accept_only=True)
        front(held, durable=True)
        process = spawn("-m", "agora", "worker", APP, env={"AGORA_STORE": database.url})
        run = sender.task(held).at(front).start("go")
        until(run, "held")
        front.shutdown()
        database.stop()
        process.expect("unavailable")
        process.popen.terminate()
        assert process.popen.wait(agora.Limits().drain_seconds / 2) == 0
        lines = (process.output + process.popen.stdout.read()).splitlines()
        assert sum("Connection refused" in line for line in lines) == 1

        Path("go").touch()
        database.start()
        heir = spawn("-m", "agora", "worker", APP, env={"AGORA_STORE": database.url})
        assert run.result(timeout=60).output == heir.popen.pid


def test_a_frozen_worker_that_wakes_after_a_takeover_can_write_nothing(held, worker):
    workers = {process.popen.pid: process for process in (worker(), worker())}
    run = held.start("go")
    frozen = workers.pop(until(run, "held")["pid"]).popen
    frozen.send_signal(signal.SIGSTOP)
    try:
        Path("go").touch()
        (heir,) = workers
        assert run.result(timeout=60).output == heir
        events = list(run.events())
    finally:
        frozen.send_signal(signal.SIGCONT)
    frozen.terminate()
    frozen.wait(30)
    assert (list(run.events()), kinds(run).count("resumed")) == (events, 1)
    assert Path("effects.log").read_text().split() == [str(heir)]


def test_a_frozen_worker_keeps_the_runs_that_it_starts_after_it_wakes(held, worker, postgres):
    frozen = worker().popen
    first = held.start("go")
    until(first, "held")
    with connect(postgres) as db, connect(postgres) as holder, holder.transaction():
        (worker_id,) = db.execute("SELECT worker_id FROM procrastinate_jobs").fetchone()
        frozen.send_signal(signal.SIGSTOP)
        try:
            until(first, "resumed")
            # This holds up the other process's heartbeat, so it does not learn of the waking.
            holder.execute(
                "SELECT 1 FROM procrastinate_workers WHERE id <> %s FOR NO KEY UPDATE", [worker_id]
            )
            Path("go").touch()
        finally:
            frozen.send_signal(signal.SIGCONT)
        second = held.start("go again")
        until(second, "held")
        stamps = set()

        def three_heartbeats_have_passed():
            query = "SELECT last_heartbeat FROM procrastinate_workers WHERE id = %s"
            stamps.add(db.execute(query, [worker_id]).fetchone())
            return len(stamps) > 3

        eventually(three_heartbeats_have_passed)
    Path("go again").touch()
    assert second.result(timeout=60).output == frozen.pid
    assert "resumed" not in kinds(second)


def test_a_worker_needs_postgresql():
    done = cli("worker", str(ROOT / "examples/timezones/clock.py"))
    assert (done.exit_code, "postgresql://" in done.stderr) == (2, True)


def test_the_demo_survives_a_killed_worker(postgres_server):
    done = run_python(ROOT / "examples/cluster/demo.py")
    assert " resumed" in done.stdout, done.stderr
    assert done.stdout.endswith("Primes below 6,000: 783\n")
