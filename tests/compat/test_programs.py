"""The rest of what a program written for agora-protocol uses."""

import datetime
import json
import threading
from pathlib import Path

import pytest
import requests

import agora
from agora.utils import compute_hash, download_and_verify_protocol
from tests.support import fails, post_task, sha1
from tests.support.weather import (
    DOCUMENT,
    how_warm,
    lookup,
    purposes,
    receiver_model,
    sender_model,
    service,
)

HASH = compute_hash(DOCUMENT)

SERVER = """
import agora
from agora.testing import ScriptedModel
server = agora.ReceiverServer(agora.Receiver.make_default(ScriptedModel()))
server.app.route("/health")(lambda: "fine")
server.run(host="127.0.0.1", port=0, debug=True)
"""


def next_day(day: datetime.date, note=None):
    """Give the day after.

    Parameters:
        day: Any date.

    Returns:
        The next date
    """
    return day + datetime.timedelta(1)


def write_store(path, suitability, **others):
    entry = {"document": DOCUMENT, "implementation": "raise SystemExit", "suitability": suitability}
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"protocols": {**others, HASH: entry}}))
    return path


def in_use_at(target):
    return {"how_warm": {"default": "unknown", "overrides": {target: "adequate"}}}


def test_a_tool_is_read_like_a_task_and_may_leave_types_out():
    assert (
        agora.Tool.from_function(how_warm).args_schema
        == agora.TaskSchema.from_function(how_warm).input_schema
    )
    tool = agora.Tool.from_function(next_day)
    assert (tool.name, tool.description, tool.func) == ("next_day", "Give the day after.", next_day)
    assert tool.args_schema["required"] == ["day"]
    assert tool.return_schema == {"description": "The next date"}
    assert tool.openai_schema["function"]["parameters"] == tool.args_schema


def test_a_tools_parts_may_be_given():
    parts = ("sum", "Add.", {"type": "object"}, {"type": "number"})
    assert agora.Tool.from_function(sum, *parts, infer_schema=False) == agora.Tool(*parts, sum)
    assert agora.Tool.from_function(next_day, name="tomorrow").name == "tomorrow"
    with fails("invalid_schema", "return_schema"):
        agora.Tool.from_function(sum, "sum", infer_schema=False)


def test_a_tool_object_is_served_as_a_checked_task(serve):
    takes = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    tool = agora.Tool("double", "Double it.", takes, {}, lambda **given: 2 * given["n"])
    url = serve(agora.Receiver(tools=[tool]))
    assert post_task(url, "double", {"n": 4}) == {"result": 8}
    assert post_task(url, "double", {"n": "4"})["error"]["code"] == "invalid_input"


def test_only_make_default_serves_a_function_with_types_left_out(serve):
    url = serve(agora.Receiver.make_default(receiver_model(), tools=[next_day]))
    assert post_task(url, "next_day", {"day": "2030-02-28"}) == {"result": "2030-03-01"}
    with fails("invalid_schema", "no type"):
        agora.Receiver(tools=[next_day])


def test_additional_info_reaches_the_model(sender):
    model = receiver_model()
    receiver = agora.Receiver.make_default(model, tools=[lookup], additional_info="Be kind.")
    assert sender.conversation(receiver)("Oslo?") == "It is 4 °C."
    assert "Be kind." in model.requests[0].messages[0]["content"]


def test_a_tasks_id_may_come_first(sender):
    @sender.task("lookup")
    def anything(city: str) -> int: ...

    assert anything("Lima", target=service()) == 17
    with fails("invalid_schema"):
        sender.task("one", task_id="another")


def test_debug_logs_requests_and_added_routes_are_served(spawn):
    server = spawn("-c", SERVER)
    assert requests.get(f"{server.url()}/health").text == "fine"
    assert server.expect(r"GET /health \d+") == "GET /health 200"


