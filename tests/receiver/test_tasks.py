import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
import requests
from pydantic import AfterValidator

import agora
from tests.support import fails, hash_for, post_task


def test_a_task_error_reaches_the_caller_whole(remote):
    def pay() -> None:
        raise agora.TaskError("No funds.\nTry later.", code="no_funds", details={"short": 5})

    with fails("no_funds", kind=agora.TaskError) as caught:
        remote(pay)()
    assert (str(caught.value), caught.value.details) == ("No funds.\nTry later.", {"short": 5})


def raises():
    raise RuntimeError("hunter2")


async def raises_later():
    raise RuntimeError("hunter2")


async def exits_later():
    sys.exit("hunter2")


async def exits_in_a_subtask():
    await asyncio.create_task(exits_later())


def calls_something_else():
    raise agora.AgoraError("hunter2", code="overloaded")


@pytest.mark.parametrize(
    "body",
    [
        raises,
        raises_later,
        lambda: sys.exit("hunter2"),
        exits_later,
        exits_in_a_subtask,
        calls_something_else,
    ],
)
def test_any_other_exception_is_masked_and_logged_under_a_reference(remote, caplog, body):
    def f() -> None:
        return body()

    stub = remote(f)
    for _ in range(2):
        with fails("task_failed") as caught:
            stub()
    reference = caught.value.details["reference"]
    assert "hunter2" not in f"{caught.value} {caught.value.details}"
    assert reference in str(caught.value)
    assert reference in caplog.text
    assert "hunter2" in caplog.text


def test_a_crashing_validator_is_masked_too(receiver, url):
    @receiver
    def f(x: Annotated[int, AfterValidator(lambda x: raises())]) -> None: ...

    error = post_task(url, "f", {"x": 1})["error"]
    assert error["code"] == "task_failed"
    assert "hunter2" not in str(error)


def test_slow_tasks_hold_up_no_others(remote):
    arrived, release = threading.Barrier(21, timeout=20), threading.Event()

    def slow() -> bool:
        arrived.wait()
        return release.wait(20)

    def quick() -> int:
        return 1

    slow_stub, quick_stub = remote(slow), remote(quick)
    with ThreadPoolExecutor(20) as pool:
        waiting = [pool.submit(slow_stub) for _ in range(20)]
        arrived.wait()
        assert quick_stub() == 1
        release.set()
        assert all(future.result() for future in waiting)


def test_async_tasks_share_one_loop(receiver, url):
    @receiver
    async def loop_id() -> int:
        return id(asyncio.get_running_loop())

    assert post_task(url, "loop_id", {}) == post_task(url, "loop_id", {})


def test_calls_beyond_the_limit_are_refused_and_do_not_run(serve, sender):
    receiver = agora.Receiver(limits=agora.Limits(max_concurrent_calls=1))
    started, release = threading.Event(), threading.Event()

    @receiver
    def hold() -> bool:
        started.set()
        return release.wait(20)

    url = serve(receiver)
    call = {"protocolHash": hash_for(url, "hold"), "body": {}}
    with ThreadPoolExecutor() as pool:
        first = pool.submit(sender.task(hold).at(url))
        started.wait(20)
        refused = requests.post(url, json=call)
        release.set()
        assert first.result()
    assert (refused.status_code, refused.json()["code"]) == (503, "overloaded")
    assert requests.post(url, json=call).json()["body"] == {"result": True}


def test_a_body_sent_as_a_string_is_answered_as_a_string(receiver, url):
    @receiver
    def double(n: int) -> int:
        return n * 2

    assert json.loads(post_task(url, "double", '{"n": 2}')) == {"result": 4}
    for body in ("two, please", "[2]"):
        assert json.loads(post_task(url, "double", body))["error"]["code"] == "invalid_input"


def test_a_result_over_the_limit_is_an_error(sender):
    receiver = agora.Receiver(limits=agora.Limits(max_reply_bytes=1000))

    @receiver
    def big() -> str:
        return "x" * 2000

    with fails("too_large", "The task ran"):
        sender.task(big)(target=receiver)
