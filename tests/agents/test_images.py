"""The models are scripted: these tests prove what a model is sent, not what it sees in it."""

import json

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support.agents import delegate
from tests.support.runs import outcome, until

DOT = agora.File(b"\xfb\xff dot", "image/png", name="dot.png")
DOT_URL = "data:image/png;base64,+/8gZG90"


def images_in(request):
    contents = [m["content"] for m in request.messages if isinstance(m["content"], list)]
    return [part["image_url"]["url"] for parts in contents for part in parts if "image_url" in part]


def photograph() -> dict[str, agora.File]:
    """Take a photograph."""
    return {"photo": DOT}


def test_an_image_comes_with_the_prompt_and_stays_in_the_session(host, serve, tmp_path):
    (tmp_path / "dot.png").write_bytes(DOT.data)
    assert agora.File.from_path("dot.png") == DOT
    model = ScriptedModel(agent="A dot.")
    viewer = agora.Agent("viewer", model=model, vision=True)
    remote = agora.RemoteAgent(serve(host(viewer)), "viewer")
    for agent in (viewer, remote):
        first = agent.run("What is it?", images=[DOT]).result()
        assert agent.run("Sure?", session_id=first.session_id).result().output == "A dot."
    assert [images_in(request) for request in model.requests] == [[DOT_URL]] * 4


def test_a_tools_image_follows_all_of_the_turns_results(host):
    def count() -> int:
        """Count."""
        return 1

    model = ScriptedModel((agora.ToolCall("photograph"), agora.ToolCall("count")), "A dot.")
    agent = agora.Agent("viewer", model=model, tools=[photograph, count], vision=True)
    host(agent)
    run = agent.run("Look.")
    assert run.result().output == "A dot."
    _, _, photo, _, shown = model.requests[1].messages
    assert f"Image {json.loads(photo['content'])['photo']['image']}:" == shown["content"][1]["text"]
    assert images_in(model.requests[1]) == [DOT_URL]
    assert "8gZG90" not in photo["content"] + str(list(run.events()))


def test_a_large_image_is_not_cut_and_is_not_counted_as_text():
    def scan() -> agora.File:
        """Scan."""
        return agora.File(b"x" * 3_000_000, "image/jpeg")

    model = ScriptedModel(agora.ToolCall("scan"), "A page.")
    result = agora.Agent("viewer", model=model, tools=[scan], vision=True).run("Look.").result()
    assert [len(url) for url in images_in(model.requests[1])] == [4_000_023]
    assert result.usage.input_tokens < 3000


def test_more_images_than_fit_in_the_context_are_left_out_and_the_model_is_told():
    def pages() -> list[agora.File]:
        """Scan every page."""
        return [agora.File(bytes([number]), "image/png") for number in range(20)]

    model = ScriptedModel(agora.ToolCall("pages"), "Some pages.")
    agent = agora.Agent("a", model=model, tools=[pages], vision=True, max_context_tokens=16_000)
    result = agent.run("Look.").result()
    assert 5 <= len(images_in(model.requests[1])) < 20
    assert result.usage.input_tokens < 16_500
    assert "left out" in model.requests[1].messages[-1]["content"][-1]["text"]


def test_a_run_that_is_larger_than_a_session_may_be_is_still_remembered(monkeypatch):
    monkeypatch.setattr("agora._agents.transcript.MAX_LOADED_CHARS", 50)
    model = ScriptedModel(agent="A dot.")
    viewer = agora.Agent("viewer", model=model, vision=True)
    first = viewer.run("What is it?", images=[DOT]).result()
    viewer.run("Sure?", session_id=first.session_id).result()
    assert images_in(model.requests[1]) == [DOT_URL]


def test_a_resumed_run_shows_the_image_again_without_calling_the_tool(host):
    calls = []

    def counted() -> agora.File:
        """Take a photograph."""
        calls.append(1)
        return DOT

    def make(*replies):
        model = ScriptedModel(*replies)
        policy = agora.ToolPolicy(ask=["photograph"])
        tools = [counted, photograph]
        return model, agora.Agent("v", model=model, tools=tools, tool_policy=policy, vision=True)

    _, agent = make(agora.ToolCall("counted"), agora.ToolCall("photograph"))
    receiver = host(agent, name="same")
    run = agent.run("Look.")
    question = until(run, "approval_requested")
    receiver.shutdown(timeout=0)

    model, agent = make("A dot.")
    run = agora.Sender().attach(host(agent, name="same"), run.id)
    run.controller().answer(question["id"], "deny")
    assert run.result().output == "A dot."
    assert (images_in(model.requests[0]), calls) == ([DOT_URL], [1])


def test_an_mcp_tools_image_and_a_teammates_are_shown():
    def screenshot() -> list[dict[str, str]]:
        """Return what an MCP tool does for an image."""
        return [{"type": "image", "data": "cG5n", "mimeType": "image/png"}]

    as_json = {"data": "+/8gZG90", "media_type": "image/png"}
    artist = agora.Agent("artist", model=ScriptedModel(as_json), output_type=agora.File)
    model = ScriptedModel((agora.ToolCall("screenshot"), delegate("artist", "Draw.")), "Both.")
    lead = agora.Agent("lead", model=model, tools=[screenshot], team=[artist], vision=True)
    assert lead.run("Look.").result().output == "Both."
    assert set(images_in(model.requests[1])) == {"data:image/png;base64,cG5n", DOT_URL}


def test_a_model_without_vision_is_told_of_an_image_and_given_a_text_file():
    def files() -> list[agora.File]:
        """Fetch."""
        return [DOT, agora.File(b"a,b", "text/csv"), agora.File(url="http://127.0.0.1:9/x.png")]

    model = ScriptedModel(agora.ToolCall("files"), "Done.")
    agora.Agent("blind", model=model, tools=[files]).run("Look.").result()
    image, table, link = json.loads(model.requests[1].messages[-1]["content"])
    assert (image["note"], table["text"]) == ("You cannot see this file.", "a,b")
    assert link["url"] == "http://127.0.0.1:9/x.png"


def test_an_image_that_cannot_be_shown_is_refused_and_not_dropped(host, serve):
    blind = agora.Agent("blind", model=ScriptedModel())
    with pytest.raises(agora.AgoraError, match="needs vision=True"):
        blind.run("Look.", images=[DOT])
    with pytest.raises(agora.AgoraError, match="images"):
        agora.RemoteAgent(serve(host(blind)), "blind").run("Look.", images=[DOT])
    viewer = agora.Agent("viewer", model=ScriptedModel(), vision=True)
    for images in ([agora.File(b"%PDF", "application/pdf")], [agora.File(url="x")], [DOT] * 21):
        assert outcome(viewer.run("Look.", images=images).result()) == ("failed", "invalid_input")
    with pytest.raises(agora.AgoraError, match="list of agora.File"):
        viewer.run("Look.", images=["dot.png"])
