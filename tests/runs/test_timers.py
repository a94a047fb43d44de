"""Sleeps, retries of steps, and the timeouts of questions."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

import agora
from tests.runs.long_waits import DAY, with_and_without_suspension
from tests.support import fails
from tests.support.runs import kinds, outcome, until


@with_and_without_suspension
def test_a_sleep_ends_at_the_time_first_set_whatever_restarts(service, clock, suspend):
    def nap(ctx: agora.Context) -> str:
        ctx.sleep(timedelta(days=3))
        return "awake"

    app = service(nap, suspend=suspend)
    app.start()
    app.restart(lambda: clock.advance(2 * DAY))
    assert app.run.status == "waiting"
    clock.advance(DAY)
    assert app.run.result(30).output == "awake"
    assert kinds(app.run).count("sleeping") == 1


@with_and_without_suspension
def test_a_sleep_is_cancelled_where_it_is_and_keeps_to_the_deadline(here, clock, suspend):
    seen = []

    @here.task(durable=True, suspend=suspend, timeout=2 * DAY)
    def nap(ctx: agora.Context) -> None:
        ctx.step("first", lambda: None)
        try:
            ctx.sleep(datetime.now(UTC) + timedelta(days=9))
        except agora.TaskError as error:
            seen.append(error.code)
            raise

    cancelled, late = nap.start(), nap.start()
    assert here.receiver.wait_for_idle(30)
    cancelled.controller().cancel()
    assert (cancelled.result(30).status, seen) == ("cancelled", ["cancelled"])
    clock.advance(2 * DAY)
    assert late.result(30).status == "timed_out"


def test_a_short_sleep_takes_real_time_in_a_run_and_in_a_plain_call(receiver, remote):
    def nap(seconds: float, ctx: agora.Context) -> float:
        began = time.time()
        ctx.sleep(seconds)
        return time.time() - began

    stub = remote(nap)
    assert stub(0.05) >= 0.05
    assert stub.start(0.05).result(30).output >= 0.05
    with fails("timed_out", "Start it as a run"):
        stub(DAY)
    assert "max_run_seconds" in stub.start(31 * DAY).result(30).error.message


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda ctx: ctx.sleep(datetime(2030, 1, 1)), "time zone"),
        (lambda ctx: ctx.sleep("5"), "timedelta"),
        (lambda ctx: ctx.sleep(float("nan")), "timedelta"),
        (lambda ctx: ctx.step("a", int, retries=-1), "retries"),
        (lambda ctx: ctx.step_key, "inside"),
        (lambda ctx: ctx.ask("?", ["a"], default="a"), "needs a timeout"),
        (lambda ctx: ctx.ask("?", ["a"], approvers="maria"), "list"),
        (lambda ctx: ctx.ask("?", ["a"], approvers=[]), "list"),
    ],
)
def test_a_mistake_is_named(use, words):
    with fails("invalid_output", words):
        use(agora.Context())


@with_and_without_suspension
def test_tries_are_counted_across_restarts_under_one_key(service, clock, suspend):
    keys = []

    def pay(ctx: agora.Context) -> str:
        def charge():
            keys.append(ctx.step_key)
            raise ConnectionError

        try:
            ctx.step("charge", charge, retries=12)
        except ConnectionError:
            ctx.sleep(DAY)
        return ctx.step("refund", lambda: ctx.step_key)

    app = service(pay, suspend=suspend)
    app.start()
    for _ in range(12):
        app.restart(lambda: clock.advance(600))
    clock.advance(DAY)
    assert app.run.result(30).output not in keys
    assert (len(keys), len(set(keys))) == (13, 1)
    retries = [event for event in app.run.events() if event.kind == "retrying"]
    assert [event.data["failures"] for event in retries] == list(range(1, 13))
    for event, longest in zip(retries[3:], [8, 16, 32, 64, 128, 256, 512, 600, 600], strict=True):
        assert longest / 2 < event.data["until"] - event.time <= longest


def wrapping(cause):
    error = RuntimeError()
    error.__cause__ = cause
    return error


@pytest.mark.parametrize("store", ["memory"], indirect=True)
@pytest.mark.parametrize(
    ("error", "repeatable", "tries"),
    [
        (OSError(), False, 2),
        (agora.TaskError("It crashed."), False, 2),
        (agora.TaskError("No.", code="no_funds"), True, 1),
        (agora.TaskError("Later.", code="busy", retryable=True), False, 2),
        (agora.OutcomeUnknownError("Lost.", code="timed_out"), False, 1),
        (wrapping(agora.OutcomeUnknownError("Lost.")), False, 1),
        (agora.OutcomeUnknownError("Lost."), True, 2),
    ],
)
def test_only_what_is_safe_and_worth_it_is_retried(service, clock, error, repeatable, tries):
    made = []

    def fail():
        made.append(1)
        raise error

    def job(ctx: agora.Context) -> None:
        ctx.step("fail", fail, retries=1, repeatable=repeatable)

    app = service(job)
    app.start()
    clock.advance(60)
    assert (app.run.result(30).status, len(made)) == ("failed", tries)


@with_and_without_suspension
@pytest.mark.parametrize(
    ("default", "ending"), [("no", ("completed", "no")), (None, ("failed", "unanswered"))]
)
def test_a_question_times_out_once_and_takes_no_late_answer(
    service, clock, suspend, default, ending
):
    def decide(ctx: agora.Context) -> str:
        try:
            return ctx.ask("Go?", ["yes"], timeout=DAY, default=default)
        finally:
            ctx.sleep(DAY)

    app = service(decide, suspend=suspend)
    app.start()
    request = until(app.run, "approval_requested")
    app.restart(lambda: clock.advance(DAY))
    with fails("conflict"):
        app.run.controller().answer(request["id"], "yes")
    app.restart(lambda: clock.advance(DAY))
    assert outcome(app.run.result(30)) == ending
    resolved = [event.data for event in app.run.events() if event.kind == "approval_resolved"]
    assert resolved == [{"id": request["id"], "option": default, "timedOut": True}]


@with_and_without_suspension
def test_an_answer_and_a_timeout_that_race_have_one_winner(here, suspend):
    @here.task(durable=True, suspend=suspend)
    def decide(seconds: float, ctx: agora.Context) -> str:
        return ctx.ask("Go?", ["yes"], timeout=seconds, default="no")

    def race(seconds):
        run = decide.start(seconds)
        try:
            run.controller().answer(until(run, "approval_requested")["id"], "yes")
            expected = "yes"
        except agora.AgoraError as error:
            assert error.code == "conflict"
            expected = "no"
        assert run.result(30).output == expected
        assert kinds(run).count("approval_resolved") == 1
        return expected

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(race, [*(n * 0.003 for n in range(24)), 60])) == {"yes", "no"}
