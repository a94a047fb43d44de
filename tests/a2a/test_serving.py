"""A receiver, as the official a2a-sdk's client sees it. The models are scripted."""

import asyncio
import json

import httpx
import pytest
import requests
from a2a import helpers, types
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.compat.v0_3 import types as old_types
from a2a.types import TaskState
from a2a.utils import errors

import agora
from agora.testing import ScriptedModel
from tests.support.agents import echoing
from tests.support.processes import Served
from tests.support.runs import Gate, until
from tests.support.wsgi import serve_wsgi

CARD = "/.well-known/agent-card.json"


class Official:
    """The official client, held to one version, for a test that is not async."""

    def __init__(self, url, version="1.0", token=None, **config):
        self._url = url
        self._version = version
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._config = config

    def __call__(self, method, request):
        async def call():
            async with httpx.AsyncClient(headers=self._headers, timeout=30) as http:
                card = await A2ACardResolver(http, self._url).get_agent_card()
                kept = [i for i in card.supported_interfaces if i.protocol_version == self._version]
                card.ClearField("supported_interfaces")
                card.supported_interfaces.extend(kept)
                client = await create_client(card, ClientConfig(httpx_client=http, **self._config))
                reply = getattr(client, method)(request)
                return [each async for each in reply] if hasattr(reply, "asend") else await reply

        return asyncio.run(call())

    def updates(self, *parts, **ids):
        made = [_part(part) for part in parts]
        message = helpers.new_message(made, role=types.Role.ROLE_USER, **ids)
        return self("send_message", types.SendMessageRequest(message=message))

    def send(self, *parts, **ids):
        return self.get(self.updates(*parts, **ids)[0].task.id)

    def get(self, task_id):
        return self("get_task", types.GetTaskRequest(id=task_id))


def _part(value):
    if isinstance(value, str):
        return helpers.new_text_part(value)
    return helpers.new_data_part(value) if isinstance(value, dict) else value


def call(skill, **arguments):
    return {"skill": skill, "arguments": arguments}


def output(task):
    assert task.status.state == TaskState.TASK_STATE_COMPLETED, task
    return helpers.get_artifact_text(task.artifacts[0])


def says(task):
    return helpers.get_message_text(task.status.message)


def post(url, method, params, **options):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return requests.post(f"{url}/a2a", json=body, **options)


def message(*parts, **more):
    return {"message": {"messageId": "m", "role": "ROLE_USER", "parts": list(parts), **more}}


@pytest.fixture
def receiver(cleanup):
    receiver = agora.Receiver(name="Shop")
    cleanup.callback(receiver.shutdown, timeout=0)
    receiver.add(agora.Agent("clerk", does="Helps.", model=echoing()))

    @receiver
    def add(a: int, b: int) -> dict[str, int]:
        """Add two numbers."""
        return {"sum": a + b}

    @receiver(durable=True)
    def refund(ctx: agora.Context) -> str:
        ctx.progress(1, 2)
        return ctx.ask("Refund?", ["yes", "no"]) + ctx.ask("Why?")

    @receiver
    def spoil() -> str:
        raise agora.TaskError("No stock.", code="no_stock", details={"left": 0})

    return receiver


@pytest.fixture(params=["1.0", "0.3"])
def version(request):
    return request.param


@pytest.fixture(params=[True, False], ids=["streaming", "blocking"])
def client(request, url, version):
    return Official(url, version, streaming=request.param)


def test_the_card_lists_the_skills_and_claims_only_what_works(url):
    card = requests.get(url + CARD).json()
    assert old_types.AgentCard.model_validate(card).url == f"{url}/a2a"
    assert (card["name"], card["description"]) == ("Shop", "Helps.")
    assert [skill["id"] for skill in card["skills"]] == ["clerk", "add", "refund", "spoil"]
    assert "add(a: integer, b: integer)" in card["skills"][1]["description"]
    assert card["capabilities"]["pushNotifications"] is False
    assert post(url, "CreateTaskPushNotificationConfig", {}).json()["error"]["code"] == -32003


def test_text_goes_to_the_agent_and_a_context_is_its_session(client):
    first = client.send("one")
    assert output(client.send("two", context_id=first.context_id)) == "one|two"
    assert output(client.send("three")) == "three"


def test_a_data_part_calls_a_task(client):
    task = client.send(call("add", a=40, b=2), context_id="mine")
    assert helpers.get_data_parts(task.artifacts[0].parts) == [{"sum": 42}]
    assert task.context_id == "mine"


def test_ask_is_input_required_and_only_an_option_answers_it(client):
    task = client.send(call("refund"))
    assert task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
    assert says(task) == "Refund?\nAnswer with one of: yes, no"
    assert says(client.send("yes, if it is cheap", task_id=task.id)) == says(task)
    assert says(client.send(" Yes", task_id=task.id)) == "Why?"
    assert output(client.send(" it broke", task_id=task.id)) == "yes it broke"


