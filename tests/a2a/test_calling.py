"""Calling an agent that runs on the official a2a-sdk. Our own models here are scripted."""

import json

import pytest

import agora
from agora.testing import ScriptedModel
from tests.a2a.official_agent import PNG, official_agent
from tests.support.agents import delegate, reporting
from tests.support.processes import cli
from tests.support.runs import kinds, outcome, until

WAYS = [
    (binding, version, streaming)
    for binding in ("JSONRPC", "HTTP+JSON")
    for version in ("1.0", "0.3")
    for streaming in (True, False)
]


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0]}-{way[1]}-{'stream' if way[2] else 'poll'}")
def any_peer(request, cleanup):
    return cleanup.enter_context(official_agent(*request.param))


@pytest.fixture
def peer(cleanup):
    return cleanup.enter_context(official_agent())


def start(peer, prompt, **options):
    return agora.RemoteAgent(peer.url, "jobs").run(prompt, **options)


def test_every_kind_of_ending_and_of_part_arrives(any_peer, fake_peer):
    elsewhere = fake_peer(lambda request: (200, b""))
    assert outcome(start(any_peer, "hello").result()) == ("completed", "Hello to you.")
    assert outcome(start(any_peer, "brief").result()) == ("completed", "Done.")
    assert start(any_peer, f"parts {elsewhere.url}").result().output == [
        "A chart.",
        {"data": {"n": 1.5}},
        agora.File(PNG, "image/png"),
        agora.File(None, "application/pdf", url=elsewhere.url),
    ]
    assert elsewhere.requests == []
    failed = start(any_peer, "fail").result()
    assert (failed.status, str(failed.error)) == ("failed", "The agent failed: No ink.")
    assert str(start(any_peer, "reject").result().error) == "The agent rejected the task."


def test_an_agent_whose_code_raises_is_a_failure(any_peer):
    with pytest.raises(agora.TaskError):
        raise start(any_peer, "crash").result(20).error


def test_progress_is_events_that_come_before_the_end(any_peer):
    run = start(any_peer, "poem")
    assert until(run, "text_delta") == {"text": "Roses "}
    assert run.status == "running"
    any_peer.released.set()
    assert run.result().output == "Roses are red."
    events = list(run.events())
    assert [event.sequence for event in events] == [1, 2, 3, 4, 5]
    assert [event.data for event in events if event.kind == "status"] == [{"text": "Thinking."}]
    assert [e.data["text"] for e in events if e.kind == "text_delta"] == ["Roses ", "are red."]


def test_each_question_is_asked_once_and_takes_any_text(any_peer):
    run = start(any_peer, "ask")
    answers = iter(["again", "Oslo"])
    asked = []
    for event in run.events():
        if event.kind == "approval_requested":
            asked.append(event.data["id"])
            assert (event.data["prompt"], event.data["options"]) == ("Which city?", [])
            if len(asked) == 2:
                with pytest.raises(agora.AgoraError) as stale:
                    run.controller().answer(asked[0], "Bergen")
                assert stale.value.code == "conflict"
            run.controller().answer(asked[-1], next(answers))
    assert (len(asked), run.result().output) == (2, "You said Oslo")
    assert len(any_peer.messages) == 3


def test_a_cancel_reaches_it(any_peer):
    run = start(any_peer, "wait")
    run.controller().cancel()
    assert outcome(run.result()) == ("cancelled", "cancelled")
    assert any_peer.cancelled.wait(10)
    run.controller().cancel()


def test_another_handle_can_take_a_task_up(any_peer, sender):
    run = sender.attach(any_peer.url, start(any_peer, "poem").id)
    assert until(run, "text_delta") == {"text": "Roses "}
    any_peer.released.set()
    assert run.result().output == "Roses are red."
    with pytest.raises(agora.AgoraError) as missing:
        sender.attach(any_peer.url, "nothing")
    assert not missing.value.retryable


def test_a_conversation_is_one_context_in_which_a_question_is_a_reply(any_peer, sender):
    with sender.conversation(any_peer.url) as talk:
        assert talk("ask") == "Which city?"
        assert talk("Oslo") == "You said Oslo"
        assert talk(["this", {"n": 1.5}, agora.File(PNG, "image/png")]) == "You said this"
        assert talk("ask") == "Which city?"
    assert any_peer.cancelled.wait(10)
    assert len({message.context_id for message in any_peer.messages}) == 1
    _, data, image = any_peer.messages[2].parts
    assert (dict(data.data.struct_value), image.raw) == ({"n": 1.5}, PNG)


def test_a_session_is_a_context(peer):
    session = start(peer, "one").result().session_id
    start(peer, "two", session_id=session).result()
    assert [message.context_id for message in peer.messages] == [session, session]


