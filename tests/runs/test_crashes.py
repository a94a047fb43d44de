"""Real processes, ended with kill -9."""

import contextlib
import itertools
import os
import random
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

import agora
from tests.support.databases import check_integrity, new_database
from tests.support.processes import Served
from tests.support.runs import kinds, outcome, until

sender = agora.Sender(timeout=60)


@sender.task
def careful(name: str) -> list[str]: ...
@sender.task
def patient(name: str) -> list[str]: ...
@sender.task
def fragile(name: str) -> list[str]: ...
@sender.task
def stalled(name: str, repeatable: bool) -> list[str]: ...
@sender.task
def fill_the_disk(room: int) -> None: ...
@sender.task
def limit_files(size: int) -> None: ...
@sender.task
def fill_the_tablespace(ballast: str, room: int) -> None: ...


APP = Path(__file__).with_name("crash_app.py")


on_every_store = pytest.mark.parametrize(
    "store", ["sqlite", "postgres", "pgbouncer"], indirect=True
)


@pytest.fixture
def server(spawn, store, monkeypatch):
    """The only process on its store, so it need not wait long to be sure that another is dead."""
    monkeypatch.setenv("QUICK_TAKEOVER", "1")
    return Served(spawn, APP, store)


def effects():
    return Counter(Path("effects.log").read_text().split())


def persist(attempt):
    while True:
        try:
            return attempt()
        except agora.AgoraError as error:
            assert error.code in ("unavailable", "outcome_unknown"), error


@pytest.mark.timeout(400)
@pytest.mark.parametrize(("store", "kills"), [("sqlite", 12), ("postgres", 6)], indirect=["store"])
def test_kills_lose_no_timer_answer_or_wake_up_and_deliver_none_twice(server, kills):
    url = server.url
    names = itertools.count()
    over = threading.Event()
    asked = threading.Semaphore(0)

    def start_and_answer():
        expected = {}
        while not over.is_set():
            name = f"r{next(names)}"
            run = persist(lambda n=name: patient.at(url, idempotency_key=n).start(n))
            request = until(run, "approval_requested")
            asked.release()
            expected[run] = "no"
            if len(expected) % 3:
                with contextlib.suppress(Conflict):
                    persist(lambda r=run, q=request: answer_yes(r, q))
                    expected[run] = "yes"
        return expected

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(start_and_answer) for _ in range(4)]
        try:
            chance = random.Random(1)
            for _ in range(kills):
                while asked.acquire(blocking=False):
                    pass
                for _ in range(6):
                    assert asked.acquire(timeout=60)
                time.sleep(chance.uniform(0, 0.1))
                server.restart()
        finally:
            over.set()

    expected = {run: answer for future in callers for run, answer in future.result().items()}
    children = set()
    for run, answer in expected.items():
        given, child = run.result(timeout=60).output
        assert given == answer
        children.add(child)
        counts = Counter(kinds(run))
        assert (counts["approval_requested"], counts["approval_resolved"]) == (1, 1)
        assert max(counts["sleeping"], counts["retrying"]) <= 1
    assert set(expected.values()) == {"yes", "no"}
    listed = requests.get(f"{url}/runs?limit=1000").json()["body"]["runs"]
    assert {run["id"] for run in listed if run["task"] == "helper"} == children


class Conflict(Exception):
    """The question's timeout came first."""


def answer_yes(run, request):
    try:
        run.controller().answer(request["id"], "yes", control_id="only")
    except agora.AgoraError as error:
        raise Conflict if error.code == "conflict" else error from None


@pytest.mark.timeout(400)
@pytest.mark.parametrize(
    ("store", "kills", "runs_between"),
    [("sqlite", 50, 1), ("postgres", 6, 16), ("pgbouncer", 6, 16)],
    indirect=["store"],
)
def test_kills_under_load_lose_nothing_and_repeat_nothing(server, kills, runs_between):
    """There are at least that many kills, and more until enough of them have hit a run."""
    url = server.url
    names = itertools.count()
    over = threading.Event()
    accepted = threading.Semaphore(0)
    statuses = []

    def start_runs(task):
        runs = {}
        while not over.is_set():
            names_now = [f"r{next(names)}" for _ in range(4)]
            for name in names_now:
                runs[name] = persist(lambda n=name: task.at(url, idempotency_key=n).start(n))
                accepted.release()
            statuses.extend([runs[name].result().status for name in names_now])
        return runs

    def send(message, key, **options):
        return sender.send_message(message, agora.AgentId("register", key), target=url, **options)

    def send_messages(key):
        results = {}
        while not over.is_set():
            name = f"m{next(names)}"
            results[name] = persist(lambda n=name: send(n, key, idempotency_key=n))
        return results

    with ThreadPoolExecutor(6) as pool:
        starters = [pool.submit(start_runs, task) for task in (careful, careful, fragile)]
        senders = [(key, pool.submit(send_messages, key)) for key in "aab"]
        try:
            chance = random.Random(1)
            while kills > 0 or statuses.count("completed") <= 50 or statuses.count("failed") <= 5:
                kills -= 1
                while accepted.acquire(blocking=False):
                    pass
                for _ in range(runs_between):
                    assert accepted.acquire(timeout=60)
                time.sleep(chance.uniform(0, 0.1))
                server.restart()
        finally:
            over.set()

    runs = {name: run for future in starters for name, run in future.result().items()}
    endings = Counter()
    for name, run in runs.items():
        result, events = run.result(timeout=60), list(run.events())
        assert [event.sequence for event in events] == list(range(1, len(events) + 1))
        assert outcome(result) in [
            ("completed", [f"{name}.{n}" for n in range(3)]),
            ("failed", "outcome_unknown"),
        ]
        endings[result.status] += 1
    assert max(effects().values()) == 1
    assert endings["completed"] > 50 and endings["failed"] > 5, endings  # the kills did land
    for key in "ab":
        seen = {n: r for k, future in senders if k == key for n, r in future.result().items()}
        places = {result.output: name for name, result in seen.items() if not result.error}
        assert dict(enumerate(send(0, key).output, 1)) == places


