"""Handlers that wait in unusual ways must not keep, leak or bypass a slot, nor confuse a replay."""

import asyncio
import contextlib
import random
import time

import pytest

import agora
from tests.support import fails
from tests.support.runs import Gate, outcome, until


@pytest.fixture
def here(site):
    return site(max_concurrent_runs=1)


def started(task, *args):
    run = task.start(*args)
    return asyncio.run(run) if asyncio.iscoroutine(run) else run


@pytest.mark.parametrize("way", ["events", "attach"])
def test_any_wait_for_a_run_gives_up_the_slot(here, sender, way):
    @here.task
    def child() -> int:
        return 1

    @here.task
    def parent() -> str:
        run = child.start()
        if way == "events":
            return list(run.events())[-1].kind
        return sender.attach(here.target, run.id).result().status

    assert parent.start().result(timeout=30).output == "completed"


def test_an_abandoned_wait_withdraws_its_question_and_takes_its_slot_back(here):
    class Asker(agora.Task):
        @agora.on_message
        def stay(self, _: int, ctx: agora.Context) -> None:
            ctx.ask("Never answered", ["ok"])

    Asker.register(here.receiver, "asker")

    @here.task
    async def impatient(ctx: agora.Context) -> str:
        for wait in (ctx.ask("?", ["ok"]), ctx.send_message(1, agora.AgentId("asker", "a"))):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(wait, 0.1)
        return await asyncio.to_thread(lambda: runs[-1].status)

    runs = []
    for _ in range(2):
        runs.append(started(impatient))
        assert runs[-1].result(timeout=30).output == "running"
        assert until(runs[-1], "approval_resolved")["option"] is None


def test_an_answer_reaches_a_child_that_its_parent_has_stopped_waiting_for(site):
    here, gate, children = site(), Gate(), []

    @here.task
    def child(ctx: agora.Context) -> str:
        return ctx.ask("?", ["ok"])

    @here.task
    def parent() -> None:
        children.append(child.start())
        with contextlib.suppress(agora.OutcomeUnknownError):
            children[0].result(timeout=0.01)
        gate.wait()

    run = parent.start()
    gate.reached()
    run.controller().answer(until(run, "approval_requested")["id"], "ok")
    gate.open()
    assert children[0].result(timeout=30).output == "ok"


def test_a_blocking_wait_in_an_async_handler_is_refused(here, sender):
    @here.task
    async def blocker() -> None:
        sender.send_message(1, agora.AgentId("a", "b"), target=here.target)

    assert "to_thread" in started(blocker).result().error.message


def test_a_keyed_call_outlives_its_timeout_and_a_repeat_fetches_the_result(here, sender):
    gate = Gate()

    @here.receiver
    def order(ctx: agora.Context) -> str:
        ctx.step("charge", gate.wait)
        return ctx.step("ship", lambda: "shipped")

    with fails("timed_out"):
        sender.task(order).at(here.target, timeout=0.3, idempotency_key="k")()
    gate.open()
    assert sender.task(order).at(here.target, idempotency_key="k")() == "shipped"


def resumed(site, sender, handler, steering=()):
    """The run's result, after a restart at its question."""
    first = site()
    run = started(first.task(handler, durable=True))
    for text in steering:
        run.controller().steer(text)
    request = until(run, "approval_requested")
    first.receiver.shutdown(timeout=0)
    second = site()
    second.receiver.task(handler, durable=True)
    run = sender.attach(second.target, run.id)
    run.controller().answer(request["id"], "go")
    return run.result(timeout=30)


def test_gathered_steps_keep_their_own_results_on_a_replay(site, sender):
    async def fetch(ctx: agora.Context) -> list[int]:
        def work(n):
            return lambda: time.sleep(random.random() / 100) or n

        values = await asyncio.gather(*(ctx.step("fetch", work(n)) for n in range(20)))
        await ctx.ask("?", ["go"])
        return values

    assert resumed(site, sender, fetch).output == list(range(20))


def test_one_step_name_in_two_asyncio_tasks_is_refused(here):
    @here.task(durable=True)
    async def racy(ctx: agora.Context) -> None:
        async def pay():
            await ctx.step("pay", time.time)

        await asyncio.gather(pay(), pay())

    assert outcome(started(racy).result()) == ("failed", "conflict")


def test_steering_read_in_a_step_is_not_read_again_on_a_replay(site, sender):
    def listen(ctx: agora.Context) -> list[list[str]]:
        def hear():
            while not (texts := ctx.steering()):
                time.sleep(0.005)
            return texts

        first = ctx.step("hear", hear)
        ctx.ask("?", ["go"])
        return [first, ctx.steering()]

    assert resumed(site, sender, listen, ["once"]).output == [["once"], []]


def test_a_pruned_runs_reader_never_gets_another_runs_events(site, sender):
    here = site(limits=agora.Limits(run_retention_seconds=0.5, max_streams=1))

    @here.task
    def chatter(word: str, ctx: agora.Context) -> None:
        for _ in range(300):
            ctx.emit("said", word=word)

    mine = chatter.start("mine")
    mine.result()
    next(events := iter(mine.events()))
    with fails("not_found"):
        while sender.attach(here.target, mine.id):
            time.sleep(0.05)
    chatter.start("theirs").result()
    with contextlib.suppress(agora.AgoraError):
        assert "theirs" not in [event.data.get("word") for event in events]


def test_odd_handlers_still_end(here, sender):
    class Empty(agora.Task, list):
        @agora.on_message
        def who(self, _: int) -> int:
            return id(self)

        @agora.on_message
        def interrupt(self, _: str) -> None:
            raise KeyboardInterrupt

    to, instance = agora.AgentId("e", "1"), Empty()
    here.receiver.bind(to, instance)
    assert sender.send_message(1, to, target=here.target).output == id(instance)
    assert sender.send_message("", to, target=here.target, timeout=30).status == "failed"


@pytest.mark.parametrize("forget", ["ask", "step"])
def test_a_forgotten_await_fails_the_run_and_never_passes_for_an_answer(here, forget):
    shipped = []

    @here.task
    async def ship(ctx: agora.Context) -> None:
        if forget == "step":
            ctx.step("charge", time.time)
        elif ctx.ask("Ship?", ["approve", "deny"]) != "deny":
            shipped.append(True)
        await asyncio.create_task(ctx.step("awaited", time.time))

    error = started(ship).result().error
    assert (f"ctx.{forget}(...) did not happen" in error.message, shipped) == (True, [])
