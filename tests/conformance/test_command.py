"""`agora check` as a user runs it: exit codes, and the three forms of report."""

import json
import shlex
import socket
import sys
from xml.etree import ElementTree

import pytest
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.utils import redirect

import agora
from examples.conformance.receiver import make_receiver
from tests.conformance.tampering import CALLERS, TOKEN, UNSUPPORTED, answer, on_reply, refusal
from tests.support import ROOT
from tests.support.processes import cli
from tests.support.wsgi import serve_wsgi

PYTHON = shlex.quote(sys.executable)
SOME = ["--only", "EX-8", "--only", "EX-14", "--only", "conv-7", "--only", "NEG"]


def rude(sent, ask):
    """Fails EX-8 and EX-14, echoes the token, and tries to drive the terminal."""
    if sent.headers.get("Content-Type", "application/json") != "application/json":
        return answer(UNSUPPORTED)
    reply = ask(sent)
    if reply.data != UNSUPPORTED:
        return reply
    said = sent.headers["Authorization"]
    reply = reply.but(error=f"\x1b[2J\x00 {said} {'x' * 600}{said * 20}").header("X-Seen", said)
    reply.raw = reply.content.replace(b"/", b"\\/")
    return reply


@pytest.fixture
def check_rude(serve_faulty):
    url = serve_faulty(rude, auth=CALLERS)
    return lambda *options: cli("check", url, "--token", TOKEN, *SOME, *options)


def test_a_conformant_receiver_exits_with_0(serve):
    done = cli("check", serve(make_receiver()))
    assert done.exit_code == 0, done.output
    assert done.stdout.splitlines()[-1].startswith("Conformant: ")
    assert "absent       AUTH-2 AUTH-3 AUTH-5" in done.stdout


def test_a_failed_should_is_a_warning_and_exits_with_0(serve_faulty):
    url = serve_faulty(on_reply(lambda reply: reply.status == 415, lambda _: answer(UNSUPPORTED)))
    done = cli("check", url, "--only", "EX-14")
    assert done.exit_code == 0
    assert "WARNING EX-14 (SHOULD)" in done.stdout
    assert "/status should be 415, not 200" in done.stdout


def test_a_failed_must_exits_with_1_and_shows_the_exchange(check_rude):
    done = check_rude()
    assert done.exit_code == 1
    for line in ("FAILED EX-8 (MUST)", "> POST /", "> Authorization: Bearer [token]", "< 200"):
        assert line in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Not conformant in EX-8 ")


def test_json_has_each_requirement_with_its_cases(check_rude):
    report = json.loads(check_rude("--json").stdout)
    assert report["conformant"] is False
    assert [(r["id"], r["level"], r["verdict"]) for r in report["requirements"]] == [
        ("EX-8", "MUST", "failed"),
        ("EX-14", "SHOULD", "warning"),
        ("CONV-7", "MUST", "passed"),
        ("NEG-1", "MUST", "skipped"),
        ("NEG-2", "MUST", "unobservable"),
        ("NEG-4", "SHOULD", "unobservable"),
    ]
    assert report["requirements"][0]["cases"][0]["exchange"][0] == "> POST /"


