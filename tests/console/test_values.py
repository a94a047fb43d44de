"""What the form shows is what the task gets, and what the task gives is what the page shows."""

import enum
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from playwright.sync_api import expect
from pydantic import AwareDatetime, BaseModel, Field, NaiveDatetime, SecretBytes, SecretStr

import agora
from tests.console.steps import (
    add,
    call_three_ways,
    choose_file,
    field,
    open_task,
    press,
    record_posts,
    region,
    result,
    start,
)

LARGE = 2**70 + 1
LONG = "12345678901234567.89"


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Line(BaseModel):
    kind: Literal["line"]
    amount: Decimal
    parts: "list[Line]" = []


class Weight(BaseModel):
    kind: Literal["weight"]
    amount: float


class Blob(BaseModel):
    content: bytes


def mode(page, name):
    return field(page, f"What to send for {name}")


def test_an_unfinished_or_impossible_date_is_marked(page, receiver, url):
    @receiver
    def book(day: date | None = None, moment: datetime | None = None) -> str:
        return f"{day} {moment}"

    posts = record_posts(page)
    open_task(page, url, "book")
    for name, keys in [("day", "04312027"), ("day", "04"), ("moment", "04302027")]:
        field(page, name).press_sequentially(keys)
        press(page, "Call")
        assert posts() == []
        expect(field(page, name)).to_have_accessible_description(
            "This date is unfinished, or does not exist."
        )
        mode(page, name).select_option("default")
        assert not field(page, name).evaluate("input => input.validity.badInput")

    field(page, "day").press_sequentially("04302027")
    page.keyboard.press("Backspace")
    page.keyboard.press("Enter")
    expect(field(page, "day")).to_have_attribute("aria-invalid", "true")
    assert posts() == []
    page.keyboard.type("2028")
    press(page, "Call")
    expect(result(page)).to_have_text("2028-04-30 None")


def test_an_optional_field_shows_only_what_it_sends(page, receiver, url):
    @receiver
    def order(
        size: Size | None = None,
        cup: Size = Size.LARGE,
        iced: bool | None = None,
        lid: bool = True,
        note: str | None = "none given",
    ) -> str:
        return f"{size} {cup} {iced} {lid} {note!r}"

    open_task(page, url, "order")
    expect(field(page, "size").locator(":checked")).to_have_text("")
    expect(field(page, "cup").locator(":checked")).to_have_text("(large)")
    expect(field(page, "iced")).to_have_js_property("indeterminate", True)
    expect(field(page, "note")).to_have_attribute("placeholder", "none given")

    field(page, "size").press("ArrowDown")
    field(page, "cup").press("ArrowDown")
    field(page, "iced").dblclick()
    field(page, "lid").uncheck()
    mode(page, "note").select_option("value")
    expect(field(page, "note")).to_have_attribute("placeholder", "")
    press(page, "Call")
    expect(result(page)).to_have_text("Size.SMALL Size.SMALL False False ''")

    field(page, "note").fill("no sugar")
    for name in ["size", "iced", "note"]:
        mode(page, name).select_option("null")
    for name in ["cup", "lid"]:
        mode(page, name).select_option("default")
    expect(field(page, "size").locator(":checked")).to_have_text("(null)")
    expect(field(page, "cup").locator(":checked")).to_have_text("(large)")
    expect(field(page, "iced")).to_have_js_property("indeterminate", True)
    expect(field(page, "lid")).to_be_checked()
    expect(field(page, "note")).to_have_value("")
    press(page, "Call")
    expect(result(page)).to_have_text("None Size.LARGE None True None")

    mode(page, "note").select_option("value")
    expect(field(page, "note")).to_have_value("no sugar")