@pytest.mark.parametrize("name", ["memory.json", "memory.db", None])
def test_an_imported_protocol_is_used_at_once_and_its_file_is_left_alone(serve, name):
    url, model = serve(service(model=receiver_model())), sender_model()
    path = write_store(name or ".agora/storage/sender.json", in_use_at(url + "/"))
    before = path.read_bytes()
    with agora.Sender.make_default(model, storage_path=name) as sender:
        assert sender.task(how_warm)("Lima", target=url) == 17
    assert purposes(model) == ["mapping", "request", "extraction"]
    assert path.read_bytes() == before
    assert Path(f"{name}.db" if name else ".agora/store.db").exists()


def test_a_protocol_imported_for_another_target_is_a_candidate_after_the_threshold(serve):
    url, model = serve(service(model=receiver_model())), sender_model()
    path = write_store("s.json", in_use_at("not a URL"))
    with agora.Sender.make_default(model, storage_path=path, protocol_threshold=1) as sender:
        ask = sender.task(how_warm).at(url)
        climb = [(ask(city), sender.usage()[0].rung) for city in ("Oslo", "Lima")]
    assert climb == [(4, "language"), (17, "protocol")]
    assert "protocol_choice" in purposes(model)


def test_an_imported_protocol_that_is_refused_is_given_up(serve):
    url = serve(service(model=receiver_model(protocol_check={"suitable": False})))
    path, model = write_store("s.json", in_use_at(url)), sender_model()
    for _ in range(2):
        with agora.Sender.make_default(model, storage_path=path) as sender:
            assert sender.task(how_warm)("Lima", target=url) == 17
    assert purposes(model).count("request") == 1


@pytest.mark.parametrize(
    ("verdict", "status"), [("adequate", "success"), ("inadequate", "failure")]
)
def test_a_receiver_imports_only_what_it_had_accepted(serve, verdict, status):
    path = write_store("r.json", verdict)
    url = serve(agora.Receiver.make_default(receiver_model(), tools=[lookup], storage_path=path))
    reply = requests.post(url, json={"protocolHash": HASH, "body": '{"place": "Oslo"}'})
    assert reply.json()["status"] == status


def test_a_damaged_entry_is_reported_and_spoils_no_other(serve, caplog):
    edited = {"document": DOCUMENT + "Edited.", "suitability": "adequate"}
    path = write_store("r.json", "adequate", a=edited, b={**edited, "document": 5}, c=None)
    url = serve(agora.Receiver.make_default(receiver_model(), storage_path=path))
    assert list(requests.get(f"{url}/wellknown").json()) == [sha1(DOCUMENT)]
    assert caplog.text.count("is not imported") == 2


def test_a_file_that_is_not_json_is_reported_and_left_alone(caplog):
    (path := Path("s.json")).write_text('{"protocols": {')
    agora.Sender.make_default(sender_model(), storage_path=path)
    assert "No protocols are imported from s.json" in caplog.text
    assert path.read_text() == '{"protocols": {'


def test_a_download_follows_redirects_and_takes_either_spelling(fake_peer):
    moves = {"/old": "/new", "/loop": "/loop"}
    site = fake_peer(
        lambda r: (
            (302, b"", {"Location": moves[r.path]}) if r.path in moves else (200, DOCUMENT.encode())
        )
    )
    for digest in (HASH, sha1(DOCUMENT)):
        assert download_and_verify_protocol(digest, f"{site.url}/old") == DOCUMENT
    assert download_and_verify_protocol(HASH, f"{site.url}/loop") is None


def test_a_download_is_bounded_in_size_and_time(fake_peer, cleanup):
    huge = "x" * (2**20 + 1)
    site = fake_peer(lambda request: (200, huge.encode()))
    assert download_and_verify_protocol(compute_hash(huge), site.url) is None

    release = threading.Event()
    cleanup.callback(release.set)
    with fails("timed_out"):
        download_and_verify_protocol(HASH, fake_peer(lambda _: release.wait() and None).url, 0.2)


def test_a_download_reads_no_file(tmp_path):
    (path := tmp_path / "protocol.md").write_text(DOCUMENT)
    with fails("invalid_target"):
        download_and_verify_protocol(HASH, path.as_uri())
