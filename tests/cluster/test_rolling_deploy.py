"""Processes of the first release and of this checkout, on one database."""

import itertools
from pathlib import Path

import pytest

import agora
from tests.support.databases import eventually
from tests.support.runs import until

APP = Path(__file__).with_name("rolling_app.py")


def occupy() -> None: ...


def order() -> list[str]: ...


@pytest.fixture
def start(sources, spawn, postgres):
    def start(version):
        env = {"AGORA_STORE": postgres, "PYTHONPATH": str(sources[version]), "VERSION": version}
        return spawn("-m", "agora", "serve", APP, "--port", 0, env=env)

    return start


def test_an_address_keeps_its_order_whichever_version_accepts_or_executes(start, sender):
    urls = [start("old").url(), start("new").url()]
    numbers = itertools.count()
    #: The run of each message that was not cancelled, in the order of sending.
    runs = {}

    def take_a_slot():
        run = sender.task(occupy).at(urls[0]).start()
        return until(run, "occupied")["version"], run

    def post(count):
        """Send that many messages, through each version in turn, and return their numbers."""
        batch = list(itertools.islice(numbers, count))
        for number in batch:
            url = urls[number % 2]
            (receipt,) = sender.publish_message(number, agora.TopicId("numbers", "a"), target=url)
            runs[number] = sender.attach(url, receipt.run_id)
        return batch

    occupants = dict([take_a_slot(), take_a_slot()])
    for version in ("old", "new"):
        batch = post(6)
        for number in (batch.pop(3), batch.pop(0)):  # Each version cancels one in the queue.
            runs.pop(number).controller().cancel()
        Path(occupants[version].id).touch()
        outputs = [runs[number].result(timeout=60).output for number in batch]
        assert [executor for executor, _ in outputs] == [version] * 4
        occupants.update([take_a_slot()])

    last = post(12)[-1]
    for occupant in occupants.values():
        Path(occupant.id).touch()
    _, handled = runs[last].result(timeout=60).output
    assert handled == list(runs)


@pytest.mark.parametrize(("first", "second"), [("old", "new"), ("new", "old")])
def test_a_durable_run_passes_from_one_version_to_the_other(start, sender, first, second):
    leaving = start(first)
    run = sender.task(order).at(leaving.url()).start()
    request = until(run, "approval_requested")
    run = sender.attach(start(second).url(), run.id)
    leaving.popen.terminate()
    assert leaving.popen.wait(60) == 0
    run.controller().answer(request["id"], "yes")
    assert run.result(timeout=60).output == [first, second]


def test_a_question_that_the_first_release_asks_after_the_upgrade_reaches_the_inbox(start, sender):
    staying = start("new").url()
    occupant = sender.task(occupy).at(staying).start()
    until(occupant, "occupied")
    leaving = start("old")
    run = sender.task(order).at(leaving.url()).start()
    request = until(run, "approval_requested")
    leaving.popen.terminate()
    assert leaving.popen.wait(60) == 0
    Path(occupant.id).touch()
    (question,) = eventually(lambda: sender.questions(staying))
    assert question.id == request["id"]
