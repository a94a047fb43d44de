import threading

import pytest
from playwright.sync_api import expect

import agora
from agora.testing import ScriptedModel
from tests.console.steps import HOSTILE, field, press, region, start, status
from tests.support.wsgi import serve_wsgi


@pytest.fixture
def receiver():
    return agora.Receiver(store=":memory:")


def test_a_run_is_followed_steered_and_answered_and_its_text_stays_text(page, receiver, url):
    @receiver(task_id=HOSTILE)
    def job(ctx: agora.Context) -> list[str]:
        for done, piece in enumerate(HOSTILE.partition("onerror")):
            ctx.emit("text_delta", text=piece)
            ctx.progress(done + 1, 4)
        ctx.emit(HOSTILE, **{HOSTILE: HOSTILE, "large": 2**70 + 1})
        ctx.emit("progress", done=HOSTILE)
        ctx.emit("text_delta", text=[1])
        return [ctx.ask(HOSTILE, [HOSTILE, "no"]), *ctx.steering()]

    start(page, url, HOSTILE)
    expect(status(page)).to_have_text("waiting")
    expect(page.locator("[data-kind=text_delta] .body")).to_have_text([HOSTILE, "text: [1]"])
    expect(page.get_by_role("progressbar")).to_have_js_property("position", 0.75)
    expect(region(page, "Events")).to_contain_text(str(2**70 + 1))
    field(page, "Steering text").fill("go left")
    press(page, "Steer")
    expect(page.locator("[data-kind=steering]")).to_contain_text("go left")
    press(page, HOSTILE)
    expect(region(page, "Output")).to_contain_text(f'"{HOSTILE}", "go left"')
    expect(page.get_by_role("treeitem")).to_contain_text("completed")
    expect(page.get_by_role("button", name="Cancel run")).to_be_hidden()
    expect(page.locator("main img, main script")).to_have_count(0)


def test_a_run_is_cancelled(page, receiver, url):
    @receiver
    def job(ctx: agora.Context) -> str:
        return ctx.ask("Go?", ["yes"])

    start(page, url, "job")
    press(page, "Cancel run")
    expect(status(page)).to_have_text("cancelled")
    expect(region(page, "Error")).to_contain_text("cancelled")
    expect(page.get_by_role("group", name="Question")).to_have_count(0)


def test_a_team_is_a_tree_with_usage(page, receiver, url):
    def pay() -> str:
        return "paid"

    clerk = agora.Agent(
        "clerk",
        model=ScriptedModel(agora.ToolCall("pay", {}), "Paid."),
        tools=[pay],
        tool_policy=agora.ToolPolicy(ask=["pay"]),
    )
    delegate = agora.ToolCall("task", {"agent": "clerk", "prompt": "Pay."})
    receiver.add(agora.Agent("lead", model=ScriptedModel(delegate, "All done."), team=[clerk]))
    page.goto(f"{url}#runs/{agora.RemoteAgent(url, 'lead').run('Go.').id}")
    press(page, "approve")
    expect(region(page, "Output")).to_contain_text("All done.")
    expect(page.locator(".usage")).to_contain_text("model calls4")
    expect(page.get_by_role("treeitem", level=1)).to_contain_text("lead")
    page.get_by_role("treeitem", level=2).click()
    expect(region(page, "Output")).to_contain_text("Paid.")


def test_old_runs_are_paged_and_live_ones_stay_in_sight(page, receiver, url, sender):
    @receiver
    def job(ask: bool, ctx: agora.Context) -> None:
        if ask:
            ctx.ask("Go?", ["yes"])

    stub = sender.task(job).at(receiver)
    waiting = stub.start(True)
    for _ in range(210):
        stub.start(False).result()
    page.goto(f"{url}#runs")
    expect(page.get_by_role("treeitem")).to_have_count(201)
    press(page, "Show older runs")
    expect(page.get_by_role("treeitem")).to_have_count(211)
    field(page, "Show runs by status").select_option("waiting")
    expect(page.get_by_role("treeitem")).to_have_count(1)
    waiting.controller().cancel()
    expect(page.get_by_role("treeitem")).to_have_count(0)


def test_runs_that_need_a_person_come_first(page, url):
    runs = [
        {"id": "done", "task": "done", "status": "completed"},
        {"id": "asleep", "task": "asleep", "status": "waiting"},
        {"id": "asks", "task": "asks", "status": "waiting", "requests": [{}]},
        {"id": "stuck", "task": "stuck", "status": "waiting", "divergence": {}, "parent": "lead"},
        {"id": "lead", "task": "lead", "status": "waiting"},
    ]
    reply = {"status": "success", "body": {"runs": runs}}
    page.route("**/runs?*", lambda route: route.fulfill(json=reply))
    page.goto(f"{url}#runs")
    names = page.get_by_role("treeitem").locator(".name")
    expect(names).to_have_text(["lead", "stuck", "asks", "done", "asleep"])
    field(page, "Show runs by status").select_option("needs a person")
    expect(names).to_have_text(["stuck", "asks"])


def test_a_stream_that_the_server_closes_goes_on_without_repeats(page, receiver, cleanup):
    go_on = threading.Event()

    @receiver
    def job(ctx: agora.Context) -> None:
        ctx.emit("text_delta", text="one ")
        go_on.wait(60)
        ctx.emit("text_delta", text="two")

    app = agora.ReceiverServer(receiver).app
    url = serve_wsgi(
        lambda environ, reply: app({**environ, "wsgi.multithread": False}, reply), cleanup
    )
    start(page, url, "job")
    text = page.locator("[data-kind=text_delta] .body")
    expect(text).to_have_text("one")
    go_on.set()
    expect(region(page, "Events")).to_contain_text("5 events")
    expect(text).to_have_text("one two")


def test_an_unknown_run_says_so(page, url, expected_errors):
    expected_errors.append("404")
    page.goto(f"{url}#runs/nothing")
    expect(page.get_by_role("alert")).to_contain_text("not_found")


def test_a_hundred_thousand_events_keep_the_page_small(page, receiver, url, sender):
    @receiver
    def chatty(ctx: agora.Context) -> None:
        for number in range(100_000):
            ctx.emit("tick", number=number)

    run = sender.task(chatty).at(receiver).start()
    run.result()
    page.goto(f"{url}#runs/{run.id}")
    expect(region(page, "Events")).to_contain_text("100,003 events")
    expect(page.get_by_text("number: 99999")).to_be_visible()
    assert page.locator("*").count() < 1000
    press(page, "First")
    expect(page.get_by_text("number: 0", exact=True)).to_be_visible()
    press(page, "Later")
    expect(region(page, "Events")).to_contain_text("rows 101–200 of")
