import asyncio
import contextlib
import signal
import threading
from typing import Annotated

import fastapi
import pytest
import requests
from fastapi.testclient import TestClient

import agora
from tests.support import fails
from tests.support.wsgi import serve_asgi


def with_pool(log):
    """A receiver whose task says whether it is on the loop on which its pool was opened."""

    async def lifespan():
        log.append("up")
        yield asyncio.get_running_loop()
        log.append("down")

    receiver = agora.Receiver(lifespan=lifespan, store=":memory:")

    @receiver
    async def loop_id(opened_on: Annotated[object, agora.Depends(lifespan)]) -> int:
        assert opened_on is asyncio.get_running_loop()
        return id(opened_on)

    return receiver


def mounted(server, **options):
    api = fastapi.FastAPI(**options)
    api.mount("/agora", server.asgi)

    @api.get("/loop")
    async def loop():
        return id(asyncio.get_running_loop())

    return api


def test_calls_and_runs_are_on_the_hosts_loop(sender):
    log = []
    server = agora.ReceiverServer(with_pool(log))

    @sender.task
    def loop_id() -> int: ...

    with contextlib.ExitStack() as stack:
        url = serve_asgi(mounted(server, lifespan=server.lifespan), stack)
        hosts = requests.get(f"{url}/loop").json()
        assert log == ["up"]
        stub = loop_id.at(f"{url}/agora")
        assert stub() == stub.start().result(10).output == hosts
    assert log == ["up", "down"]


def test_one_test_client_can_follow_another():
    log = []
    server = agora.ReceiverServer(with_pool(log))
    for app, prefix in ((server.asgi, ""), (mounted(server, lifespan=server.lifespan), "/agora")):
        with TestClient(app, base_url="http://localhost") as client:
            assert client.post(f"{prefix}/tasks/loop_id", json={}).status_code == 200
    assert log == ["up", "down"] * 2


def test_a_mount_with_no_lifespan_works_and_warns(caplog):
    client = TestClient(mounted(agora.ReceiverServer(with_pool([]))), base_url="http://localhost")
    for _ in range(2):  # This client makes a new loop for each request.
        assert client.post("/agora/tasks/loop_id", json={}).status_code == 200
    assert caplog.text.count("lifespan=server.lifespan") == 1


def test_a_lifespan_that_fails_stops_the_start():
    def lifespan():
        raise ConnectionError("no database")
        yield

    app = agora.ReceiverServer(agora.Receiver(lifespan=lifespan)).asgi
    sent = []

    async def receive():
        return {"type": "lifespan.startup"}

    async def send(message):
        sent.append(message)

    asyncio.run(app({"type": "lifespan"}, receive, send))
    assert [message["type"] for message in sent] == ["lifespan.startup.failed"]
    assert "no database" in sent[0]["message"]


def test_hundreds_of_calls_are_in_progress_at_once(receiver, sender, cleanup):
    everyone = asyncio.Barrier(200)

    @receiver
    async def meet() -> None:
        await asyncio.wait_for(everyone.wait(), 30)

    stub = sender.task(meet).at(serve_asgi(agora.ReceiverServer(receiver).asgi, cleanup))

    async def call_all():
        return await asyncio.gather(*(stub() for _ in range(200)))

    assert asyncio.run(call_all()) == [None] * 200


def test_the_host_may_call_a_task_in_process_without_blocking_for_ever(receiver, sender, cleanup):
    server = agora.ReceiverServer(receiver)
    api = mounted(server, lifespan=server.lifespan)

    @receiver(task_id="one")
    async def served() -> int:
        return 1

    @sender.task
    def one() -> int: ...

    @api.get("/blocking")
    async def blocking():
        with fails("deadlock", "to_thread"):
            receiver.shutdown()
        return one.at(receiver)()

    assert requests.get(f"{serve_asgi(api, cleanup)}/blocking", timeout=10).json() == 1


def test_a_body_may_be_chunked_but_not_too_large(cleanup):
    receiver = agora.Receiver(limits=agora.Limits(max_request_bytes=1000))

    @receiver
    def size(text: str) -> int:
        return len(text)

    url = serve_asgi(agora.ReceiverServer(receiver).asgi, cleanup)

    def post(length):
        pieces = iter([b'{"text": "', b"x" * length, b'"}'])
        return requests.post(
            f"{url}/tasks/size", pieces, headers={"Content-Type": "application/json"}
        )

    assert post(500).json() == 500
    assert (post(2000).status_code, post(2000).json()["code"]) == (413, "too_large")


APP = """
import asyncio, fastapi, agora

async def lifespan():
    yield
    print("left", flush=True)

receiver = agora.Receiver(lifespan=lifespan, store="runs.db")

@receiver
async def work() -> None:
    print("working", flush=True)
    await asyncio.sleep(1)
    print("worked", flush=True)

@receiver(durable=True)
def wait(ctx: agora.Context) -> str:
    return ctx.ask("Go?", ["yes"])

server = agora.ReceiverServer(receiver)
alone = server.asgi
api = fastapi.FastAPI(lifespan=server.lifespan)
api.mount("/", server.asgi)
"""


@pytest.mark.parametrize("name", ["alone", "api"])
def test_uvicorn_drains_runs_even_while_one_is_being_watched(spawn, sender, tmp_path, name):
    (tmp_path / "shop.py").write_text(APP)
    process = spawn("-m", "uvicorn", f"shop:{name}", "--port", "0")
    url = process.url()

    @sender.task
    def work() -> None: ...

    @sender.task
    def wait() -> str: ...

    watched = requests.get(f"{url}/runs/{wait.at(url).start().id}/events", stream=True)
    threading.Thread(target=lambda: watched.content, daemon=True).start()
    work.at(url).start()
    process.expect("working")
    process.popen.send_signal(signal.SIGTERM)
    process.expect("worked")
    process.expect("left")
    process.expect("Application shutdown complete")
