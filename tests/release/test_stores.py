import shutil
import sqlite3
from pathlib import Path

import pytest
import requests

from agora._store.base import FORMAT_VERSION
from tests.release.shop import BASKET, open_shop
from tests.support.processes import cli
from tests.support.runs import until


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_released_format_opens_whole(version, store, serve, cleanup):
    file = "old.db" if store.startswith("postgresql") else store
    shutil.copy(Path(__file__).with_name("stores") / f"format-{version}.db", file)
    query = "SELECT key FROM records WHERE kind = 'conversation'"
    (conversation,) = sqlite3.connect(file).execute(query).fetchone()
    if file != store:
        assert cli("store", "copy", file, store).exit_code == 0
    shop = open_shop(store, "new")
    receiver, sender = shop.receiver, shop.sender
    cleanup.callback(receiver.shutdown, timeout=0)

    assert shop.twice(4, target=receiver) == 8
    assert sender.send_message("tea", BASKET, target=receiver, idempotency_key="tea").output == [
        "tea"
    ]
    assert sender.send_message("pen", BASKET, target=receiver).output == ["tea", "pen"]
    assert shop.echo.run("two", session_id="session").result().output == "one|two"
    reply = requests.post(f"{serve(receiver)}/conversations/{conversation}", json={"body": "x"})
    assert reply.json()["body"] == "2"
    order, lead = shop.order.start(), shop.lead.run("Go", idempotency_key="lead")
    for run, option in ((order, "yes"), (lead, "approve")):
        run.controller().answer(until(run, "approval_requested")["id"], option)
    assert order.result().output == ["old", "yes", "quickly"]
    assert ("paid" in lead.result().output, lead.result().usage.model_calls) == (True, 4)