def test_a_timeout_cancels_the_task(peer):
    assert outcome(start(peer, "wait", timeout=1).result()) == ("timed_out", "timed_out")
    assert peer.cancelled.wait(10)


def test_an_agent_that_needs_a_sign_in_cannot_be_sent_a_password(peer):
    run = start(peer, "login")
    question = until(run, "approval_requested")
    with pytest.raises(agora.AgoraError, match="Answer with continue"):
        run.controller().answer(question["id"], "hunter2")
    run.controller().answer(question["id"], "continue")
    assert run.result().output == "You said continue"


def test_what_a2a_cannot_do_is_refused(peer):
    with pytest.raises(agora.AgoraError, match="no idempotency keys"):
        start(peer, "one", idempotency_key="k")
    assert peer.messages == []
    with pytest.raises(agora.AgoraError, match="no way to steer"):
        start(peer, "wait").controller().steer("Hurry.")


def seats_left(flight: int) -> int:
    """Count the free seats."""


def test_a_typed_stub_reaches_it_by_language_and_checks_the_result(peer):
    readings = [
        {"quote": "41 free seats", "answered": True, "result": "plenty"},
        {"quote": "41 free seats", "answered": True, "result": 41},
    ]
    sender = agora.Sender(model=ScriptedModel(extraction=readings), store=":memory:")
    assert sender.task(seats_left).at(peer.url)(12) == 41
    assert [message.parts[0].text for message in peer.messages] == [
        "Count the free seats.\nflight: 12"
    ]


def test_a_typed_stub_is_not_given_a_question_as_its_result(peer):
    sender = agora.Sender(model=ScriptedModel(), store=":memory:")
    with pytest.raises(agora.TaskError, match="asked a question.*Which city"):
        sender.task(description="ask for it")(seats_left).at(peer.url)(12)
    assert peer.cancelled.wait(10)


def test_a_typed_stub_with_no_model_is_told_why_it_needs_one(peer, sender):
    with pytest.raises(agora.AgoraError, match="It is an A2A agent") as refusal:
        sender.task(seats_left).at(peer.url)(12)
    assert (refusal.value.code, peer.messages) == ("no_matching_task", [])


def test_as_a_teammate_its_question_and_its_cancel_go_through_the_lead(peer):
    model = reporting(lambda prompt: [delegate("jobs", prompt)])
    lead = agora.Agent("lead", model=model, team=[agora.RemoteAgent(peer.url, "jobs")])
    run = lead.run("ask")
    run.controller().answer(until(run, "approval_requested")["id"], "Oslo")
    assert json.loads(run.result().output) == ["You said Oslo"]
    assert {"child_started", "child_ended"} <= set(kinds(run))
    assert "jobs: Does odd jobs. Poems: Writes them." in model.requests[0].tools[0].description

    run = lead.run("wait")
    until(run, "child_started")
    run.controller().cancel()
    assert run.result().status == "cancelled"
    assert peer.cancelled.wait(10)


def test_a_parent_that_suspends_sends_each_message_once(peer, store, cleanup):
    receiver = agora.Receiver(store=store)
    cleanup.callback(receiver.shutdown, timeout=0)
    jobs = agora.RemoteAgent(peer.url, "jobs")

    @agora.Sender(target=receiver).task
    @receiver(durable=True, suspend=True)
    def errand(ctx: agora.Context) -> str:
        greeting = jobs.run("hello").result().output
        ctx.sleep(0.3)
        return f"{greeting} {jobs.run('ask').result().output}"

    run = errand.start()
    run.controller().answer(until(run, "approval_requested")["id"], "Oslo")
    assert outcome(run.result()) == ("completed", "Hello to you. You said Oslo")
    assert [message.parts[0].text for message in peer.messages] == ["hello", "ask", "Oslo"]


def test_as_a_tool_it_has_its_own_token_and_its_images_are_seen(peer):
    model = ScriptedModel(agora.ToolCall("Odd_jobs", {"prompt": "parts none"}), "Seen.")
    with agora.a2a.RemoteServer(peer.url, token="secret") as jobs:
        agent = agora.Agent("viewer", model=model, tools=jobs.tools(), vision=True)
        assert agent.run("Look.").result().output == "Seen."
    assert {request["authorization"] for request in peer.requests} == {"Bearer secret"}
    shown = model.requests[1].messages[-1]["content"][-1]["image_url"]["url"]
    assert shown == "data:image/png;base64,iVBORw0KGgr7/w=="


def test_the_command_line_inspects_it_and_chats_with_it(peer):
    assert "Odd jobs(prompt: string)" in cli("inspect", peer.url).stdout
    done = cli("chat", peer.url, input="ask\nOslo\nagain?\n")
    assert done.stdout.splitlines() == ["You said Oslo", "You said again?"]
    assert len({message.context_id for message in peer.messages}) == 1
