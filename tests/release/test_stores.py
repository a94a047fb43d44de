import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
import requests

from agora._store.tables import FORMAT_VERSION
from examples.cluster.postgres import Postgres
from tests.release.shop import BASKET, QUEUE, open_office, open_shop
from tests.support.databases import connect, eventually, new_database
from tests.support.processes import cli
from tests.support.runs import until

STORES = Path(__file__).with_name("stores")
CONVERSATION = "SELECT key FROM records WHERE kind = 'conversation'"

of_each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@of_each_format
def test_a_store_of_each_released_format_opens_whole(version, store, serve, cleanup):
    file = "old.db" if store.startswith("postgresql") else store
    shutil.copy(STORES / f"format-{version}.db", file)
    (conversation,) = sqlite3.connect(file).execute(CONVERSATION).fetchone()
    if file != store:
        assert cli("store", "copy", file, store).exit_code == 0
    shop = open_shop(store, "new")
    cleanup.callback(shop.receiver.shutdown, timeout=0)
    check_whole(shop, conversation, serve)
    check_office(version, shop.store, cleanup)


@of_each_format
@pytest.mark.parametrize("route", ["direct", "transaction"])
def test_a_postgresql_store_of_each_released_format_opens_whole(
    version, route, postgres_server, through, serve, cleanup
):
    url = cleanup.enter_context(new_database(postgres_server))
    load = [Postgres.programs() / "psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1"]
    subprocess.run([*load, "--file", STORES / f"format-{version}.sql", url], check=True)
    with connect(url) as db:
        (conversation,) = db.execute(CONVERSATION).fetchone()
    shop = open_shop(through(route, url), "new")
    cleanup.callback(shop.receiver.shutdown, timeout=0)
    last = shop.sender.send_message("ham", QUEUE, target=shop.receiver)
    assert last.output == ["fig", "nut", "jam", "ham"]
    check_whole(shop, conversation, serve)
    check_office(version, shop.store, cleanup)


def test_runs_resume_after_a_long_wait_for_another_process_to_upgrade(
    serve, cleanup, monkeypatch, caplog
):
    monkeypatch.setattr("agora._store.sqlite.READ_BUSY_SECONDS", 0.1)
    shutil.copy(STORES / "format-1.db", "old.db")
    other = sqlite3.connect("old.db", isolation_level=None)
    events = "SELECT count(*) FROM events"
    before = other.execute(events).fetchone()
    other.execute("BEGIN IMMEDIATE")
    shop = open_shop("old.db", "new")
    cleanup.callback(shop.receiver.shutdown, timeout=0)
    serve(shop.receiver)
    eventually(lambda: "has held a lock" in caplog.text)
    other.execute("ROLLBACK")
    assert eventually(lambda: other.execute(events).fetchone() > before)


def check_office(version, store, cleanup):
    """In format 1 there is no such run yet, so this shows that an upgraded store can take one."""
    office = open_office(store, "new")
    cleanup.callback(office.receiver.shutdown, timeout=0)
    run = office.claim.start()
    until(run, "suspended")
    (question,) = office.sender.questions(token="maria")
    question.answer("yes")
    assert run.result(30).output == ["new" if version == 1 else "old", "yes"]


def check_whole(shop, conversation, serve):
    receiver = shop.receiver
    sender = shop.sender
    assert shop.twice(4, target=receiver) == 8
    assert sender.send_message("tea", BASKET, target=receiver, idempotency_key="tea").output == [
        "tea"
    ]
    assert sender.send_message("pen", BASKET, target=receiver).output == ["tea", "pen"]
    assert shop.echo.run("two", session_id="session").result().output == "one|two"
    reply = requests.post(f"{serve(receiver)}/conversations/{conversation}", json={"body": "x"})
    assert reply.json()["body"] == "2"
    prompts = [question.prompt for question in sender.questions(receiver)]
    assert sorted(prompts) == ["Go?", "May payer call pay with {}?"]
    order, lead = shop.order.start(), shop.lead.run("Go", idempotency_key="lead")
    for run, option in ((order, "yes"), (lead, "approve")):
        run.controller().answer(until(run, "approval_requested")["id"], option)
    assert order.result().output == ["old", "yes", "quickly"]
    assert ("paid" in lead.result().output, lead.result().usage.model_calls) == (True, 4)
