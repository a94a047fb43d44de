"""Our sender calls the real package's receiver, and is told nothing about the dialect."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import agora
from tests.support import fails
from tests.support.environments import patient
from tests.support.weather import CITIES, DOCUMENT, PROPOSAL, how_warm, purposes, sender_model

pytestmark = patient

FENCED = f"---\n{DOCUMENT}"


def agreeable_model():
    """Their model accepts in its own words, so ours has to say that it did."""
    return sender_model(negotiation=[PROPOSAL, {**PROPOSAL, "status": "agreed"}])


@pytest.fixture
def ours(cleanup):
    def make(url, model=None, **thresholds):
        sender = agora.Sender(
            model=model or agreeable_model(),
            store=":memory:",
            learning=agora.Learning(**thresholds),
        )
        return cleanup.enter_context(sender), sender.task(how_warm).at(url)

    return make


def rung(sender):
    return sender.usage()[0].rung


def test_plain_language(their_receiver, ours):
    receiver = their_receiver()
    sender, ask = ours(receiver.url)
    assert (ask("Lima"), rung(sender), receiver.seen) == (17, "language", ["Lima"])


def test_both_ends_climb_from_language_to_routines(their_receiver, ours):
    receiver, model = their_receiver(implementation_threshold=3), agreeable_model()
    sender, ask = ours(receiver.url, model, negotiation_threshold=2, implementation_threshold=3)
    climb = [(ask(city), rung(sender)) for city in CITIES]
    rungs = ["language"] * 2 + ["protocol"] * 3 + ["routine"] * 2
    assert climb == list(zip(CITIES.values(), rungs, strict=True))
    assert receiver.seen == list(CITIES)
    assert {"negotiation", "protocolChecking", "programming"} < set(receiver.categories)

    before = len(model.requests), receiver.categories
    assert ask("Oslo") == 4
    assert (len(model.requests), receiver.categories) == before


def test_a_negotiation_of_several_rounds_stays_in_one_conversation(their_receiver, ours):
    receiver = their_receiver(objection="Say which unit.")
    revised = {**PROPOSAL, "name": "Heat --- in °C", "description": "a: b --- c"}
    model = sender_model(negotiation=[PROPOSAL, revised, {**revised, "status": "agreed"}])
    sender, ask = ours(receiver.url, model, negotiation_threshold=0)
    assert (ask("Riga"), rung(sender)) == (2, "protocol")
    assert receiver.categories.count("negotiation") == 1
    (stored,) = json.loads(receiver.storage_path.read_text())["protocols"].values()
    assert stored["metadata"] == {
        "name": revised["name"],
        "description": revised["description"],
        "multiround": False,
    }


def test_a_rejected_protocol_falls_back_to_language(their_receiver, ours):
    receiver, model = their_receiver(suitable=False), agreeable_model()
    sender, ask = ours(receiver.url, model, negotiation_threshold=0)
    assert ([ask("Oslo"), ask("Bern")], rung(sender)) == ([4, 9], "language")
    assert receiver.seen == ["Oslo", "Bern"]
    assert "protocolChecking" in receiver.categories
    assert purposes(model).count("request") == 1


@pytest.mark.parametrize("negotiation_threshold", [0, 100])
def test_a_tool_that_raises_is_a_task_error_and_runs_once(
    their_receiver, ours, negotiation_threshold
):
    receiver = their_receiver()
    sender, ask = ours(receiver.url, negotiation_threshold=negotiation_threshold)
    with fails("task_failed", "No such city as Atlantis", agora.TaskError):
        ask("Atlantis")
    assert (ask("Oslo"), rung(sender)) == (4, "language" if negotiation_threshold else "protocol")
    assert receiver.seen == ["Atlantis", "Oslo"]


def test_without_a_model_there_is_nothing_to_call(their_receiver, sender):
    receiver = their_receiver()
    with fails("no_matching_task", "model="):
        sender.task(how_warm)("Oslo", target=receiver.url)
    assert receiver.categories == []


def test_a_conversation_keeps_its_thread(their_receiver, sender):
    receiver = their_receiver()
    with sender.conversation(receiver.url + "/") as talk:
        assert [talk("And Perth?"), talk("Again, please.")] == ["It is 31 °C."] * 2
        with fails("outcome_unknown", "500"):
            talk("And Atlantis?")
    assert receiver.categories == ["conversation"]


def test_a_dict_reaches_it_as_text_under_a_protocol(their_receiver, sender):
    with sender.conversation(their_receiver().url, protocol=FENCED) as talk:
        replies = [talk({"place": "Lima"}), talk({"place": "Oslo"})]
    assert replies == ['{"celsius": 17}', '{"celsius": 4}']


def test_threads_may_all_find_out_the_dialect_at_once(their_receiver, sender):
    receiver = their_receiver(implementation_threshold=100)

    def ask(sender, city):
        with sender.conversation(receiver.url, protocol=FENCED) as talk:
            return json.loads(talk(json.dumps({"place": city})))["celsius"]

    with agora.Sender() as earlier:  # that package cannot take on one protocol from two threads
        ask(earlier, "Oslo")
    with ThreadPoolExecutor(len(CITIES)) as pool:
        assert list(pool.map(ask, [sender] * len(CITIES), CITIES)) == list(CITIES.values())
    assert sorted(receiver.seen) == sorted(["Oslo", *CITIES])


def test_a_tasks_own_bad_url_is_not_taken_for_the_dialect(fake_peer, sender):
    complaint = {"status": "error", "message": "No connection adapters were found for 'db:5432'"}
    peer = fake_peer(lambda request: (200, complaint))
    with fails("task_failed", "db:5432"):
        sender.conversation(peer.url, protocol=FENCED)("Go.")
    assert len(peer.posts) == 1
