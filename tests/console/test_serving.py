import flask
import pytest
import requests
from playwright.sync_api import expect
from werkzeug.middleware.dispatcher import DispatcherMiddleware

import agora
from tests.console.steps import call_three_ways, field, open_task, press, region, status
from tests.support import ROOT
from tests.support.wsgi import serve_wsgi

HTML = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


def add(a: int, b: int = 1) -> int:
    return a + b


def test_the_page_is_locked_down_needs_no_token_and_holds_no_data(serve):
    url = serve(agora.Receiver(name="hush", tools=[add], auth={"key": "ann"}))
    reply = requests.get(url, headers=HTML)
    policy = reply.headers["Content-Security-Policy"]
    assert reply.status_code == 200
    assert reply.content == requests.get(serve(agora.Receiver()), headers=HTML).content
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    again = requests.get(url, headers={**HTML, "If-None-Match": reply.headers["ETag"]})
    assert again.status_code == 304
    assert requests.get(url, headers={**HTML, "Host": "other.example"}).status_code == 403


@pytest.mark.parametrize(
    "accept", [None, "*/*", "application/json", "text/html;q=0", "application/json,text/html;q=0.1"]
)
def test_a_program_gets_json_as_without_the_console(receiver, serve, accept):
    on, off = (
        requests.get(serve(receiver, console=console), headers={"Accept": accept})
        for console in (True, False)
    )
    assert (on.status_code, on.json()) == (405, off.json())


def test_only_the_base_url_and_the_console_s_own_files_are_served(url):
    assert requests.get(f"{url}/messages", headers=HTML).status_code == 405
    assert requests.put(url, headers=HTML).status_code == 405
    for name in ("files.py", "index.html", "..%2Ffiles.py"):
        assert requests.get(f"{url}/_console/{name}").json()["code"] == "not_found"


def test_it_can_be_turned_off(receiver, serve, spawn):
    shop = ROOT / "examples/console/shop.py"
    command = spawn("-m", "agora", "serve", shop, "--port", 0, "--no-console")
    for url in (serve(receiver, console=False), command.url()):
        assert requests.get(url, headers=HTML).json()["code"] == "invalid_request"
        assert requests.get(f"{url}/_console/main.js").status_code == 404


@pytest.mark.parametrize("when", ["before", "after", "on server.app"])
def test_the_owner_s_own_page_wins(receiver, when):
    server = agora.ReceiverServer(receiver)
    app = server.app if when == "on server.app" else flask.Flask(__name__)
    if when == "after":
        app.register_blueprint(server.blueprint)
    app.get("/")(lambda: "home")
    if when == "before":
        app.register_blueprint(server.blueprint)
    assert app.test_client().get("/", headers=HTML).text == "home"


def test_the_app_s_hooks_can_refuse_the_page(receiver):
    app = agora.ReceiverServer(receiver).app
    app.before_request(lambda: ("no", 403) if flask.request.blueprint == "agora" else None)
    assert app.test_client().get("/", headers=HTML).status_code == 403


@pytest.mark.parametrize("slash", ["", "/"])
@pytest.mark.parametrize("mounted", [False, True])
def test_it_works_under_a_prefix(page, cleanup, slash, mounted):
    server, app = agora.ReceiverServer(agora.Receiver(tools=[add])), flask.Flask(__name__)
    if mounted:
        app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {"/it's/agora": server.app})
    else:
        app.register_blueprint(server.blueprint, url_prefix="/it's/agora")
    open_task(page, f"{serve_wsgi(app, cleanup)}/it's/agora{slash}", "add")
    field(page, "a").fill("2")
    assert call_three_ways(page)[:2] == ["3", "3"]
    press(page, "Start as a run")
    expect(region(page, "Output")).to_contain_text("3")


def test_a_token_is_asked_for_and_used_everywhere_but_never_shown(page, serve, expected_errors):
    expected_errors.append("401")
    page.goto(serve(agora.Receiver(tools=[add], auth={"s3cret": "ann"})))
    field(page, "Bearer token").fill("wrong")
    press(page, "Continue")
    expect(page.get_by_role("alert")).to_have_text("That token was refused.")
    page.keyboard.press("Escape")
    field(page, "Bearer token").fill("s3cret")
    press(page, "Continue")
    page.get_by_role("link", name="add").click()
    field(page, "a").fill("2")
    shown, python, curl = call_three_ways(page, AGORA_TOKEN="s3cret")
    assert shown == python == "3" and '"result":3' in curl
    press(page, "Start as a run")
    expect(status(page)).to_have_text("completed")
    expect(region(page, "Events")).to_contain_text("3 events")
    assert "s3cret" not in page.content() + page.url
    assert page.evaluate("localStorage.length + sessionStorage.length") == 0
    press(page, "Forget token")
    expect(field(page, "Bearer token")).to_be_visible()
