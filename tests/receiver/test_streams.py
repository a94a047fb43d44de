import asyncio
import itertools
import threading
import time
from collections.abc import AsyncIterator, Generator, Iterator
from typing import Annotated

import fastapi
import pytest
import requests
from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support import fails, hash_for, post_task
from tests.support.wsgi import serve_asgi, serve_wsgi


@pytest.fixture(params=["built-in", "wsgi", "asgi", "mounted", "in process"])
def target(request, receiver, serve, cleanup):
    server = agora.ReceiverServer(receiver)
    api = fastapi.FastAPI(lifespan=server.lifespan)
    api.mount("/agora", server.asgi)
    return {
        "built-in": lambda: serve(receiver),
        "wsgi": lambda: serve_wsgi(server.app, cleanup),
        "asgi": lambda: serve_asgi(server.asgi, cleanup),
        "mounted": lambda: serve_asgi(api, cleanup) + "/agora",
        "in process": lambda: receiver,
    }[request.param]()


def count(n: int) -> Iterator[int]:
    """Count from zero."""
    yield from range(n)


def test_each_item_arrives_before_the_next_is_made(receiver, sender, target):
    read = threading.Semaphore(0)

    @receiver
    def ticks() -> Iterator[int]:
        for number in range(3):
            yield number
            assert read.acquire(timeout=10)

    seen = []
    for number in sender.task(ticks).at(target)():
        seen.append(number)
        read.release()
    assert seen == [0, 1, 2]


@pytest.mark.parametrize("kind", ["busy", "polling", "awaiting"])
def test_closing_a_stream_stops_its_generator_and_rolls_back(receiver, sender, target, kind):
    log = []
    ended = threading.Event()

    def session():
        try:
            yield
        except agora.TaskError as error:
            log.append(error.code)
        ended.set()

    Session = Annotated[None, agora.Depends(session)]

    def busy(_: Session) -> Iterator[int]:
        try:
            yield from itertools.count()
        finally:
            log.append("closed")

    def polling(_: Session, ctx: agora.Context) -> Iterator[int]:
        yield 0
        while not ctx.cancelled:
            time.sleep(0.01)
        log.append("closed")

    async def awaiting(_: Session) -> AsyncIterator[int]:
        try:
            yield 0
            await asyncio.Event().wait()
        finally:
            log.append("closed")

    receiver(task_id="count")({"busy": busy, "polling": polling, "awaiting": awaiting}[kind])

    @sender.task
    def count() -> Iterator[int]: ...

    for _ in count.at(target)():
        break
    assert ended.wait(20)
    assert log == ["closed", "cancelled"]


def test_a_slow_reader_holds_the_generator_back(receiver, sender, target):
    made = itertools.count()
    latest = [0]

    @receiver
    def blocks() -> Iterator[str]:
        while True:
            latest[0] = next(made)
            yield "x" * 100_000

    stream = sender.task(blocks).at(target)()
    next(stream)
    before = -1
    while latest[0] != before and latest[0] < 1000:  # until it has stood still
        before = latest[0]
        time.sleep(0.2)
    assert latest[0] < 300
    assert len(list(itertools.islice(stream, 400))) == 400
    stream.close()


@pytest.mark.parametrize(
    ("last", "code"),
    [(KeyError("secret"), "task_failed"), (agora.TaskError("No.", code="no"), "no")],
)
def test_a_failure_part_way_comes_after_the_items_before_it(remote, last, code):
    def items() -> Iterator[int]:
        yield from range(3)
        raise last

    seen = []
    with fails(code) as caught:
        seen.extend(remote(items)())
    assert seen == [0, 1, 2]
    assert "secret" not in str(caught.value)


def test_each_item_is_checked_at_both_ends(receiver, sender, url):
    @receiver
    def wrong() -> Iterator[int]:
        yield 1
        yield "two"

    @receiver(task_id="maybe")
    def served() -> Iterator[int | None]:
        yield 1
        yield None

    @sender.task
    def maybe() -> Iterator[int]: ...

    for stub in (sender.task(wrong), maybe):
        stream = stub.at(url)()
        assert next(stream) == 1
        with fails("invalid_output"):
            next(stream)


def test_a_stream_that_is_cut_off_is_an_error(receiver, sender, cleanup):
    receiver(count)
    app = agora.ReceiverServer(receiver).app

    def losing_the_end(environ, start_response):
        for piece in app(environ, start_response):
            yield piece.replace(b'data: {"end":true}\n\n', b"")

    seen = []
    with fails("outcome_unknown", "broke before its end, after 3 items"):
        seen.extend(sender.task(count).at(serve_wsgi(losing_the_end, cleanup))(3))
    assert seen == [0, 1, 2]


