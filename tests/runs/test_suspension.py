"""Runs that hold no thread while they wait."""

import asyncio
import threading
from collections import Counter
from typing import Annotated

import pytest

import agora
from tests.runs.long_waits import DAY
from tests.support import fails
from tests.support.processes import cli
from tests.support.runs import kinds, until


def test_suspended_runs_hold_no_thread_are_not_open_and_each_wake_once(store, sender, clock):
    receiver = agora.Receiver(store=store, limits=agora.Limits(max_open_runs=40))
    woken = Counter()

    @receiver(durable=True, suspend=True)
    def nap(n: int, ctx: agora.Context) -> None:
        ctx.sleep(DAY)
        ctx.step("count", lambda: woken.update([n]))

    stub = sender.task(nap).at(receiver)
    before = threading.active_count()
    for n in range(120):
        stub.start(n)
        if n % 20 == 19:
            assert receiver.wait_for_idle(60)
    assert threading.active_count() < before + 60
    clock.advance(DAY)
    assert receiver.wait_for_idle(60)
    assert woken == Counter(range(120))
    receiver.shutdown()


def test_a_callers_share_counts_its_suspended_runs(sender):
    receiver = agora.Receiver(auth={"a": "ann"}, limits=agora.Limits(max_caller_runs=1))

    @receiver(durable=True, suspend=True)
    def nap(ctx: agora.Context) -> None:
        ctx.sleep(DAY)

    stub = agora.Sender(target=receiver, token="a", retry_seconds=0).task(nap)
    until(stub.start(), "suspended")
    with fails("overloaded", "max_caller_runs"):
        stub.start()


@pytest.mark.parametrize("is_async", [False, True])
def test_what_a_suspension_does_to_the_code_around_it(service, clock, is_async):
    log = []

    def session():
        try:
            yield
            log.append("commit")
        finally:
            log.append("close")

    def blocking(ctx: agora.Context, _: Annotated[None, agora.Depends(session)]) -> str:
        log.append("outside")
        try:
            ctx.sleep(DAY)
        except Exception:
            log.append("caught")
        finally:
            log.append("finally")
            ctx.step("release", lambda: log.append("release"))
        return "done"

    async def awaiting(ctx: agora.Context, _: Annotated[None, agora.Depends(session)]) -> str:
        log.append("outside")
        try:
            await ctx.sleep(DAY)
        except Exception:
            log.append("caught")
        finally:
            log.append("finally")
            await ctx.step("release", lambda: log.append("release"))
        return "done"

    app = service(awaiting if is_async else blocking, suspend=True)
    app.start()
    assert log == ["outside", "finally", "close"]
    clock.advance(DAY)
    assert app.run.result(30).output == "done"
    assert log[3:] == ["outside", "finally", "release", "commit", "close"]


def test_a_handler_that_swallows_everything_is_still_suspended(service):
    def greedy(ctx: agora.Context) -> str:
        try:
            return ctx.ask("Go?", ["yes"])
        except BaseException:
            return "no"

    app = service(greedy, suspend=True)
    app.start()
    app.questions("ann")[0].answer("yes")
    assert app.run.result(30).output == "yes"


def test_a_wait_with_other_work_beside_it_keeps_its_thread(service, clock):
    reminders = []

    async def decide(ctx: agora.Context) -> str:
        async def remind():
            await ctx.sleep(DAY)
            await ctx.step("remind", lambda: reminders.append(1))
            await ctx.ask("Seen?", ["yes"])

        reminding = asyncio.create_task(remind())
        answer = await ctx.ask("Go?", ["yes"])
        await reminding
        return answer

    app = service(decide, suspend=True)
    app.start()
    clock.advance(DAY)
    assert any(event.data.get("prompt") == "Seen?" for event in app.run.events())
    for question in app.questions("ann"):
        question.answer("yes")
    assert (app.run.result(30).output, reminders) == ("yes", [1])
    assert "suspended" not in kinds(app.run)


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_a_suspended_parent_relays_questions_and_passes_on_a_cancel(site, sender, where):
    home = site()
    away = home if where == "here" else site(name="other", store=":memory:")

    @away.task(durable=True, suspend=True)
    def child(ctx: agora.Context) -> str:
        return ctx.ask("First?", ["a"]) + ctx.ask("Second?", ["b"])

    @home.task(durable=True, suspend=True)
    def parent() -> str:
        return child.start().result().output

    run = parent.start()
    for event in run.events():
        if event.kind == "approval_requested":
            run.controller().answer(event.data["id"], event.data["options"][0])
    assert run.result().output == "ab"
    assert (kinds(run).count("approval_requested"), "suspended" in kinds(run)) == (2, True)

    run = parent.start()
    child_id = until(run, "approval_requested")["child"]
    run.controller().cancel()
    assert run.result(30).status == "cancelled"
    assert sender.attach(away.target, child_id).result(30).status == "cancelled"


def test_a_run_is_suspended_inside_async_middleware(service, clock):
    def nap(ctx: agora.Context) -> str:
        ctx.sleep(DAY)
        return "awake"

    async def through(call, proceed):
        return await proceed()

    app = service(nap, suspend=True)
    app.receiver.middleware(through)
    app.start()
    clock.advance(DAY)
    assert (app.run.result(30).output, kinds(app.run).count("suspended")) == ("awake", 1)


def test_an_operator_cancels_a_suspended_run_through_the_store(service, store):
    def nap(ctx: agora.Context) -> None:
        ctx.sleep(DAY)

    app = service(nap, suspend=True)
    app.start()
    assert cli("runs", "cancel", store, app.run.id).exit_code == 0
    assert app.run.result(30).status == "cancelled"


def test_suspension_needs_durability(receiver):
    with fails("invalid_schema", "durable=True"):
        receiver(suspend=True)
