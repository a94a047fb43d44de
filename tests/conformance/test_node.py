"""The Node.js peer, which was written from the specification alone: against the kit, and us."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
import requests

import agora
from agora._conformance.suite import shipped_suite
from examples.conformance.receiver import make_receiver
from examples.conformance.sender import STUBS
from examples.timezones import clock
from tests.support import ROOT, fails
from tests.support.processes import cli

NODE = shutil.which("node")
PEER = ROOT / "examples/node"
TOKEN = "node-secret-token"
EXTENSIONS = ("RUN-", "ASK-", "DECL-", "STREAM-", "BATCH-")
VALUES = [None, False, 0, "", [], "Grüße, 世界 🙂", {"error": {"code": "x"}, "more": [1.5]}]

pytestmark = pytest.mark.skipif(NODE is None, reason="It needs Node.js: `node` is not on PATH.")
with_and_without_a_token = pytest.mark.parametrize("token", [None, TOKEN], ids=["open", "token"])


@pytest.fixture
def node_receiver(spawn):
    def start(token=None):
        return spawn(PEER / "receiver.mjs", 0, program=NODE, env={"AGORA_TOKEN": token or ""}).url()

    return start


@pytest.fixture
def python_sender(cleanup):
    return lambda token: cleanup.enter_context(agora.Sender(token=token, store=":memory:"))


def node(*arguments, token=None):
    env = {**os.environ, "AGORA_TOKEN": token or ""}
    return subprocess.run(
        [NODE, *arguments], cwd=PEER, env=env, capture_output=True, encoding="utf-8", timeout=60
    )


def node_call(url, task_id, arguments, token=None):
    return json.loads(node("sender.mjs", url, task_id, json.dumps(arguments), token=token).stdout)


def not_passed(end, *arguments):
    """The verdict on each requirement that could have passed and did not."""
    done = cli("check", "--json", *arguments)
    assert done.exit_code == 0, done.output
    verdicts = {row["id"]: row["verdict"] for row in json.loads(done.stdout)["requirements"]}
    return {
        name: verdicts[name]
        for name, requirement in shipped_suite().requirements.items()
        if requirement.binds(end) and not requirement.unobservable and verdicts[name] != "passed"
    }


def test_its_own_tests_run_every_vector_of_the_core():
    vectors = json.loads((ROOT / "spec/vectors.json").read_text())
    for extension in ("unset", "declared-errors", "stream-event", "batch", "batch-reply"):
        del vectors["messages"][extension]
    done = node("--test", "--test-reporter=tap", "vectors.test.mjs")
    assert done.returncode == 0, done.stdout
    counts = dict(re.findall(r"^# (pass|skipped) (\d+)$", done.stdout, re.M))
    assert counts == {"pass": str(sum(map(len, vectors.values()))), "skipped": "0"}


@with_and_without_a_token
def test_its_receiver_conforms(node_receiver, token):
    options = ["--token", token] if token else []
    # Its conversations last ten minutes, it does not negotiate, and it knows only one caller.
    left = {"CONV-8": "skipped", "NEG-1": "absent", "AUTH-5": "skipped"}
    left |= {
        name: "absent"
        for name, requirement in shipped_suite().requirements.items()
        if name.startswith(EXTENSIONS) and requirement.binds("receiver")
        if not requirement.unobservable
    }
    if not token:
        left |= dict.fromkeys(["AUTH-2", "AUTH-3", "AUTH-5"], "absent")
    assert not_passed("receiver", node_receiver(token), "--talk", *options) == left


def test_its_sender_conforms():
    assert not_passed("sender", "--sender", shlex.join([NODE, str(PEER / "sender.mjs")])) == {}


@with_and_without_a_token
def test_python_calls_node(node_receiver, python_sender, token):
    url, sender = node_receiver(token), python_sender(token)
    echo, add, fail, crash, broken = (
        sender.task(stub, task_id=name).at(url) for name, stub in STUBS.items()
    )

    @sender.task
    def word_count(text: str) -> int: ...

    assert word_count("call me by URL", target=url) == 4
    assert add(1, 2) == 3
    assert json.dumps([echo(value) for value in VALUES]) == json.dumps(VALUES)
    with fails("no_funds", "0 € left", agora.TaskError):
        fail("no_funds", "0 € left.")
    with fails("task_failed") as caught:
        crash("hunter2")
    assert "hunter2" not in str(caught.value)
    with fails("invalid_output"):
        broken()


@with_and_without_a_token
def test_python_holds_a_conversation_with_node(node_receiver, python_sender, token):
    url = node_receiver(token)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    listing = requests.get(f"{url}/wellknown", headers=headers).json()
    (counter,) = [text for (text,) in listing.values() if "conformance.counter" in text]
    with python_sender(token).conversation(url, protocol=counter) as talk:
        assert [talk("Hello"), talk({"and": "then"})] == ["1", "2"]


@with_and_without_a_token
def test_node_calls_python(serve, token):
    url = serve(make_receiver(auth={token: "node"} if token else None))

    def call(name, **arguments):
        return node_call(url, f"conformance.{name}", arguments, token)

    assert call("add", a=1, b=2) == {"result": 3}
    assert json.dumps(call("echo", value=VALUES)) == json.dumps({"result": VALUES})
    assert call("add", a="1", b=2)["error"]["code"] == "invalid_input"
    error = call("fail", code="no_funds", message="0 € left.")["error"]
    assert (error["code"], error["message"]) == ("no_funds", "0 € left.")
    assert call("crash", secret="hunter2")["error"]["code"] == "task_failed"
    assert call("broken")["error"]["code"] == "invalid_output"


def test_node_calls_the_example_receiver(serve):
    arguments = {"day": "2030-03-31", "zone": "Europe/Oslo"}
    assert node_call(serve(clock.receiver), "day_length", arguments) == {"result": "PT23H"}


@pytest.mark.parametrize("token", [None, "wrong"])
def test_each_refuses_the_other_without_the_token(node_receiver, python_sender, serve, token):
    add = python_sender(token).task(STUBS["conformance.add"], task_id="conformance.add")
    with fails("unauthorized"):
        add(1, 2, target=node_receiver(TOKEN))
    url = serve(make_receiver(auth={TOKEN: "node"}))
    refused = node_call(url, "conformance.add", {"a": 1, "b": 2}, token)
    assert refused["error"]["code"] == "unauthorized"
