import enum
import json
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel

import agora
from tests.console.steps import HOSTILE, add, call_three_ways, field, open_task, press, region

AWKWARD = "it's \"$(touch x)\" `touch x` \\n \\ !! é 😀 \u202e \U000e0041\nEND\n'''"
LARGE = 2**70 + 1


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Node(BaseModel):
    label: str
    below: "Node | None" = None


def test_each_kind_of_value_arrives_whole_from_the_page_its_python_and_its_curl(
    page, receiver, url
):
    seen = []

    @receiver
    def everything(
        text: str,
        count: int,
        ratio: float,
        price: Decimal,
        size: Size,
        mixed: Literal[1, "1"],
        urgent: bool,
        day: date,
        moment: datetime,
        node: Node,
        numbers: list[int],
        target: str = "kept",
        blank: str = "replaced",
        limit: int | None = 5,
    ) -> int:
        seen.append({name: value for name, value in locals().items() if name != "seen"})
        return count

    open_task(page, url, "everything")
    for name, text in {
        "text": AWKWARD,
        "count": str(LARGE),
        "ratio": "+.50",
        "price": "0.10000000000000000000010",
        "day": "2024-02-29",
        "moment": "2024-03-01T09:30",
        "label": "top",
    }.items():
        field(page, name).fill(text)
    add(page, "numbers", str(LARGE))
    add(page, "numbers", "0")
    field(page, "size").select_option("large")
    field(page, "mixed").select_option('"1"')
    field(page, "urgent").check()
    for name, mode in {"below": "value", "blank": "value", "limit": "null"}.items():
        field(page, f"What to send for {name}").select_option(mode)
    field(page, "label").last.fill("under")

    shown, python, curl = call_three_ways(page)
    assert int(shown) == int(python) == json.loads(curl)["body"]["result"] == LARGE
    assert seen == 3 * [
        {
            "text": AWKWARD,
            "count": LARGE,
            "ratio": 0.5,
            "price": Decimal("0.10000000000000000000010"),
            "size": Size.LARGE,
            "mixed": "1",
            "urgent": True,
            "day": date(2024, 2, 29),
            "moment": datetime.fromisoformat("2024-03-01T09:30+05:45"),
            "node": Node(label="top", below=Node(label="under")),
            "numbers": [LARGE, 0],
            "target": "kept",
            "blank": "",
            "limit": None,
        }
    ]


@pytest.mark.parametrize("task", ["echo", "class", f"{HOSTILE} '\"$(x) #/%"])
@pytest.mark.parametrize("names", [["camelCase", "target"], ["__proto__", "from", HOSTILE]])
def test_any_name_stays_text_and_gives_code_that_runs(page, receiver, url, task, names):
    seen = []
    properties = {name: {"type": "string", "description": HOSTILE} for name in names}

    @receiver(task_id=task, description=HOSTILE, input_schema={"properties": properties})
    def echo(**fields) -> str:
        seen.append(fields)
        return HOSTILE

    open_task(page, url, task)
    expect(page.locator(".docs")).to_have_text(HOSTILE)
    for name in names:
        field(page, name).fill(AWKWARD)
    assert call_three_ways(page)[:2] == [HOSTILE, HOSTILE]
    assert seen == 3 * [dict.fromkeys(names, AWKWARD)]
    expect(page.locator("main img, main script")).to_have_count(0)


def test_numerals_keep_their_value(page, receiver, url):
    @receiver
    def same(price: Decimal) -> str:
        return str(price)

    open_task(page, url, "same")
    for text in ["0", "100", "007", "-0.50", ".5", "5.", "1e3", "10.010"]:
        field(page, "price").fill(text)
        press(page, "Call")
        expect(region(page, "Result").locator("pre")).to_have_text(str(Decimal(text)))


def test_input_that_the_form_rejects_clears_the_last_result(page, receiver, url):
    @receiver
    def same(count: int) -> int:
        return count

    open_task(page, url, "same")
    field(page, "count").fill("1")
    press(page, "Call")
    expect(region(page, "Result")).to_be_visible()
    field(page, "count").fill("1.5")
    press(page, "Call")
    expect(region(page, "Result")).to_have_count(0)


def test_mistakes_are_shown_at_their_fields_and_errors_in_full(page, receiver, url):
    @receiver
    def fussy(count: int, extra: Any) -> None:
        raise agora.TaskError(HOSTILE, code="refused", details={"extra": extra})

    open_task(page, url, "fussy")
    field(page, "count").fill("1.5")
    field(page, "extra").fill("{")
    press(page, "Call")
    expect(field(page, "count")).to_be_focused()
    expect(field(page, "count")).to_have_accessible_description("Write a whole number.")
    expect(field(page, "extra")).to_have_attribute("aria-invalid", "true")
    press(page, "Edit as JSON")
    field(page, "Arguments as JSON").fill("[]")
    press(page, "Call")
    expect(page.get_by_text("must be a JSON object")).to_be_visible()
    field(page, "Arguments as JSON").fill(f'{{"count": 1, "extra": {LARGE}}}')
    press(page, "Call")
    for text in ("refused", HOSTILE, str(LARGE)):
        expect(page.get_by_role("alert")).to_contain_text(text)


def test_schemas_that_no_form_fits_fall_back_to_json(page, receiver, url):
    endless = {"properties": {name: {"$ref": "#/$defs/n"} for name in "abcdefgh"}}
    endless["required"] = list("abcdefgh")
    for task, schema in {"open": {}, "endless": {"$defs": {"n": endless}, **endless}}.items():
        receiver.task(task_id=task, input_schema=schema, output_schema={})(lambda **fields: fields)
    open_task(page, url, "endless")
    assert page.locator("textarea").count() < 1000
    open_task(page, url, "open")
    field(page, "Arguments as JSON").fill('{"a": [true, null]}')
    assert call_three_ways(page)[1] == "{'a': [True, None]}"


def test_a_task_with_no_description_is_shown_with_none(page, receiver, url):
    receiver.task(task_id="bare", input_schema={"type": "object"})(lambda: 1)
    page.goto(f"{url}#tasks/bare")
    expect(page.get_by_role("heading", name="bare")).to_be_visible()
    expect(page.get_by_text("The task bare.")).to_have_count(0)


def test_two_thousand_tasks_by_keyboard_alone(page, receiver, url):
    def double(n: int) -> int:
        return 2 * n

    for number in range(2000):
        receiver.task(task_id=f"task_{number}", description=f"Shelf {number % 100}.")(double)
    page.goto(url)
    expect(page.get_by_role("status")).to_have_text("2,000 tasks")
    for _ in ("Tasks", "Runs", "Inbox", "the filter"):
        page.keyboard.press("Tab")
    page.keyboard.type("SHELF task_199")
    expect(page.get_by_role("status")).to_have_text("11 of 2,000 tasks")
    for key in ("ArrowDown", "End", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", name="task_1998")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("21\n")
    expect(region(page, "Result").locator("pre")).to_have_text("42")


def test_a_phone_shows_one_pane_and_nothing_sticks_out(page, receiver, url):
    @receiver(task_id="long" * 50, description="word" * 200)
    def long(node: Node) -> None: ...

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(url)
    page.get_by_role("link", name="longlong").click()
    expect(field(page, "Filter tasks")).to_be_hidden()
    for pane in (page.locator("html"), page.locator(".detail").first):
        assert pane.evaluate("pane => pane.scrollWidth <= pane.clientWidth")
    page.get_by_role("link", name="All tasks").click()
    expect(field(page, "Filter tasks")).to_be_visible()
