"""Cards and replies that the official SDK does not produce."""

import json
import threading

import pytest

import agora
from tests.support.processes import Served
from tests.support.runs import outcome, until

CARD = "/.well-known/agent-card.json"
SSE = {"Content-Type": "text/event-stream"}


def card(url="/", binding="JSONRPC", version="1.0", streaming=False, **more):
    interface = {"url": url, "protocolBinding": binding, "protocolVersion": version, **more}
    return {
        "name": "Odd",
        "capabilities": {"streaming": streaming},
        "supportedInterfaces": [interface],
    }


def task(state, **more):
    return {"id": "t1", "contextId": "c1", "status": {"state": f"TASK_STATE_{state}"}, **more}


def rpc(result):
    return 200, {"jsonrpc": "2.0", "id": 1, "result": result}


def stream(*results):
    return 200, b"".join(b"data: %b\n\n" % json.dumps(rpc(r)[1]).encode() for r in results), SSE


HELLO = rpc({"message": {"messageId": "m", "role": "ROLE_AGENT", "parts": [{"text": "Hi."}]}})
DONE = task("COMPLETED", artifacts=[{"artifactId": "a", "parts": [{"text": "All of it."}]}])


@pytest.fixture
def agent(fake_peer):
    """An agent with that card, which gives these replies in turn. `sent` has what it was sent."""

    def start(published, *replies, at=CARD):
        queue = list(replies)

        def answer(request):
            if request.method == "GET" and "/tasks/" not in request.path:
                return (200, published) if request.path == at else (404, b"")
            peer.sent.append(request)
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            return reply(request) if callable(reply) else reply

        peer = fake_peer(answer)
        peer.sent = []
        return peer

    return start


def test_a_card_chooses_the_path_and_never_the_origin(agent, fake_peer):
    elsewhere = fake_peer(lambda request: HELLO)
    peer = agent(card(f"{elsewhere.url}/rpc", tenant="acme"), HELLO)
    assert agora.Sender(token="secret").conversation(peer.url)("Hello") == "Hi."
    (post,) = peer.sent
    assert (post.path, post.headers["Authorization"]) == ("/rpc", "Bearer secret")
    assert (post.headers["A2A-Version"], post.json["params"]["tenant"]) == ("1.0", "acme")
    assert elsewhere.requests == []


def test_a_redirect_is_not_followed(agent, fake_peer, sender):
    elsewhere = fake_peer(lambda request: HELLO)
    peer = agent(card(), (307, b"", {"Location": elsewhere.url}))
    with pytest.raises(agora.AgoraError, match="redirect is not followed"):
        sender.conversation(peer.url)("Hello")
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("typed", "at"),
    [("/jobs", f"/jobs{CARD}"), ("/jobs", CARD), ("/jobs/card.json", "/jobs/card.json")],
)
def test_the_url_may_be_the_agents_its_endpoints_or_its_cards(agent, sender, typed, at):
    peer = agent(card("/jobs"), HELLO, at=at)
    assert sender.conversation(peer.url + typed)("Hello") == "Hi."


def test_the_card_at_the_root_is_not_taken_for_that_of_another_path(agent):
    peer = agent(card("/billing"), HELLO)
    with pytest.raises(agora.AgoraError, match="No A2A agent card") as missing:
        agora.RemoteAgent(agora.a2a.RemoteServer(f"{peer.url}/jobs"), "jobs").run("Hello")
    assert (missing.value.code, peer.sent) == ("not_found", [])


def test_a_card_of_version_0_3_is_read(agent, sender):
    old = {"name": "Old", "capabilities": {}, "url": "/", "protocolVersion": "0.3.0"}
    peer = agent(old, rpc({"kind": "message", "parts": [{"kind": "text", "text": "Hi."}]}))
    assert sender.conversation(peer.url)("Hello") == "Hi."
    assert peer.sent[0].json["method"] == "message/send"


def test_an_agent_with_only_grpc_is_a_clear_error(agent, sender):
    peer = agent(card("127.0.0.1:50051", "GRPC"), HELLO)
    for attempt in (sender.conversation(peer.url), agora.RemoteAgent(peer.url, "odd").run):
        with pytest.raises(agora.AgoraError, match="offers only GRPC 1.0") as refusal:
            attempt("Hello")
        assert refusal.value.code == "unsupported_protocol"