def test_a_failure_and_a_cancel(client):
    failed = client.send(call("spoil"))
    assert (failed.status.state, says(failed)) == (TaskState.TASK_STATE_FAILED, "No stock.")
    cancel = types.CancelTaskRequest(id=client.send(call("refund")).id)
    assert client("cancel_task", cancel).status.state == TaskState.TASK_STATE_CANCELED
    with pytest.raises(errors.TaskNotCancelableError):
        client("cancel_task", cancel)
    with pytest.raises(errors.TaskNotFoundError):
        client.get("nothing")


def test_a_stream_has_the_text_as_it_is_written_and_then_the_whole_output(serve, version):
    def write(request):
        request.on_text("Roses")
        return "Roses are red."

    receiver = agora.Receiver()
    receiver.add(agora.Agent("poet", model=ScriptedModel(write)))
    updates = Official(serve(receiver), version).updates("A poem")
    pieces = [each.artifact_update for each in updates if each.HasField("artifact_update")]
    assert [(helpers.get_artifact_text(p.artifact), p.append, p.last_chunk) for p in pieces] == [
        ("Roses", False, False),
        ("Roses are red.", False, True),
    ]
    assert updates[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED


def test_progress_is_a_status(url):
    updates = Official(url).updates(call("refund"))
    parts = [part for each in updates for part in each.status_update.status.message.parts]
    assert helpers.get_data_parts(parts) == [{"event": "progress", "done": 1, "total": 2}]


def test_a_subscriber_follows_a_task_through_its_questions(url):
    task = Official(url).send(call("refund"))
    with post(url, "SubscribeToTask", {"id": task.id}, stream=True) as stream:
        lines = (line for line in stream.iter_lines(1) if line.startswith(b"data:"))
        assert b"INPUT_REQUIRED" in next(lines)
        for answer in ("no", "!"):
            Official(url).send(answer, task_id=task.id)
        *_, artifact, end = (json.loads(line[5:])["result"] for line in lines)
    assert artifact["artifactUpdate"]["artifact"]["parts"] == [{"text": "no!"}]
    assert end["statusUpdate"]["status"]["state"] == "TASK_STATE_COMPLETED"


def test_a_repeated_answer_does_not_answer_the_next_question(url):
    task = Official(url).send(call("refund"))
    for _ in range(2):
        reply = post(url, "SendMessage", message({"text": "yes"}, taskId=task.id)).json()
        assert reply["result"]["task"]["status"]["message"]["parts"] == [{"text": "Why?"}]


def test_tasks_are_listed_in_pages(url):
    client = Official(url)
    ids = [client.send(word, context_id="mine").id for word in ("a", "b", "c")]
    client.send("other")
    first = client("list_tasks", types.ListTasksRequest(context_id="mine", page_size=2))
    rest = types.ListTasksRequest(context_id="mine", page_token=first.next_page_token)
    second = client("list_tasks", rest)
    assert [task.id for task in (*first.tasks, *second.tasks)] == ids[::-1]
    assert (first.total_size, second.next_page_token) == (3, "")


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("Sing", {}, -32601),
        ("SendMessage", [], -32602),
        ("SendMessage", message(), -32602),
        ("SendMessage", message({"text": 5}), -32602),
        ("SendMessage", message({"text": "x"}, contextId="\x00"), -32602),
        ("SendMessage", message({"data": call("nothing")}), -32602),
        ("SendMessage", message({"data": call("add", a="one", b=2)}), -32602),
        ("SendMessage", message({"data": call("add", a=float(2**60), b=2)}), -32602),
        ("SendMessage", message({"raw": "AA==", "mediaType": "image/png"}), -32005),
        ("SendMessage", message({"url": "file:///etc/hostname"}), -32005),
        ("SendStreamingMessage", message({"text": "x"}, taskId="nothing"), -32001),
        ("ListTasks", {"pageToken": "nothing"}, -32602),
        ("GetExtendedAgentCard", {}, -32004),
    ],
)
def test_a_bad_request_gets_its_code_and_runs_nothing(url, method, params, code):
    assert post(url, method, params).json()["error"]["code"] == code
    assert post(url, "ListTasks", {}).json()["result"]["totalSize"] == 0


def test_a_bad_envelope_or_version_gets_its_code(url):
    headers = {"Content-Type": "application/json"}
    for body, code in ((b"{", -32700), (b"[]", -32600), (b'{"id":1,"method":"GetTask"}', -32600)):
        assert requests.post(f"{url}/a2a", body, headers=headers).json()["error"]["code"] == code
    reply = post(url, "GetTask", {"id": "x"}, headers={"A2A-Version": "2.0"})
    assert reply.json()["error"]["code"] == -32009


