import json
import os

from tests.support import ROOT
from tests.support.model_server import completion, tool_call
from tests.support.processes import run_python

SCRIPTS = {
    "task": [
        ("task", {"agent": "researcher", "prompt": "tides"}),
        ("task", {"agent": "writer", "prompt": "a poem"}),
    ],
    "search": [("load_skill", {"name": "citing"}), ("search", {"topic": "Tides"})],
}


def scripted(request):
    """Each agent makes its calls, and then repeats all that they returned."""
    tools, messages = request.json.get("tools"), request.json["messages"]
    script = SCRIPTS[tools[0]["function"]["name"]] if tools else []
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if len(results) < len(script):
        name, arguments = script[len(results)]
        return tool_call(name, json.dumps(arguments))
    return completion(" ".join(results) or "The sea comes in.")


def test_the_team_example_runs_on_a_scripted_server(fake_peer):
    env = {**os.environ, "OPENAI_BASE_URL": fake_peer(scripted).url}
    done = run_python(ROOT / "examples/team/demo.py", "m", input="y\n", env=env)
    for words in (
        "May researcher call search",
        "square brackets",
        "two high tides",
        "sea comes in",
    ):
        assert words in done.stdout, done.stderr
    assert done.stdout.endswith("completed after 7 turns\n")