def test_junit_has_a_test_for_each_requirement(check_rude):
    assert check_rude("--junit", "reports/agora.xml").exit_code == 1
    suite = ElementTree.parse("reports/agora.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "skipped")] == ["6", "1", "3"]
    assert {test.get("name"): [child.tag for child in test] for test in suite} == {
        "EX-8": ["failure"],
        "EX-14": ["system-out"],
        "CONV-7": [],
        **{name: ["skipped"] for name in ("NEG-1", "NEG-2", "NEG-4")},
    }
    assert "> POST /" in suite.find("testcase/failure").text


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_no_report_has_the_token_or_a_control_character(check_rude, tmp_path, form):
    printed = check_rude("--junit", "agora.xml", *form).output
    for text in (printed, (tmp_path / "agora.xml").read_text()):
        assert "[token]" in text
        assert "first" not in text and "secret" not in text
        assert text.replace("\n", "").isprintable()


def test_a_redirect_to_the_slash_is_followed_and_is_only_a_warning(cleanup):
    app = DispatcherMiddleware(NotFound(), {"/agora": agora.ReceiverServer(make_receiver()).app})

    def as_fastapi_mounts(environ, start):
        return (redirect("/agora/", 307) if environ["PATH_INFO"] == "/agora" else app)(
            environ, start
        )

    url = f"{serve_wsgi(as_fastapi_mounts, cleanup)}/agora"
    report = json.loads(cli("check", url, "--only", "EX", "--json").stdout)
    faults = {
        r["id"]: r["verdict"]
        for r in report["requirements"]
        if r["verdict"] in ("failed", "warning")
    }
    assert (report["conformant"], faults) == (True, {"EX-12": "warning"})


def test_a_wrong_base_url_exits_with_2_and_a_hint(url, fake_peer):
    moved = fake_peer(lambda request: (308, b"", {"Location": url}))
    for wrong, said in {
        f"{url}/api": "HTTP 404",
        f"{url}/wellknown": "405",
        moved.url: url,
    }.items():
        done = cli("check", wrong)
        assert (done.exit_code, said in done.stderr, "base URL" in done.stderr) == (2, True, True)


def test_a_check_in_which_no_case_applies_is_not_a_pass(url):
    done = cli("check", url, "--only", "CONV")
    assert done.exit_code == 2
    assert done.stdout.splitlines()[-1].startswith("Nothing was checked in CONV: ")
    assert json.loads(cli("check", url, "--only", "CONV", "--json").stdout)["conformant"] is False


def test_a_receiver_that_is_down_exits_with_2():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = cli("check", f"http://127.0.0.1:{deaf.getsockname()[1]}", "--json")
    assert done.exit_code == 2
    assert json.loads(done.stdout)["error"]["code"] == "could_not_run"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "check --token"),
        (["--token", TOKEN, "--other-token", "mistaken"], "check --other-token"),
        (["--token", "two\nlines"], "ASCII text on one line"),
        (["--token", TOKEN, "--only", "EX-1"], "No requirement of a receiver"),
        (["--token", TOKEN, "--only", "EX-8", "--junit", f"{__file__}/a.xml"], "Cannot write"),
        (["--sender", "true"], "not both"),
    ],
)
def test_a_wrong_option_exits_with_2(serve, options, said):
    done = cli("check", serve(make_receiver(auth=CALLERS)), *options)
    assert done.exit_code == 2
    assert said in done.stderr


def test_a_receiver_that_stays_busy_exits_with_2(serve_faulty):
    busy = refusal(429, "overloaded").header("Retry-After", "3600")
    done = cli("check", serve_faulty(lambda sent, ask: busy))
    assert done.exit_code == 2
    assert "too busy" in done.stderr


def test_a_receiver_that_falls_silent_fails_and_the_rest_is_skipped(fake_peer):
    replies = iter([(200, UNSUPPORTED)])
    peer = fake_peer(lambda request: next(replies, None))
    done = cli("check", peer.url)
    assert done.exit_code == 1
    assert "(no reply: " in done.stdout and "has stopped answering" in done.stdout
    assert len(peer.requests) == 4


def test_a_senders_failure_shows_its_requests_and_output():
    script = shlex.quote(str(ROOT / "tests/conformance/broken_sender.py"))
    done = cli("check", "--sender", f"{PYTHON} {script} 'checks no result'", "--only", "TASK-14")
    assert done.exit_code == 1
    assert "> GET /agora/wellknown" in done.stdout
    assert 'stdout: {"result": "three"}' in done.stdout


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("./no-such-program", "cannot be started"),
        ("'unclosed", "cannot be read"),
        ("", "is empty"),
        (f"{PYTHON} -IS -c 'import nothing_at_all'", "No module named"),
    ],
)
def test_a_command_that_does_not_work_exits_with_2(command, said):
    done = cli("check", "--sender", command)
    assert done.exit_code == 2
    assert said in done.stderr


def test_a_command_that_hangs_is_stopped():
    command = f"{PYTHON} -IS -c 'import threading; threading.Event().wait()'"
    done = cli("check", "--sender", command, "--timeout", "0.2")
    assert done.exit_code == 2
    assert "sent no request" in done.stderr
