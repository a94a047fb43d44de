import json
from pathlib import Path

import pytest
import yaml

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.processes import cli
from tests.support.weather import CITIES, DOCUMENT, how_warm, receiver_model, sender_model, service

RENAMED = {"match": {"task": "lookup", "arguments": {"place": "city"}, "result": {"$": "$"}}}


def untyped(place):
    """Say how warm a place is."""


@pytest.fixture
def learnt():
    """The default store, holding a parsed schema, a mapping, and routines for both ends."""
    eager = agora.Learning(negotiation_threshold=0, implementation_threshold=4)
    receiver = service(model=receiver_model(), learning=eager, store=None)
    model = ScriptedModel({"types": {"place": "str", "return": "int"}}, RENAMED)
    agora.Sender(model=model, parser=True).task(untyped)("Oslo", target=receiver)
    stub = agora.Sender(model=sender_model(), learning=eager).task(how_warm)
    for city in CITIES:
        stub(city, target=receiver)


def listed(*options):
    found = json.loads(cli("bindings", "list", "--json", *options).stdout)["bindings"]
    return {(b["side"], b["task"]): b for b in found}


def test_list_and_show(learnt):
    rows = [line.split()[1:4] for line in cli("bindings").stdout.splitlines()[1:]]
    assert rows == [
        ["receiver", "routine", "Temperature"],
        ["sender", "routine", "how_warm"],
        ["sender", "mapped", "untyped"],
        ["parser", "schema", "untyped"],
    ]
    shown = yaml.safe_load(cli("bindings", "show", listed()["sender", "untyped"]["id"]).stdout)
    assert shown["mapping"]["arguments"] == {"place": "city"}
    assert "  def run(value):\n" in cli("bindings", "show", "how_warm").stdout
    assert cli("bindings", "show", "nothing").exit_code == 2


def test_forget(learnt):
    assert cli("bindings", "forget", "how_warm").exit_code == 0
    with fails("no_matching_task"):
        agora.Sender().task(how_warm)("Oslo", target=service())
    assert len(listed()) == 2
    assert cli("bindings", "forget").exit_code == 2
    cli("bindings", "forget", "--all")
    assert "Nothing" in cli("bindings", "list").stdout


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda t: t.encode("utf-16"),
        lambda text: text.replace("agora_bindings: 1", "agora_bindings: '1'").encode(),
    ],
    ids=["as exported", "BOM and CRLF", "UTF-16", "quoted format"],
)
def test_an_export_lets_production_run_at_another_address_with_no_model(learnt, serve, saved):
    exported = cli("bindings", "export").stdout
    Path("bindings.yaml").write_bytes(saved(exported))

    done = cli("bindings", "--store", "production.db", "import", "bindings.yaml")

    assert done.stdout == "Imported 3 bindings and 1 schema.\n"
    assert cli("bindings", "export", "--store", "production.db").stdout == exported
    url = serve(service(store="production.db"))
    sender = agora.Sender(store="production.db", parser=True)
    assert [sender.task(f)("Bern", target=url) for f in (untyped, how_warm)] == [9, 9]
    assert [usage.rung for usage in sender.usage()] == ["mapped", "routine"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("agora_bindings: 1", "agora_bindings: 2", "format is 2"),
        ("agora_bindings: 1", "", "lacks the key"),
        ("rung: mapped", "rung: magic", "bindings[2].rung"),
        ("  mapping:", "  maping:", "maping"),
        ("The reply is", "The answer is", "document has been changed"),
        ("schemas:", "schemas: [", "not valid YAML"),
        ("  rung: mapped", "  rung:\xa0mapped", "no-break spaces"),
        ("schemas:", "bindings: []\nschemas:", "repeats the key bindings"),
        ("place: city", "place: city\n      place: town", "repeats the key place"),
        ("bindings:\n", "---\nbindings:\n", "single document"),
        ("def run(value):", "def run(value)", "routine cannot be loaded"),
        ("def run(value):", "def go(value):", "routine cannot be loaded"),
        ("rung: routine", "rung: protocol", "cannot have a routine"),
        ("rung: mapped", "rung: mapped\n  approval: denied", "marked as denied"),
        ("return: int", "return:", "no empty type"),
        ("    result:", "    constant: {unit: c}\n    result:", "mapping.constant: no such key"),
        ("place: city", "place: {field: city, value: {}}", "arguments.place.value: no such key"),
        ("place: city", "place: [city]", "arguments.place: must name a field"),
        ("place: city", "place: {field: city, values: [a]}", "place.values: must be an object"),
        ("place: city", "- place: city", "mapping.arguments: must be an object"),
        ("      types:", "      type:", "answer.type: no such key"),
    ],
)
def test_a_bad_file_names_its_fault_and_imports_nothing(learnt, old, new, words):
    cli("bindings", "export", "out.yaml")
    Path("out.yaml").write_text(Path("out.yaml").read_text().replace(old, new))
    done = cli("bindings", "import", "out.yaml", "--store", "other.db")
    assert done.exit_code == 2
    assert words in done.stderr
    assert not Path("other.db").exists()


