import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import flask
import pytest
import requests
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client

import agora
from tests.support import fails, hash_for
from tests.support.processes import free_port
from tests.support.wsgi import serve_wsgi

APP = """
import sys, agora
receiver = agora.Receiver(name="shop", limits=agora.Limits(max_request_bytes=1000))

@receiver
async def add(a: int, b: int) -> int:
    return a + b

@receiver
def hold() -> str:
    print("holding", flush=True)
    return sys.stdin.readline().strip()

server = agora.ReceiverServer(receiver)
app = server.app
if __name__ == "__main__":
    server.run(port=0)
"""


def add(a: int, b: int) -> int:
    return a + b


def hold() -> str: ...


@pytest.fixture
def app_file():
    Path("shop.py").write_text(APP)


@pytest.mark.parametrize("style", ["blueprint", "blueprint with a slash", "sub-application"])
def test_mounted_under_a_prefix_everything_works_with_no_redirect(sender, cleanup, style):
    server = agora.ReceiverServer(agora.Receiver(tools=[add]))
    app = flask.Flask("mine")
    app.get("/")(lambda: "home")
    if style == "sub-application":
        app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {"/api/agora": server.app})
    else:
        app.register_blueprint(server.blueprint, url_prefix="/api/agora" + "/" * ("slash" in style))
    root = serve_wsgi(app, cleanup)
    url = f"{root}/api/agora"

    assert sender.task(add)(1, 2, target=url) == 3
    call = {"protocolHash": hash_for(url, "add"), "body": {"a": 1, "b": 1}}
    for base in (url, url + "/"):
        assert requests.post(base, json=call, allow_redirects=False).json()["body"] == {"result": 2}
    assert requests.get(root, headers={"Origin": "https://page.example"}).text == "home"


def test_the_users_hooks_run_and_may_read_the_body(sender, cleanup):
    server = agora.ReceiverServer(agora.Receiver(tools=[add]))
    bodies = []
    server.app.before_request(lambda: bodies.append(flask.request.get_json(silent=True)))
    assert sender.task(add)(1, 2, target=cleanup.enter_context(server.start(port=0)).url) == 3
    assert bodies[-1]["body"] == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("command", "ready"),
    [
        ("gunicorn --threads 4 --preload --bind 127.0.0.1:{} shop:app", "Booting worker"),
        ("granian --interface wsgi --port {} shop:app", "Started worker"),
    ],
    ids=["gunicorn", "granian"],
)
def test_the_app_runs_under_other_servers(app_file, sender, spawn, tmp_path, command, ready):
    port = free_port()
    spawn("-m", *command.format(port).split(), env={"HOME": str(tmp_path)}).expect(ready)
    url = f"http://127.0.0.1:{port}"
    assert [sender.task(add)(n, 2, target=url) for n in range(3)] == [2, 3, 4]
    json = {"Content-Type": "application/json"}
    for body in (b" " * 2000, iter([b" " * 2000])):
        assert requests.post(url, body, headers=json).json()["code"] == "too_large"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_run_prints_its_tasks_and_drains_on_a_signal(app_file, sender, spawn, number):
    process = spawn("shop.py")
    url = process.url()
    assert process.expect("Tasks:.*") == "Tasks: add, hold"
    with requests.Session() as kept, ThreadPoolExecutor() as pool:
        kept.get(f"{url}/wellknown")
        call = pool.submit(sender.task(hold).at(url))
        process.expect("holding")
        process.popen.send_signal(number)
        process.expect("Finishing")
        assert kept.post(url, json={"body": ""}).json()["code"] == "unavailable"
        process.tell("finished")
        assert call.result() == "finished"
    assert process.popen.wait(20) == 0


def test_a_second_signal_stops_at_once(app_file, sender, spawn):
    process = spawn("shop.py")
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sender.task(hold).at(process.url()))
        process.expect("holding")
        process.popen.terminate()
        process.expect("Finishing")
        process.popen.terminate()
        assert isinstance(call.exception(), agora.OutcomeUnknownError)
    process.expect("1 call unanswered")


def test_a_busy_port_gets_a_clear_message(receiver, url):
    port = int(url.rpartition(":")[2])
    with fails("conflict", f"Port {port} .* in use"):
        agora.ReceiverServer(receiver).run(port=port)


@pytest.mark.parametrize(
    ("host", "auth", "warns"),
    [("0.0.0.0", None, True), ("0.0.0.0", {"t": "ann"}, False), ("localhost", None, False)],
)
def test_it_warns_when_exposed_with_no_auth(caplog, host, auth, warns):
    with agora.ReceiverServer(agora.Receiver(auth=auth)).start(host=host, port=0):
        assert ("no auth" in caplog.text) == warns


@pytest.mark.parametrize(
    "as_app",
    [
        lambda receiver: Client(receiver).get("/"),
        lambda receiver: receiver({"type": "http", "asgi": {}}, None, None),
        lambda receiver: receiver()({"type": "http", "asgi": {}}),
    ],
    ids=["WSGI", "ASGI", "taken for a factory"],
)
def test_a_receiver_given_to_a_server_names_the_app_to_give_instead(receiver, as_app):
    with fails("invalid_setting", r"ReceiverServer\(receiver\)\.app"):
        as_app(receiver)
