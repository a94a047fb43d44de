"""The two models are scripted, so this proves the plumbing. All else is real."""

import json
from pathlib import Path

import agora
from agora.testing import ScriptedModel
from examples.book_club.team import make_receiver
from tests.support.processes import Process, run_python

HERE = Path(__file__).parent


def last_result(request):
    return json.loads(request.messages[-1]["content"])


def test_the_official_client_drives_the_team(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    host = ScriptedModel(
        agora.ToolCall("task", {"agent": "critic", "prompt": "Is it good?"}),
        lambda request: agora.ToolCall(
            "task", {"agent": "librarian", "prompt": last_result(request)}
        ),
        last_result,
    )
    librarian = ScriptedModel(
        agora.ToolCall("borrowBook", {"bookId": 2, "member": "Ann", "startsOn": "2027-01-04"}),
        lambda request: f"It is due on {last_result(request)['dueOn']}.",
    )
    with (
        Process(HERE.parent / "library/service.py", 0) as library,
        Process(HERE / "critic.py", 0) as critic,
    ):
        receiver = make_receiver(host, librarian, library.url(), critic.url())
        with agora.ReceiverServer(receiver).start(port=0) as server:
            answers = "Persuasion\napprove\n"
            done = run_python(HERE / "client.py", "Choose a book.", server.url, input=answers)
        receiver.shutdown()

    assert done.stdout.splitlines() == [
        "Which book?",
        'May librarian call borrowBook with {"bookId":2,"member":"Ann","startsOn":"2027-01-04"}?',
        "Answer with one of: approve, deny",
        "It is due on 2027-01-25.",
    ], done.stderr
    assert "critic: Gives an opinion of a book" in host.requests[0].tools[0].description
    assert librarian.requests[0].messages[-1]["content"].startswith("Persuasion is short")
