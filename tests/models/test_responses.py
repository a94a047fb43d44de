"""OpenAI's Responses API, on a loopback server with scripted replies."""

import pytest
from pydantic import BaseModel

import agora
from tests.models.responses_server import ReasoningServer, calls, says
from tests.support.model_server import completion
from tests.support.runs import until


def weather(city: str, days: int = 1) -> str:
    """Get the weather."""
    return "sunny"


def reasoning_in(body):
    return [item["encrypted_content"] for item in body["input"] if item.get("type") == "reasoning"]


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def model_on(request, fake_peer):
    def make(server, name="m", **options):
        url = f"{fake_peer(server).url}/v1"
        options = {"stream": request.param, **options}
        return agora.OpenAIModel(
            name, base_url=url, api="responses", tools="native", options=options
        )

    return make


def test_reasoning_is_kept_across_turns_restarts_and_runs(model_on, store, cleanup):
    server = ReasoningServer(
        [says("Looking.", phase="commentary"), calls("weather", city="Oslo")],
        [says("Nearly.", phase="commentary"), says("Sunny.", phase="final_answer")],
        [says("Still sunny.")],
    )

    def deploy():
        policy = agora.ToolPolicy(ask=["weather"])
        model = model_on(server, reasoning_effort="low")
        agent = agora.Agent(
            "a", model=model, instructions="Be.", tools=[weather], tool_policy=policy
        )
        receiver = agora.Receiver(name="same", store=store)
        cleanup.callback(receiver.shutdown, timeout=0)
        receiver.add(agent)
        return agent, receiver

    agent, receiver = deploy()
    run = agent.run("Oslo?", session_id="s")
    question = until(run, "approval_requested")
    receiver.shutdown(timeout=0)

    agent, receiver = deploy()
    run = agora.Sender().attach(receiver, run.id)
    run.controller().answer(question["id"], "approve")
    result = run.result()
    assert (result.output, result.usage.input_tokens, result.usage.output_tokens) == (
        "Sunny.",
        40,
        14,
    )
    assert agent.run("Now?", session_id="s").result().output == "Still sunny."
    assert list(map(reasoning_in, server.accepted)) == [[], ["sealed 1"], ["sealed 1", "sealed 2"]]
    assert all(body["store"] is False for body in server.accepted)
    assert server.accepted[0]["reasoning"] == {"effort": "low"}


def test_a_session_can_move_to_another_model_or_to_chat_completions(model_on, server, tmp_path):
    def ask(model):
        receiver = agora.Receiver(name="same", store=tmp_path / "runs.db")
        agent = agora.Agent("a", model=model, tools=[weather])
        receiver.add(agent)
        output = agent.run("Oslo?", session_id="s").result().output
        receiver.shutdown()
        return output

    assert ask(model_on(ReasoningServer([calls("weather", city="Oslo")], [says("One.")]))) == "One."
    other = ReasoningServer([says("Two.")])
    assert ask(model_on(other, "other")) == "Two."
    assert reasoning_in(other.accepted[0]) == []
    chat, requests = server(completion("Three."), tools="native")
    assert ask(chat) == "Three."
    assert b"sealed" not in requests[0].body


def test_a_shortened_session_keeps_reasoning_with_its_calls(model_on):
    server = ReasoningServer(*[[calls("weather", city="x" * 900)]] * 12, [says("Done.")])
    agent = agora.Agent("a", model=model_on(server), tools=[weather], max_context_tokens=3000)
    assert agent.run("Go.").result().output == "Done."
    kept = reasoning_in(server.accepted[-1])
    assert kept[-1] == "sealed 12" and len(kept) < 12


def test_images_and_typed_output(model_on):
    class Count(BaseModel):
        dots: int

    server = ReasoningServer([says('{"dots": 1}')])
    agent = agora.Agent("a", model=model_on(server), output_type=Count, vision=True)
    run = agent.run("How many?", images=[agora.File(b"x", "image/png")])
    assert run.result().output == Count(dots=1)
    (body,) = server.accepted
    assert body["text"]["format"]["schema"]["required"] == ["dots"]
    assert body["input"][-1]["content"][1]["image_url"] == "data:image/png;base64,eA=="


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
            "cut off",
        ),
        ({"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "filtered"),
        ({"status": "incomplete"}, "before the reply was whole"),
        ({"status": "failed", "error": {"code": "invalid_prompt", "message": "No."}}, "No."),
        ({"output": [says("", content=[{"type": "refusal", "refusal": "Never."}])]}, "Never."),
    ],
)
def test_part_of_a_reply_is_never_an_answer(model_on, fields, words):
    server = ReasoningServer({"output": [says("12")], **fields})
    result = agora.Agent("a", model=model_on(server)).run("How many?").result()
    assert (result.status, result.error.code) == ("failed", "model_error")
    assert words in result.error.message
    assert result.usage.output_tokens == 7


def test_an_unknown_api_is_refused():
    with pytest.raises(agora.AgoraError, match="api must be"):
        agora.OpenAIModel("m", api="assistants")
