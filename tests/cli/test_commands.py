import json
import os
import pty
import subprocess
import sys
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

import agora
from tests.support import ROOT
from tests.support.fake_peer import listing, result, typed_document
from tests.support.processes import cli, free_port, run_agora


def show(
    text: str = "",
    count: int = 0,
    price: Decimal = Decimal(0),
    on: bool = False,
    day: date | None = None,
    tags: list[str] | None = None,
) -> list[str]:
    """Show what arrived.

    And nothing else.
    """
    return [repr(value) for value in (text, count, price, on, day, tags)]


def refuse() -> str:
    raise agora.TaskError("No.", code="nope")


@pytest.fixture
def receiver():
    return agora.Receiver(tools=[show, refuse])


def test_values_are_read_by_the_schema(url):
    pairs = ["text=007", "count=7", "price=9.50", "on=true", "day=2030-01-31", 'tags=["a=b"]']
    assert json.loads(cli("call", url, "show", *pairs).stdout) == show(
        "007", 7, Decimal("9.50"), True, date(2030, 1, 31), ["a=b"]
    )


@pytest.mark.parametrize("text", ["5", "true", "null", '"quoted"', "[1]", "", "a=b"])
def test_a_text_field_takes_its_value_as_typed(url, text):
    assert json.loads(cli("call", url, "show", f"text={text}").stdout)[0] == repr(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_arguments_come_from_a_file_or_stdin_and_pairs_override_them(url, encoding):
    content = '{"text": "é",\r\n "count": 1}'.encode(encoding)
    Path("in.json").write_bytes(content)
    for source in ("in.json", "-"):
        done = cli("call", url, "show", "count=2", "--input", source, "--json", input=content)
        assert json.loads(done.stdout) == {"result": show("é", 2)}


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["refuse"], 1, "Error (nope): No."),
        (["show", "count=many"], 2, "count: write it as JSON (integer)"),
        (["show", "cuont=1"], 2, "cuont"),
        (["show", "count"], 2, "NAME=VALUE"),
        (["show", "on=true", "on=false"], 2, "twice"),
        (["shwo"], 2, "show(text?: string"),
        (["refus"], 2, "Did you mean refuse?"),
    ],
)
def test_failures_have_their_own_exit_codes(url, args, status, words):
    done = cli("call", url, *args)
    assert (done.exit_code, done.stdout) == (status, "")
    assert words in done.stderr


def test_unreachable_denied_and_unknown_outcomes_have_their_own_exit_codes(serve, fake_peer):
    guarded = serve(agora.Receiver(tools=[show], auth={"t": "ann"}))
    hangs_up = fake_peer(lambda request: None, listing(typed_document("f", {}, {})))
    assert cli("inspect", f"localhost:{free_port()}", "--timeout", "0.2").exit_code == 3
    denied = cli("inspect", guarded)
    assert (denied.exit_code, "--token" in denied.stderr) == (4, True)
    assert cli("inspect", guarded, "--token", "t").exit_code == 0
    assert cli("call", guarded, "show", env={"AGORA_TOKEN": "t"}).exit_code == 0
    assert cli("call", hangs_up.url, "f").exit_code == 5


def test_an_error_is_json_when_asked(url):
    error = json.loads(cli("call", url, "refuse", "--json").stdout)["error"]
    assert error == {"code": "nope", "message": "No.", "details": None}


def test_inspect_lists_signatures_and_summaries(url):
    lines = cli("inspect", url).stdout.splitlines()
    assert lines[1:] == ["    Show what arrived.", "refuse() -> string"]
    task = json.loads(cli("inspect", url, "--json").stdout)["tasks"][0]
    assert task["input_schema"] == agora.TaskSchema.from_function(show).input_schema


def test_inspect_says_which_tasks_stream(serve):
    def count() -> Iterator[int]:
        yield 1

    listed = cli("inspect", serve(agora.Receiver(tools=[count]))).stdout
    assert listed == "count() -> array of integer (streams)\n"


def test_inspect_says_that_it_cannot_see_addresses(serve):
    class Echo(agora.Task):
        @agora.on_message
        def echo(self, text: str) -> str:
            return text

    Echo.register(receiver := agora.Receiver(), "echo")
    assert "Addresses and topics are not listed" in cli("inspect", serve(receiver)).stdout


def test_a_peers_text_cannot_drive_the_terminal_and_is_piped_unchanged(receiver, url):
    loud = "\x1b[2J\x9b\ta"
    receiver(task_id="loud", description=loud, input_schema={})(lambda: loud)
    for args in (["inspect", url], ["inspect", url, "--json"], ["call", url, "loud"]):
        screen, terminal = pty.openpty()
        subprocess.run([sys.executable, "-m", "agora", *args], stdout=terminal, check=True)
        shown = os.read(screen, 100_000).decode()
        os.close(screen)
        os.close(terminal)
        assert "2J" in shown
        assert "\x1b[2J" not in shown
        assert "\x9b" not in shown
    assert run_agora("call", url, "loud").stdout == loud + "\n"


def test_serve_takes_a_module_in_the_working_directory(spawn):
    Path("app.py").write_text((ROOT / "examples/timezones/clock.py").read_text())
    url = spawn("-m", "agora", "serve", "app:receiver", "--port", "0").url()
    assert (
        run_agora("call", url, "day_length", "day=2030-03-31", "zone=Europe/Oslo").stdout
        == "PT23H\n"
    )
    busy = run_agora("serve", "app:receiver", "--port", url.rpartition(":")[2])
    assert (busy.returncode, "in use" in busy.stderr, "Traceback" in busy.stderr) == (
        1,
        True,
        False,
    )
    assert "Try app:receiver" in run_agora("serve", "./app:app").stderr
    assert "no module 'gone'" in run_agora("serve", "gone:receiver").stderr


@pytest.mark.parametrize("place", ["$defs", "components"])
def test_a_peers_slow_pattern_is_not_run_wherever_it_stands(fake_peer, place):
    slow = {
        place: {"A": {"pattern": "^(?=a)(a+)+$"}},
        "properties": {"a": {"$ref": f"#/{place}/A"}},
    }
    peer = fake_peer(lambda request: result(1), listing(typed_document("f", slow, {})))
    assert cli("call", peer.url, "f", "a=" + "a" * 100 + "!").stdout == "1\n"


@pytest.mark.parametrize("command", [["serve"], ["mcp", "--http"]], ids=" ".join)
def test_a_port_that_is_taken_is_reported_with_its_fix(url, command):
    Path("app.py").write_text("import agora; receiver = agora.Receiver()")
    done = run_agora(*command, "app", "--port", url.rpartition(":")[2])
    assert (done.returncode, "choose another port" in done.stderr) == (1, True)
