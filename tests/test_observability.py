import json
import logging
import socket
import threading
from pathlib import Path

import a2wsgi
import fastapi
import requests
import uvicorn

import agora
from tests.support import fails
from tests.support.fake_api import TEXT, operation, parameter, specification
from tests.support.processes import Served, run_python

APP = Path(__file__).with_name("traced_app.py")


def spans_by_path():
    text = Path("spans.jsonl").read_text()
    assert "secret" not in text
    spans = {span["context"]["span_id"]: span for span in map(json.loads, text.splitlines())}

    def path(span):
        above = span["parent_id"]
        return f"{path(spans[above])} > {span['name']}" if above else span["name"]

    return {path(span): span for span in spans.values()}


def test_one_trace_crosses_the_sender_the_receiver_and_the_worker(spawn, store):
    apart = store.startswith("postgresql")
    server = Served(spawn, APP, store, *["--accept-only"] * apart)
    if apart:
        spawn("-m", "agora", "worker", APP, env={"AGORA_STORE": store})
    run_python(APP, server.url, check=True)
    leaves = spans_by_path()
    agent = "scout > runs > run scout > invoke_agent scout"
    assert {f"{agent} > chat ScriptedModel", f"{agent} > execute_tool look"} < set(leaves)
    assert len({span["context"]["trace_id"] for span in leaves.values()}) == 1
    assert leaves["scout > runs > run scout"]["attributes"]["error.type"] == "model_error"
    assert leaves[f"{agent} > chat ScriptedModel"]["attributes"]["gen_ai.usage.input_tokens"] > 0


def test_a_message_is_traced_to_its_handler():
    run_python(APP, "messages", check=True)
    spans = spans_by_path()
    assert {"send clerk > messages > run clerk", "publish news > topics > run clerk"} < set(spans)
    assert spans["publish news"]["kind"] == "SpanKind.PRODUCER"
    assert spans["send clerk"]["attributes"]["messaging.destination.name"] == "clerk"


def test_a_trace_reaches_an_openapi_service(fake_api):
    scout = operation("scout", parameter("prompt"), returns=TEXT)
    api = fake_api(specification({"/scout": {"get": scout}}), (200, b'"seen"'))
    run_python(APP, "call", api.url, check=True)
    trace_id = spans_by_path()["scout"]["context"]["trace_id"].removeprefix("0x")
    assert trace_id in api.calls[0].headers["traceparent"]


def test_logs_hold_no_token_argument_or_result(serve, sender, caplog):
    caplog.set_level(logging.DEBUG)
    receiver = agora.Receiver(auth={"secret1": "ann"})

    @receiver
    def echo(text: str) -> int:
        return text

    url = serve(receiver)
    assert sender.task(echo).at(url, token="secret1").start("secret2").result().error
    with fails("unauthorized"):
        sender.task(echo).at(url, token="secret3")("secret4")
    assert {record.name for record in caplog.records} >= {"agora.runs", "agora.receiver"}
    assert "secret" not in caplog.text


def test_a_receiver_mounts_in_fastapi(receiver, sender, cleanup):
    @receiver
    def double(n: int, ctx: agora.Context) -> int:
        return n * int(ctx.ask("By?", ["2"])) if ctx.run_id else n * 2

    api, listener = fastapi.FastAPI(), socket.create_server(("127.0.0.1", 0))
    api.get("/own")(lambda: "mine")
    api.mount("/agora", a2wsgi.WSGIMiddleware(agora.ReceiverServer(receiver).app))
    server = uvicorn.Server(uvicorn.Config(api, log_config=None))
    (thread := threading.Thread(target=server.run, args=([listener],))).start()
    cleanup.callback(thread.join)
    cleanup.callback(setattr, server, "should_exit", True)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"

    task = sender.task(double).at(f"{url}/agora")
    run = task.start(5)
    for event in run.events():
        if event.kind == "approval_requested":
            run.controller().answer(event.data["id"], "2")
    assert (task(4), run.result().output, requests.get(f"{url}/own").json()) == (8, 10, "mine")
