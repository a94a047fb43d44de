import contextlib
import sqlite3
from pathlib import Path

import pytest

import agora
from agora._store.opening import locate, open_store
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.weather import how_warm, service

RENAMED = {"match": {"task": "lookup", "arguments": {"town": "city"}, "result": {"$": "$"}}}

WRITER = """
import sys
from agora._store.opening import locate, open_store
store = open_store(locate("shared.db"))
for _ in range(int(sys.argv[1])):
    with store.transaction("n"):
        n = (store.get("count", "n") or 0) + 1
        store.put("item", str(n), "x" * 5000)
        store.put("count", "n", n)
    print(n, flush=True)
"""


def learn(**options):
    with agora.Sender(model=ScriptedModel(RENAMED), **options) as sender:
        return sender.task(how_warm)("Oslo", target=service())


def pragma(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(f"PRAGMA {statement}").fetchone()


def test_the_default_store_is_made_on_the_first_write_in_wal_mode_with_a_version():
    with fails("no_matching_task"):
        agora.Sender().task(how_warm)("Oslo", target=service())
    assert not Path(".agora").exists()
    learn()
    path = Path(".agora/store.db")
    assert (pragma(path, "journal_mode"), pragma(path, "user_version")) == (("wal",), (1,))
    assert path.stat().st_mode & 0o077 == 0


def test_the_environment_names_the_store(monkeypatch):
    monkeypatch.setenv("AGORA_STORE", "mine.db")
    learn()
    assert [path.name for path in Path().iterdir()] == ["mine.db"]


def test_processes_that_start_together_share_one_store(spawn):
    writers = [spawn("-c", WRITER, 100) for _ in range(4)]
    assert [writer.popen.wait(100) for writer in writers] == [0] * 4
    assert open_store(locate("shared.db")).count("item") == 400


def test_a_kill_during_writes_loses_nothing_committed(spawn):
    for round_number in range(6):
        writer = spawn("-c", WRITER, 10**9)
        for _ in range(1 + 37 * round_number):
            writer.expect(r"\d+")
        writer.popen.kill()
        acknowledged = int((writer.output + writer.popen.stdout.read()).split("\n")[-2])
        with contextlib.closing(open_store(locate("shared.db"))) as store:
            assert store.count("item") == store.get("count", "n") >= acknowledged


def overwrite_a_page(path):
    content = bytearray(path.read_bytes())
    content[4096:8192] = b"\xff" * 4096
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: pragma(path, "user_version = 99"), "format 99.*Upgrade"),
        (lambda path: pragma(path, "application_id = 5"), "another program"),
        (lambda path: path.write_text('{"protocols": {}}'), "damaged, or is not a store"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "damaged"),
        (overwrite_a_page, "damaged"),
    ],
    ids=["newer", "foreign", "not SQLite", "truncated", "overwritten"],
)
def test_a_store_that_cannot_be_read_is_a_clear_error_and_is_left_untouched(damage, words):
    path = Path("store.db")
    learn(store=path)
    damage(path)
    before = path.read_bytes()

    with fails("store_error", words):
        learn(store=path)

    def lookup(city: str) -> int: ...

    assert agora.Sender(store=path).task(lookup)("Oslo", target=service(store=path)) == 4
    assert path.read_bytes() == before


def test_a_store_that_cannot_be_written_is_a_coded_error():
    Path("file").touch()
    with fails("store_error", "cannot be used"):
        learn(store="file/store.db")


def test_the_work_for_a_message_does_not_grow_with_the_runs_that_have_finished(sender):
    class Echo(agora.Task):
        @agora.on_message
        def echo(self, n: int) -> None: ...

    receiver, steps = agora.Receiver(store=":memory:"), []
    Echo.register(receiver, "echo")

    def steps_for(count):
        steps.clear()
        for n in range(count):
            sender.send_message(n, agora.AgentId("echo", "a"), target=receiver, timeout=60)
        return len(steps) / count

    steps_for(1)
    receiver._learner.store._connection.set_progress_handler(lambda: steps.append(1), 10)
    early = steps_for(50)
    steps_for(400)
    assert steps_for(50) < early * 1.5


@pytest.mark.parametrize("end", [agora.Sender, agora.Receiver])
def test_a_store_that_names_no_file_is_refused_at_once(end):
    Path("data").mkdir()
    for folder in ("data", Path("data"), "new/"):
        with fails("invalid_setting", r"is a folder.*/store\.db"):
            end(store=folder)
    with fails("invalid_setting", "not a list"):
        end(store=["data"])