def test_the_timeout_is_for_each_item_and_not_for_the_whole_stream(receiver, sender, url):
    @receiver
    async def slow() -> AsyncIterator[int]:
        for number in range(4):
            await asyncio.sleep(0.4)
            yield number
        await asyncio.Event().wait()

    @sender.task(task_id="slow")
    def stub() -> Iterator[int]: ...

    seen = []
    with fails("timed_out"):
        seen.extend(stub.at(url, timeout=1.2)())
    assert seen == [0, 1, 2, 3]


def test_an_async_stub_may_be_written_in_three_ways(receiver, sender, url):
    receiver(count)

    def plain(n: int) -> AsyncIterator[int]: ...
    async def coroutine(n: int) -> AsyncIterator[int]: ...
    async def generator(n: int) -> AsyncIterator[int]:
        yield 0

    async def read():
        for function in (plain, coroutine, generator):
            stub = sender.task(task_id="count")(function).at(url)
            assert [n async for n in stub(3)] == [n async for n in await stub(3)] == [0, 1, 2]

    asyncio.run(read())


def test_cancelling_an_async_reader_stops_the_generator(receiver, sender, url):
    ended = threading.Event()

    @receiver
    async def quiet() -> AsyncIterator[int]:
        try:
            yield 0
            await asyncio.Event().wait()
        finally:
            ended.set()

    async def read():
        stream = sender.task(quiet).at(url)()
        await anext(stream)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.1)

    asyncio.run(read())
    assert ended.wait(20)


def test_a_peer_that_cannot_stream_gets_a_list(receiver, sender, url):
    receiver(count)

    @sender.task(task_id="count")
    def listed(n: int) -> list[int]: ...

    @sender.task(task_id="count")
    def as_in_the_first_release(n: int) -> Generator[int, None, None]: ...

    stub = sender.task(count)
    assert listed.at(url)(3) == as_in_the_first_release.at(url)(3) == [0, 1, 2]
    assert post_task(url, "count", {"n": 2}) == {"result": [0, 1]}
    assert requests.post(f"{url}/tasks/count", json={"n": 2}).json() == [0, 1]
    assert stub.at(url).start(2).result(10).output == [0, 1]
    assert list(stub.at(url, idempotency_key="k")(2)) == [0, 1]
    assert list(stub.at(url)(0)) == []

    model = ScriptedModel(
        agora.ToolCall("count", {"n": 2}), lambda ask: ask.messages[-1]["content"]
    )
    agent = agora.Agent("counter", does="Counts.", model=model, tools=[count])
    assert agent.run("Count.").result(10).output == "[0,1]"


def test_a_list_that_becomes_a_stream_keeps_its_hash_and_its_callers(serve, sender):
    def listed(n: int) -> list[int]:
        """Count from zero."""
        return list(range(n))

    urls = [serve(agora.Receiver(tools=[count])), serve(before := agora.Receiver())]
    before(task_id="count")(listed)
    assert hash_for(urls[0], "count") == hash_for(urls[1], "count")
    assert list(sender.task(count).at(urls[1])(2)) == [0, 1]


def test_an_endless_stream_is_too_large_as_a_list(sender):
    receiver = agora.Receiver(limits=agora.Limits(max_reply_bytes=10_000))
    receiver(count)
    with fails("too_large"):
        sender.execute_task("count", {"input_schema": {}}, {"n": 10**12}, receiver)
    assert len(list(sender.task(count).at(receiver)(5000))) == 5000


def test_items_are_renamed_and_keep_their_unset_fields(receiver, sender, url):
    class Theirs(BaseModel):
        lineNumber: int
        note: str = ""

    class Ours(BaseModel):
        line_number: int
        note: str = ""

    @receiver(task_id="lines")
    def served() -> Iterator[Theirs]:
        yield Theirs(lineNumber=1)
        yield Theirs(lineNumber=2, note="x\n\ndata: y")

    @sender.task
    def lines() -> Iterator[Ours]: ...

    expected = [{"line_number": 1}, {"line_number": 2, "note": "x\n\ndata: y"}]
    for items in (lines.at(url)(), lines.at(url).start().result(10).output):
        assert [item.model_dump(exclude_unset=True) for item in items] == expected


def test_an_open_stream_counts_as_a_call(serve):
    receiver = agora.Receiver(limits=agora.Limits(max_concurrent_calls=1))
    stub = agora.Sender(target=serve(receiver), retry_seconds=0).task(receiver(count))
    first = stub(10**12)
    next(first)
    with fails("overloaded"):
        next(stub(1))
    first.close()
