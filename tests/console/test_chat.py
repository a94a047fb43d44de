"""Chatting with an agent whose model is scripted."""

import pytest
from playwright.sync_api import expect

import agora
from agora.testing import ScriptedModel
from tests.console.steps import HOSTILE, button, choose_file, field, open_task, press
from tests.support.agents import delegate, echoing
from tests.support.runs import Gate


@pytest.fixture
def receiver():
    return agora.Receiver(store=":memory:")


def say(page, text):
    field(page, "Message").fill(text)
    page.keyboard.press("Enter")


def test_tools_teammates_and_approvals_are_in_the_conversation(page, receiver, url):
    def pay(to: str) -> str:
        return HOSTILE

    model = ScriptedModel(agora.ToolCall("pay", {"to": HOSTILE}), "Paid.")
    clerk = agora.Agent(
        "clerk", model=model, tools=[pay], tool_policy=agora.ToolPolicy(ask=["pay"])
    )
    lead = ScriptedModel(delegate("clerk", "Pay."), HOSTILE)
    receiver.add(agora.Agent("lead", model=lead, team=[clerk]))
    page.set_viewport_size({"width": 360, "height": 700})
    open_task(page, url, "lead")
    say(page, HOSTILE)
    log = page.get_by_role("log")
    expect(log.get_by_role("group", name="Question")).to_contain_text("May clerk call pay")
    expect(button(page, "approve")).to_be_enabled()
    button(page, "approve").press("Enter")
    expect(button(page, "Stop")).to_have_count(0)
    expect(log.locator(".said")).to_have_text([HOSTILE])
    steps = ["Calls task", "clerkstarted", "approve", "Calls pay", "pay answered", "Paid."]
    expect(log.locator(".step")).to_contain_text([*steps, "completed", "task answered"])
    expect(page.locator("main img, main script")).to_have_count(0)
    for pane in (log, page.locator(".detail").first):
        assert pane.evaluate("pane => pane.scrollWidth <= pane.clientWidth")


def test_a_chat_is_one_session_until_a_new_one_begins(page, receiver, url):
    receiver.add(agora.Agent("echo", model=echoing()))
    open_task(page, url, "echo")
    for text, replies in [("one", ["one"]), ("two", ["one", "one|two"])]:
        say(page, text)
        expect(page.locator(".said")).to_have_text(replies)
        expect(button(page, "Stop")).to_have_count(0)
    press(page, "New chat")
    say(page, "three")
    expect(page.locator(".said")).to_have_text(["three"])


def test_a_new_chat_cannot_begin_while_a_message_is_on_its_way(page, receiver, url):
    receiver.add(agora.Agent("echo", model=echoing()))
    open_task(page, url, "echo")
    page.route(f"{url}/runs", lambda route: None)  # The request waits until this is undone.
    with page.expect_request(f"{url}/runs"):
        say(page, "one")
    expect(button(page, "New chat")).to_be_disabled()
    page.unroute_all()
    expect(page.locator(".said")).to_have_text(["one"])
    expect(button(page, "New chat")).to_be_enabled()


def test_a_chat_goes_on_from_a_message_that_needed_a_new_token(page, serve, expected_errors):
    expected_errors.append("401")
    callers = {"Bearer first": "ann", "Bearer second": "ann"}
    receiver = agora.Receiver(
        auth=lambda headers: callers.get(headers.get("Authorization")), store=":memory:"
    )
    receiver.add(agora.Agent("echo", model=echoing()))
    page.goto(f"{serve(receiver)}#tasks/echo")
    field(page, "Bearer token").fill("first")
    page.keyboard.press("Enter")
    field(page, "Message").fill("one")
    del callers["Bearer first"]
    page.keyboard.press("Enter")
    field(page, "Bearer token").fill("second")
    page.keyboard.press("Enter")
    expect(page.locator(".said")).to_have_text(["one"])
    expect(button(page, "Stop")).to_have_count(0)
    say(page, "two")
    expect(page.locator(".said")).to_have_text(["one", "one|two"])


def test_text_streams_and_a_message_meanwhile_steers(page, receiver, url):
    gate = Gate()

    def slowly(request):
        request.on_text("Roses")
        gate.wait()
        request.on_text(" are red.")
        return "Roses are red."

    model = ScriptedModel(slowly, lambda request: request.messages[-1]["content"].upper())
    receiver.add(agora.Agent("poet", model=model, vision=True))
    open_task(page, url, "poet")
    choose_file(field(page, "Images"), b"x", "rose.png", "image/png")
    say(page, "A poem")
    expect(page.locator(".said")).to_have_text("Roses")
    say(page, "violets")
    expect(page.locator(".mine")).to_have_text(["A poemrose.png", "violets"])
    gate.open()
    expect(button(page, "Stop")).to_have_count(0)
    expect(page.locator(".said")).to_have_text(["Roses", " are red.", "VIOLETS"])
    assert (
        model.requests[0].messages[0]["content"][1]["image_url"]["url"].endswith("png;base64,eA==")
    )


def test_a_reply_can_be_stopped(page, serve, expected_errors):
    expected_errors.append("401")

    def ask(ctx: agora.Context) -> str:
        return ctx.ask("Sure?")

    receiver = agora.Receiver(auth={"a": "ann"}, store=":memory:")
    receiver.add(agora.Agent("shy", model=ScriptedModel(agora.ToolCall("ask")), tools=[ask]))
    page.goto(f"{serve(receiver)}#tasks/shy")
    field(page, "Bearer token").fill("a")
    page.keyboard.press("Enter")
    say(page, "Go.")
    expect(field(page, "Your answer")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_role("alert")).to_contain_text("cancelled")
