"""An agent with one tool, and one delegation."""

import agora

QUESTION = "What is the temperature in Nairobi?"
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


def judge(agent, asked, prompt):
    run = agent.run(prompt)
    result = run.result()
    used = [event.data["tool"] for event in run.events() if event.kind == "tool_started"]
    detail = f"{result.output or result.error} (tools: {used}; {result.usage.model_calls} turns)"
    if result.error:
        return "refused", detail
    return "right" if asked and "23.5" in result.output else "wrong", detail


def one_tool(model):
    return judge(forecaster(model, asked := []), asked, QUESTION)


def lead(model, asked):
    return agora.Agent(
        "lead",
        instructions="Pass each question to a teammate, then give the answer in one sentence.",
        model=model,
        team=[forecaster(model, asked)],
        budget=BUDGET,
    )


def delegates_unbidden(model):
    return judge(lead(model, asked := []), asked, QUESTION)


def delegates_when_told(model):
    return judge(
        lead(model, asked := []), asked, f"Use the task tool to ask the forecaster: {QUESTION}"
    )


CASES = [one_tool, delegates_unbidden, delegates_when_told]
