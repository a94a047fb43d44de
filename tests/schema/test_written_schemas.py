import itertools
import json
from datetime import date
from functools import partial

import pytest
from pydantic import Field, SecretStr

import agora
from tests.support import fails, post_task

BOOKING = {
    "description": "Book a table",
    "input_schema": {
        "properties": {
            "numPeople": {"type": "number", "optional": False},
            "first-day": {"type": "string", "format": "date"},
            "note": {"type": "string"},
        },
        "required": ["numPeople", "first-day"],
    },
    "output_schema": {"properties": {"status": {"enum": ["ok", "full"]}}, "required": ["status"]},
}
DATA = {"numPeople": 2, "first-day": "2030-01-31"}


def test_a_task_schema_keeps_its_three_fields_as_written():
    schema = agora.TaskSchema(*BOOKING.values())
    assert schema == agora.TaskSchema(**BOOKING)
    assert schema.fields == schema.to_json() == BOOKING
    assert agora.TaskSchema.from_json(schema.to_json()) == schema
    assert agora.TaskSchema.from_json(json.dumps(BOOKING).encode("utf-16")) == schema
    schema.fields["input_schema"].clear()
    assert schema.input_schema == BOOKING["input_schema"]


def test_ids_and_fields_need_not_be_identifiers(receiver, sender, url):
    seen = []

    @receiver(task_id="tables.book now", **BOOKING)
    def book(**fields):
        seen.append(fields)
        return {"status": "ok"}

    for schema in (BOOKING, agora.TaskSchema(**BOOKING)):
        assert sender.execute_task("tables.book now", schema, DATA, url) == {"status": "ok"}
    assert seen == [DATA, DATA]


def test_fields_reach_parameters_spelt_in_python_style_and_become_their_types(remote, url):
    def book(num_people, first_day: date, note):
        assert (num_people, first_day, note) == (2, date(2030, 1, 31), None)
        return {"status": "full"}

    assert remote(book, **BOOKING)(2, date(2030, 1, 31), None) == {"status": "full"}
    assert "ntoe" in post_task(url, "book", {**DATA, "ntoe": ""})["error"]["message"]


OVERRIDES = {
    "task_id": "renamed",
    "description": "Replaced.",
    "input_schema": {"properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]},
    "output_schema": {"type": "integer", "minimum": 0},
}


@pytest.mark.parametrize(
    "names", [c for size in range(5) for c in itertools.combinations(OVERRIDES, size)], ids="+".join
)
def test_each_override_works_alone_or_with_others(remote, sender, names):
    def double(n: int) -> int:
        """Double it."""
        return n * 2

    chosen = {name: OVERRIDES[name] for name in names}
    expected = {**agora.TaskSchema.from_function(double), **chosen}
    expected.pop("task_id", None)

    assert sender.task(**chosen)(double).schema.fields == expected
    assert remote(double, **chosen)(2) == 4


def test_with_an_input_schema_alone_nothing_need_be_annotated(remote):
    assert remote(lambda n: [n], task_id="wrap", input_schema=OVERRIDES["input_schema"])(3) == [3]


def test_an_empty_input_schema_is_a_task_without_arguments(receiver, sender):
    schema = {"description": "", "input_schema": {}, "output_schema": {}}
    receiver(task_id="menu", **schema)(lambda: ["soup"])
    assert sender.execute_task("menu", schema, {}, receiver) == ["soup"]


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({"numPeople": "2"}, "numPeople"),
        ({"first-day": ["x"]}, "first-day"),
        ({"first-day": "soon"}, "first-day"),
    ],
)
def test_data_that_breaks_the_schema_is_refused_at_both_ends(receiver, sender, url, change, place):
    receiver(task_id="book", **BOOKING)(lambda **fields: pytest.fail("it ran"))
    with fails("invalid_input", place):
        sender.execute_task("book", BOOKING, {**DATA, **change}, url)
    assert post_task(url, "book", {**DATA, **change})["error"]["code"] == "invalid_input"


