"""Plan, review, apply: `bind`, approval, examples, bindings files, and `agora verify`."""

import os
import sys
from pathlib import Path

import pytest
import yaml
from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.fake_api import NUMBER, TEXT, operation, parameter, record, specification
from tests.support.fake_peer import listing, result, typed_document
from tests.support.processes import cli

BY_HAND = """\
agora_bindings: 1
bindings:
# Checked by Ann.
- task: how_many_left
  calls: [stock_level]
  mapping: {arguments: {item: sku}, result: {$: units}}
"""
APP = '''
import agora
from agora.testing import ScriptedModel

PLAN = {"task": "stockLevel", "arguments": {"item": "sku"}, "result": {"$": "units"}}
sender = agora.Sender(model=ScriptedModel(mapping={"match": PLAN}), bindings="bindings.yaml")

@sender.task(effect="read", examples=[({"item": "tea"}, 12)])
def how_many_left(item: str) -> int:
    """Say how many of an item are left."""

@sender.task
def ping() -> None: ...
'''


class Stock(BaseModel):
    units: int
    reserved: int


def how_many_left(item: str) -> int:
    """Say how many of an item are left."""


def shop(effect="read"):
    receiver = agora.Receiver()
    receiver.calls = []

    @receiver(effect=effect)
    def stock_level(sku: str) -> Stock:
        """Count the units of a product."""
        receiver.calls.append(sku)
        return Stock(units=12, reserved=2)

    return receiver


def learner(field="units", **options):
    plan = {"task": "stock_level", "arguments": {"item": "sku"}, "result": {"$": field}}
    return agora.Sender(model=ScriptedModel(mapping={"match": plan}), **options)


def test_bind_makes_no_call_and_says_what_it_would_do():
    receiver = shop()
    binding = learner().task(how_many_left).at(receiver).bind()
    assert str(binding).splitlines() == [
        "how_many_left calls stock_level, by a mapping.",
        "  stock_level only reads. Count the units of a product.",
        "  Your item is sent as their sku.",
        "  Your result is their units.",
        "  It passed these checks: "
        "types, effect, names, values, constants, units, currency, pages.",
    ]
    assert agora.Sender().task(how_many_left).at(receiver).bind() == binding

    @agora.Sender().task
    def stock_level(sku: str) -> Stock: ...

    assert stock_level.at(receiver).bind().rung == "direct"
    assert receiver.calls == []


def test_a_binding_that_writes_waits_for_approval_at_every_address(serve):
    receiver = shop("write")
    stub = learner().task(how_many_left)
    assert stub.at(receiver).bind().approval == "pending"
    for target in (receiver, serve(receiver)):
        with fails(
            "approval_required", "(?s)WRITES.*agora bindings approve how_many_left"
        ) as caught:
            stub("tea", target=target)
    assert receiver.calls == []
    assert "Name one by its id" in cli("bindings", "approve", "how_many_left").stderr
    assert cli("bindings", "approve", caught.value.details["binding"]).exit_code == 0
    assert stub("tea", target=target) == 12
    approving = agora.Sender(learning=agora.Learning(approve=lambda binding: True))
    assert approving.task(how_many_left)("jam", target=receiver) == 12


def test_a_stored_binding_goes_on_when_its_task_is_later_declared_to_write():
    assert learner().task(how_many_left)("tea", target=shop(None)) == 12
    assert agora.Sender().task(how_many_left)("tea", target=shop("write")) == 12


def test_examples_refuse_a_binding_whose_types_fit():
    examples = [({"item": "tea"}, 12)]
    with fails(
        "no_matching_task", 'for {"item":"tea"} it gives 2, and not 12 \\(the check `examples`'
    ):
        learner("reserved").task(examples=examples)(how_many_left)("jam", target=shop())


def test_examples_are_not_tried_on_a_task_that_may_write():
    receiver = shop(None)
    stub = learner().task(effect="read", examples=[({"item": "tea"}, 12)])(how_many_left)
    with fails("approval_required", "may write, and so it could not be tried"):
        stub("jam", target=receiver)
    assert receiver.calls == []


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"effect": "reads"}, '"read" or "write"'),
        ({"examples": [{"item": "tea"}]}, "must be a pair"),
        ({"examples": [({"item": "tea"}, "many")]}, "Example 1 of how_many_left does not fit"),
    ],
)
def test_a_bad_effect_or_example_is_refused_at_once(sender, options, why):
    with fails("invalid_schema", why):
        sender.task(**options)(how_many_left)


