"""An agent with one tool, and one delegation."""

import agora

BUDGET = agora.Budget(max_turns=8)


def forecaster(model, asked):
    def get_temperature(city: str) -> float:
        """Return the temperature in a city, in Celsius."""
        asked.append(city)
        return 23.5 if "nairobi" in city.lower() else 4.0

    return agora.Agent(
        "forecaster",
        does="looks up the temperature in a city",
        instructions="Use your tool, then answer in one sentence.",
        model=model,
        tools=[get_temperature],
        budget=BUDGET,
    )


def judge(agent, asked):
    run = agent.run("What is the temperature in Nairobi?")
    result = run.result()
    used = [event.data["tool"] for event in run.events() if event.kind == "tool_started"]
    detail = f"{result.output or result.error} (tools: {used}; {result.usage.model_calls} turns)"
    if result.error:
        return "refused", detail
    return "right" if asked and "23.5" in result.output else "wrong", detail


def one_tool(model):
    return judge(forecaster(model, asked := []), asked)


def one_delegation(model):
    team = [forecaster(model, asked := [])]
    instructions = "Pass each question to a teammate, then give the answer in one sentence."
    return judge(
        agora.Agent("lead", instructions=instructions, model=model, team=team, budget=BUDGET), asked
    )


CASES = [one_tool, one_delegation]
