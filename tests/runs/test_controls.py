import asyncio
import time

import pytest

import agora
from tests.support import fails
from tests.support.runs import Gate, kinds, outcome, until


@pytest.fixture
def asking(site):
    @site(max_concurrent_runs=1).task
    def choose(ctx: agora.Context) -> list[str]:
        return [ctx.ask("Which?", ["red", "green"]), *ctx.steering(), *ctx.steering()]

    return choose


def test_an_answer_must_name_an_open_request_and_one_of_its_options(asking):
    run = asking.start()
    request, controller = until(run, "approval_requested"), run.controller()
    assert (request["prompt"], request["options"]) == ("Which?", ["red", "green"])
    with fails("conflict", "no open request"):
        controller.answer("other", "red")
    with fails("invalid_input", "red, green"):
        controller.answer(request["id"], "blue")
    controller.answer(request["id"], "green", control_id="c")
    controller.answer(request["id"], "green", control_id="c")
    assert run.result().output == ["green"]
    with fails("conflict"):
        controller.answer(request["id"], "red")


def test_steering_arrives_in_order_and_a_resend_applies_once(asking):
    run = asking.start()
    for text, control_id in [("one", "a"), ("one", "a"), ("two", None), ("two", None)]:
        run.controller().steer(text, control_id=control_id)
    run.controller().answer(until(run, "approval_requested")["id"], "red")
    assert run.result().output == ["red", "one", "two", "two"]
    with fails("conflict", "ended"):
        run.controller().steer("late")


def test_a_waiting_run_gives_up_its_slot_and_can_be_cancelled(asking):
    runs = [asking.start() for _ in range(3)]
    for run in runs:
        until(run, "approval_requested")
    for run in runs:
        run.controller().cancel()
        assert outcome(run.result()) == ("cancelled", "cancelled")
        run.controller().cancel()
        assert kinds(run).count("cancel_requested") == 1


def test_a_plain_call_cannot_ask(asking):
    with fails("conflict", "Start it as a run"):
        asking()


def test_a_queued_run_cancels_at_once_and_never_starts(site):
    here, gate, started = site(max_concurrent_runs=1), Gate(), []

    @here.task
    def hold(n: int) -> None:
        started.append(n)
        gate.wait()

    first = hold.start(1)
    gate.reached()
    second = hold.start(2)
    second.controller().cancel()
    assert second.result(timeout=0).status == "cancelled"
    gate.open()
    assert here.receiver.wait_for_idle()
    assert (first.status, started) == ("completed", [1])


@pytest.mark.parametrize(("checks", "expected"), [(True, "cancelled"), (False, "completed")])
def test_a_cancel_takes_effect_only_if_the_handler_sees_it(here, checks, expected):
    gate = Gate()

    @here.task
    def work(ctx: agora.Context) -> int:
        gate.wait()
        return 0 if checks and ctx.cancelled else 1

    run = work.start()
    gate.reached()
    run.controller().cancel()
    gate.open()
    assert run.result().status == expected


def test_an_async_handler_is_cancelled_where_it_awaits(here, sender):
    cleaned = []

    @here.receiver
    async def nap(ctx: agora.Context) -> None:
        try:
            ctx.emit("asleep")
            await asyncio.sleep(100)
        finally:
            cleaned.append(True)

    run = asyncio.run(sender.task(nap).at(here.target).start())
    until(run, "asleep")
    run.controller().cancel()
    assert (run.result().status, cleaned) == ("cancelled", [True])


@pytest.fixture
def family(site, serve, sender, cleanup):
    """A parent here, with one slot, and its child on another receiver."""
    here, children = site(max_concurrent_runs=1), []
    far = agora.Receiver(name="far", store=":memory:")
    cleanup.callback(far.shutdown, timeout=0)

    @far
    def child(ctx: agora.Context) -> tuple[str, float]:
        return ctx.ask("Child asks", ["yes"]), ctx.deadline

    remote_child = sender.task(child).at(serve(far))

    @here.receiver
    def parent() -> tuple[str, float]:
        children.append(remote_child.start())
        return children[-1].result().output

    return lambda **at: sender.task(parent).at(here.target, **at).start(), children


def test_a_remote_childs_question_surfaces_and_its_deadline_is_its_parents(family):
    start, _ = family
    runs = [start(timeout=50), start(timeout=50)]
    for run in runs:
        run.controller().answer(until(run, "approval_requested")["id"], "yes")
        answer, deadline = run.result().output
        assert (answer, deadline < time.time() + 51) == ("yes", True)


def test_a_cancel_reaches_a_remote_child(family):
    start, children = family
    run = start()
    until(run, "approval_requested")
    run.controller().cancel()
    assert (run.result().status, children[0].result().status) == ("cancelled", "cancelled")


def test_a_question_answered_on_the_child_is_withdrawn_from_the_parent(family):
    start, children = family
    run = start()
    until(run, "approval_requested")
    children[0].controller().answer(until(children[0], "approval_requested")["id"], "yes")
    assert run.result().output[0] == "yes"
    assert until(run, "approval_resolved")["option"] is None