def fill_in_total(page, texts):
    for name in ("price", "loose"):
        field(page, name).fill(texts[name])
    for text in ["8.40", LONG, "0", "1.10", str(LARGE), "1.5", "1E-400"]:
        add(page, "prices", text)
    mode(page, "prices item").nth(2).select_option("null")
    add(page, "table", key="__proto__")
    add(page, "table value", "0.10")
    for number, text in enumerate(["8.40", "8.40", str(LARGE)], 1):
        field(page, f"pair {number}").fill(text)
    add(page, "lines")
    press(page, "Fill in parts")
    add(page, "parts")
    add(page, "lines")
    field(page, "Type of lines item").last.select_option(label="weight")
    for number, text in enumerate(["1.0", "2.50", "8.40"]):
        field(page, "amount").nth(number).fill(text)
    for kind, text in [("decimal", "8.40"), ("integer", "8")]:
        add(page, "mixed")
        field(page, "Type of mixed item").last.select_option(label=kind)
        field(page, "mixed item").last.fill(text)


@pytest.mark.parametrize("editor", ["form", "JSON"])
def test_numbers_keep_their_digits_at_any_depth(page, receiver, url, editor):
    seen = []

    @receiver
    def total(
        price: Decimal,
        prices: list[Decimal | None],
        table: dict[str, list[Decimal]],
        pair: tuple[float, Decimal, int],
        lines: list[Annotated[Line | Weight, Field(discriminator="kind")]],
        mixed: list[Decimal | int | date],
        loose: Any,
    ) -> None:
        seen.append(repr([price, prices, table, pair, lines, mixed, loose]))

    texts = {
        "price": "8.40",
        "prices": f'[8.40, {LONG}, null, "1.10", {LARGE}, 1.5, 1E-400]',
        "table": '{"__proto__": [0.10]}',
        "pair": f"[8.40, 8.40, {LARGE}]",
        "lines": """[
            {"kind": "line", "amount": 1.0, "parts": [{"kind": "line", "amount": 2.50}]},
            {"kind": "weight", "amount": 8.40}
        ]""",
        "mixed": "[8.40, 8]",
        "loose": f'{{"a": [{LARGE}, 8.40]}}',
    }
    open_task(page, url, "total")
    if editor == "form":
        fill_in_total(page, texts)
    else:
        press(page, "Edit as JSON")
        members = ", ".join(f'"{name}": {text}' for name, text in texts.items())
        field(page, "Arguments as JSON").fill(f"{{{members}}}")
    call_three_ways(page)

    prices = [Decimal("8.40"), Decimal(LONG), None, Decimal("1.10"), Decimal(LARGE)]
    part = Line(kind="line", amount="2.50")
    expected = [
        Decimal("8.40"),
        [*prices, Decimal("1.5"), Decimal("1E-400")],
        {"__proto__": [Decimal("0.10")]},
        (8.4, Decimal("8.40"), LARGE),
        [Line(kind="line", amount="1.0", parts=[part]), Weight(kind="weight", amount=8.4)],
        [Decimal("8.40"), 8],
        {"a": [LARGE, 8.4]},
    ]
    assert seen == 3 * [repr(expected)]


def test_a_number_that_may_or_may_not_be_a_decimal_is_marked(page, receiver, url):
    @receiver
    def total(amounts: list[Decimal] | list[float]) -> str:
        return repr(amounts)

    open_task(page, url, "total")
    press(page, "Edit as JSON")
    field(page, "Arguments as JSON").fill('{"amounts": [8.40]}')
    press(page, "Call")
    expect(page.locator(".problem")).to_contain_text('Write "8.40" to send it as text')
    field(page, "Arguments as JSON").fill('{"amounts": ["8.40"]}')
    press(page, "Call")
    expect(result(page)).to_have_text("[Decimal('8.40')]")


def test_results_events_and_progress_keep_their_digits(page, receiver, url):
    numbers = {"deep": [{"count": LARGE, "price": Decimal(LONG)}]}

    @receiver
    def count(ctx: agora.Context) -> Any:
        ctx.emit("counted", **numbers)
        ctx.progress(0.0004, LARGE)
        return numbers

    start(page, url, "count")
    for place in [region(page, "Output"), page.locator("[data-kind=counted]")]:
        expect(place).to_contain_text(str(LARGE))
        expect(place).to_contain_text(LONG)
    expect(page.locator(".progress")).to_have_text(f"0.0004 of {LARGE:,}")


