"""Lists, maps, unions and files in a form, and streams as a result."""

import queue
from collections.abc import Iterator
from typing import Annotated

from playwright.sync_api import expect
from pydantic import Base64Bytes, BaseModel, Field

import agora
from tests.console.steps import (
    HOSTILE,
    add,
    button,
    choose_file,
    field,
    open_task,
    press,
    record_posts,
    region,
    result,
)


class Line(BaseModel):
    sku: str
    count: int = Field(gt=0)


def test_a_list_of_objects_by_keyboard_at_phone_width(page, receiver, url):
    @receiver
    def order(lines: list[Line], notes: dict[str, list[int | str]] | None = None) -> str:
        return repr([(line.sku, line.count) for line in lines])

    page.set_viewport_size({"width": 360, "height": 700})
    open_task(page, url, "order")
    button(page, "Add to lines").focus()
    for row in ("pen\t1", "ink\t2"):
        page.keyboard.press("Enter")
        for key in (*row.replace("\t", "→"), "→", "→"):
            page.keyboard.press("Tab" if key == "→" else key)
    expect(button(page, "Add to lines")).to_be_focused()
    button(page, "Remove from lines").first.press("Enter")
    expect(button(page, "Add to lines")).to_be_focused()
    page.keyboard.press("Control+Enter")
    expect(result(page)).to_have_text("[('ink', 2)]")

    press(page, "Fill in notes")
    add(page, "notes", key=HOSTILE)
    add(page, "notes value", "1")
    assert page.locator(".detail").first.evaluate("pane => pane.scrollWidth <= pane.clientWidth")


def test_what_the_receiver_refuses_marks_its_field(page, receiver, url, expected_errors):
    expected_errors.append("400")

    @receiver
    def order(lines: dict[str, list[Line]], tags: Annotated[list[str], Field(min_length=1)]) -> str:
        return "ok"

    open_task(page, url, "order")
    add(page, "lines", key="a")
    for count in ("1", "0"):
        add(page, "lines value")
        field(page, "count").last.fill(count)
    for label in ("Call", "Start as a run"):
        press(page, label)
        expect(field(page, "count").last).to_be_focused()
        expect(field(page, "count").last).to_have_attribute("aria-invalid", "true")
        expect(field(page, "count").first).not_to_have_attribute("aria-invalid", "true")
        expect(field(page, "tags")).to_have_attribute("aria-invalid", "true")
    expect(page.locator(".problem:not(:empty)")).to_contain_text(["greater than 0", "at least 1"])
    field(page, "count").last.fill("2")
    add(page, "tags", "x")
    expect(page.locator(".problem:not(:empty)")).to_have_count(0)


def test_a_repeated_key_and_a_hidden_value_are_not_sent(page, receiver, url):
    @receiver
    def same(table: dict[str, int], either: int | Line, tags: tuple[str, ...] = ("a",)) -> str:
        return repr([table, either, tags])

    posts = record_posts(page)
    open_task(page, url, "same")
    add(page, "table", "1", key="k")
    add(page, "table", "2", key="k")
    field(page, "either").fill("5")
    press(page, "Call")
    expect(field(page, "table key").last).to_have_accessible_description(
        "Another entry has this key."
    )
    assert posts() == []

    field(page, "table key").last.fill("j")
    field(page, "Type of either").select_option(label="Line")
    field(page, "count").fill("3")
    press(page, "Fill in tags")
    add(page, "tags", "b")
    field(page, "What to send for tags").select_option("default")
    expect(field(page, "tags item")).to_be_hidden()
    press(page, "Call")
    expect(result(page)).to_have_text("[{'k': 1, 'j': 2}, Line(sku='', count=3), ('a',)]")


def test_a_file_arrives_whole_with_its_name_and_type(page, receiver, url):
    seen = []
    content = bytes(range(256)) * 4000

    @receiver
    def upload(photo: agora.File, encoded: Base64Bytes) -> None:
        seen.append((photo, encoded))

    open_task(page, url, "upload")
    press(page, "Call")
    expect(field(page, "photo")).to_have_accessible_description("A file. Choose a file.")
    choose_file(field(page, "photo"), content, "a.png", "image/png")
    choose_file(field(page, "encoded"), content)
    expect(region(page, "Code").get_by_text("Samples stand in")).to_be_hidden()
    press(page, "Call")
    expect(result(page)).to_have_text("null")
    assert seen == [(agora.File(content, "image/png", name="a.png"), content)]


def test_a_streams_items_show_as_they_arrive_and_its_end_is_told(page, receiver, url):
    lines = queue.Queue()

    @receiver
    def tail() -> Iterator[str]:
        while (line := lines.get(timeout=60)) is not None:
            if line == "fail":
                raise agora.TaskError("The disk is gone.")
            yield line

    open_task(page, url, "tail")
    items = field(page, "Items").get_by_role("listitem")
    for last, words in [(None, "1 item."), ("fail", "1 item before the error.")]:
        lines.put(HOSTILE)
        press(page, "Call")
        expect(region(page, "Result")).to_contain_text("1 item so far.")
        expect(items).to_have_text([HOSTILE])
        lines.put(last)
        expect(region(page, "Result")).to_contain_text(words)
    expect(page.get_by_role("alert")).to_contain_text("The disk is gone.")

    for number in range(1000):
        lines.put(str(number))
    press(page, "Call")
    expect(items.last).to_have_text("999")
    expect(items).to_have_count(200)
    press(page, "Stop")
    expect(region(page, "Result")).to_contain_text("1,000 items, and then you stopped it.")
    lines.put(None)
