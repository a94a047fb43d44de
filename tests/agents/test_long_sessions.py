"""What a scripted model is sent when a session or a run outgrows its context."""

from hypothesis import given, settings
from hypothesis import strategies as st

import agora
from agora.testing import ScriptedModel
from tests.support.runs import kinds

CHARS_PER_TOKEN = 3.5


def read(size: int) -> str:
    """Read so many characters."""
    return "x" * size


def reading(*turns):
    """The replies of one run: for each turn a call of `read` for each size, and then an answer."""
    calls = [tuple(agora.ToolCall("read", {"size": size}) for size in turn) for turn in turns]
    return [*calls, "Done."]


def assert_calls_have_results(messages):
    awaited = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == awaited.pop(0)
        else:
            assert awaited == []
            awaited = [call["id"] for call in message.get("tool_calls", ())]
    assert awaited == []


turns = st.lists(st.lists(st.integers(0, 30_000), min_size=1, max_size=3), max_size=12)


@settings(max_examples=25)
@given(st.lists(turns, min_size=1, max_size=5), st.integers(2000, 8000))
def test_every_request_fits_and_keeps_its_prompt_and_its_pairs(runs, budget):
    model = ScriptedModel(*(reply for run in runs for reply in reading(*run)))
    agent = agora.Agent(
        "a", model=model, instructions="Be.", tools=[read], max_context_tokens=budget
    )
    for number in range(len(runs)):
        before = len(model.requests)
        prompt = f"Prompt {number} " + "y" * 1000
        assert agent.run(prompt, session_id="s").result().output == "Done."
        for request in model.requests[before:]:
            assert len(str(request.messages)) <= budget * CHARS_PER_TOKEN
            assert request.messages[0]["content"].startswith("Be.")
            assert request.messages[1]["role"] == "user"
            assert {"role": "user", "content": prompt} in request.messages
            assert_calls_have_results(request.messages)


def test_old_results_go_before_anything_that_was_said():
    model = ScriptedModel(*reading([6000]), *reading([6000]))
    agent = agora.Agent("a", model=model, tools=[read], max_context_tokens=3000)
    assert "shortened" not in kinds(agent.run("My name is Ann.", session_id="s"))
    events = [e.data for e in agent.run("Again.", session_id="s").events() if e.kind == "shortened"]
    assert events == [{"dropped": 0, "cleared": 1}]
    first, _, old, _, _, _, latest = model.requests[-1].messages
    assert first["content"] == "My name is Ann."
    assert (old["content"], len(latest["content"])) == (
        "[This result is left out to save room.]",
        6002,
    )


def test_the_model_is_told_and_the_store_keeps_everything(host):
    def talk(tokens, prompts):
        model = ScriptedModel(agent="Yes.")
        agent = agora.Agent("a", model=model, max_context_tokens=tokens)
        receiver = host(agent, name="same")
        for prompt in prompts:
            agent.run(prompt, session_id="s").result()
        receiver.shutdown()
        return model.requests

    prompts = [f"{number} " + "z" * 300 for number in range(40)]
    requests = talk(2000, prompts)
    assert "left out" in requests[-1].messages[0]["content"]
    beginnings = {request.messages[1]["content"] for request in requests[20:]}
    assert 1 < len(beginnings) <= 6  # so that a provider's cache is of use

    (whole,) = talk(100_000, ["More."])
    assert [m["content"] for m in whole.messages if m["role"] == "user"] == [*prompts, "More."]


def test_a_prompt_that_fills_the_context_alone_does_not_cost_the_run_its_work():
    model = ScriptedModel(*reading([2000], [2000]))
    agent = agora.Agent("a", model=model, tools=[read], max_context_tokens=3000)
    assert "shortened" not in kinds(agent.run("y" * 20_000))


def test_a_session_too_long_to_read_says_how_many_runs_are_unread():
    model = ScriptedModel(agent="Yes.")
    budget = agora.Budget(max_tokens=10**9)
    agent = agora.Agent("a", model=model, max_context_tokens=10**9, budget=budget)
    for number in range(11):
        run = agent.run(f"{number} " + "z" * 7_000_000, session_id="s")
        events = [event.data for event in run.events() if event.kind == "shortened"]
        assert events == ([{"dropped": 0, "cleared": 0, "unread": 1}] if number == 10 else [])
    note, oldest, *_ = model.requests[-1].messages
    assert "left out" in note["content"]
    assert oldest["content"][:2] == "1 "
