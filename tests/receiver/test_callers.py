"""What a receiver knows of each caller, and the share that it gives each."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support import fails

TOKENS = {"a": "ann", "b": "bo"}


async def clerk(headers):
    await asyncio.sleep(0)
    if headers.get("Authorization") == "Bearer a":
        return agora.Caller("ann", claims={"roles": ("clerk",)})
    return None


def whoami(ctx: agora.Context) -> Any:
    """Say who is calling."""
    return [ctx.caller, ctx.claims]


ANN = ["ann", {"roles": ["clerk"]}]


def test_claims_reach_calls_runs_messages_and_a_teammates_tools(serve):
    receiver = agora.Receiver(auth=clerk, store=":memory:")
    receiver(whoami)

    class Ping(BaseModel): ...

    class Desk(agora.Task):
        @agora.on_message
        def ping(self, message: Ping, ctx: agora.Context) -> Any:
            return whoami(ctx)

    Desk.register(receiver, "desk")
    desk = agora.AgentId("desk", "1")

    @receiver
    def relay(ctx: agora.Context) -> Any:
        return ctx.send_message(Ping(), desk).output

    def repeat(request):
        return request.messages[-1]["content"]

    asking = ScriptedModel(agora.ToolCall("whoami", {}), repeat)
    helper = agora.Agent("helper", does="Helps.", model=asking, tools=[whoami])
    leading = ScriptedModel(agora.ToolCall("task", {"agent": "helper", "prompt": "Who?"}), repeat)
    receiver.add(agora.Agent("lead", does="Leads.", model=leading, team=[helper]))

    url = serve(receiver)
    sender = agora.Sender(target=url, token="a")
    stub = sender.task(whoami)
    assert stub() == stub.at(idempotency_key="k")() == stub.start().result(10).output == ANN
    assert sender.task(relay)() == sender.send_message(Ping(), desk).output == ANN
    assert "clerk" in agora.RemoteAgent(url, "lead", token="a").run("Who?").result(10).output
    with fails("unauthorized"):
        stub.at(token="b")()


def test_a_run_keeps_its_claims_across_a_restart(store):
    def approve(ctx: agora.Context) -> Any:
        ctx.ask("Go?", ["yes"])
        return whoami(ctx)

    first = agora.Receiver(auth=clerk, store=store)
    first(durable=True)(approve)
    sender = agora.Sender(token="a")
    run = sender.task(approve).at(first).start()
    question = next(event for event in run.events() if event.kind == "approval_requested")
    first.shutdown(0)

    second = agora.Receiver(auth=lambda headers: "ann", store=store)
    second(durable=True)(approve)
    run = sender.attach(second, run.id)
    run.controller().answer(question.data["id"], "yes")
    assert run.result(30).output == ANN
    second.shutdown(0)


@pytest.mark.parametrize(
    "caller",
    [
        agora.Caller(""),
        agora.Caller(7),
        agora.Caller("ann", claims={"key": object()}),
        agora.Caller("ann", claims={"big": "x" * 70_000}),
        agora.Caller("ann", claims="admin"),
    ],
)
def test_a_caller_that_could_not_be_stored_is_not_let_in(sender, caller):
    receiver = agora.Receiver(auth=lambda headers: caller)
    with fails("unauthorized", "auth function returned"):
        sender.task(receiver(whoami)).at(receiver)()


def test_one_caller_cannot_take_every_call(serve):
    receiver = agora.Receiver(auth=TOKENS, limits=agora.Limits(max_caller_calls=2))
    both_in = threading.Barrier(3)
    release = threading.Event()

    @receiver
    def work(hold: bool) -> bool:
        if hold:
            both_in.wait(10)
            release.wait(10)
        return hold

    stub = agora.Sender(target=serve(receiver), retry_seconds=0).task(work)
    with ThreadPoolExecutor() as pool:
        held = [pool.submit(stub.at(token="a"), True) for _ in range(2)]
        both_in.wait(10)
        with fails("overloaded", "max_caller_calls") as caught:
            stub.at(token="a")(False)
        assert (caught.value.status, caught.value.retryable) == (429, True)
        assert stub.at(token="b")(False) is False
        release.set()
    assert all(call.result() for call in held)
    assert stub.at(token="a")(False) is False


def test_one_caller_cannot_take_every_run(store):
    receiver = agora.Receiver(auth=TOKENS, store=store, limits=agora.Limits(max_caller_runs=2))

    @receiver
    def wait(ctx: agora.Context) -> str:
        return ctx.ask("Go?", ["yes"])

    stub = agora.Sender(target=receiver, retry_seconds=0).task(wait)
    first, _ = (stub.at(token="a").start() for _ in range(2))
    with fails("overloaded", "max_caller_runs"):
        stub.at(token="a").start()
    stub.at(token="b").start()
    first.controller().cancel()
    first.result(10)
    stub.at(token="a").start()
    receiver.shutdown(0)
