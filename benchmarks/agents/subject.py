"""One library's agent: `python -m benchmarks.agents.subject LIBRARY MODEL_URL`."""

import asyncio
import sys

from benchmarks.subjects import answer_rounds

TURNS = 10
calls = []


def add(a: int, b: int) -> int:
    """Add two numbers."""
    calls.append(a)
    return a + b


def ours(url, store=":memory:"):
    import agora

    model = agora.OpenAIModel("m", base_url=url, api_key="none")
    agent = agora.Agent("a", model=model, tools=[add])
    agora.Receiver(store=store).add(agent)
    return lambda turns: agent.run(turns).result().output


def openai_agents(url):
    import agents
    import openai

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=url, api_key="none"))
    agent = agents.Agent("a", model=model, tools=[agents.function_tool(add)])
    loop = asyncio.new_event_loop()
    return lambda turns: (
        loop.run_until_complete(agents.Runner.run(agent, turns, max_turns=99)).final_output
    )


def pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent, loop = Agent(model, tools=[add]), asyncio.new_event_loop()
    return lambda turns: loop.run_until_complete(agent.run(turns)).output


LIBRARIES = {
    "in memory": ours,
    "SQLite": lambda url: ours(url, "store.db"),
    "openai-agents": openai_agents,
    "pydantic-ai": pydantic_ai,
}

if __name__ == "__main__":
    run = LIBRARIES[sys.argv[1]](sys.argv[2])

    def work():
        calls.clear()
        if run(str(TURNS)) != "done" or len(calls) != TURNS - 1:
            raise RuntimeError("The agent did not take its turns")

    answer_rounds(work, TURNS)
