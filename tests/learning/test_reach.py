"""Pages, look-ups, a call for each item, undeclared results, and large catalogues."""

import json
from typing import Any

import pytest

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.weather import purposes

LABELS = {"bug": 1, "docs": 2, "ui": 3}
ALL_PAGES = """
def run(value):
    titles = []
    page = 1
    while found := call("list_notes", {"folder": value["place"], "page": page}):
        titles += found
        page += 1
    return titles
"""
CATCHING = """
def run(value):
    try:
        return pages(value)
    except Exception:
        return []
"""
FROM_TEXT = """
import json
def run(value):
    return json.loads(send({"sku": value["item"]}))["units"]
"""
LABEL_EACH = """
def run(value):
    ids = call("list_labels", {})
    for name in value["names"]:
        if name not in ids:
            raise ValueError("There is no label " + name)
        call("attach", {"note": value["note"], "label": ids[name]})
"""


@pytest.fixture
def notes(receiver):
    receiver.attached = []
    receiver.count = 5

    @receiver(effect="read")
    def list_notes(folder: str, page: int = 1) -> list[str]:
        return [f"{folder}{n}" for n in range(receiver.count)][page * 2 - 2 : page * 2]

    @receiver(effect="read")
    def list_labels() -> dict[str, int]:
        return LABELS

    @receiver(effect="write")
    def attach(note: int, label: int) -> None:
        if label == LABELS["ui"]:
            raise agora.TaskError("That label is retired.", code="retired")
        receiver.attached.append((note, label))

    @receiver(effect="write")
    def wipe() -> None:
        pytest.fail("it ran")

    return receiver


def every_note(place: str) -> list[str]:
    """Give all the notes in a folder, newest first."""


def paged_example(place, pages):
    calls = [
        {"task": "list_notes", "sent": {"folder": place, "page": number}, "received": page}
        for number, page in enumerate([*pages, []], 1)
    ]
    return {"arguments": {"place": place}, "calls": calls, "result": [t for p in pages for t in p]}


def paging_model(routine=ALL_PAGES):
    first_page_only = {"task": "list_notes", "arguments": {"place": "folder"}, "result": {"$": "$"}}
    pages = ([["a", "b"], ["c"]], [["d"]], [["e"], ["f"]], [])
    examples = [paged_example(place, each) for place, each in zip("wxyz", pages, strict=True)]
    return ScriptedModel(
        mapping={"match": first_page_only}, examples={"examples": examples}, routine=routine
    )


def test_a_mapping_to_one_page_gives_way_to_a_routine_that_follows_them_all(notes, url):
    sender = agora.Sender(model=paging_model(), limits=agora.Limits(max_routine_calls=10))
    stub = sender.task(every_note).at(url)
    assert stub("n") == ["n0", "n1", "n2", "n3", "n4"]
    assert [(row.rung, row.calls) for row in sender.usage()] == [("routine", 1)]

    notes.count = 1000
    with fails("too_large", "needs over 10 calls \\(Limits.max_routine_calls\\)"):
        stub("n")
    notes.count = 1
    assert agora.Sender().task(every_note)("n", target=url) == ["n0"]
    with fails("unsupported_protocol", "no single typed task"):
        sender.task(every_note).at(url, idempotency_key="k")("n")


def test_a_routine_with_a_page_limit_of_its_own_is_refused(notes):
    capped = ALL_PAGES.replace("while found", "while page <= 300 and (found").replace("}):", "})):")
    with fails("no_matching_task", "stops after 300 calls, and returns only a part"):
        agora.Sender(model=paging_model(capped)).task(every_note).at(notes).bind()


def test_the_replies_to_one_routine_are_bounded_and_it_cannot_catch_that(notes):
    entry = {
        "task": "every_note",
        "calls": ["list_notes"],
        "routine": ALL_PAGES.replace("run", "pages") + CATCHING,
    }
    with open("bindings.yaml", "w") as file:
        json.dump({"agora_bindings": 1, "bindings": [entry]}, file)
    notes.count = 1000
    sender = agora.Sender(bindings="bindings.yaml", limits=agora.Limits(max_reply_bytes=4000))
    with fails("too_large", "4,000 bytes of replies"):
        sender.task(every_note)("n", target=notes)


def label_note(note: int, names: list[str]) -> None:
    """Put labels on a note, by their names."""


def labelling(notes, routine=LABEL_EACH):
    def example(note, names):
        calls = [{"task": "list_labels", "sent": {}, "received": {"a": 7, "b": 8}}]
        calls += [
            {"task": "attach", "sent": {"note": note, "label": {"a": 7, "b": 8}[n]}} for n in names
        ]
        return {"arguments": {"note": note, "names": list(names)}, "calls": calls}

    model = ScriptedModel(
        mapping={"match": {"tasks": ["list_labels", "attach"], "steps": "look up, then attach"}},
        examples={"examples": [example(*each) for each in enumerate(["ab", "b", "a", "ba"], 1)]},
        routine=routine,
    )
    learning = agora.Learning(approve=lambda binding: binding.calls == ("list_labels", "attach"))
    return agora.Sender(model=model, learning=learning).task(label_note).at(notes)