@pytest.mark.parametrize(
    ("streaming", "reply"),
    [
        (False, None),
        (True, None),
        (True, stream()),
        (False, (504, b"")),
        (False, (200, b"<html>")),
        (False, rpc({"task": task("PUZZLED")})),
        (False, rpc({"task": task("COMPLETED", artifacts=[{"artifactId": "a", "parts": [{}]}])})),
    ],
)
def test_a_send_whose_reply_is_lost_is_not_repeated(agent, streaming, reply):
    peer = agent(card(streaming=streaming), reply)
    with pytest.raises(agora.OutcomeUnknownError):
        agora.RemoteAgent(peer.url, "odd").run("Pay.")
    assert len(peer.sent) == 1


def test_a_stream_that_breaks_is_not_taken_for_the_whole_result(agent):
    piece = {"taskId": "t1", "artifact": {"artifactId": "a", "parts": [{"text": "All "}]}}
    broken = stream({"task": task("WORKING")}, {"artifactUpdate": piece})
    peer = agent(card(streaming=True), broken, None, rpc(DONE))
    assert agora.RemoteAgent(peer.url, "odd").run("Go.").result().output == "All of it."
    methods = [post.json["method"] for post in peer.sent]
    assert methods == ["SendStreamingMessage", "GetTask", "GetTask"]


def test_a_stream_over_the_limit_gives_way_to_polling(agent):
    status = {"state": "TASK_STATE_WORKING", "message": {"parts": [{"text": "x" * 400}]}}
    endless = stream(*[{"statusUpdate": {"taskId": "t1", "status": status}}] * 50)
    peer = agent(card(streaming=True), endless, rpc(task("WORKING")), rpc(DONE))
    sender = agora.Sender(limits=agora.Limits(max_reply_bytes=2000))
    run = agora.RemoteAgent(peer.url, "odd", sender=sender).run("Go.")
    assert run.result().output == "All of it."
    assert "SubscribeToTask" not in [post.json["method"] for post in peer.sent]


def test_a_tasks_id_stays_one_segment_of_a_path(agent):
    started = (200, {"task": {**task("WORKING"), "id": "../admin?x"}})
    peer = agent(card("/rest", "HTTP+JSON"), started, (200, DONE))
    agora.RemoteAgent(peer.url, "odd").run("Go.").result()
    assert peer.sent[1].path == "/rest/tasks/%2E%2E%2Fadmin%3Fx"


def test_a_rejected_token_is_renewed_once(agent):
    def guarded(request):
        return HELLO if request.headers["Authorization"] == "Bearer new" else (401, b"")

    peer = agent(card(), guarded)
    sender = agora.Sender(token=iter(["old", "new"]).__next__)
    assert sender.conversation(peer.url)("Hello") == "Hi."


def status(state, text):
    message = {"messageId": "q", "role": "ROLE_AGENT", "parts": [{"text": text}]}
    return {"state": f"TASK_STATE_{state}", "message": message}


