"""What is accepted can be read, and every wait for it ends."""

import asyncio
import itertools
import json
import threading
import tracemalloc
from typing import Any

import pytest
import requests

import agora
from tests.support import fails
from tests.support.processes import cli
from tests.support.runs import outcome, until

MIB = 1024 * 1024


@pytest.fixture
def store(tmp_path):
    return str(tmp_path / "runs.db")


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def test_an_error_with_huge_details_is_too_large_and_says_what_it_was(here):
    @here.task
    def fail() -> None:
        raise agora.TaskError("Out of stock.", code="no_stock", details="x" * 2 * MIB)

    with fails("too_large", "no_stock: Out of stock"):
        fail()
    assert outcome(fail.start().result()) == ("failed", "too_large")


def test_a_listing_is_bounded_whatever_its_runs_hold(serve, sender, cleanup):
    receiver = agora.Receiver(limits=agora.Limits(max_reply_bytes=MIB // 4))
    cleanup.callback(receiver.shutdown, timeout=0)
    url = serve(receiver)

    @receiver
    def bulky(size: int, ask: bool, ctx: agora.Context) -> None:
        if ask:
            ctx.ask("?" * size, ["yes"])
        raise agora.TaskError("No.", details="x" * size)

    stub = sender.task(bulky).at(receiver)
    for _ in range(30):
        stub.start(10_000, False).result()
    failed, asking = stub.start(500_000, False), stub.start(500_000, True)
    assert len(failed.result().error.details) == 500_000
    until(asking, "approval_requested")

    reply = requests.get(f"{url}/runs")
    question, error, *others = reply.json()["body"]["runs"]
    assert len(reply.content) < MIB // 4 and 0 < len(others) < 30
    assert question["requests"][0]["prompt"].endswith("?…")
    assert (error["error"]["message"], error["error"]["details"]) == ("No.", None)
    rest = requests.get(f"{url}/runs", params={"before": others[-1]["id"]}).json()["body"]["runs"]
    assert rest and cli("runs", "list", url).exit_code == 0


def test_a_follower_holds_few_of_a_runs_large_events_at_once(receiver, sender, cleanup):
    cleanup.callback(receiver.shutdown, timeout=0)

    @receiver
    def flood(ctx: agora.Context) -> None:
        for _ in range(100):
            ctx.emit("chunk", text="x" * 500_000)

    run = sender.task(flood).at(receiver).start()
    run.result()
    tracemalloc.start()
    try:
        assert sum(event.kind == "chunk" for event in run.events()) == 100
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20 * MIB


def test_a_value_of_any_depth_is_either_read_or_refused(here):
    @here.task(durable=True)
    def deep(levels: int, as_step: bool, ctx: agora.Context) -> Any:
        if as_step:
            return ctx.step("deep", lambda: nested(levels)) == nested(levels)
        return nested(levels)

    for as_step in (False, True):
        codes = set()
        for levels in range(195, 204):
            result = deep.start(levels, as_step).result()
            codes.add(result.error and result.error.code)
            assert result.error or result.output == (as_step or nested(levels))
        assert codes == {None, "invalid_output"}
    for levels in range(195, 204):
        try:
            assert deep(levels, False) == nested(levels)
        except agora.AgoraError as error:
            assert error.code == "invalid_output"


def test_a_result_near_the_limit_is_either_read_or_refused(serve, cleanup):
    limits = agora.Limits(max_reply_bytes=100_000)
    receiver = agora.Receiver(limits=limits)
    cleanup.callback(receiver.shutdown, timeout=0)

    @receiver
    def text(size: int) -> str:
        return "x" * size

    stub = cleanup.enter_context(agora.Sender(limits=limits)).task(text).at(serve(receiver))
    endings = set()
    for size in range(99_200, 100_020, 20):
        result = stub.start(size).result()
        endings.add(result.error.code if result.error else len(result.output) == size)
        try:
            assert len(stub(size)) == size
        except agora.AgoraError as error:
            assert "this receiver's limit" in error.message
    assert endings == {True, "too_large"}


@pytest.fixture
def silent(fake_peer, cleanup):
    """A receiver that shows one run once, and then answers nothing."""
    released = threading.Event()

    def answer(request):
        if next(answered):
            released.wait()
        return 200, {"status": "success", "body": {"id": "r1", "status": "running", "sequence": 2}}

    answered = itertools.count()
    peer = fake_peer(answer, wellknown={})
    cleanup.callback(released.set)
    return peer.url


@pytest.mark.timeout(25)  # the wait for a reply that these replace is 30 seconds
def test_a_timeout_holds_on_a_link_that_has_gone_silent(silent):
    with agora.Sender(timeout=300) as sender:
        run = sender.attach(silent, "r1")
        with fails("timed_out", "has not ended"):
            run.result(timeout=0.1)
        with fails("timed_out"):
            sender.send_message("hi", agora.AgentId("a", "b"), target=silent, timeout=0.1)


def test_an_await_gives_up_once_the_receiver_has_been_gone_for_the_timeout(receiver):
    @receiver
    def patient(ctx: agora.Context) -> None:
        ctx.ask("Go?", ["yes"])

    async def wait(run):
        return await run

    with agora.Sender(timeout=3) as sender:
        with agora.ReceiverServer(receiver).start(port=0) as server:
            run = sender.task(patient).at(server.url).start()
        with fails("unavailable"):
            asyncio.run(wait(run))
    receiver.shutdown(timeout=0)


def test_a_tasks_advice_reaches_its_caller_and_nothing_is_repeated(here, sender):
    calls = []

    def limited() -> None:
        calls.append(1)
        raise agora.TaskError("Slow down.", code="rate_limited", retryable=True, status=429)

    stub = here.task(limited)
    errors = [stub.start().result().error]
    for call in (stub, sender.task(limited).at(here.target, idempotency_key="k")):
        with fails("rate_limited", kind=agora.TaskError) as caught:
            call()
        errors.append(caught.value)
    assert [(error.retryable, error.status) for error in errors] == [(True, 429)] * 3
    assert len(calls) == 3
