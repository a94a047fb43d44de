from playwright.sync_api import expect

import agora
from tests.console.steps import HOSTILE, field, press


def test_an_approver_answers_from_the_inbox_at_phone_width(page, serve, sender, expected_errors):
    expected_errors.append("401")
    receiver = agora.Receiver(auth={"a": "ann", "m": "maria"}, store=":memory:")

    @receiver(durable=True, suspend=True)
    def claim(ctx: agora.Context) -> list[str]:
        choice = ctx.ask(HOSTILE, ["approve", "reject"], approvers=["maria"], timeout=600)
        return [choice, ctx.ask("Why?", approvers=["maria"])]

    url = serve(receiver)
    run = sender.task(claim).at(url, token="a").start()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{url}#inbox")
    field(page, "Bearer token").fill("m")
    page.keyboard.press("Enter")
    question = page.get_by_role("group", name="Question")
    expect(question).to_contain_text(HOSTILE)
    expect(question).to_contain_text("For maria. Open until")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    press(page, "reject")
    field(page, "Your answer").fill("No receipt")
    press(page, "Answer")
    expect(page.get_by_text("No question waits for you.")).to_be_visible()
    assert run.result(30).output == ["reject", "No receipt"]
    expect(page.locator("main img, main script")).to_have_count(0)
