"""A receiver under a server that is not ours finishes its runs before its process exits."""

import shutil
from pathlib import Path

import pytest

import agora
from tests.support.processes import free_port, run_python
from tests.support.runs import outcome, until


def last(name: str) -> str: ...


def ping() -> int: ...


@pytest.fixture(autouse=True)
def app_file(isolated):
    shutil.copy(Path(__file__).with_name("exiting_app.py"), "shop.py")


@pytest.mark.parametrize(
    ("command", "ready"),
    [
        ("gunicorn --threads 4 --bind 127.0.0.1:{} shop:app", "Booting worker"),
        ("gunicorn --preload --bind 127.0.0.1:{} shop:app", "Booting worker"),
        ("granian --interface wsgi --port {} shop:app", "Started worker"),
    ],
    ids=["gunicorn", "gunicorn preloaded", "granian"],
)
def test_sigterm_drains_active_and_queued_runs(sender, spawn, tmp_path, command, ready):
    port = free_port()
    process = spawn("-m", *command.format(port).split(), env={"HOME": str(tmp_path)})
    process.expect(ready)
    runs = [sender.task(last).at(f"http://127.0.0.1:{port}").start(name) for name in "ab"]
    until(runs[0], "started")
    sender.close()
    process.popen.terminate()
    assert process.popen.wait(60) == 0
    heir = agora.Receiver(store="runs.db")
    ends = [outcome(agora.Sender().attach(heir, run.id).result(0)) for run in runs]
    assert ends == [("completed", "a"), ("completed", "b")]


def test_a_server_that_outlives_the_main_thread_takes_runs_until_it_stops(sender, spawn):
    process = spawn("shop.py")
    task = sender.task(ping).at(process.url())
    assert task.start().result().output == 1
    process.tell()
    process.expect("main thread has ended")
    assert task.start().result().output == 1
    process.tell()
    assert process.popen.wait(60) == 0


def test_a_receiver_that_was_shut_down_is_not_waited_for_again():
    done = run_python(
        "-c",
        "import agora, shop\n"
        "shop.app.test_client().get('/wellknown')\n"
        "agora.Sender().task(shop.ping).at(shop.receiver).start().result()\n"
        "shop.receiver.shutdown()\n"
        "shop.log.filters[:] = [print]",
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
