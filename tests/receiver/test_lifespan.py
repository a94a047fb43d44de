import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import anyio
import pytest

import agora
from tests.support import fails


def lifespans(log):
    def generator():
        log.append("up")
        yield "pool"
        log.append("down")

    async def async_generator():
        async with anyio.create_task_group():
            with contextlib.contextmanager(generator)() as pool:
                yield pool

    return [
        generator,
        async_generator,
        contextlib.contextmanager(generator),
        contextlib.asynccontextmanager(async_generator),
    ]


@pytest.mark.parametrize("kind", range(4))
def test_a_lifespan_surrounds_each_time_that_a_server_runs(sender, kind):
    log = []
    lifespan = lifespans(log)[kind]
    receiver = agora.Receiver(lifespan=lifespan)

    @receiver
    def use(pool: Annotated[str, agora.Depends(lifespan)]) -> str:
        return pool

    for _ in range(2):
        with agora.ReceiverServer(receiver).start(port=0) as server:
            assert log == ["up"]
            assert sender.task(use).at(server.url)() == "pool"
        assert log == ["up", "down"]
        log.clear()


def test_all_async_code_shares_one_loop(serve, sender):
    loops = set()

    async def note(*_):
        loops.add(asyncio.get_running_loop())
        return "ann"

    async def lifespan():
        await note()
        yield

    receiver = agora.Receiver(lifespan=lifespan, auth=note)

    @receiver.middleware
    async def passing(call, proceed):
        await note()
        return await proceed()

    @receiver
    async def work(name: Annotated[str, agora.Depends(note)], ctx: agora.Context) -> str:
        await ctx.step("note", note)
        return await note()

    async def use(stub):
        return await stub(), (await (await stub.start())).output

    assert asyncio.run(use(sender.task(work).at(serve(receiver)))) == ("ann", "ann")
    assert len(loops) == 1


def test_in_process_the_first_calls_enter_it_once_and_shutdown_waits_for_the_last(sender):
    log = []
    receiver = agora.Receiver(lifespan=lifespans(log)[1])
    all_in = threading.Barrier(9)
    release = threading.Event()

    @receiver
    def work() -> None:
        all_in.wait(10)
        release.wait(10)
        log.append("done")

    with ThreadPoolExecutor(9) as pool:
        calls = [pool.submit(sender.task(work).at(receiver)) for _ in range(8)]
        all_in.wait(10)
        stopping = pool.submit(receiver.shutdown)
        with pytest.raises(TimeoutError):
            stopping.result(0.3)
        release.set()
    assert [call.result() for call in calls] == [None] * 8
    assert log == ["up", *["done"] * 8, "down"]


def test_a_lifespan_that_fails_stops_the_server_from_starting_and_refuses_calls(caplog):
    def lifespan():
        raise ConnectionError("no database")
        yield

    receiver = agora.Receiver(lifespan=lifespan)

    @receiver
    def work() -> None: ...

    with pytest.raises(ConnectionError):
        agora.ReceiverServer(receiver).start(port=0)
    with fails("unavailable", "could not start"):
        agora.Sender(retry_seconds=0).task(work).at(receiver)()
    assert "no database" in caplog.text


def test_a_lifespan_may_call_its_own_receiver(sender):
    def lifespan():
        yield stub()

    receiver = agora.Receiver(lifespan=lifespan)

    @receiver
    def seed() -> int:
        return 1

    stub = sender.task(seed).at(receiver)
    with agora.ReceiverServer(receiver).start(port=0):
        assert sender.usage()[0].calls == 1


def test_an_included_lifespan_is_entered_second_and_left_first():
    log = []

    def named(name):
        def lifespan():
            log.append(f"{name} up")
            yield
            log.append(f"{name} down")

        return lifespan

    receiver = agora.Receiver(lifespan=named("app"))
    receiver.include(agora.Receiver(lifespan=named("billing")))
    agora.ReceiverServer(receiver).start(port=0).stop()
    assert log == ["app up", "billing up", "billing down", "app down"]


def test_what_is_no_lifespan_is_refused():
    async def never_yields(): ...

    with fails("invalid_setting", "no arguments"):
        agora.Receiver(lifespan=lambda app: None)
    with fails("invalid_setting", "must yield once"):
        agora.ReceiverServer(agora.Receiver(lifespan=never_yields)).start(port=0)


def test_a_lifespan_whose_task_group_fails_is_left_and_entered_again(sender):
    entered = []
    should_fail = threading.Event()
    left = threading.Event()

    async def helper():
        await asyncio.to_thread(should_fail.wait, 10)
        raise OSError

    async def lifespan():
        entered.append(1)
        try:
            async with asyncio.TaskGroup() as group:
                if len(entered) == 1:
                    group.create_task(helper())
                yield len(entered)
        finally:
            left.set()

    receiver = agora.Receiver(lifespan=lifespan)

    @receiver
    def generation(number: Annotated[int, agora.Depends(lifespan)]) -> int:
        return number

    stub = sender.task(generation).at(receiver)
    assert stub() == 1
    should_fail.set()
    assert left.wait(10)
    assert stub() == 2
    receiver.shutdown()


def test_a_blocking_call_from_an_async_task_never_freezes_the_loop(receiver, remote, sender):
    async def lifespan():
        yield

    async def served(n: int) -> int:
        return 2 * n

    @sender.task(task_id="served")
    def double(n: int) -> int: ...

    async def nested(has_lifespan: bool) -> list[int] | str:
        inner = agora.Receiver(tools=[served], lifespan=lifespan if has_lifespan else None)
        try:
            return list(double.at(inner).map([{"n": 1}, {"n": 2}]))
        except agora.AgoraError as error:
            return error.message

    stub = remote(nested)
    assert asyncio.run(stub(False)) == [2, 4]
    assert "Make the stub an `async def`" in asyncio.run(stub(True))