def test_a_binding_that_is_listed_twice_is_refused(learnt):
    data = yaml.safe_load(cli("bindings", "export").stdout)
    data["bindings"].append(data["bindings"][1])
    done = cli("bindings", "import", "-", input=yaml.safe_dump(data))
    assert "bindings[3]: it would replace bindings[1]" in done.stderr


def test_a_mistyped_store_does_not_empty_an_earlier_export(learnt):
    cli("bindings", "export", "out.yaml")
    before = Path("out.yaml").read_text()
    assert cli("bindings", "export", "out.yaml", "--store", "typo.db").exit_code == 2
    cli("bindings", "forget", "--all")
    assert cli("bindings", "export", "out.yaml").exit_code == 2
    assert Path("out.yaml").read_text() == before


@pytest.mark.parametrize("command", ["", "list", "show x", "forget --all", "export"])
def test_a_store_that_is_named_must_exist_and_reading_does_not_make_it(store, command):
    by_option = cli("bindings", "--store", store, *command.split())
    by_variable = cli("bindings", *command.split(), env={"AGORA_STORE": store})
    for done in (by_option, by_variable):
        assert (done.exit_code, done.stdout) == (2, "")
        assert "There is no store" in done.stderr


def test_the_default_store_is_empty_until_something_is_learnt():
    done = cli("bindings")
    assert (done.exit_code, done.stdout) == (0, "Nothing has been learnt in this store.\n")


def test_an_edited_mapping_is_checked_before_it_is_used(learnt):
    edited = cli("bindings", "export").stdout.replace("place: city", "place: country")
    cli("bindings", "import", "-", input=edited)
    receiver = service()
    with fails("invalid_setting", "no field country.*agora bindings forget"):
        agora.Sender(parser=True).task(untyped)("Oslo", target=receiver)
    assert receiver.lookups == []


@pytest.mark.parametrize(
    ("answers", "state", "words"),
    [
        ([{"match": None}], "(unmatched)", "nothing on offer"),
        ([{"match": {"task": "other"}}] * 3, "(failed)", "must be one of lookup"),
    ],
)
def test_a_non_match_or_a_failure_is_shown_and_can_be_forgotten(answers, state, words):
    def warmth(place: str) -> int: ...

    stub = agora.Sender(model=ScriptedModel(*answers, RENAMED)).task(warmth).at(service())
    with fails("no_matching_task", "agora bindings forget warmth"):
        stub("Oslo")

    assert cli("bindings").stdout.splitlines()[1].split()[1:4] == ["sender", state, "warmth"]
    assert words in yaml.safe_load(cli("bindings", "show", "warmth").stdout)["reason"]
    assert "warmth" not in cli("bindings", "export").stdout
    assert "1 setback." in cli("bindings", "forget", "warmth").stdout
    assert stub("Oslo") == 4
    assert json.loads(cli("bindings", "list", "--json").stdout)["setbacks"] == []


def test_a_protocol_that_a_receiver_turned_down_is_shown_and_can_be_forgotten():
    model = receiver_model(protocol_check=[{"suitable": False}, {"suitable": True}])
    receiver = service(model=model, store=None)

    def ask():
        return agora.Sender().conversation(receiver, protocol=DOCUMENT)({"place": "Oslo"})

    with fails("unsupported_protocol"):
        ask()
    assert "cannot serve" in cli("bindings", "show", "Temperature").stdout
    cli("bindings", "forget", "Temperature")
    assert ask() == {"celsius": 4}
