import sys
from pathlib import Path

import anyio
import pytest
import requests
from mcp import Client, MCPError, StdioServerParameters, types

import agora
from tests.support import fails
from tests.support.fake_peer import listing, result, typed_document
from tests.support.processes import cli, run_agora

APP = f"{Path(__file__).with_name('app.py')}:receiver"
COMMAND = ["-m", "agora", "mcp"]


def whoami() -> str | None: ...
def refuse() -> None: ...
def ship() -> list[str]: ...


@pytest.fixture
def over_http(spawn):
    def start(app, **env):
        return spawn(*COMMAND, app, "--http", "--port", 0, env=env).url() + "/mcp"

    return start


@pytest.fixture(params=["stdio-auto", "stdio-legacy", "http-auto", "http-legacy", "url-auto"])
def talk(request, over_http, spawn):
    """Runs a script with the official client, on each transport and era of the protocol."""
    transport, mode = request.param.split("-")
    app = spawn("-m", "agora", "serve", APP, "--port", 0).url() if transport == "url" else APP
    stdio = StdioServerParameters(command=sys.executable, args=[*COMMAND, app])
    server = over_http(app) if transport == "http" else stdio

    async def session(script, options):
        async with Client(server, mode=mode, read_timeout_seconds=40, **options) as client:
            await script(client)

    return lambda script, **options: anyio.run(session, script, options)


async def value(client, name, arguments=None, **options):
    answer = await client.call_tool(name, arguments, **options)
    assert not answer.is_error, answer.content
    return answer.structured_content


async def error(client, name, arguments=None):
    answer = await client.call_tool(name, arguments)
    assert answer.is_error
    return answer.content[0].text


def test_tasks_and_agents_are_tools(talk):
    async def script(client):
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools["add"].description == "Add two numbers."
        assert await value(client, "add", {"a": 1, "b": 2}) == {"result": 3}
        assert await value(client, "total_up_v2", {"amounts": [1, 2]}) == {"amount": 3}
        grown = await value(client, "grow", {"tree": {"name": "leaf"}})
        assert grown["result"]["children"] == [{"name": "leaf", "children": []}]
        assert await value(client, "clerk", {"prompt": "Hi."}) == {"result": "Hello."}
        assert await error(client, "refuse") == "nope: No."
        assert (await error(client, "add", {"a": "1", "b": 2})).startswith("invalid_input")
        with pytest.raises(MCPError, match="Unknown tool"):
            await client.call_tool("missing")

        assert "does not support elicitation" in await error(client, "ship")
        assert await value(client, "was_cancelled") == {"result": True}

        seen, finished = [], anyio.Event()

        async def note(done, total, message):
            seen.append((done, total))
            if done == total:
                finished.set()

        await value(client, "count", progress_callback=note)
        await finished.wait()
        assert seen == [(1, 2), (2, 2)]

        with anyio.CancelScope() as scope:

            async def give_up(*_):
                scope.cancel()

            await client.call_tool("linger", progress_callback=give_up)
        assert await value(client, "was_cancelled") == {"result": True}

    talk(script)


def test_questions_go_to_the_client(talk):
    asked, answers = [], ["yes", "sea", None, "perhaps"]

    async def elicit(context, form):
        asked.append((form.message, form.requested_schema["properties"]["answer"]["enum"]))
        if (answer := answers.pop(0)) is None:
            return types.ElicitResult(action="decline")
        return types.ElicitResult(action="accept", content={"answer": answer})

    async def script(client):
        assert await value(client, "ship") == {"result": ["yes", "sea"]}
        assert asked == [("Ship?", ["yes", "no"]), ("How?", ["air", "sea"])]
        for why in ("declined", "refused"):
            assert why in await error(client, "ship")
            assert await value(client, "was_cancelled") == {"result": True}

    talk(script, elicitation_callback=elicit)


def test_only_the_protocol_reaches_standard_output():
    done = run_agora("mcp", APP, input="")
    assert (done.returncode, done.stdout) == (0, "")
    assert "printed on import" in done.stderr


@pytest.mark.parametrize("by_url", [False, True])
def test_over_http_each_client_needs_its_own_token(over_http, spawn, sender, connect, by_url):
    serving = ("-m", "agora", "serve", APP, "--port", 0)
    app = spawn(*serving, env={"GUARDED": "1"}).url() if by_url else APP
    url = over_http(app, GUARDED="1", AGORA_TOKEN="a-token")
    server, ask = connect(url), sender.task(whoami)
    assert [ask.at(server, token=token)() for token in ("a-token", "b-token")] == ["ann", "bob"]
    for token in (None, "wrong"):
        with fails("unauthorized"):
            ask.at(server, token=token)()
    for header in ({"Origin": "http://page.example"}, {"Host": "page.example"}):
        headers = {"Authorization": "Bearer a-token", **header}
        assert requests.post(url, json={}, headers=headers).status_code == 403


def test_a_sender_gets_the_same_errors_through_mcp(sender, connect):
    command = [sys.executable, *COMMAND, APP]
    server = connect(command, env={"GUARDED": "1", "AGORA_TOKEN": "b-token"})
    assert sender.task(whoami)(target=server) == "bob"
    with fails("nope", "^No.$", agora.TaskError) as caught:
        sender.task(refuse)(target=server)
    assert caught.value.details == [1]
    with fails("conflict", "elicitation"):
        sender.task(ship)(target=server)


def test_a_receiver_without_runs_is_called_plainly(fake_peer, sender, connect):
    peer = fake_peer(lambda _: result("me"), listing(typed_document("whoami", {}, {})))
    assert sender.task(whoami)(target=connect([sys.executable, *COMMAND, peer.url])) == "me"


@pytest.mark.parametrize("options", [["--http", "--token", "t"], ["--port", "1"]])
def test_options_that_do_not_go_together(options):
    assert cli("mcp", APP, *options).exit_code == 2
