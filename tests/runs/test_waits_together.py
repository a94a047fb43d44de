"""Timers, retries and questions where they meet each other, children and asyncio tasks."""

import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import agora
from tests.runs.long_waits import DAY
from tests.support.runs import Gate, outcome, until


def start(receiver, function, token=None):
    def stub(): ...

    sender = agora.Sender(target=receiver, token=token)
    return sender.task(task_id=function.__name__, output_schema={})(stub).start()


def test_two_people_who_are_asked_the_same_keep_their_own_answers(clock):
    receiver = agora.Receiver(store=":memory:", auth={"a": "ann", "m": "maria", "b": "bob"})
    bob_was_asked = threading.Event()

    @receiver(durable=True, suspend=True)
    async def vote(ctx: agora.Context) -> list[str]:
        async def ask(name, mail):
            await ctx.step(f"mail {name}", mail)
            return await ctx.ask("Approve?", ["yes", "no"], approvers=[name])

        answers = await asyncio.gather(ask("maria", bob_was_asked.wait), ask("bob", lambda: None))
        await ctx.sleep(DAY)
        return answers

    run = start(receiver, vote, "a")
    for event in run.events():
        if event.kind == "approval_requested":
            bob_was_asked.set()
            token, answer = ("b", "yes") if event.data["approvers"] == ["bob"] else ("m", "no")
            agora.Sender().questions(receiver, token=token)[0].answer(answer)
        elif event.kind == "suspended":
            clock.advance(DAY)
    assert run.result().output == ["no", "yes"]


def test_a_sleep_that_was_cancelled_does_not_fire_on_a_replay(clock):
    receiver = agora.Receiver(store=":memory:")
    escalations = []

    @receiver(durable=True, suspend=True)
    async def ticket(ctx: agora.Context) -> str:
        async def escalate():
            await ctx.sleep(DAY, name="escalation")
            await ctx.step("escalate", lambda: escalations.append(1))

        timer = asyncio.create_task(escalate())
        answer = await ctx.ask("Fixed?", ["yes"])
        await asyncio.sleep(0.05)  # in which a timer that has passed would fire
        timer.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await timer
        await ctx.sleep(2 * DAY)
        return answer

    run = start(receiver, ticket)
    until(run, "sleeping")
    run.controller().answer(until(run, "approval_requested")["id"], "yes")
    until(run, "suspended")
    clock.advance(2 * DAY)
    assert (outcome(run.result(30)), escalations) == (("completed", "yes"), [])


def test_a_cancel_reaches_the_child_of_a_parent_that_has_woken_and_has_no_slot():
    receiver = agora.Receiver(store=":memory:", max_concurrent_runs=1)
    other = agora.Receiver(store=":memory:")
    gate = Gate()
    children = []

    @other(durable=True, suspend=True)
    def child(ctx: agora.Context) -> None:
        ctx.sleep(DAY)

    @receiver(durable=True, suspend=True)
    def parent() -> None:
        run = start(other, child)
        children.append(run.id)
        run.result()

    @receiver
    def busy() -> None:
        gate.wait()

    run = start(receiver, parent)
    until(run, "suspended")
    start(receiver, busy)
    gate.reached()
    next(event for event in run.events() if event.kind == "resumed" and run.status == "queued")
    run.controller().cancel()
    gate.open()
    assert run.result(30).status == "cancelled"
    assert agora.Sender().attach(other, children[0]).result(30).status == "cancelled"


def test_a_parent_holds_no_slot_while_its_childs_receiver_is_away():
    receiver = agora.Receiver(store=":memory:", max_concurrent_runs=1)
    other = agora.Receiver(store=":memory:")

    @other
    def child(ctx: agora.Context) -> None:
        ctx.sleep(DAY)

    @receiver(durable=True, suspend=True)
    def parent() -> None:
        start(url, child).result()

    with agora.ReceiverServer(other).start(port=0) as server:
        url = server.url
        run = start(receiver, parent)
        until(run, "suspended")
    suspensions = (e for e in run.events(run._read(0)["sequence"]) if e.kind == "suspended")
    assert next(suspensions) and next(suspensions)
    for each in (receiver, other):
        each.shutdown(timeout=0)


def test_the_question_of_a_child_with_another_caller_is_in_its_parents_owners_inbox():
    receiver = agora.Receiver(store=":memory:", auth={"a": "ann", "s": "service"})

    @receiver
    def child(ctx: agora.Context) -> str:
        return ctx.ask("Go?", ["yes"])

    @receiver
    def parent() -> str:
        return start(receiver, child, "s").result().output

    run = start(receiver, parent, "a")
    until(run, "approval_requested")
    (question,) = agora.Sender().questions(receiver, token="a")
    question.answer("yes")
    assert run.result(30).output == "yes"


def finish(run, clock):
    for event in run.events():
        if event.kind == "retrying":
            clock.advance(60)
    return outcome(run.result())


def failing_once(tries, note=lambda: None):
    def work():
        tries.append(note())
        if len(tries) == 1:
            raise ConnectionError
        return "ok"

    return work


def test_a_step_that_looks_into_an_unknown_outcome_is_retried(clock):
    receiver = agora.Receiver(store=":memory:")

    @receiver(durable=True)
    def reconcile(ctx: agora.Context) -> str:
        try:
            raise agora.OutcomeUnknownError("The reply was lost.")
        except agora.OutcomeUnknownError:
            return ctx.step("look", failing_once([]), retries=1)

    assert finish(start(receiver, reconcile), clock) == ("completed", "ok")


def test_an_inner_step_keeps_its_key_when_the_outer_is_retried(clock):
    receiver = agora.Receiver(store=":memory:")
    keys = []

    @receiver(durable=True)
    def order(ctx: agora.Context) -> str:
        charge = failing_once(keys, lambda: ctx.step_key)
        return ctx.step("order", lambda: ctx.step("charge", charge), retries=1)

    assert finish(start(receiver, order), clock) == ("completed", "ok")
    assert keys[0] == keys[1]


def test_a_retry_after_a_suspension_does_the_steps_of_its_thread_pool_again(clock):
    receiver = agora.Receiver(store=":memory:")
    inner = failing_once([])

    @receiver(durable=True, suspend=True)
    def pooled(ctx: agora.Context) -> str:
        def outer():
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(ctx.step, "inner", inner).result()

        return ctx.step("outer", outer, retries=1)

    run = start(receiver, pooled)
    until(run, "suspended")
    assert finish(run, clock) == ("completed", "ok")
