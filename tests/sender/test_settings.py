"""A sender's default target, token function, time for retries and bound on calls."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support import fails


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def test_a_default_target_is_used_wherever_none_is_named(receiver, url):
    receiver(add)
    other = agora.Receiver()
    other(task_id="add", output_schema={"type": "integer"}, input_schema={})(lambda a, b: 0)
    stub = agora.Sender(target=url).task(add)
    assert stub(1, 2) == stub.at(timeout=5)(1, 2) == stub.start(1, 2).result(10).output == 3
    assert list(stub.map([{"a": 1, "b": 2}])) == [3]
    assert stub(1, 2, target=other) == 0

    model = ScriptedModel(
        agora.ToolCall("add", {"a": 1, "b": 2}), lambda ask: ask.messages[-1]["content"]
    )
    assert (
        agora.Agent("sums", does="Adds.", model=model, tools=[stub]).run("1+2").result(10).output
        == "3"
    )
    with fails("invalid_target", "Sender with target="):
        agora.Sender().task(add).at()(1, 2)


class Issuer:
    """Gives out tokens, of which only the latest is good."""

    def __init__(self):
        self.asked = 0
        self.good = "token 0"

    def fetch(self):
        self.asked += 1
        return self.good

    def auth(self, headers):
        return "ann" if headers.get("Authorization") == f"Bearer {self.good}" else None


@pytest.fixture
def issuer():
    return Issuer()


@pytest.fixture
def guarded(issuer):
    return agora.Receiver(auth=issuer.auth, tools=[add], store=":memory:")


def test_a_token_function_is_asked_once_for_each_token(issuer, guarded, serve):
    stub = agora.Sender(target=serve(guarded), token=issuer.fetch).task(add)
    assert issuer.asked == 0
    for round_ in (1, 2):
        issuer.good = f"token {round_}"
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(stub, range(16), range(16))) == list(range(0, 32, 2))
        assert issuer.asked == round_


def test_a_token_that_is_refused_twice_is_an_error(guarded, serve):
    asked = []

    async def fetch():
        asked.append(1)
        return f"wrong {len(asked)}"

    url = serve(guarded)
    with fails("unauthorized"):
        agora.Sender(token={url: fetch}).task(add).at(url)(1, 2)
    assert len(asked) == 2


def test_a_runs_handle_outlives_its_token(issuer, guarded, serve):
    @guarded
    def wait(ctx: agora.Context) -> str:
        return ctx.ask("Go?", ["yes"])

    run = agora.Sender(target=serve(guarded), token=issuer.fetch).task(wait).start()
    issuer.good = "for the events"
    question = next(event for event in run.events() if event.kind == "approval_requested")
    issuer.good = "for the answer"
    run.controller().answer(question.data["id"], "yes")
    issuer.good = "for the result"
    assert (run.result(10).output, issuer.asked) == ("yes", 4)


def test_an_openapi_write_is_not_repeated_but_the_next_call_has_a_new_token(issuer, guarded, serve):
    with agora.openapi.RemoteServer(f"{serve(guarded)}/openapi.json") as api:
        stub = agora.Sender(target=api, token=issuer.fetch).task(add)
        assert stub(1, 2) == 3
        issuer.good = "another"
        with fails("unauthorized"):
            stub(1, 2)
        assert (stub(1, 2), issuer.asked) == (3, 2)


def test_a_token_function_that_fails_sends_nothing(guarded):
    with fails("unauthorized", "token function raised ZeroDivisionError") as caught:
        agora.Sender(target=guarded, token=lambda: 1 / 0).task(add)(1, 2)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with fails("invalid_setting", "must return text, not NoneType"):
        agora.Sender(target=guarded, token=lambda: None).task(add)(1, 2)


@pytest.mark.parametrize(("seconds", "attempts"), [(0, 1), (None, 5), (30, 7)])
def test_retry_seconds_says_how_long_to_go_on(seconds, attempts):
    seen = []

    def down_at_first(headers):
        seen.append(1)
        if len(seen) <= 5:
            raise ConnectionError
        return "ann"

    receiver = agora.Receiver(auth=down_at_first, tools=[add])
    stub = agora.Sender(target=receiver, retry_seconds=seconds).task(add)
    if seconds:
        assert stub(1, 2) == 3
    else:
        with fails("unavailable"):
            stub(1, 2)
    assert len(seen) == attempts


def test_retries_end_when_their_seconds_have_passed():
    receiver = agora.Receiver(auth=lambda headers: 1 / 0, tools=[add])
    with fails("unavailable"):
        agora.Sender(target=receiver, retry_seconds=0.3).task(add)(1, 2)


def test_a_gather_over_thousands_keeps_to_the_bound_and_starts_few_threads(receiver):
    full = threading.Barrier(8)
    inside = []
    peaks = []

    @receiver(task_id="echo")
    def served(n: int) -> int:
        inside.append(n)
        peaks.append((len(inside), threading.active_count()))
        if n < 8:
            full.wait(10)
        inside.remove(n)
        return n

    @agora.Sender(target=receiver, max_concurrent_calls=8).task
    async def echo(n: int) -> int: ...

    async def call_all():
        return await asyncio.gather(*(echo(n) for n in range(3000)))

    before = threading.active_count()
    assert asyncio.run(call_all()) == list(range(3000))
    assert max(calls for calls, _ in peaks) == 8
    assert max(threads for _, threads in peaks) < before + 100


def test_a_call_that_is_cancelled_while_it_waits_its_turn_is_never_sent(receiver):
    release = threading.Event()
    ran = []

    @receiver(task_id="hold")
    def served(n: int) -> None:
        ran.append(n)
        release.wait(10)

    @agora.Sender(target=receiver, max_concurrent_calls=1).task
    async def hold(n: int) -> None: ...

    async def call():
        first = asyncio.create_task(hold(1))
        await asyncio.sleep(0)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(hold(2), 0.05)
        release.set()
        await first
        await hold(3)

    asyncio.run(call())
    assert ran == [1, 3]


def test_a_call_made_within_a_call_needs_no_second_turn(receiver):
    @receiver
    def factorial(n: int) -> int:
        return n * stub(n - 1) if n else 1

    stub = agora.Sender(target=receiver, max_concurrent_calls=1).task(factorial)
    assert stub(5) == 120


@pytest.mark.parametrize(
    "setting", [{"retry_seconds": -1}, {"max_concurrent_calls": 0}, {"max_concurrent_calls": 1.5}]
)
def test_a_bad_setting_is_refused(setting):
    with fails("invalid_setting", next(iter(setting))):
        agora.Sender(**setting)


def test_a_token_function_that_needs_its_own_token_fails_and_does_not_hang(guarded):
    sender = agora.Sender(target=guarded, token=lambda: str(stub(1, 2)))
    stub = sender.task(add)
    with fails("unauthorized") as caught:
        stub(1, 2)
    assert "another Sender" in str(caught.value.__cause__)