@pytest.mark.parametrize("value", ["ok", {"status": "maybe"}, {"status": "ok", "x": float("nan")}])
def test_a_result_that_breaks_the_schema_is_invalid_output(receiver, sender, value):
    receiver(task_id="book", **BOOKING)(lambda **fields: value)
    with fails("invalid_output"):
        sender.execute_task("book", BOOKING, DATA, receiver)


def test_draft_7_spellings_are_understood(remote):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": {"n": {"type": "integer"}},
        "properties": {"pair": {"type": "array", "items": [{"$ref": "#/definitions/n"}, {}]}},
    }
    first = remote(lambda pair: pair[0], task_id="first", input_schema=schema)
    assert first([1, "a"]) == 1
    with fails("invalid_input", r"pair\[0\]"):
        first(["a", 1])


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"properties": {"a": {"type": "str"}}}, r"properties\.a\.type"),
        ({"type": "string"}, "object of named arguments"),
        ({"properties": {"a": {"$ref": "http://127.0.0.1:1/s"}}}, "inside the schema"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "points at no schema"),
        ({"properties": {"a": {"pattern": "("}}}, "bad pattern"),
        ({"properties": {"b": {}}}, "field 'b'"),
        ("{}", "as a dict"),
    ],
)
def test_a_bad_schema_is_refused_at_decoration(receiver, schema, cause):
    with fails("invalid_schema", cause, agora.SchemaError):
        receiver(task_id="f", input_schema=schema)(lambda a: None)


def test_a_stub_needs_a_sender_and_not_its_class():
    with fails("invalid_schema", "agora.Sender", agora.SchemaError):
        agora.Sender.task(lambda: None)


def test_a_slow_pattern_takes_linear_time(remote):
    schema = {"properties": {"text": {"type": "string", "pattern": "^(a+)+$"}}}
    with fails("invalid_input", "pattern"):
        remote(lambda text: 0, task_id="f", input_schema=schema)("a" * 10_000 + "!")


def test_a_schema_whose_check_explodes_is_stopped(remote):
    levels = {f"d{i}": {"allOf": [{"$ref": f"#/$defs/d{i + 1}"}] * 9} for i in range(20)}
    schema = {"$defs": {**levels, "d20": {}}, "properties": {"a": {"$ref": "#/$defs/d0"}}}
    with fails("too_large", "too many steps"):
        remote(lambda a: 0, task_id="f", input_schema=schema)(1)


def test_annotations_and_field_defaults_still_apply(remote):
    def f(secret: SecretStr, n: int = Field(5)) -> str:
        return secret.get_secret_value() * n

    schema = {"properties": {"secret": {"type": "string"}, "n": {"type": "integer"}}}
    assert remote(f, input_schema=schema)(SecretStr("a")) == "aaaaa"


@pytest.mark.parametrize("extra", ["num_people", "admin"])
def test_kwargs_are_no_way_around_the_schema_or_a_partial(receiver, url, extra):
    def f(admin, num_people=1, **rest):
        return [admin, num_people, rest]

    receiver(input_schema={"properties": {"numPeople": {"maximum": 8}}})(partial(f, admin=False))
    assert post_task(url, "f", {"other": 1}) == {"result": [False, 1, {"other": 1}]}
    assert post_task(url, "f", {extra: 99})["error"]["code"] == "invalid_input"


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"properties": {"a": {"multipleOf": 0.01}}}, {"a": 19.99}, {"a": 19.999}),
        (
            {"properties": {"a": {}}, "oneOf": [{"properties": {"b": {"const": 1}}}]},
            {"b": 1},
            {"b": 2},
        ),
        ({"properties": {"a": {}, "b": {}}, "dependencies": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
        ({"properties": {"a": {"enum": ["x"]}}}, {"a": None}, {"a": "y"}),
        (
            {"c": {"n": {"type": "integer"}}, "properties": {"a": {"$ref": "#/c/n"}}},
            {"a": 1},
            {"a": ""},
        ),
    ],
)
def test_keywords_mean_what_their_writer_meant(remote, schema, good, bad):
    stub = remote(lambda a=None, b=None: "ran", task_id="f", input_schema=schema)
    assert stub(**good) == "ran"
    with fails("invalid_input"):
        stub(**bad)


