"""The real SDK, through its transport hook. No command line is started and no service reached."""

import asyncio
import json

import claude_agent_sdk as sdk
import pytest

import agora
from tests.support import fails
from tests.support.runs import outcome

ADDRESS = agora.AgentId("claude", "analyst")


def result(text, **more):
    counts = dict.fromkeys(("duration_ms", "duration_api_ms", "num_turns"), 1)
    fixed = {"type": "result", "subtype": "success", "is_error": False, "session_id": "s"}
    return {**fixed, **counts, "result": text, **more}


class Peer(sdk.Transport):
    def __init__(self, script, heard):
        self._script, self._heard, self._out = script, heard, asyncio.Queue()

    async def write(self, data):
        message = json.loads(data)
        if message["type"] == "control_request":
            reply = {"subtype": "success", "request_id": message["request_id"], "response": {}}
            self._out.put_nowait({"type": "control_response", "response": reply})
            return
        self._heard.append(message)
        for each in [*self._script, None]:
            self._out.put_nowait(each)

    async def read_messages(self):
        while message := await self._out.get():
            yield message

    def is_ready(self):
        return True

    async def connect(self): ...
    async def close(self): ...
    async def end_input(self): ...


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([result("first"), result("last")], ("completed", "last")),
        ([result("")], ("completed", "")),
        ([result("fine"), result("x", is_error=True)], ("failed", "task_failed")),
        ([], ("failed", "task_failed")),
        ([result(None)], ("failed", "task_failed")),
        ([result([{"type": "image"}])], ("failed", "task_failed")),
    ],
)
def test_each_message_is_one_fresh_query_whose_last_result_counts(
    receiver, sender, script, expected
):
    heard = []
    agora.ClaudeAgent.bind(receiver, ADDRESS, transport=lambda: Peer(script, heard))
    for text in ("one", "@/etc/hosts"):
        assert outcome(sender.send_message(text, ADDRESS, target=receiver)) == expected
    assert [(m["message"]["content"], m["client_composed"]) for m in heard] == [
        ("one", True),
        ("@/etc/hosts", True),
    ]
    assert sender.send_message(5, ADDRESS, target=receiver).error.code == "unhandled_message"


def test_explicit_options_override_only_what_they_name(receiver, sender, monkeypatch):
    used = []

    async def query(*, prompt, options, transport):
        used.append(options)
        yield sdk.SystemMessage("init", {})

    monkeypatch.setattr(sdk, "query", query)
    for key, named in {"own": {"model": "m", "max_turns": 3, "cwd": "/"}, "usual": {}}.items():
        address = agora.AgentId("claude", key)
        agora.ClaudeAgent.bind(receiver, address, transport=lambda: Peer([], []), **named)
        sender.send_message("Go", address, target=receiver)
    options, usual = used
    assert (options.model, options.max_turns, options.cwd) == ("m", 3, "/")
    assert (options.tools, options.skills, options.setting_sources) == ([], [], [])
    assert (options.mcp_servers, options.strict_mcp_config) == ({}, True)
    assert usual.max_turns == 1


@pytest.mark.parametrize(
    "options",
    [
        {"continue_conversation": True},
        {"resume": "s"},
        {"fork_session": True},
        {"session_id": "s"},
        *({"extra_args": {flag: None}} for flag in ("continue", "--resume=s", "fork-session", "r")),
    ],
)
def test_options_that_carry_a_conversation_over_are_refused(options):
    with fails("invalid_setting", "fresh query"):
        agora.ClaudeAgent(**options)
