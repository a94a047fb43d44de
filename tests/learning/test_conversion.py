from datetime import date
from typing import Annotated

import pytest
from pydantic import Field

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.weather import purposes

AS_IF_EQUAL = {"match": {"task": "cool", "arguments": {"temp_f": "celsius"}, "result": {"$": "$"}}}
EXAMPLES = {
    "examples": [
        {"arguments": {"temp_f": f}, "sent": {"celsius": c}, "received": f"r{c}", "result": f"r{c}"}
        for f, c in ((32, 0), (212, 100), (50, 10), (70, 21.1))
    ]
}
GOOD = 'def run(value):\n    return send({"celsius": (value["temp_f"] - 32) * 5 / 9})'


@pytest.fixture
def fridge():
    receiver = agora.Receiver()
    receiver.ran = []

    @receiver
    def cool(celsius: float) -> str:
        receiver.ran.append(celsius)
        return "cooling"

    return receiver


def set_fridge(temp_f: float) -> str: ...


def stub_for(receiver, routine, examples=EXAMPLES):
    model = ScriptedModel(mapping=AS_IF_EQUAL, examples=examples, routine=routine)
    sender = agora.Sender(model=model)
    return sender.task(set_fridge).at(receiver), model, sender


def test_different_units_get_a_routine_that_is_tested_before_any_real_call(fridge):
    stub, model, sender = stub_for(fridge, GOOD)
    assert [stub(41), stub(59)] == ["cooling"] * 2
    assert fridge.ran == [5, 15]
    assert purposes(model) == ["mapping", "examples", "routine"]
    assert sender.usage()[0].rung == "routine"
    assert "212" not in str(model.requests[-1].messages)


@pytest.mark.parametrize(
    "routine",
    [
        'def run(value):\n    return send({"celsius": {32: 0, 50: 10}.get(value["temp_f"], 0)})',
        'def run(value):\n    return send({"celsius": value["temp_f"]})',
        'def run(value):\n    return send({"c": (value["temp_f"] - 32) * 5 / 9})',
        GOOD.replace("return send", "send") + '\n    return "r0"',
        GOOD.replace("return send", "send({})\n    return send"),
        "def run(value:",
        "def run(value):\n    while True: pass",
        "def run(value):\n    return 'x' * 10**10",
        "import time\ntime.sleep(3600)",
        "open('store.txt', 'w').write('x')\n" + GOOD,
        "import socket\n" + GOOD,
        "import os\nos.environ\n" + GOOD,
    ],
    ids=[
        *("hard-coded", "unconverted", "wrong keys", "fixed result", "two sends", "syntax"),
        *("endless", "huge", "sleeps", "file", "network", "environment"),
    ],
)
def test_a_bad_routine_is_rejected_with_nothing_sent_and_learning_backs_off(
    fridge, routine, tmp_path
):
    stub, model, _ = stub_for(fridge, [routine, "pass", "pass"])
    for _ in range(2):
        with fails("no_matching_task", "Fahrenheit would be read as Celsius"):
            stub(41)
    assert (fridge.ran, purposes(model).count("routine")) == ([], 3)
    assert "212" not in str(model.requests[-1].messages)
    assert not (tmp_path / "store.txt").exists()


def test_examples_whose_arithmetic_is_wrong_are_rejected(fridge):
    same = [{**e, "sent": {"celsius": e["arguments"]["temp_f"] - 32}} for e in EXAMPLES["examples"]]
    stub, model, _ = stub_for(fridge, GOOD, {"examples": same})
    with fails("no_matching_task", "not rightly converted"):
        stub(41)
    assert "routine" not in purposes(model)


@pytest.mark.parametrize(
    ("fault", "code", "ran"),
    [
        (GOOD.replace(":\n", ':\n    assert value["temp_f"] > 0\n', 1), "no_matching_task", [5]),
        (GOOD + ' + ("" if value["temp_f"] > 0 else 1)', "invalid_output", [5, -20]),
    ],
    ids=["before sending", "after sending"],
)
def test_a_routine_that_later_fails_is_retired_and_nothing_is_sent_twice(fridge, fault, code, ran):
    stub, _, _ = stub_for(fridge, fault)
    stub(41)
    with fails(code):
        stub(-4)
    with fails("no_matching_task", "routine for set_fridge failed"):
        stub(41)
    assert fridge.ran == ran


def test_a_routine_cannot_swallow_the_tasks_own_error_and_is_not_retired_for_it():
    receiver = agora.Receiver()

    @receiver
    def cool(celsius: float) -> str:
        if celsius < 0:
            raise agora.TaskError("Too cold.", code="too_cold")
        return "cooling"

    body = GOOD.split("\n")[1]
    stub, _, _ = stub_for(
        receiver, f"def run(value):\n  try:\n{body}\n  except Exception:\n    return 'ok'"
    )
    with fails("too_cold"):
        stub(14)
    assert stub(41) == "cooling"


def described(kind, words):
    return Annotated[kind, Field(description=words)]


@pytest.mark.parametrize(
    ("ours", "theirs", "value"),
    [
        (described(float, "Distance in km"), described(float, "Miles to go"), 1.0),
        (described(float, "Speed in km/h"), described(float, "In miles per hour"), 1.0),
        (described(int, "Price in cents"), described(float, "In dollars"), 1),
        (described(float, "In USD"), described(float, "In EUR"), 1.0),
        (described(int, "Seconds to wait"), described(int, "Delay (ms)"), 1),
        (date, described(str, "The day, as DD/MM/YYYY"), date(2030, 1, 2)),
        (described(str, "MM/DD/YYYY"), described(str, "DD/MM/YYYY"), "01/02/2030"),
        (described(str, "HH:MM, 24-hour"), described(str, "With AM/PM"), "13:00"),
    ],
)
def test_units_and_formats_are_never_passed_through_whatever_the_model_says(
    receiver, ours, theirs, value
):
    @receiver
    def served(y: theirs) -> None:
        pytest.fail("it ran")

    def wanted(x: ours) -> None: ...

    model = ScriptedModel(
        mapping={"match": {"task": "served", "arguments": {"x": "y"}}}, examples="?"
    )
    with fails("no_matching_task", "would be read as"):
        agora.Sender(model=model).task(wanted)(value, target=receiver)


def test_an_example_may_leave_out_a_result_that_can_be_null(receiver):
    @receiver
    def depth(lake: str) -> described(float | None, "In metres"):
        return 3.048

    def how_deep(lake: str) -> described(float | None, "In feet"): ...

    worked = [{"received": 0.3048 * n, "result": n} for n in (1, 20, 300)] + [{}]
    examples = [
        {"arguments": {"lake": lake}, "sent": {"lake": lake}, **rest}
        for lake, rest in zip("abcd", worked, strict=True)
    ]
    model = ScriptedModel(
        mapping={"match": {"task": "depth", "convert": "metres to feet"}},
        examples={"examples": examples},
        routine="def run(value):\n    metres = send(value)\n    return metres and metres / 0.3048",
    )
    assert agora.Sender(model=model).task(how_deep)("e", target=receiver) == pytest.approx(10)