def test_a_routine_looks_up_and_then_acts_on_each_item(notes):
    stub = labelling(notes)
    stub(9, ["docs", "bug"])
    stub(9, [])
    with fails("task_failed", "There is no label nope\\.$", agora.TaskError):
        stub(9, ["nope"])
    stub(8, ["bug"])
    assert notes.attached == [(9, 2), (9, 1), (8, 1)]


@pytest.mark.parametrize(("second", "code"), [("ui", "retired"), ("nope", "task_failed")])
def test_a_failure_after_a_write_says_what_was_done(notes, second, code):
    with fails(code, r'part of the way.*attach\({"note":9,"label":1}\)', agora.TaskError) as caught:
        labelling(notes)(9, ["bug", second, "docs"])
    written = {"task": "attach", "arguments": {"note": 9, "label": 1}, "result": None}
    assert (caught.value.details["completed"], notes.attached) == ([written], [(9, 1)])


def test_a_routine_calls_only_the_tasks_that_its_binding_names(notes):
    sly = LABEL_EACH + "    if value['note'] == 666:\n        call('wipe', {})"
    with fails("task_failed", "called wipe, which its binding does not name"):
        labelling(notes, sly)(666, [])


def how_many_left(item: str) -> int:
    """Say how many of an item are left."""


def undeclared(effect, result):
    receiver = agora.Receiver()
    receiver.calls = []

    @receiver(effect=effect)
    def stock(sku: str) -> type(result) if isinstance(result, str) else Any:
        receiver.calls.append(sku)
        return result

    return receiver


def picking(path):
    return {"match": {"task": "stock", "arguments": {"item": "sku"}, "result": {"$": path}}}


def test_an_undeclared_result_is_learnt_from_a_call_that_only_reads():
    receiver = undeclared("read", {"data": {"units": 3, "shelf": "A"}})
    model = ScriptedModel(picking("$"), picking("data.units"))
    stub = agora.Sender(model=model).task(examples=[({"item": "tea"}, 3)])(how_many_left)
    assert "examples" in stub.at(receiver).bind().checks
    assert "result data.units (integer" in model.requests[1].messages[-1]["content"]
    assert agora.Sender().task(how_many_left)("jam", target=receiver) == 3
    assert receiver.calls == ["tea", "tea", "jam"]


@pytest.mark.parametrize("effect", [None, "write"])
def test_no_other_task_is_called_in_order_to_learn(effect):
    receiver = undeclared(effect, {"units": 3})
    stub = agora.Sender(model=ScriptedModel(picking("units"))).task(how_many_left)
    with fails("no_matching_task", "does not declare its result, so the source of \\$ is a guess"):
        stub("tea", target=receiver)
    assert receiver.calls == []


def test_json_inside_text_is_seen_and_then_parsed():
    receiver = undeclared("read", '{"units": 3}')
    examples = [
        {"arguments": {"item": s}, "sent": {"sku": s}, "received": f'{{"units": {n}}}', "result": n}
        for n, s in enumerate("abcd")
    ]
    model = ScriptedModel(
        mapping={"match": {"task": "stock", "convert": "JSON in text"}},
        request={"arguments": {"sku": "tea"}},
        examples={"examples": examples},
        routine=FROM_TEXT,
    )
    assert agora.Sender(model=model).task(how_many_left)("tea", target=receiver) == 3
    assert r'gave "{\"units\": 3}"' in model.requests[2].messages[-1]["content"]


def catalogue(size):
    receiver = agora.Receiver()
    for number in range(size):
        receiver(task_id=f"job{number:04}", description="Sweep a yard.", input_schema={})(lambda: 0)

    @receiver
    def inventory(sku: str) -> int:
        """Count the units of a product."""
        return 3

    return receiver


def test_the_prompt_does_not_grow_with_the_catalogue_and_the_model_may_search_again():
    plan = {"task": "inventory", "arguments": {"item": "sku"}, "result": {"$": "$"}}

    def answer(request):
        is_shown = "inventory" in request.messages[-1]["content"]
        return {"match": plan} if is_shown else {"match": None, "search": "stock, products"}

    def remaining(item: str) -> int: ...

    sizes = []
    for size in (100, 999):
        model = ScriptedModel(mapping=answer)
        stub = agora.Sender(model=model, store=":memory:").task(remaining)
        assert stub("tea", target=catalogue(size)) == 3
        assert purposes(model) == ["mapping"] * 2
        sizes.append(len(str(model.requests[0].messages)))
    assert sizes[1] - sizes[0] == len("1000") - len("101")


def test_a_task_with_a_thousand_fields_is_shown_in_part_and_can_still_be_bound(receiver):
    fields = {f"f{n}": {"type": "integer"} for n in range(1000)}
    schema = {"properties": {**fields, "left": {"type": "integer"}}}

    @receiver(output_schema=schema)
    def stock(sku: str):
        return {"left": 3}

    model = ScriptedModel(picking("left"))
    assert agora.Sender(model=model).task(how_many_left)("tea", target=receiver) == 3
    prompt = model.requests[0].messages[-1]["content"]
    assert ("result left" in prompt, "(and 977 more result fields)" in prompt) == (True, True)
