import json

import pytest

import agora
from tests.support.processes import cli
from tests.support.runs import until


@pytest.fixture
def job(receiver, sender, url, cleanup):
    cleanup.callback(receiver.shutdown, timeout=0)

    @receiver
    def job(ctx: agora.Context) -> str:
        for done in range(1, 101):
            ctx.progress(done, 100)
        return " ".join([ctx.ask("Go\x1b[2J on?", ["yes", "no"]), *ctx.steering()])

    return sender.task(job).at(url)


def test_call_follow_shows_a_bar_and_prompts_until_it_gets_an_option(job, url):
    done = cli("call", url, "job", "--follow", input="maybe\nyes\n")
    assert (done.exit_code, done.stdout) == (0, "yes\n")
    assert f"[{'#' * 15}{'-' * 15}] 50/100" in done.stderr
    assert done.stderr.count("Go\\x1b[2J on? [yes/no]") == 2


def test_runs_are_listed_steered_answered_and_followed(job, url):
    assert cli("runs", "list", url).stdout == "No runs.\n"
    run = job.start()
    until(run, "approval_requested")
    listed = cli("runs", "list", url).stdout
    assert run.id in listed and "[yes, no]" in listed
    assert cli("runs", "steer", url, run.id, "please").exit_code == 0
    assert cli("runs", "answer", url, run.id, "maybe").exit_code == 2
    assert cli("runs", "answer", url, run.id, "no").exit_code == 0
    assert json.loads(cli("runs", "follow", url, run.id, "--json").stdout) == {
        "result": "no please"
    }
    assert "no open questions" in cli("runs", "answer", url, run.id, "no").stderr
    views = json.loads(cli("runs", "list", url, "--status", "completed", "--json").stdout)["runs"]
    assert [view["id"] for view in views] == [run.id]


def test_a_cancelled_run_exits_with_1(job, url):
    run = job.start()
    assert cli("runs", "cancel", url, run.id).exit_code == 0
    done = cli("runs", "follow", url, run.id)
    assert (done.exit_code, "Error (cancelled)" in done.stderr) == (1, True)
    assert "no such run" in cli("runs", "cancel", url, "abc").stderr


def test_call_takes_an_idempotency_key(receiver, url):
    counts = iter(range(9))
    receiver.task(task_id="count", output_schema={})(lambda: next(counts))
    assert [cli("call", url, "count", "--idempotency-key", key).stdout for key in "aab"] == [
        *("0\n", "0\n", "1\n")
    ]
