"""A routine is retired for its own faults, and only by an end that can learn it again."""

import json

import pytest

import agora
from tests.support import fails
from tests.support.weather import (
    CITIES,
    DOCUMENT,
    RECEIVER_ROUTINE,
    SENDER_ROUTINE,
    answer,
    how_warm,
    receiver_model,
    sender_model,
    service,
)

EAGER = agora.Learning(negotiation_threshold=0, implementation_threshold=4)
GARBAGE = ["???", "Oslo, please", {}, {"city": "Oslo"}, {"place": 5}, {"place": ["Oslo"]}]


def say(receiver, body):
    with agora.Sender().conversation(receiver, protocol=DOCUMENT) as talk:
        return talk(body)


def obliging(request):
    try:
        return answer(request)
    except IndexError:
        return "I cannot read that."


def train(ours=SENDER_ROUTINE, theirs=RECEIVER_ROUTINE):
    """Leaves routines for both ends in the default store. Neither has seen Bern."""
    model = receiver_model(routine=theirs, answer=obliging)
    receiver = service(model=model, learning=EAGER, store=None)
    say(receiver, {"place": "Oslo"})  # so that the sender finds DOCUMENT listed
    sender = agora.Sender(model=sender_model(routine=ours), learning=EAGER)
    for city in list(CITIES)[:6]:
        sender.task(how_warm)(city, target=receiver)
    assert [end.usage()[-1].rung for end in (sender, receiver)] == ["routine"] * 2
    return sender, receiver


@pytest.mark.parametrize("body", GARBAGE, ids=str)
def test_garbage_does_not_retire_a_receivers_routine_even_if_its_model_can_read_it(body):
    sender, receiver = train()
    say(receiver, body)
    assert receiver.usage()[-1].rung == "protocol"
    assert sender.task(how_warm)("Bern", target=receiver) == 9
    assert receiver.usage()[-1].rung == "routine"


def test_garbage_that_fails_a_routine_after_its_task_ran_does_not_retire_it():
    lax = RECEIVER_ROUTINE.replace('json.loads(value)["place"]', "value.split(chr(34))[3]")
    _, receiver = train(theirs=lax.rstrip() + ' + json.loads(value)["place"][:0]')
    with fails("task_failed", "A task ran"):
        say(receiver, {"city": "Oslo"})
    assert say(receiver, {"place": "Bern"}) == {"celsius": 9}
    assert receiver.usage()[-1].rung == "routine"


@pytest.mark.parametrize("body", GARBAGE, ids=str)
def test_on_a_receiver_with_no_model_garbage_fails_only_that_request(body):
    train()
    receiver = service(store=None)
    with fails("invalid_input", "ran nothing"):
        say(receiver, body)
    assert agora.Sender().task(how_warm)("Bern", target=receiver) == 9


def test_a_receiver_with_no_model_keeps_a_routine_that_fails_after_its_task_ran():
    train(theirs=RECEIVER_ROUTINE.rstrip() + " + (1 if 'Bern' in value else '')")
    receiver = service(store=None)
    with fails("task_failed", "A task ran"):
        say(receiver, {"place": "Bern"})
    assert say(receiver, {"place": "Oslo"}) == {"celsius": 4}


@pytest.mark.parametrize(
    ("routine", "code", "ran"),
    [
        (
            SENDER_ROUTINE.replace("    return", '    assert value["town"] != "Bern"\n    return'),
            "no_model",
            ["Oslo"],
        ),
        (
            SENDER_ROUTINE.replace('["celsius"]', '["celsius" * (value["town"] != "Bern")]'),
            "invalid_output",
            ["Bern", "Oslo"],
        ),
    ],
    ids=["before sending", "after sending"],
)
def test_a_sender_with_no_model_keeps_a_routine_that_fails(routine, code, ran):
    train(ours=routine)
    receiver = service(store=None)
    with fails(code, "is kept"):
        agora.Sender().task(how_warm)("Bern", target=receiver)
    assert agora.Sender().task(how_warm)("Oslo", target=receiver) == 4
    assert [city for _, city in receiver.lookups] == ran


def test_an_error_in_a_replys_text_is_the_tasks_and_does_not_retire_the_senders_routine():
    receiver, asked = agora.Receiver(store=":memory:"), []

    @receiver.protocol(DOCUMENT)
    def reply(body):
        asked.append(city := json.loads(body)["place"])
        return json.dumps({"celsius": CITIES[city]} if city in CITIES else {"error": "unknown"})

    sender = agora.Sender(model=sender_model(), learning=EAGER)
    stub = sender.task(how_warm).at(receiver)
    for city in CITIES:
        stub(city)
    with fails("task_failed", "unknown", agora.TaskError):
        stub("Atlantis")
    with fails("invalid_output", "unknown"):
        agora.Sender().task(how_warm)("Atlantis", target=receiver)
    assert (stub("Oslo"), sender.usage()[0].rung) == (4, "routine")
    assert asked == [*CITIES, "Atlantis", "Atlantis", "Oslo"]