def test_auth_hides_the_skills_and_each_callers_tasks(serve):
    receiver = agora.Receiver(auth={"ann-token": "ann", "bob-token": "bob"})
    receiver.add(agora.Agent("secret", does="Hush.", model=echoing()))
    url = serve(receiver)
    public = requests.get(url + CARD)
    assert "secret" not in public.text and "Hush" not in public.text
    assert "bearer" in old_types.AgentCard.model_validate(public.json()).security_schemes
    assert post(url, "SendMessage", message({"text": "x"})).status_code == 401

    ann = Official(url, token="ann-token")
    whole = ann("get_extended_agent_card", types.GetExtendedAgentCardRequest())
    assert [skill.id for skill in whole.skills] == ["secret"]
    task = ann.send("mine")
    bob = Official(url, token="bob-token")
    with pytest.raises(errors.TaskNotFoundError):
        bob.get(task.id)
    assert output(bob.send("yours", context_id=task.context_id)) == "yours"


def test_a_request_that_waits_counts_as_a_call(serve):
    gate = Gate()
    receiver = agora.Receiver(limits=agora.Limits(max_concurrent_calls=1))

    @receiver
    def hold(text: str) -> str:
        gate.wait()
        return text

    url = serve(receiver)
    with post(url, "SendStreamingMessage", message({"text": "x"}), stream=True) as stream:
        gate.reached()
        assert post(url, "SendMessage", message({"text": "y"})).status_code == 503
        gate.open()
        assert "TASK_STATE_COMPLETED" in stream.text


def test_it_can_be_turned_off_and_gives_way_to_the_owners_route(receiver, serve, cleanup):
    assert requests.get(serve(receiver, a2a=False) + CARD).status_code == 404
    server = agora.ReceiverServer(receiver)
    server.app.post("/a2a")(lambda: "mine")
    assert requests.post(cleanup.enter_context(server.start(port=0)).url + "/a2a").text == "mine"


APP = """
import agora
receiver = agora.Receiver()

@receiver(durable=True)
def order(item: str, ctx: agora.Context) -> str:
    return ctx.ask("How many?") + " " + item
"""


def test_a_task_survives_a_kill(spawn, store, tmp_path):
    (tmp_path / "shop.py").write_text(APP)
    server = Served(spawn, "shop.py:receiver", store)
    task = Official(server.url).send("pens")
    server.restart()
    assert output(Official(server.url).send("3", task_id=task.id)) == "3 pens"


def test_our_own_client_names_the_skill_and_keeps_the_error_and_the_images(receiver, url):
    model = ScriptedModel("A dot.")
    receiver.add(agora.Agent("viewer", model=model, vision=True))
    shop = agora.a2a.RemoteServer(url)
    run = agora.RemoteAgent(shop, "viewer").run("What?", images=[agora.File(b"x", "image/png")])
    assert run.result().output == "A dot."
    assert model.requests[0].messages[0]["content"][1]["image_url"]["url"].endswith(",eA==")

    with pytest.raises(agora.TaskError) as failure:
        agora.Sender().conversation(shop)(call("spoil"))
    assert (failure.value.code, failure.value.details) == ("no_stock", {"left": 0})
    # A prompt for a named agent is only a prompt, whatever it looks like.
    prompt = json.dumps(call("spoil"))
    assert agora.RemoteAgent(shop, "clerk").run(prompt).result().output == prompt
    with pytest.raises(agora.AgoraError, match="There is no skill 'nobody'"):
        agora.RemoteAgent(shop, "nobody").run("Hello")


def test_our_own_client_knows_the_options(url):
    talk = agora.RemoteAgent(agora.a2a.RemoteServer(url), "Shop")
    question = until(talk.run(json.dumps(call("refund"))), "approval_requested")
    assert question["options"] == ["yes", "no"]


def test_a_page_of_outputs_keeps_to_the_limit_on_a_reply(serve):
    receiver = agora.Receiver(limits=agora.Limits(max_reply_bytes=20_000))
    receiver.task(task_id="long", input_schema={"type": "object"})(lambda: "x" * 8000)
    client = Official(serve(receiver))
    for _ in range(3):
        client.send(call("long"))
    page = client("list_tasks", types.ListTasksRequest(include_artifacts=True))
    assert (len(page.tasks), page.next_page_token) == (2, page.tasks[1].id)


def test_a_receiver_behind_a_proxy_that_strips_a_prefix_is_still_a_receiver(receiver, cleanup):
    app = agora.ReceiverServer(receiver).app

    def proxy(environ, reply):
        assert environ["PATH_INFO"].startswith("/api")
        return app(
            {**environ, "PATH_INFO": environ["PATH_INFO"].removeprefix("/api") or "/"}, reply
        )

    assert agora.Sender().conversation(f"{serve_wsgi(proxy, cleanup)}/api")("one") == "one"