CITY = {"city": {"type": "string"}}


@pytest.mark.parametrize("which", ["input_schema", "output_schema"])
@pytest.mark.parametrize(
    ("schema", "place"),
    [
        ({"type": "object", **CITY}, "city"),
        (CITY, "city"),
        ({"type": "object", "city": "string"}, "city"),
        ({"type": "object", "city": {"enum": ["Oslo"]}}, "city"),
        ({"type": "object", "city": {"description": "Where."}}, "city"),
        ({"type": "object", "propertes": CITY}, "propertes"),
        ({"properties": {"day": {}}, **CITY}, "city"),
        ({"properties": {"to": {"type": "object", **CITY}}}, r"properties\.to\.city"),
        ({"properties": {"to": {"type": "array", "items": CITY}}}, r"to\.items\.city"),
    ],
)
def test_fields_outside_properties_are_refused(receiver, sender, which, schema, place):
    fields = {"input_schema": {}, which: schema}
    for define in (
        lambda: receiver(task_id="f", **fields)(lambda **_: None),
        lambda: agora.TaskSchema(**fields),
        lambda: sender.execute_task("f", fields, {}, receiver),
    ):
        with fails("invalid_schema", f'{which}.*{place}.*"properties"', agora.SchemaError):
            define()


@pytest.mark.parametrize(
    "extra",
    [
        {"x-widget": {"type": "string"}},
        {"example": {"type": "string"}, "default": {"type": "string"}},
        {"externalDocs": {"description": "More.", "url": "docs"}},
        {"owner": {"type": "team"}, "version": "2"},
        {"shared": CITY, "additionalProperties": {"$ref": "#/shared/city"}},
    ],
)
def test_other_unknown_keywords_are_kept(extra):
    schema = {"type": "object", **extra}
    assert agora.TaskSchema(input_schema=schema).input_schema == schema


WHOLE = {"type": "integer"}


@pytest.mark.parametrize(
    ("field", "rest"),
    [
        ({"$ref": "#n"}, {"$defs": {"n": {"$anchor": "n", **WHOLE}}}),
        ({"$ref": "#n"}, {"definitions": {"n": {"$id": "#n", **WHOLE}}}),
        ({"$ref": "#n"}, {"$defs": {"a/b %": {"items": [{"$anchor": "n", **WHOLE}]}}}),
        ({"$dynamicRef": "#n"}, {"$defs": {"n": {"$dynamicAnchor": "n", **WHOLE}}}),
        ({"$ref": "urn:example:n"}, {"$defs": {"n": {"$id": "urn:example:n", **WHOLE}}}),
        (
            {"$ref": "http://127.0.0.1:1/s/n.json"},
            {"$id": "http://127.0.0.1:1/s/root.json", "$defs": {"n": {"$id": "n.json", **WHOLE}}},
        ),
        (
            {"$ref": "urn:example:root#/$defs/n"},
            {"$id": "urn:example:root", "$defs": {"n": WHOLE}},
        ),
        (
            {"$id": "urn:example:inner", "$ref": "#/$defs/n", "$defs": {"n": WHOLE}},
            {"$defs": {"m": {"type": "string"}}},
        ),
    ],
)
def test_a_reference_by_anchor_or_id_is_resolved_within_the_schema(remote, field, rest):
    stub = remote(lambda a: a, task_id="f", input_schema={"properties": {"a": field}, **rest})
    assert stub(1) == 1
    with fails("invalid_input", "integer"):
        stub("1")


def test_a_reference_to_an_anchor_that_is_not_there_is_refused(receiver):
    with fails("invalid_schema", "anchor", agora.SchemaError):
        receiver(task_id="f", input_schema={"properties": {"a": {"$ref": "#n"}}})(lambda a: None)