def fault(code):
    return 200, {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": "Sorry."}}


def sends_to(peer):
    return [each for each in peer.sent if each.json["method"].startswith("Send")]


ASKING = task("INPUT_REQUIRED", status=status("INPUT_REQUIRED", "Pay?"))


def by_method(**replies):
    """Answers each method with its replies in turn. The last repeats."""

    def answer(request):
        queue = replies[request.json["method"]]
        return queue.pop(0) if len(queue) > 1 else queue[0]

    return answer


@pytest.mark.parametrize("reply", [None, fault(429)])
def test_an_answer_that_may_have_arrived_is_not_sent_again(agent, reply):
    peer = agent(
        card(), by_method(SendMessage=[rpc({"task": ASKING}), reply], GetTask=[rpc(ASKING)])
    )
    run = agora.RemoteAgent(peer.url, "odd").run("Go.")
    question = until(run, "approval_requested")
    for _ in range(2):
        with pytest.raises((agora.OutcomeUnknownError, agora.TaskError)):
            run.controller().answer(question["id"], "yes", control_id="once")
    assert len(sends_to(peer)) == 2


def test_a_parent_that_suspends_does_not_answer_again_while_the_agent_still_seems_to_ask(agent):
    def get(request):
        if len(sends_to(peer)) == 2:
            looks.append(request)
        return rpc(DONE if len(looks) > 4 else ASKING)

    looks = []
    peer = agent(
        card(), lambda r: get(r) if r.json["method"] == "GetTask" else rpc({"task": ASKING})
    )
    receiver = agora.Receiver(store=":memory:")

    @agora.Sender(target=receiver).task
    @receiver(durable=True, suspend=True)
    def errand() -> str:
        return agora.RemoteAgent(peer.url, "odd").run("Go.").result().output

    run = errand.start()
    run.controller().answer(until(run, "approval_requested")["id"], "yes")
    assert (run.result().output, len(sends_to(peer))) == ("All of it.", 2)


def test_a_question_that_is_asked_again_in_the_same_message_is_a_new_one(agent):
    again = stream({"statusUpdate": {"taskId": "t1", "status": ASKING["status"]}})
    replies = by_method(SendStreamingMessage=[again], GetTask=[rpc(ASKING)])
    run = agora.RemoteAgent(agent(card(streaming=True), replies).url, "odd").run("Go.")
    questions = (event.data["id"] for event in run.events() if event.kind == "approval_requested")
    first = next(questions)
    run.controller().answer(first, "what?")
    assert next(questions) != first


def test_a_subscription_that_missed_a_part_is_not_taken_for_the_whole_result(agent):
    piece = {"taskId": "t1", "artifact": {"artifactId": "a", "parts": [{"text": "it."}]}}
    end = {"taskId": "t1", "status": DONE["status"]}
    replies = by_method(
        SendStreamingMessage=[stream({"task": task("WORKING")})],
        GetTask=[rpc(task("WORKING")), rpc(DONE)],
        SubscribeToTask=[stream({"artifactUpdate": piece}, {"statusUpdate": end})],
    )
    run = agora.RemoteAgent(agent(card(streaming=True), replies).url, "odd").run("Go.")
    assert run.result().output == "All of it."


def test_a_fault_of_a_stream_or_of_a_poll_is_not_the_tasks(agent):
    code, body, headers = stream({"task": task("WORKING")})
    broken = (code, body + b"data: %b\n\n" % json.dumps(fault(-32603)[1]).encode(), headers)
    peer = agent(card(streaming=True), broken, (500, b""), rpc(task("WORKING")), rpc(DONE))
    assert agora.RemoteAgent(peer.url, "odd").run("Go.").result().output == "All of it."


def test_a_task_that_the_agent_has_forgotten_has_an_unknown_outcome(agent):
    peer = agent(card(), rpc({"task": task("WORKING")}), fault(-32001))
    result = agora.RemoteAgent(peer.url, "odd").run("Go.").result()
    assert isinstance(result.error, agora.OutcomeUnknownError)


def test_a_poll_that_hangs_does_not_outlast_the_wait(agent, cleanup):
    released = threading.Event()
    peer = agent(card(), rpc({"task": task("WORKING")}), lambda _: released.wait(20) and None)
    cleanup.callback(released.set)
    with pytest.raises(agora.OutcomeUnknownError, match="has not ended within the timeout"):
        agora.RemoteAgent(peer.url, "odd").run("Go.").result(timeout=0.3)
    assert len(peer.sent) == 2


def test_a_note_of_progress_is_no_output(agent):
    working = task("WORKING", status=status("WORKING", "Thinking."))
    peer = agent(card(), rpc({"task": working}), rpc(task("COMPLETED")))
    assert outcome(agora.RemoteAgent(peer.url, "odd").run("Go.").result()) == ("completed", None)


PARENT = """
import agora
receiver = agora.Receiver()

@receiver(durable=True)
def errand(url: str) -> str:
    return agora.RemoteAgent(url, "odd").run("Pay.").result().output
"""


def test_a_parent_that_is_killed_while_it_sends_does_not_send_again(agent, spawn, sender, tmp_path):
    arrived = threading.Event()
    killed = threading.Event()

    def hang(request):
        arrived.set()
        killed.wait(60)

    def errand(url: str) -> str: ...

    peer = agent(card(), hang)
    (tmp_path / "parent.py").write_text(PARENT)
    server = Served(spawn, "parent.py:receiver", str(tmp_path / "runs.db"))
    run = sender.task(errand).at(server.url).start(peer.url)
    assert arrived.wait(60)
    server.restart()
    killed.set()
    assert outcome(run.result()) == ("failed", "outcome_unknown")
    assert len(peer.sent) == 1
