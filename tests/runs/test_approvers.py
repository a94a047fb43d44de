"""Questions that someone other than the run's owner must answer."""

import json

import pytest
import requests

import agora
from agora.testing import ScriptedModel
from tests.runs.long_waits import with_and_without_suspension
from tests.support import fails
from tests.support.processes import cli
from tests.support.runs import until

CALLERS = {name: name for name in ("ann", "maria", "omar")}


def refund(secret: str, ctx: agora.Context) -> str:
    return ctx.ask("Refund?", ["yes", "no"], approvers=["maria"])


@pytest.fixture
def receiver():
    return agora.Receiver(auth=CALLERS, store=":memory:")


@with_and_without_suspension
def test_only_an_approver_answers_and_the_record_says_who(service, suspend):
    app = service(refund, suspend=suspend)
    app.start("hush")
    app.restart()
    assert app.questions("ann") == app.questions("omar") == []
    (question,) = app.questions("maria")
    assert (question.prompt, question.options, question.expires) == ("Refund?", ["yes", "no"], None)
    with fails("forbidden", "maria"):
        app.run.controller().answer(question.id, "yes")
    with fails("invalid_input"):
        question.answer("maybe")
    question.answer("no")
    with fails("conflict"):
        question.answer("yes")
    assert app.run.result(30).output == "no"
    assert until(app.run, "approval_resolved") == {"id": question.id, "option": "no", "by": "maria"}
    assert app.questions("maria") == []


def test_an_approver_sees_the_question_and_can_do_no_more(receiver, url, sender):
    run = sender.task(receiver(refund)).at(url, token="ann").start("hush")
    question = until(run, "approval_requested")

    def send(caller, path, control=None):
        method = "GET" if control is None else "POST"
        headers = {"Authorization": f"Bearer {caller}"}
        return requests.request(method, url + path, json=control, headers=headers)

    controls = f"/runs/{run.id}/controls"
    answer = {"id": "c", "kind": "answer", "request": question["id"], "option": "yes"}
    assert send("maria", "/questions").json()["body"] == {
        "questions": [{**question, "run": run.id}]
    }
    refused = [
        send("maria", f"/runs/{run.id}"),
        send("maria", f"/runs/{run.id}/events"),
        send("maria", controls, {"id": "c", "kind": "cancel"}),
        send("maria", controls, {"id": "c", "kind": "steer", "text": "x"}),
        send("omar", controls, answer),
    ]
    assert [reply.status_code for reply in refused] == [404] * 5
    run.controller().steer("The owner's ids are not an approver's.", control_id="c")
    for _ in range(2):
        assert send("maria", controls, answer).json()["body"] == {"id": run.id}
    assert run.result(30).output == "yes"


@with_and_without_suspension
def test_a_parent_is_no_way_round_its_childs_approvers(receiver, sender, suspend):
    child = sender.task(receiver(refund)).at(receiver, token="ann")

    @receiver(durable=True, suspend=suspend)
    def parent() -> str:
        return child.start("hush").result().output

    run = sender.task(parent).at(receiver, token="ann").start()
    assert receiver.wait_for_idle(30)
    assert sender.questions(receiver, token="ann") == []
    (question,) = sender.questions(receiver, token="maria")
    question.answer("yes")
    assert run.result(30).output == "yes"
    assert "approval_requested" not in [event.kind for event in run.events()]


def test_the_inbox_has_ones_own_questions_and_free_text_is_an_answer(receiver, url, sender):
    @receiver
    def name(ctx: agora.Context) -> str:
        return ctx.ask("Which name?")

    run = sender.task(name).at(url, token="ann").start()
    until(run, "approval_requested")
    (question,) = sender.questions(url, token="ann")
    with fails("invalid_input", "empty"):
        question.answer("")
    question.answer("Zoë\nMüller")
    assert run.result(30).output == "Zoë\nMüller"


def test_an_agents_tool_is_approved_from_the_command_line(receiver, url):
    def pay() -> str:
        return "paid"

    model = ScriptedModel(agora.ToolCall("pay"), lambda request: request.messages[-1]["content"])
    policy = agora.ToolPolicy(ask=["pay"], approvers=["maria"])
    receiver.add(agora.Agent("clerk", model=model, tools=[pay], tool_policy=policy))
    run = agora.RemoteAgent(url, "clerk", token="ann").run("Pay.")
    until(run, "approval_requested")

    assert "(for maria)" in cli("runs", "list", url, "--token", "ann").stdout
    assert "maria" in cli("runs", "answer", url, run.id, "approve", "--token", "ann").stderr
    assert "no such run" in cli("runs", "answer", url, run.id, "approve", "--token", "omar").stderr
    assert "May clerk call pay" in cli("runs", "questions", url, "--token", "maria").stdout
    listed = json.loads(cli("runs", "questions", url, "--token", "maria", "--json").stdout)
    assert [question["run"] for question in listed["questions"]] == [run.id]
    assert cli("runs", "answer", url, run.id, "approve", "--token", "maria").exit_code == 0
    assert "paid" in run.result(30).output


def test_approvers_need_callers_with_names(sender):
    receiver = agora.Receiver(tools=[refund], store=":memory:")
    assert "auth=" in sender.task(refund).at(receiver).start("").result(30).error.message


def test_an_apps_own_route_for_questions_comes_first(receiver):
    app = agora.ReceiverServer(receiver).app
    app.get("/questions")(lambda: "ours")
    assert app.test_client().get("/questions").text == "ours"
