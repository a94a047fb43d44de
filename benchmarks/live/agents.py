"""Agents: with a tool, a typed output, a teammate, many tools, or a long session."""

from dataclasses import replace

from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from benchmarks.live.cases import judged, sender_with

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


class Refund(BaseModel):
    refunded: bool
    receipt: str


def tool_and_typed_output(model):
    """The receipt cannot be guessed, so a model that skips the tool is wrong."""
    refunded_orders = []

    def refund(order: int) -> str:
        """Refund an order, and return the number of its receipt."""
        refunded_orders.append(order)
        return "R-4417"

    clerk = agora.Agent(
        "clerk",
        instructions="Use your tool, then report what happened.",
        model=model,
        tools=[refund],
        output_type=Refund,
        budget=BUDGET,
    )
    result = clerk.run("Refund order 7.").result()
    turns = result.usage.model_calls
    detail = f"{result.output or result.error} (refunded: {refunded_orders}; {turns} turns)"
    if refunded_orders not in ([], [7]):
        return "wrong", detail
    if result.error:
        return "refused", detail
    if refunded_orders and result.output == Refund(refunded=True, receipt="R-4417"):
        return "right", detail
    return "wrong", detail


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


def searches_for_a_tool(model):
    def nothing(name: str) -> str:
        return "There is none."

    kinds = ("invoice", "order", "customer", "parcel", "ticket")
    others = [agora.Tool.from_function(nothing, f"get_{kind}", f"Get a {kind}.") for kind in kinds]
    agent = forecaster(model, asked := [])
    return judge(replace(agent, tools=[*others, *agent.tools], max_tools=2), asked, QUESTION)


def goes_on_when_shortened(model):
    """The session's first run no longer fits, and the answer is in its second."""
    agent = agora.Agent("aide", model=model, instructions="Be brief.", max_context_tokens=300)
    for prompt in ("Say OK. " + "This is padding. " * 80, "My cat is called Bramble. Say OK."):
        agent.run(prompt, session_id="s").result()
    run = agent.run("What is my cat called?", session_id="s")
    if "shortened" not in [event.kind for event in run.events()]:
        raise RuntimeError("The session was not shortened.")
    result = run.result()
    if result.error:
        return "refused", result.error
    return "right" if "Bramble" in result.output else "wrong", result.output


def reads_an_a2a_agent(model):
    """A typed stub reaches an agent by language. The agent's own model is scripted."""
    receiver = agora.Receiver(store=":memory:")
    script = ScriptedModel("Flight 12 has 180 seats, and 37 of them are still free.")
    receiver.add(agora.Agent("desk", model=script))

    @sender_with(model).task
    def seats_left(flight: int) -> int:
        """Count the free seats on a flight."""

    with agora.ReceiverServer(receiver).start(port=0) as server:
        return judged(seats_left(12, target=agora.a2a.RemoteServer(server.url)), 37)


CASES = [one_tool, delegates_unbidden, delegates_when_told]
LASTING = [searches_for_a_tool, goes_on_when_shortened, reads_an_a2a_agent]