@on_every_store
@pytest.mark.parametrize(
    ("repeatable", "expected", "times"),
    [
        (True, ("completed", ["yes", "early", "then", "late"]), 2),
        (False, ("failed", "outcome_unknown"), 1),
    ],
)
def test_a_step_in_flight_runs_again_only_if_it_is_repeatable(server, repeatable, expected, times):
    run = stalled.at(server.url).start("s", repeatable)
    request = until(run, "approval_requested")
    run.controller().steer("early")
    server.restart()
    run.controller().answer(request["id"], "yes")
    until(run, "stalled")
    run.controller().steer("late")
    Path("go").touch()
    server.restart()
    assert (outcome(run.result()), effects()["s"]) == (expected, times)
    assert kinds(run).count("approval_requested") == 1


@on_every_store
def test_sigterm_leaves_a_durable_question_open_for_the_next_process(server):
    Path("go").touch()
    run = stalled.at(server.url).start("s", False)
    request = until(run, "approval_requested")
    server.process.popen.terminate()
    assert server.process.popen.wait(30) == 0
    server.start()
    run.controller().answer(request["id"], "yes")
    assert run.result().output == ["yes", "then"]


@on_every_store
def test_processes_that_share_a_store_serve_each_others_runs(spawn, store):
    Path("go").touch()
    server = Served(spawn, APP, store)
    other, first = Served(spawn, APP, store), stalled.at(server.url).start("s", False)
    run = sender.attach(other.url, first.id)
    run.controller().answer(until(run, "approval_requested")["id"], "yes")
    assert (run.result().output, "resumed" in kinds(run)) == (["yes", "then"], False)

    def add(n):
        target = (server, other)[n % 2].url
        return sender.send_message(f"n{n}", agora.AgentId("register", "a"), target=target).output

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, range(20))) == list(range(1, 21))


def check_a_full_disk(server, fill, make_room, private):
    """`fill` starts the run that fills the disk. Its error must not show the text `private`."""
    before = careful.at(server.url).start("a")
    before.result()
    run = fill()
    result = run.result(timeout=30)
    assert (outcome(result), kinds(run)[-1]) == (("failed", "store_error"), "failed")
    assert private not in result.error.message
    make_room()
    assert careful.at(server.url).start("b").result().status == "completed"
    server.process.popen.terminate()
    server.process.popen.wait(30)
    server.start()
    results = [sender.attach(server.url, each.id).result(timeout=30) for each in (before, run)]
    assert [outcome(each) for each in results] == [outcome(before.result()), outcome(result)]


@pytest.mark.parametrize("room", [0, 200_000])
def test_a_full_disk_fails_the_run_that_hit_it_and_damages_nothing(spawn, tmp_path, room):
    server = Served(spawn, APP, str(tmp_path / "full.db"))
    check_a_full_disk(
        server,
        fill=lambda: fill_the_disk.at(server.url).start(room),
        make_room=lambda: limit_files(2**40, target=server.url),
        private=str(tmp_path),
    )
    assert sqlite3.connect(tmp_path / "full.db").execute("PRAGMA integrity_check").fetchone() == (
        "ok",
    )


@pytest.mark.parametrize(("route", "room"), [("direct", 0), ("transaction", 200_000)])
def test_a_full_disk_under_postgresql_does_the_same(
    postgres_server, small_disk, through, spawn, cleanup, route, room
):
    url = cleanup.enter_context(new_database(postgres_server, disk=small_disk))
    server = Served(spawn, APP, through(route, url))
    logged = len(postgres_server.log.read_text())
    check_a_full_disk(
        server,
        fill=lambda: fill_the_tablespace.at(server.url).start(small_disk.ballast, room),
        make_room=lambda: os.truncate(small_disk.ballast, 0),
        private="pg_tblspc",
    )
    assert "No space left on device" in postgres_server.log.read_text()[logged:]
    check_integrity(url)
