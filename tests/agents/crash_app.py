"""Three levels of scripted agents, whose every turn and tool call leaves a line in a file."""

import agora
from agora.testing import ScriptedModel


def effect(line):
    with open("effects.log", "a") as log:
        print(line, file=log)
    return line


def look() -> str:
    return effect("look")


def pay() -> str:
    return effect("pay") and "paid"


def agent(name, second, **options):
    def reply(request):
        effect(name)
        turn = sum(message["role"] == "assistant" for message in request.messages)
        return [agora.ToolCall("look"), second, request.messages[-1]["content"]][turn]

    return agora.Agent(name, model=ScriptedModel(agent=reply), tools=[look, pay], **options)


def boss(name, below):
    return agent(name, agora.ToolCall("task", {"agent": below.name, "prompt": "Go"}), team=[below])


low = agent("low", agora.ToolCall("pay"), tool_policy=agora.ToolPolicy(ask=["pay"]))
receiver = agora.Receiver(max_concurrent_runs=1)
receiver.add(boss("lead", boss("middle", low)))