def test_a_task_that_is_known_to_read_is_repeated_after_a_lost_reply(fake_peer, sender):
    documents = listing(typed_document("count", {}, {}))
    notes = {digest: {"effect": "read"} for digest in documents}
    answers = [None, result(1)]
    peer = fake_peer(lambda _: answers.pop(0), {**documents, "notes": notes})
    assert sender.execute_task("count", {"input_schema": {}}, {}, peer.url) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_written_by_hand_runs_with_no_model_and_no_store(encoding):
    Path("bindings.yaml").write_text(BY_HAND, encoding, newline="\r\n")
    assert (
        agora.Sender(bindings="bindings.yaml").task(how_many_left)("tea", target=shop("write"))
        == 12
    )
    assert os.listdir() == ["bindings.yaml"]
    assert "Sender(bindings=...)" in cli("bindings", "import", "bindings.yaml").stderr


@pytest.mark.parametrize(
    ("old", "new", "code", "why"),
    [
        ("calls:", "call:", "invalid_setting", r"bindings\[0\].call: .*\(line 5\)"),
        ("  calls: [stock_level]\n", "", "invalid_setting", r"lacks `calls`.*\(line 4\)"),
        ("{arguments", "{argumnts", "invalid_setting", r"argumnts: no such key.*\(line 6\)"),
        ("[stock_level]", "[stock_level", "invalid_setting", "not valid YAML.*line 5"),
        ("item: sku", "item: skew", "invalid_setting", r"line 6\).*no field skew"),
        ("[stock_level]", "[stok]", "no_matching_task", r"(?s)line 4\).*there is no task stok"),
        ("  calls", "  failed_checks: {names: x}\n  calls", "approval_required", "line 4"),
    ],
)
def test_a_mistake_in_a_file_is_reported_with_its_line(old, new, code, why):
    Path("bindings.yaml").write_text(BY_HAND.replace(old, new))
    receiver = shop()
    with fails(code, why):
        learner(bindings="bindings.yaml").task(how_many_left)("tea", target=receiver)
    assert receiver.calls == []


def api_spec(
    sku=TEXT, units=NUMBER, more=(), method="get", name="stockLevel", unit="pieces", **fields
):
    parameters = [
        parameter("sku", "path", sku),
        parameter("unit", schema={**TEXT, "default": unit}),
        *more,
    ]
    stock = operation(name, *parameters, returns=record(["units"], units=units, **fields))
    return specification({"/stock/{sku}": {method: stock}, "/ping": {"get": operation("ping")}})


