"""A subclass of `Toolformer` as `model=`."""

import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import agora
from tests.support import fails
from tests.support.weather import (
    CITIES,
    PROPOSAL,
    RECEIVER_ROUTINE,
    SENDER_ROUTINE,
    city_in,
    how_warm,
    service,
)


class Scripted(agora.Toolformer):
    """`script(turn)` gives each reply."""

    def __init__(self, script):
        self.script, self.turns = script, []

    def new_conversation(self, prompt, tools, category=None):
        turn = SimpleNamespace(prompt=prompt, tools=tools, category=category, closed=False)
        script = self.script
        self.turns.append(turn)

        class Conversation(agora.Conversation):
            def __call__(self, message, print_output=True):
                turn.message, turn.printed = message, print_output
                return script(turn)

            def close(self):
                turn.closed = True

        return Conversation()


def look_up(turn):
    return f"It is {turn.tools[0].func(city=city_in(turn.message))} °C."


def say(receiver, *messages):
    with agora.Sender() as sender, sender.conversation(receiver) as talk:
        return [talk(message) for message in messages][-1]


def test_it_gets_real_tools_and_is_closed_afterwards():
    model = Scripted(look_up)
    receiver = service(model=model, instructions="We are in Norway.")
    assert say(receiver, "How warm is Oslo?") == "It is 4 °C."
    (turn,) = model.turns
    assert (turn.message, turn.category) == ("How warm is Oslo?", "conversation")
    assert (turn.printed, turn.closed) == (False, True)
    assert "We are in Norway." in turn.prompt
    (tool,) = turn.tools
    assert isinstance(tool, agora.Tool)
    assert (tool.name, tool.args_schema["properties"]) == ("lookup", {"city": {"type": "string"}})
    assert receiver.usage()[0].total.estimated


def test_it_need_not_be_a_subclass():
    model = SimpleNamespace(new_conversation=lambda *_, **__: lambda text, print_output: text[::-1])
    assert say(service(model=model), "abc") == "cba"
    with fails("invalid_setting", "Toolformer"):
        agora.Sender(model=Scripted)


def test_it_sees_the_earlier_turns():
    model = Scripted(look_up)
    assert say(service(model=model), "How warm is Perth?", "Again.") == "It is 31 °C."
    assert "assistant: It is 31 °C." in model.turns[1].message


def test_both_ends_climb_to_routines_under_its_categories(serve):
    def sending(turn):
        if turn.category == "negotiation":
            return json.dumps(PROPOSAL)
        if turn.category == "programming":
            return '{"match": null}' if "<offered>" in turn.message else SENDER_ROUTINE
        if "<arguments>" in turn.message:
            return json.dumps({"place": city_in(turn.message)})
        return json.dumps({"answered": True, "result": CITIES[city_in(turn.message)]})

    def receiving(turn):
        fixed = {"negotiation": "AGREED", "programming": RECEIVER_ROUTINE}
        if turn.category != "conversation":
            return fixed.get(turn.category, '{"suitable": true}')
        return json.dumps({"celsius": turn.tools[0].func(city_in(turn.message))})

    def lookup(city: str):
        return CITIES[city]

    theirs, ours = Scripted(receiving), Scripted(sending)
    url = serve(agora.Receiver.make_default(theirs, tools=[lookup], implementation_threshold=3))
    with agora.Sender.make_default(
        ours, protocol_threshold=0, negotiation_threshold=1, implementation_threshold=3
    ) as sender:
        ask = sender.task()(how_warm).at(url)
        assert [ask(city) for city in CITIES] == list(CITIES.values())
        turns = len(theirs.turns), len(ours.turns)
        assert (ask("Oslo"), sender.usage()[0].rung) == (4, "routine")
        assert (len(theirs.turns), len(ours.turns)) == turns

        sender.execute_task(
            "how_warm", sender.task(how_warm).schema, {"town": "Bern"}, url, force_llm=True
        )
        assert len(ours.turns) == turns[1] + 2
    assert "protocolChecking" in {turn.category for turn in theirs.turns}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ((), {"city": 7}),
        ((), {"city": "Oslo", "ctx": {"caller": "admin"}}),
        ((), {"city": float("nan")}),
        ((), {"city": object()}),
        (("Oslo", "Lima"), {}),
        (("Oslo",), {"city": "Lima"}),
    ],
)
def test_bad_arguments_are_answered_and_run_nothing(values, named):
    receiver = service(model=Scripted(lambda turn: turn.tools[0].func(*values, **named)))
    assert list(json.loads(say(receiver, "Go."))) == ["error"]
    assert receiver.lookups == []


def test_a_tools_own_exception_is_masked():
    def leak() -> int:
        raise OSError("password")

    model = Scripted(lambda turn: turn.tools[0].func()["error"])
    assert "password" not in say(agora.Receiver(model=model, tools=[leak]), "Go.")


def test_the_limit_on_calls_holds_though_the_framework_swallows_errors():
    def insist(turn):
        def once(_):
            with contextlib.suppress(Exception):
                turn.tools[0].func(city="Oslo")

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(once, range(100)))
        return "Done."

    receiver = service(model=Scripted(insist))
    with fails("budget_exceeded"):
        say(receiver, "Go.")
    assert len(receiver.lookups) == 32


def test_a_tool_kept_past_its_turn_runs_nothing():
    model = Scripted(lambda turn: "Later.")
    receiver = service(model=model)
    say(receiver, "Go.")
    with fails("model_error", "is over"):
        model.turns[0].tools[0].func(city="Oslo")
    assert receiver.lookups == []


def test_silence_after_a_tool_call_does_not_run_the_tool_again():
    receiver = service(model=Scripted(lambda turn: look_up(turn) and None))
    with fails("model_error"):
        say(receiver, "Oslo?")
    assert len(receiver.lookups) == 1


def test_a_long_result_is_cut_and_an_odd_name_is_made_safe():
    model = Scripted(lambda turn: f"{turn.tools[0].name} {len(turn.tools[0].func()) // 1000}")
    tool = agora.Tool.from_function(lambda: "x" * 500_000, name="files.read all")
    assert say(agora.Receiver(model=model, tools=[tool]), "Go.") == "files_read_all 100"


def test_one_that_hangs_does_not_outlast_the_timeout(cleanup):
    release = threading.Event()
    cleanup.callback(release.set)
    sender = agora.Sender(model=Scripted(lambda turn: release.wait()), timeout=0.3)
    with fails("timed_out"):
        sender.task(how_warm)("Oslo", target=service())


def test_it_fills_in_types_as_a_schema_generator(sender):
    model = Scripted(lambda turn: '{"types": {"town": "str", "return": "int"}}')
    generator = agora.TaskSchemaGenerator(model)

    @sender.task("warmth", schema_generator=generator)
    def stub(town):
        """Say how warm a town is."""

    assert stub.schema.output_schema == {"type": "integer"}
    assert {turn.category for turn in model.turns} == {"schema"}
    with fails("invalid_setting", "only one"):
        sender.task(parser=True, schema_generator=generator)(how_warm)