def test_a_date_and_time_is_sent_with_the_offset_that_is_shown(page, receiver, url):
    @receiver
    def meet(local: NaiveDatetime, exact: AwareDatetime) -> str:
        return f"{local} {exact}"

    open_task(page, url, "meet")
    field(page, "local").fill("2027-04-30T09:30")
    field(page, "UTC offset of local").select_option("no offset")
    # Nepal's offset was another until 1986.
    field(page, "exact").fill("1980-04-30T09:30:15")
    expect(field(page, "UTC offset of exact")).to_have_value("UTC+05:30")
    assert call_three_ways(page)[:2] == 2 * ["2027-04-30 09:30:00 1980-04-30 09:30:15+05:30"]


def test_the_shown_code_runs_for_each_kind_of_text(page, receiver, url):
    seen = []

    @receiver
    def store(
        data: bytes,
        maybe: bytes | None,
        chunks: list[bytes],
        blob: Blob,
        key: SecretBytes,
        password: SecretStr,
        uuid: UUID,
        at: time,
        lasting: timedelta,
        path: Path,
        root: complex,
        tags: set[str],
        by_number: dict[int, float],
        either: int | str,
        model_config: float,
    ) -> int:
        seen.append({name: value for name, value in locals().items() if name != "seen"})
        return len(data)

    cases = {
        "password": ("hush", SecretStr("hush")),
        "uuid": (str(UUID(int=7)), UUID(int=7)),
        "at": ("09:30:00", time(9, 30)),
        "lasting": ("PT1H", timedelta(hours=1)),
        "path": ("a/b", Path("a/b")),
        "root": ("1+2j", 1 + 2j),
        "model_config": ("1E2", 100.0),
    }
    open_task(page, url, "store")
    for name, (text, _) in cases.items():
        field(page, name).fill(text)
    add(page, "chunks")
    files = {
        "data": b"\xff\x00",
        "maybe": b"",
        "chunks item": b"hi",
        "key": b"hi",
        "content": b"hi",
    }
    for name, content in files.items():
        choose_file(field(page, name), content)
    add(page, "tags", "a")
    add(page, "by_number", "1e3", key="1")
    field(page, "Type of either").select_option(label="string")
    field(page, "either").fill("1")
    expect(region(page, "Code").get_by_text("Samples stand in")).to_be_hidden()
    shown, python, curl = call_three_ways(page)

    assert int(shown) == int(python) == json.loads(curl)["body"]["result"] == 2
    expected = {name: value for name, (_, value) in cases.items()}
    expected |= {"data": b"\xff\x00", "maybe": b"", "chunks": [b"hi"], "key": SecretBytes(b"hi")}
    expected |= {"tags": {"a"}, "by_number": {1: 1000.0}, "either": "1"}
    assert seen == 3 * [{**expected, "blob": Blob(content=b"hi")}]


def test_going_back_to_the_form_asks_before_it_discards_an_edit(page, receiver, url):
    @receiver
    def same(count: int) -> int:
        return count

    open_task(page, url, "same")
    field(page, "count").fill("1,5")
    press(page, "Edit as JSON")
    expect(region(page, "Arguments")).to_contain_text("Samples were put in")
    press(page, "Back to the form")
    expect(field(page, "count")).to_have_value("1,5")

    press(page, "Edit as JSON")
    field(page, "Arguments as JSON").fill('{"count": 2}')
    page.once("dialog", lambda dialog: dialog.dismiss())
    press(page, "Back to the form")
    press(page, "Call")
    expect(result(page)).to_have_text("2")

    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Back to the form")
    expect(field(page, "count")).to_have_value("1,5")
