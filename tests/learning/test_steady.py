"""Routines for a task with no arguments, whose exchanges never differ."""

import json
from typing import Any

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support.weather import DOCUMENT, sender_model

EAGER = agora.Learning(implementation_threshold=2)
MENU = {"cook": "Ann", "open": True, "note": None, "prices": [4, 7.5]}
TEXT = json.dumps(MENU)


def body(*lines):
    return "import json\ndef run(value):\n" + "".join(f"    {line}\n" for line in lines)


def senders_rung(reply, result, routine, kind=Any):
    receiver = agora.Receiver()
    receiver.protocol(DOCUMENT)(lambda _: reply)

    def ask() -> kind: ...

    reading = {"quote": reply, "answered": True, "result": result}
    model = sender_model(request="{}", extraction=reading, routine=routine)
    sender = agora.Sender(model=model, learning=EAGER, store=":memory:")
    assert [sender.task(ask)(target=receiver) for _ in range(4)] == [result] * 4
    return sender.usage()[0].rung


def receivers_rung(result, reply, routine, request="{}", kind=Any):
    def answer(asked):
        return reply if asked.messages[-1]["role"] == "tool" else agora.ToolCall("ask", {})

    def ask() -> kind:
        ran.append(1)
        return result

    ran = []
    model = ScriptedModel(answer=answer, protocol_check={"suitable": True}, routine=routine)
    receiver = agora.Receiver(model=model, tools=[ask], learning=EAGER, store=":memory:")
    for _ in range(4):
        with agora.Sender().conversation(receiver, protocol=DOCUMENT) as talk:
            assert talk(request) == reply
    assert len(ran) == 4
    return receiver.usage()[0].rung


@pytest.mark.parametrize(
    ("reply", "result", "line", "kind"),
    [
        (TEXT, MENU, "return json.loads(send('{}'))", Any),
        (TEXT, "Ann", "return json.loads(send('{}'))['cook']", str),
        ("It is 20 degrees.", 20, "return int(send('{}').split()[2])", int),
        ("Done", None, "send('{}')", None),
    ],
)
def test_a_sender_gets_a_routine_that_reads_the_reply(reply, result, line, kind):
    assert senders_rung(reply, result, body(line), kind) == "routine"


@pytest.mark.parametrize(
    "line",
    [
        f"return {MENU!r}",
        f"assert got == {MENU!r}; return {MENU!r}",
        *(f"return {{**got, {name!r}: {value!r}}}" for name, value in MENU.items()),
        "return {**got, 'prices': got['prices'][:2]}",
    ],
)
def test_a_routine_that_hard_codes_any_part_of_a_steady_answer_is_rejected(line):
    assert senders_rung(TEXT, MENU, body("got = json.loads(send('{}'))", line)) == "protocol"
    wrapped = ["def reply(got):", f"    {line}", "return json.dumps(reply(call('ask', {})))"]
    assert receivers_rung(MENU, TEXT, body(*wrapped)) == "protocol"


@pytest.mark.parametrize(
    ("result", "reply", "line", "kind"),
    [
        (MENU, TEXT, "return json.dumps(call('ask', {}))", Any),
        (20, "It is 20 degrees.", "return f\"It is {call('ask', {})} degrees.\"", int),
        (None, "Done", "call('ask', {}); return 'Done'", None),
    ],
)
def test_a_receiver_gets_a_routine_that_uses_the_result(result, reply, line, kind):
    assert receivers_rung(result, reply, body(line), kind=kind) == "routine"


@pytest.mark.parametrize(
    ("result", "reply", "line"),
    [
        (20, "68 F", "call('ask', {}); return '68 F'"),
        (20, "20 C, 68 F", "return str(call('ask', {})) + ' C, 68 F'"),
        ([20, True], "20, open", "return str(call('ask', {})[0]) + ', open'"),
    ],
)
def test_a_steady_answer_that_is_worked_out_cannot_prove_a_routine(result, reply, line):
    assert receivers_rung(result, reply, body(line)) == "protocol"


def test_a_receivers_routine_must_tell_its_one_request_from_others():
    request, line = '{"do": "menu"}', "return json.dumps(call('ask', {}))"
    assert receivers_rung(MENU, TEXT, body(line), request) == "protocol"
    careful = body("assert json.loads(value)['do'] == 'menu'", line)
    assert receivers_rung(MENU, TEXT, careful, request) == "routine"
