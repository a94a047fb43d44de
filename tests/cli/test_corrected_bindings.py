"""A binding is copied to each address that publishes its document. A correction reaches them."""

from pathlib import Path

import pytest
import yaml

import agora
from agora.testing import ScriptedModel
from tests.support import fails
from tests.support.processes import cli, free_port

RIGHT = {"origin": "start", "goal": "end"}
SWAPPED = {"origin": "end", "goal": "start"}


def trip(origin: str, goal: str) -> str: ...


def fly(start: str, end: str) -> str:
    return f"fly {start} to {end}"


def sail(start: str, end: str) -> str:
    return f"sail {start} to {end}"


def model_for(task, arguments):
    return ScriptedModel({"match": {"task": task, "arguments": arguments, "result": {"$": "$"}}})


def call(url, store="production.db", **options):
    with agora.Sender(store=store, **options) as sender:
        return sender.task(trip)("Oslo", "Lima", target=url)


def ship(url, task, arguments):
    """Learn afresh in a store of its own, then import that into production."""
    Path("laptop.db").unlink(missing_ok=True)
    call(url, "laptop.db", model=model_for(task, arguments))
    exported = cli("bindings", "export", "--store", "laptop.db").stdout
    return on_production("import", "-", input=exported)


def on_production(*command, **options):
    done = cli("bindings", "--store", "production.db", *command, **options)
    assert done.exit_code == 0, done.stderr
    return done


@pytest.fixture
def staging(serve):
    return serve(agora.Receiver(tools=[fly, sail]))


@pytest.fixture
def live(serve, staging):
    """An address that has been called with its own copy of a wrong binding."""
    url = serve(agora.Receiver(tools=[fly, sail]))
    ship(staging, "fly", SWAPPED)
    assert call(url) == "fly Lima to Oslo"
    return url


@pytest.mark.parametrize("task", ["fly", "sail"])
def test_an_import_corrects_the_copy(staging, live, task):
    assert "1 binding for another address" in ship(staging, task, RIGHT).stdout
    assert call(live) == f"{task} Oslo to Lima"


def test_so_does_one_that_was_learnt_at_a_third_address(serve, staging, live):
    ship(serve(agora.Receiver(tools=[fly])), "fly", RIGHT)
    assert [call(staging), call(live)] == ["fly Oslo to Lima"] * 2


def test_an_address_keeps_its_copy_until_it_has_the_newer_version_of_the_task(serve):
    live, port, newer = serve(agora.Receiver(tools=[fly])), free_port(), agora.Receiver()
    newer(description="Book a flight.")(fly)
    for version in (agora.Receiver(tools=[fly]), newer):
        with agora.ReceiverServer(version).start(port=port) as staging:
            ship(staging.url, "fly", RIGHT)
        assert call(live) == "fly Oslo to Lima"


def test_approval_is_asked_again_only_for_a_copy_that_changed(staging, live):
    seen = []
    learning = agora.Learning(approve=lambda b: seen.append(b.mapping["arguments"]) or True)
    for arguments in (SWAPPED, SWAPPED, RIGHT):
        ship(staging, "fly", arguments)
        call(live, learning=learning)
    assert seen == [SWAPPED, RIGHT]


def test_a_correction_does_not_lift_a_denial(staging, live):
    with fails("approval_denied"):
        call(live, learning=agora.Learning(approve=lambda binding: False))
    ship(staging, "fly", RIGHT)
    with fails("approval_denied"):
        call(live)
    assert call(live, learning=agora.Learning(approve=lambda binding: True)) == "fly Oslo to Lima"


def test_a_file_in_which_only_one_of_two_copies_was_corrected_draws_a_warning(live):
    exported = on_production("export").stdout
    assert on_production("import", "-", input=exported).stderr == ""
    data = yaml.safe_load(exported)
    data["bindings"][0]["mapping"]["arguments"] = RIGHT
    warning = on_production("import", "-", input=yaml.safe_dump(data)).stderr
    assert all(binding["target"] in warning for binding in data["bindings"])


def test_a_binding_that_is_forgotten_by_id_does_not_come_back_from_a_copy(live):
    listed = on_production("list").stdout.splitlines()
    on_production("forget", next(row.split()[0] for row in listed if row.endswith(live)))
    assert call(live, model=model_for("fly", RIGHT)) == "fly Oslo to Lima"
