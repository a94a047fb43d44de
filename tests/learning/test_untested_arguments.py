"""A sender's routine carries only the arguments that its trial used."""

import json

import pytest
from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.processes import cli
from tests.support.weather import (
    CITIES,
    DOCUMENT,
    SENDER_ROUTINE,
    last_quoted,
    purposes,
    sender_model,
)


class Door(BaseModel):
    locked: bool = False


def set_fridge(
    temp_f: float,
    shelf: int | None = None,
    quick: bool = False,
    mode: str | None = "eco",
    door: Door = Door(),  # noqa: B008
) -> None: ...


def converting(routine_sends="", **used):
    """A stub whose examples have the arguments `used`, and what the receiver has run."""
    receiver, ran = agora.Receiver(), []

    @receiver
    def cool(celsius: float, level: int = 1) -> None:
        ran.append((celsius, level))

    examples = [
        {"arguments": {"temp_f": f, **used}, "sent": {"celsius": c}}
        for f, c in ((32, 0), (212, 100), (50, 10), (68, 20))
    ]
    for example in examples if used else ():
        example["sent"]["level"] = used["shelf"]
    sent = f'{{"celsius": (value["temp_f"] - 32) * 5 / 9, {routine_sends}}}'
    model = ScriptedModel(
        mapping={"match": {"task": "cool", "convert": "Fahrenheit to Celsius"}},
        examples={"examples": examples},
        routine=f"def run(value):\n    return send({sent})",
    )
    return agora.Sender(model=model).task(set_fridge).at(receiver), ran


@pytest.mark.parametrize(
    ("passed", "name"),
    [
        ({"shelf": 0}, "shelf"),
        ({"quick": True}, "quick"),
        ({"mode": None}, "mode"),
        ({"door": Door(locked=True)}, "door.locked"),
    ],
)
def test_a_conversion_refuses_an_argument_that_no_example_used_and_is_kept(passed, name):
    stub, ran = converting()
    with fails("invalid_input", f"not tested with {name}"):
        stub(59, **passed)
    stub(41, shelf=None, quick=False)
    assert ran == [(5, 1)]


def test_a_conversion_carries_an_optional_argument_that_its_examples_used():
    stub, ran = converting('"level": value["shelf"]', shelf=2)
    stub(41, shelf=3)
    assert ran == [(5, 3)]


def how_warm(town: str, day: str | None = None) -> int:
    """Say how warm a town is."""


def request(asked):
    given = json.loads(last_quoted("arguments", asked))
    return {"place": given["town"], **({"day": given["day"]} if given["day"] else {})}


WITH_DAY = """import json
def run(value):
    day = {"day": value["day"]} if value["day"] else {}
    return json.loads(send(json.dumps({"place": value["town"], **day})))["celsius"]"""


@pytest.fixture
def forecast():
    receiver = agora.Receiver(store=":memory:")

    @receiver.protocol(DOCUMENT)
    def reply(body):
        asked = json.loads(body)
        return json.dumps({"celsius": CITIES[asked["place"]] + len(asked.get("day", ""))})

    return receiver


def trained(receiver, *routines):
    model = sender_model(request=request, routine=list(routines))
    sender = agora.Sender(model=model)
    stub = sender.task(how_warm).at(receiver)

    def call(*arguments):
        return stub(*arguments), sender.usage()[0].rung

    assert [call(city) for city in CITIES][-1] == (9, "routine")
    return call, model


def test_the_model_takes_a_call_with_a_new_argument_until_a_routine_is_tested_with_it(forecast):
    call, model = trained(forecast, SENDER_ROUTINE, WITH_DAY)
    assert [call("Oslo", "Monday"), call("Oslo")] == [(10, "protocol"), (4, "routine")]
    assert purposes(model).count("routine") == 1
    assert [call("Lima", "Tuesday"), call("Oslo")] == [(24, "routine"), (4, "routine")]
    assert purposes(model).count("routine") == 2


def test_the_old_routine_stays_if_no_better_one_is_written(forecast):
    call, model = trained(forecast, *[SENDER_ROUTINE] * 4)
    assert [call("Oslo", "Monday") for _ in range(3)] == [(10, "protocol")] * 3
    assert (call("Oslo"), purposes(model).count("routine")) == ((4, "routine"), 4)


def test_an_exported_routine_refuses_the_new_argument_where_there_is_no_model(forecast):
    trained(forecast, SENDER_ROUTINE)
    assert cli("bindings", "export", "bindings.yaml").exit_code == 0
    assert cli("bindings", "import", "bindings.yaml", "--store", "live.db").exit_code == 0
    stub = agora.Sender(store="live.db").task(how_warm).at(forecast)
    with fails("no_model", "not tested with day"):
        stub("Oslo", "Monday")
    assert stub("Oslo") == 4
