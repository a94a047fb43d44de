"""A lead with one local and one remote teammate, a skill, an approval and a budget.

    python examples/team/demo.py MODEL

MODEL is on the server that OPENAI_BASE_URL and OPENAI_API_KEY name.
"""

import sys
from pathlib import Path

import agora

model = sys.argv[1] if len(sys.argv) > 1 else sys.exit(__doc__)
NOTES = {
    "tides": "Most coasts have two high tides in each lunar day of 24 hours and 50 minutes.",
    "bees": "A honeybee tells others where flowers are by dancing.",
}


def search(topic: str) -> dict[str, str]:
    """Find the notes on a topic, by title."""
    return {title: text for title, text in NOTES.items() if title[:3] in topic.lower()}


# This receiver could as well be on another machine.
studio = agora.Receiver(name="studio", store=":memory:")
studio.add(agora.Agent("writer", does="turns facts into a two-line poem", model=model))

with agora.ReceiverServer(studio).start(port=0) as server:
    researcher = agora.Agent(
        "researcher",
        does="finds facts in the notes",
        model=model,
        tools=[search],
        tool_policy=agora.ToolPolicy(ask=["search"]),
        skills=["citing"],
        skill_catalog=Path(__file__).with_name("skills"),
    )
    lead = agora.Agent(
        "lead",
        instructions="Have the researcher find a fact, then have the writer make a poem of it.",
        model=model,
        team=[researcher, agora.RemoteAgent(server.url, "writer")],
        budget=agora.Budget(max_tokens=50_000, max_turns=20),
    )

    run = lead.run("A poem about tides, please.")
    for event in run.events():
        if event.kind == "approval_requested":
            allowed = input(f"{event.data['prompt']} [y/n] ") == "y"
            run.controller().answer(event.data["id"], "approve" if allowed else "deny")
        elif event.kind == "tool_started":
            print(event.data.get("agent", "lead"), "uses", event.data["tool"])
    result = run.result()
    print(result.output or result.error)
    print(result.status, "after", result.usage.model_calls, "turns")
