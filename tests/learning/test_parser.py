from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
import requests

import agora
from agora.testing import ScriptedModel
from tests.support import fails

TYPES = {"types": {"text": "str", "return": "str"}}


def repeat(text, times: int):
    """Repeat a text."""
    return text * times


def test_it_fills_only_what_is_open_at_first_use_and_both_ends_then_agree():
    model = ScriptedModel(parser=TYPES)
    receiver = agora.Receiver(model=model, parser=True, tools=[repeat], store=":memory:")
    stub = agora.Sender(store=":memory:").task(parser=agora.TaskSchemaGenerator(model))(repeat)
    assert model.requests == []

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: stub("ab", 2, target=receiver), range(4))) == {"abab"}

    assert len(model.requests) == 2
    assert list(model.requests[0].output_schema["properties"]["types"]["properties"]) == [
        "text",
        "return",
    ]
    assert stub.schema.description == "Repeat a text."
    with fails("invalid_input"):
        stub(5, 2, target=receiver)


def test_a_complete_function_costs_no_model_call():
    def add(a: int, b) -> int:
        """Add.

        Args:
            b (int): The other.
        """

    assert agora.Sender(model=ScriptedModel(), parser=True).task(add).schema.description == "Add."


def test_overrides_stand_and_a_filled_type_converts_values():
    def weekday(day):
        return day.strftime("%A")

    model = ScriptedModel({"types": {"day": "date"}, "description": "Name the day."})
    receiver = agora.Receiver(model=model, store=":memory:")
    receiver(parser=True, output_schema={"type": "string"})(weekday)

    @agora.Sender().task(task_id="weekday")
    def stub(day: date) -> str: ...

    assert stub(date(2030, 1, 1), target=receiver) == "Tuesday"


@pytest.mark.parametrize(
    "types",
    [
        {**TYPES["types"], "times": "str"},
        {**TYPES["types"], "invented": "int"},
        {"text": "__import__('os')", "return": "str"},
        {"text": "str"},
    ],
    ids=["changes a stated type", "invents a parameter", "names no type", "leaves one open"],
)
def test_a_bad_answer_is_asked_for_again_and_never_used(types):
    bad = {"types": types}
    mended = agora.TaskSchemaGenerator(ScriptedModel(bad, TYPES), store=":memory:").from_function(
        repeat
    )
    assert {k: v["type"] for k, v in mended.input_schema["properties"].items()} == {
        "text": "string",
        "times": "integer",
    }
    with fails("model_error"):
        agora.TaskSchemaGenerator(ScriptedModel(parser=bad), store=":memory:").from_function(repeat)


def test_a_type_must_fit_the_parameters_default():
    def f(loud=False) -> None:
        """F."""

    model = ScriptedModel({"types": {"loud": "int"}}, {"types": {"loud": "bool"}})
    schema = agora.TaskSchemaGenerator(model, store=":memory:").from_function(f)
    assert schema.input_schema["properties"]["loud"]["type"] == "boolean"


def test_the_answer_is_stored_by_source_so_the_hash_is_stable_even_with_no_model(serve):
    first = agora.Receiver(model=ScriptedModel(TYPES), parser=True, tools=[repeat])
    listing = requests.get(f"{serve(first)}/wellknown").json()
    later = agora.Receiver(parser=True, tools=[repeat])
    assert len(listing) == 1
    assert requests.get(f"{serve(later)}/wellknown").json() == listing

    def changed(text, times: int):
        """Repeat a text."""

    with fails("no_model", "model="):
        agora.Sender(parser=True).task(task_id="repeat")(changed).schema  # noqa: B018


def test_a_task_that_the_parser_fails_on_holds_up_no_other(caplog):
    def fine() -> int:
        """Fine."""
        return 1

    model = ScriptedModel(parser=RuntimeError("down"))
    receiver = agora.Receiver(model=model, parser=True, tools=[repeat, fine], store=":memory:")
    for _ in range(2):
        assert agora.Sender().task(fine)(target=receiver) == 1
    assert len(model.requests) == 1
    assert "repeat is not served" in caplog.text


def test_what_no_parser_could_mend_still_fails_at_decoration():
    def f(a, *rest): ...

    with fails("invalid_schema", r"\*rest"):
        agora.Sender(parser=True).task(f)


def test_from_text_makes_a_schema_once():
    model = ScriptedModel(
        {
            "description": "Find flights.",
            "parameters": [{"name": "day", "type": "date", "description": "When."}],
            "result": [{"name": "prices", "type": "list[float]", "description": "Fares."}],
        }
    )
    generator = agora.TaskSchemaGenerator(model)
    schema = generator.from_text("flights on a day")
    assert schema.input_schema["properties"] == {
        "day": {"type": "string", "format": "date", "description": "When."}
    }
    assert schema.output_schema["required"] == ["prices"]
    assert generator.from_text("flights on a day", description="Mine.").fields == {
        **schema,
        "description": "Mine.",
    }


@pytest.mark.parametrize("part", ["parameters", "result"])
def test_from_text_never_merges_fields_of_the_same_name(part):
    def design(*names):
        fields = [{"name": name, "type": "str", "description": ""} for name in names]
        return {"description": "Fly.", "parameters": [], "result": [], part: fields}

    def schema(model):
        return agora.TaskSchemaGenerator(model, store=":memory:").from_text("a flight")

    mended = schema(ScriptedModel(design("city", "city"), design("origin", "goal")))
    side = mended.input_schema if part == "parameters" else mended.output_schema
    assert list(side["properties"]) == ["origin", "goal"]
    with fails("model_error", "name of its own"):
        schema(ScriptedModel(parser=design("city", "city")))


@pytest.mark.parametrize("script", [RuntimeError("down"), "nonsense", None])
def test_a_typed_task_works_without_the_description_that_the_parser_could_not_give(script, caplog):
    def double(n: int) -> int:
        return n * 2

    options = {"model": script and ScriptedModel(parser=script), "store": ":memory:"}
    receiver = agora.Receiver(parser=True, tools=[double], **options)
    stub = agora.Sender(parser=True, **options).task(double)
    assert [stub(n, target=receiver) for n in (1, 2)] == [2, 4]
    assert not stub.schema.description
    assert caplog.text.count("double goes without a description") == 2


@pytest.mark.parametrize("end", [agora.Sender, agora.Receiver])
def test_open_types_with_no_model_and_no_stored_answer_are_refused_at_decoration(end):
    with fails("no_model", "repeat has no type for text, return.*model=.*agora bindings import"):
        end().task(parser=True)(repeat)


def test_a_store_that_cannot_be_read_does_not_stop_a_task_from_being_defined(tmp_path):
    (tmp_path / "broken.db").write_text("Not a database. " * 100)
    stub = agora.Sender(parser=True, store="broken.db").task(repeat)
    with fails("store_error"):
        stub.schema  # noqa: B018
