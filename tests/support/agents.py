import json

import agora
from agora.testing import ScriptedModel


def delegate(agent, prompt):
    return agora.ToolCall("task", {"agent": agent, "prompt": prompt})


def tool_results(request):
    return [json.loads(m["content"]) for m in request.messages if m["role"] == "tool"]


def reporting(calls, tokens=None):
    """A model with no memory: it makes those calls, and then answers with their results as JSON."""

    def reply(request):
        made = calls(request.messages[-1]["content"]) if callable(calls) else calls
        done = request.messages[-1]["role"] == "tool"
        text, made = (json.dumps(tool_results(request)), []) if done else ("", made)
        return agora.ModelReply(text, made, *tokens or ())

    return ScriptedModel(agent=reply)


def echoing(tokens=None):
    def reply(request):
        said = [m["content"] for m in request.messages if m["role"] == "user"]
        return agora.ModelReply("|".join(said), (), *tokens or ())

    return ScriptedModel(agent=reply)