@pytest.fixture
def command(monkeypatch):
    """Runs a command on a fresh import of the app."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("stock_app.py").write_text(APP)

    def run(name, *args):
        done = cli(name, "stock_app:sender", *args)
        sys.modules.pop("stock_app", None)
        return done

    return run


def test_bind_writes_a_file_that_verify_accepts_and_a_second_bind_keeps(fake_api, command):
    api = fake_api(api_spec(), (200, {"units": 12}))
    done = command("bind", api.url, "--out", "bindings.yaml")
    assert (done.exit_code, "ping calls ping, whose name" in done.stdout) == (0, True)
    (entry,) = yaml.safe_load(Path("bindings.yaml").read_text())["bindings"]
    assert (entry["checks"][-1], entry["relies_on"]["stockLevel"]["result units"]) == (
        "examples",
        "integer",
    )
    assert not Path(".agora").exists()

    Path("bindings.yaml").write_text("# Reviewed.\n" + Path("bindings.yaml").read_text())
    assert "up to date" in command("bind", api.url, "--out", "bindings.yaml").stdout
    assert Path("bindings.yaml").read_text().startswith("# Reviewed.")
    assert command("verify", api.url).exit_code == 0
    assert {each.path for each in api.calls} == {"/stock/tea"}


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"units": TEXT}, 'the result units of stockLevel was "integer", and is now "string"'),
        ({"units": {**NUMBER, "description": "In dozens"}}, 'is now "integer: In dozens"'),
        ({"more": [parameter("depot", required=True)]}, "now requires the argument depot"),
        ({"unit": "dozens"}, 'the default for unit of stockLevel was "pieces", and is now'),
        ({"method": "post"}, "stockLevel only read, and now writes"),
        ({"name": "countStock"}, "there is no task stockLevel"),
    ],
)
def test_verify_and_calls_fail_on_drift_and_say_what_changed(fake_api, command, changes, why):
    api = fake_api(api_spec(), (200, {"units": 12}))
    command("bind", api.url, "--out", "bindings.yaml")
    api.spec = api_spec(**changes)
    api.calls.clear()
    done = command("verify", api.url)
    assert (done.exit_code, why in done.stdout, "ok      ping" in done.stdout) == (1, True, True)
    with fails("no_matching_task", why):
        learner(bindings="bindings.yaml").task(how_many_left)("tea", target=api.url)
    assert api.calls == []


def test_a_change_that_the_binding_does_not_rely_on_breaks_nothing(fake_api, command):
    command("bind", fake_api(api_spec(), (200, {"units": 12})).url, "--out", "bindings.yaml")
    newer = fake_api(
        api_spec(more=[parameter("depot")], shelf=TEXT), (200, {"units": 12}), (200, {"units": 5})
    )
    done = command("verify", newer.url)
    assert (done.exit_code, "but not in what this relies on" in done.stdout) == (0, True)
    assert agora.Sender(bindings="bindings.yaml").task(how_many_left)("tea", target=newer.url) == 5
    assert "it gives 5, and not 12" in command("verify", newer.url).stdout


def test_the_error_for_a_missing_file_says_where_it_was_sought():
    with fails("invalid_setting", str(Path.cwd() / "gone.yaml")):
        agora.Sender(bindings="gone.yaml")


def test_a_refused_binding_is_written_for_a_person_to_overrule(fake_api, command):
    api = fake_api(api_spec(), (200, {"units": 5}))
    done = command("bind", api.url, "how_many_left", "--out", "bindings.yaml")
    assert (done.exit_code, "It FAILED the check examples" in done.stdout) == (1, True)
    assert command("verify", api.url).exit_code == 1
    with fails("approval_required", "write `approval: approved`"):
        agora.Sender(bindings="bindings.yaml").task(how_many_left)("tea", target=api.url)

    file = Path("bindings.yaml")
    file.write_text(file.read_text().replace("approval: pending", "approval: approved"))
    done = command("verify", api.url)
    assert (done.exit_code, "A person has overruled the check examples" in done.stdout) == (0, True)
    assert agora.Sender(bindings=file).task(how_many_left)("tea", target=api.url) == 5


def test_verify_tries_a_routine_that_was_written_by_hand(fake_api, command):
    entry = {"task": "how_many_left", "calls": ["stockLevel"]}
    api = fake_api(api_spec(), (200, {"units": 12}))
    for result_of, exit_code in (("abs({})", 1), ("{}", 0)):
        routine = "def run(value):\n    return " + result_of.format(
            'send({"sku": value["item"]})["units"]'
        )
        document = {"agora_bindings": 1, "bindings": [{**entry, "routine": routine}]}
        Path("mine.yaml").write_text(yaml.safe_dump(document))
        done = command("verify", api.url, "--bindings", "mine.yaml")
        assert (done.exit_code, "units is -1999" in done.stdout) == (exit_code, bool(exit_code))


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ('call("stockLevel", {"sku": value["item"]})["units"]  # not send()', None),
        ('call("stockLevel", {"sku": value["item"]})["count"]', "KeyError"),
        ('call("stockLevel", {"code": value["item"]})["units"]', "there is no field code"),
        ('call("stockLevel", {"sku": value["item"], "unit": "x"})["units"]', "check constants"),
    ],
)
def test_verify_tries_steps_that_were_written_by_hand(fake_api, command, body, why):
    entry = {
        "task": "how_many_left",
        "calls": ["stockLevel"],
        "routine": f"def run(value):\n    return {body}",
    }
    Path("mine.yaml").write_text(yaml.safe_dump({"agora_bindings": 1, "bindings": [entry]}))
    done = command(
        "verify", fake_api(api_spec(), (200, {"units": 12})).url, "--bindings", "mine.yaml"
    )
    assert (done.exit_code, (why or "trials") in done.stdout) == (1 if why else 0, True)


def test_the_task_that_a_file_names_is_the_one_that_runs(fake_api, command):
    spec = api_spec()
    spec["paths"]["/other/{sku}"] = api_spec(name="otherLevel")["paths"]["/stock/{sku}"]
    api = fake_api(spec, (200, {"units": 12}))
    command("bind", api.url, "--out", "bindings.yaml")
    file = Path("bindings.yaml")
    file.write_text(
        file.read_text().replace("stockLevel", "otherLevel").replace("/stock/", "/other/")
    )
    agora.Sender(bindings=file).task(how_many_left)("tea", target=api.url)
    assert api.last.path == "/other/tea"


def test_bind_keeps_the_entries_for_other_targets(fake_api, command):
    urls = [fake_api(api_spec(unit=unit), (200, {"units": 12})).url for unit in ("a", "b")]
    for url in urls:
        command("bind", url, "--out", "bindings.yaml")
    entries = yaml.safe_load(Path("bindings.yaml").read_text())["bindings"]
    assert {entry["target"] for entry in entries} == set(urls)


def test_an_imported_failure_waits_at_every_address(serve):
    receiver = shop()
    urls = [serve(receiver), serve(receiver)]
    for url in urls:
        learner().task(how_many_left).at(url).bind()
    document = yaml.safe_load(cli("bindings", "export").stdout)
    document["bindings"] = [{**document["bindings"][0], "failed_checks": {"names": "crossed"}}]
    cli("bindings", "import", "-", input=yaml.safe_dump(document))
    for url in urls:
        with fails("approval_required", "failed a check"):
            agora.Sender().task(how_many_left)("tea", target=url)
