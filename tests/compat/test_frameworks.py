"""The real LangChain and CAMEL, in an environment of their own, against a loopback model server."""

import json
import re
import sys
from pathlib import Path

import pytest

import agora
from tests.support import ROOT, environments, fails
from tests.support.fake_peer import FakePeer
from tests.support.model_server import completion, rejection, tool_call
from tests.support.processes import Process
from tests.support.weather import city_in

pytestmark = environments.patient

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def python():
    return environments.frameworks()


@pytest.fixture(scope="session")
def readme_programs():
    """The sender and the receiver from the README of the installed agora-protocol."""
    folder = environments.agora_protocol().parents[1]
    (metadata,) = folder.glob("[Ll]ib/**/agora_protocol-*.dist-info/METADATA")
    return re.findall(r"```python\n(.*?)```", metadata.read_text(encoding="utf-8"), re.S)


def start(python, server, folder, *arguments):
    env = {
        **environments.NO_TELEMETRY,
        "AGORA_STORE": str(folder / "store.db"),
        "OPENAI_API_KEY": "none",
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_API_BASE_URL"), server.url),
        "no_proxy": "*",
    }
    return Process(HERE / "offline.py", *arguments, program=python, env=env)


def weather_model(request):
    messages = request.json["messages"]
    last = messages[-1]["content"]
    if "Refuse" in last:
        return rejection("No.")
    if "Garble" in last:
        return tool_call("lookup", '{"city": ]')
    if "<reply>" in last:
        return completion({"quote": "17", "answered": True, "result": 17})
    if messages[-1]["role"] == "tool" and "error" not in last:
        return completion(f"It is {last} °C.")
    asked = [m["content"] for m in messages if m["role"] == "user"][-1]
    return tool_call("lookup", json.dumps({"city": city_in(asked)}), f"call_{len(messages)}")


@pytest.fixture(scope="module", params=["langchain", "camel"])
def run(request, python, tmp_path_factory):
    """What `with_framework.py` saw, and what the model server was sent. Imports are slow."""
    folder, script = tmp_path_factory.mktemp(request.param), HERE / "with_framework.py"
    with (
        FakePeer(weather_model) as server,
        start(python, server, folder, script, request.param) as process,
    ):
        seen = json.loads(process.expect(r'^\{"result".*'))
    assert "Tried to reach" not in process.output
    return {**seen, "sent": [post.json for post in server.posts]}


def test_it_serves_both_ends_and_reports_the_real_token_counts(run):
    assert run["result"] == 17
    assert run["usage"] == [
        {"model_calls": n, "input_tokens": 11 * n, "output_tokens": 3 * n, "estimated": False}
        for n in (1, 2)
    ]


def test_the_server_gets_the_users_settings_our_tools_and_our_schema(run):
    with_tool, _, with_schema = run["sent"][:3]
    assert {body["temperature"] for body in run["sent"]} == {0.25}
    (tool,) = with_tool["tools"]
    assert tool["function"]["parameters"]["properties"]["city"] == {"type": "string"}
    assert not with_schema.get("tools")
    assert "JSON Schema" in with_schema["messages"][0]["content"]


def test_a_providers_error_is_a_model_error_and_a_garbled_call_is_corrected(run):
    assert (run["refused"], run["garbled"]) == ("model_error", "It is 4 °C.")


def test_a_conversation_of_your_own_runs_tools_and_remembers(run):
    assert run["own conversation"] == ["It is 4 °C.", "It is 17 °C."]
    last = [body for body in run["sent"] if body["messages"][0]["content"] == "Be brief."][-1]
    assert [m["content"] for m in last["messages"] if m["role"] == "user"] == ["Oslo?", "And Lima?"]


def test_a_subclass_has_its_own_method_called(run):
    assert (run["subclass"], run["categories"]) == ("It is 4 °C.", ["conversation"])


def test_each_tool_call_ran_once(run):
    assert run["lookups"] == ["Lima", "Oslo", "Oslo", "Lima", "Oslo"]


def test_the_programs_in_its_readme_run_on_ours(python, readme_programs, fake_peer, tmp_path):
    def model(request):
        body = request.json
        last = body["messages"][-1]
        if "<offered>" in last["content"]:
            return completion({"match": None})
        if last["role"] == "tool":
            return completion(f"It is {json.loads(last['content'])['temperature']} °C.")
        if body.get("tools"):
            return tool_call(body["tools"][0]["function"]["name"], '{"city": "New York"}')
        return completion({"quote": "25 °C", "answered": True, "result": 25})

    server, (sender, receiver) = fake_peer(model), readme_programs
    (tmp_path / "receiver.py").write_text(receiver.replace("port=5000", "port=0"), "utf-8")
    with start(python, server, tmp_path, "receiver.py") as serving:
        sender = sender.replace("http://localhost:5000", serving.url())
        (tmp_path / "sender.py").write_text(sender, "utf-8")
        with start(python, server, tmp_path, "sender.py") as calling:
            assert calling.popen.communicate()[0] == "25\n"
    assert {post.json["model"] for post in server.posts} == {"gpt-4o-mini", "gpt-4o"}


@pytest.mark.parametrize(
    ("name", "module", "arguments", "command"),
    [
        ("LangChainToolformer", "langchain_core.runnables", [None], 'pip install ".[langchain]"'),
        ("CamelToolformer", "camel.models", ["openai", "gpt-4o"], 'pip install ".[camel]"'),
    ],
)
def test_a_missing_extra_names_the_command_that_the_manual_gives(
    monkeypatch, name, module, arguments, command
):
    monkeypatch.setitem(sys.modules, module, None)
    with fails("invalid_setting", re.escape(command)) as caught:
        getattr(agora.toolformers, name)(*arguments)
    manual = (ROOT / "docs/how-to/move-from-agora-protocol.md").read_text(encoding="utf-8")
    assert caught.value.message.partition("run: ")[2] in manual
