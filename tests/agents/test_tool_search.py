"""An agent with more tools than its model is shown. The models are scripted."""

import json

import agora
from agora.testing import ScriptedModel
from tests.support.agents import tool_results
from tests.support.runs import until


def find(query):
    return agora.ToolCall("find_tools", {"query": query})


def use(name, /, **arguments):
    return agora.ToolCall("use_tool", {"name": name, "arguments": arguments})


def test_it_finds_and_calls_one_of_giteas_operations(gitea):
    queries = {
        "create an issue": "issueCreateIssue",
        "list the branches of a repository": "repoListBranches",
        "merge pull request": "repoMergePullRequest",
        "server version": "getVersion",
    }
    model = ScriptedModel(tuple(map(find, queries)), use("getVersion"), "Done.")
    with agora.openapi.RemoteServer(gitea.url, token=gitea.token) as api:
        tools = api.tools()
        assert len(tools) > 400
        assert agora.Agent("git", model=model, tools=tools).run("Go.").result().output == "Done."
    assert [tool.name for tool in model.requests[0].tools] == ["find_tools", "use_tool"]
    *searches, version = tool_results(model.requests[-1])
    for found, wanted in zip(searches, queries.values(), strict=True):
        assert wanted in [tool["name"] for tool in found]
        assert len(json.dumps(found)) < 20_000
    assert version["version"].startswith("1.")


def test_policy_and_approvals_hold_behind_the_search():
    ran = []

    def tool(name):
        def run(self: int) -> str:
            ran.append(name)
            return name

        return agora.Tool.from_function(run, name, f"Does {name} to an order.")

    model = ScriptedModel(
        find("delete order"),
        (use("delete", self=1), use("list", self="one"), use("list", self=1)),
        use("refund", self=1),
        "Done.",
    )
    policy = agora.ToolPolicy(allow=["list", "plan"], ask=["refund"])
    tools = [tool(name) for name in ("list", "refund", "delete")]
    agent = agora.Agent("a", model=model, tools=tools, tool_policy=policy, max_tools=1, plans=True)
    run = agent.run("Go.")
    question = until(run, "approval_requested")
    assert question["prompt"] == 'May a call refund with {"self":1}?'
    run.controller().answer(question["id"], "deny")
    assert run.result().output == "Done."

    assert [tool.name for tool in model.requests[0].tools] == ["find_tools", "use_tool", "plan"]
    found, denied, invalid, listed, refused = tool_results(model.requests[-1])
    assert {tool["name"] for tool in found} == {"list", "refund"}
    assert "There is no tool 'delete'" in denied["error"]
    assert "self" in invalid["error"] and "denied" in refused["error"]
    assert (listed, ran) == ("list", ["list"])


def large_tool(name):
    schema = {
        "type": "object",
        "properties": {f"field_{n}": {"type": "string"} for n in range(400)},
    }
    return agora.Tool(name, "Reads users.", schema, {}, lambda **_: name)


def test_a_search_for_a_tools_name_shows_its_parameters():
    names = ["get_user", "get_users"]
    model = ScriptedModel(tuple(map(find, names)), "Done.")
    tools = [large_tool(name) for name in names]
    agora.Agent("a", model=model, tools=tools, max_tools=1).run("Go.").result()
    firsts = [found[0] for found in tool_results(model.requests[-1])]
    assert [(tool["name"], "parameters" in tool) for tool in firsts] == [(n, True) for n in names]


def test_a_tool_behind_the_search_can_be_called_by_its_own_name_unless_it_is_denied():
    """So a run also resumes if its record is from a time when every tool was shown."""
    model = ScriptedModel((agora.ToolCall("one"), agora.ToolCall("three")), "Done.")
    tools = [large_tool(name) for name in ("one", "two", "three")]
    policy = agora.ToolPolicy(allow=["one", "two"])
    agora.Agent("a", model=model, tools=tools, tool_policy=policy, max_tools=1).run("Go.").result()
    called, denied = tool_results(model.requests[-1])
    assert called == "one"
    assert denied["error"].endswith("no such tool; use one of find_tools, use_tool.")
