"""The specification's vectors, schemas and walk-through, against our implementation."""

import json
import os
import re
import shutil
import subprocess

import pytest
import requests
import yaml
from jsonschema import Draft202012Validator
from referencing import Registry, Resource

import agora
from agora._conformance.documents import describe, describe_listing
from agora._conformance.messages import events_in
from agora._receiver.wire.run_routes import ROUTES
from agora._targets.agora.listing import read_listing
from agora._wire.document import read_document
from agora._wire.sources import text_from
from examples.conformance.receiver import COUNTER, Add, count_up, make_receiver
from examples.conformance.sender import call
from examples.timezones import clock
from tests.conformance.tampering import with_fault
from tests.support import ROOT, fails, hash_for, metadata, sha1
from tests.support.fake_peer import listing, result, typed_document

VECTORS = json.loads((ROOT / "spec/vectors.json").read_text())
SCHEMAS = {file.stem: json.loads(file.read_text()) for file in ROOT.glob("spec/schemas/*.json")}
BY_FILE = Registry().with_resources(
    (f"{name}.json", Resource.from_contents(schema)) for name, schema in SCHEMAS.items()
)
PROSE = [vector for vector in VECTORS["documents"] if "task" not in vector["metadata"]]
ECHO = listing(
    typed_document("conformance.echo", {"properties": {"value": {}}, "required": ["value"]}, {})
)


def fits(name, value):
    return Draft202012Validator(SCHEMAS[name], registry=BY_FILE).is_valid(value)


def each(vectors):
    return pytest.mark.parametrize("vector", vectors, ids=lambda vector: vector["about"])


def messages(kind, which):
    return pytest.mark.parametrize("message", VECTORS["messages"][kind][which], ids=json.dumps)


@pytest.fixture(scope="module")
def served():
    with agora.ReceiverServer(make_receiver()).start(port=0) as server:
        yield server.url


@pytest.fixture
def told(fake_peer):
    """What our sender makes of a reply to a call."""

    def outcome(reply):
        peer = fake_peer(lambda request: (200, reply), ECHO)
        return call(peer.url, "conformance.echo", '{"value": 1}')

    return outcome


@each(PROSE)
def test_a_receiver_lists_a_document_under_its_hash_and_knows_each_spelling(receiver, vector):
    receiver.protocol(vector["text"])(lambda body: "Hello")
    client = agora.ReceiverServer(receiver).app.test_client()
    assert client.get("/wellknown").json == {vector["hex"]: [vector["text"]]}
    for spelling in (vector["hex"], vector["hex"].upper(), vector["base64"]):
        assert client.post("/", json={"protocolHash": spelling, "body": ""}).json["body"] == "Hello"


@each(VECTORS["documents"])
def test_the_library_and_the_kit_each_read_a_documents_metadata(vector):
    assert read_document(vector["text"]).metadata == vector["metadata"]
    seen = describe(vector["text"])
    assert [seen[name] for name in ("hash", "base64", "metadata")] == [
        vector[name] for name in ("hex", "base64", "metadata")
    ]


@each(VECTORS["documents"])
def test_an_ordinary_yaml_parser_reads_the_same_metadata(vector):
    assert metadata(vector["text"].replace("\r", "")) == vector["metadata"]
    assert fits("metadata", vector["metadata"])


@each(VECTORS["sources"])
def test_the_library_and_the_kit_each_read_sources(vector):
    assert text_from(vector["sources"], vector["hash"]) == vector["text"]
    (entry,) = describe_listing({vector["hash"]: vector["sources"]})["listed"]
    assert entry.get("text") == vector["text"]


@each(VECTORS["discovery"])
def test_the_library_and_the_kit_each_find_a_listings_tasks(vector):
    assert fits("wellknown", vector["listing"])
    ours = read_listing(vector["listing"]).tasks.values()
    assert {task.id: task.spelling for task in ours} == vector["tasks"]
    kits = describe_listing(vector["listing"])["tasks"]
    assert {name: entry["key"] for name, entry in kits.items()} == vector["tasks"]


@pytest.mark.parametrize("name", sorted(SCHEMAS))
def test_a_schema_is_json_schema(name):
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    assert list(meta.iter_errors(SCHEMAS[name])) == []


@pytest.mark.parametrize("kind", VECTORS["messages"])
def test_the_schemas_agree_with_the_vectors(kind):
    vectors = VECTORS["messages"][kind]
    assert [message for message in vectors["valid"] if not fits(kind, message)] == []
    assert [message for message in vectors["invalid"] if fits(kind, message)] == []


@pytest.mark.parametrize(("which", "status"), [("valid", 200), ("invalid", 400)])
def test_our_receiver_agrees_with_the_request_vectors(served, which, status):
    for message in VECTORS["messages"]["request"][which]:
        reply = requests.post(
            served, json.dumps(message), headers={"Content-Type": "application/json"}
        )
        assert reply.status_code == status, message
        assert fits("failure", reply.json())


@pytest.mark.parametrize(("which", "status"), [("valid", 200), ("invalid", 400)])
def test_our_receiver_agrees_with_the_batch_vectors(served, which, status):
    for message in VECTORS["messages"]["batch"][which]:
        assert requests.post(served, json=message).status_code == status, message


@pytest.mark.parametrize("kind", ["request", "batch"])
def test_a_malformed_timeout_is_refused_whatever_the_hash(served, kind):
    for message in VECTORS["messages"][kind]["valid"]:
        reply = requests.post(served, json=message, headers={"Agora-Timeout": "soon"})
        assert reply.status_code == 400, message


@messages("stream-event", "invalid")
def test_our_sender_takes_no_item_from_an_invalid_event(cleanup, sender, message):
    def spoil(sent, ask):
        reply = ask(sent)
        if sent.method == "POST":
            reply.raw = b"data: %b\n\n%b" % (json.dumps(message).encode(), reply.raw)
        return reply

    url = cleanup.enter_context(with_fault(make_receiver(), spoil).start(port=0)).url
    with fails("invalid_reply"):
        next(sender.task(task_id="conformance.count")(count_up).at(url)(1, False))


@messages("success", "valid")
def test_our_sender_reads_a_valid_success(fake_peer, sender, message):
    with sender.conversation(fake_peer(lambda request: (200, message)).url) as talk:
        assert talk("Hello") == message["body"]


@messages("success", "invalid")
def test_our_sender_takes_no_result_from_an_invalid_success(told, message):
    assert told(message)["error"]["code"] == "invalid_reply"


@messages("success", "invalid")
def test_a_conversation_takes_no_answer_from_an_invalid_success(fake_peer, sender, message):
    peer = fake_peer(lambda request: (200, message))
    with sender.conversation(peer.url) as talk, fails("invalid_reply", "may have run"):
        talk("Hello")


@messages("failure", "valid")
def test_our_sender_reads_a_valid_failure(told, message):
    assert message["error"] in told(message)["error"]["message"]


@messages("failure", "invalid")
def test_our_sender_takes_no_result_from_an_invalid_failure(told, message):
    assert list(told(message)) == ["error"]


@messages("task-reply", "valid")
def test_our_sender_reads_a_valid_task_reply(told, message):
    error = {name: message.get("error", {}).get(name) for name in ("code", "message")}
    wanted = message if "result" in message else {"error": error}
    assert told({"status": "success", "body": message}) == wanted


@messages("task-reply", "invalid")
def test_our_sender_takes_no_result_from_an_invalid_task_reply(told, message):
    assert list(told({"status": "success", "body": message})) == ["error"]


def test_our_receivers_messages_fit_the_schemas(served):
    published = requests.get(f"{served}/wellknown").json()
    assert fits("wellknown", published)
    assert [fits("metadata", metadata(text)) for (text,) in published.values()] == [True] * 11
    for body in ({"a": 1, "b": 2}, {"a": 1}):
        sent = {"protocolHash": hash_for(served, "conformance.add"), "body": body}
        reply = requests.post(served, json=sent).json()
        assert fits("success", reply) and fits("task-reply", reply["body"])
    opening = {"protocolHash": sha1(COUNTER), "multiround": True, "body": ""}
    assert fits("success", requests.post(served, json=opening).json())
    assert fits("failure", requests.get(f"{served}/nowhere").json())


def test_our_senders_messages_fit_the_schema(fake_peer, sender):
    status, reply = result(1)
    peer = fake_peer(lambda request: (status, {**reply, "conversationId": "a"}), ECHO)
    call(peer.url, "conformance.echo", '{"value": 1}')
    with sender.conversation(peer.url, protocol=COUNTER) as talk:
        talk("Hello")
        talk({"and": "then"})
    assert [fits("request", request.json) for request in peer.posts] == [True] * 3
    assert "protocolHash" not in peer.posts[-1].json


def test_the_messages_of_runs_fit_the_schemas(cleanup, sender):
    exchanges = []

    def record(sent, ask):
        exchanges.append((sent, reply := ask(sent)))
        return reply

    @sender.task(task_id="conformance.ask")
    def ask(question: str) -> dict: ...

    url = cleanup.enter_context(with_fault(make_receiver(), record).start(port=0)).url
    run = ask.at(url, timeout=60).start("Go?")
    for event in run.events():
        if event.kind == "approval_requested":
            requests.get(f"{url}/runs")
            run.controller().steer("Slowly.")
            run.controller().answer(event.data["id"], "yes")
    assert run.result().output == {"answer": "yes", "steering": ["Slowly."]}
    run.controller().cancel()
    one = Add(amount=1, ask=False)
    for recipient in ("conformance.tally", "nobody"):
        sender.send_message(one, agora.AgentId(recipient, "a"), target=url)
    for message in (one, "unhandled"):
        sender.publish_message(message, agora.TopicId("conformance.news", "a"), target=url)

    posted = {"runs": "start", "controls": "control", "messages": "message"}
    seen = []
    for sent, reply in exchanges:
        last = sent.path.rpartition("/")[2]
        if last == "events":
            seen += [("event", event["json"]) for event in events_in(reply.raw.decode())]
        elif last == "topics":
            seen += [("publication", sent.data), ("receipts", reply.body)]
        elif sent.method == "POST":
            seen += [(posted[last], sent.data), ("run", reply.body)]
        elif last != "wellknown":
            seen.append(("run-list" if last == "runs" else "run", reply.body))
    assert [(name, value) for name, value in seen if not fits(name, value)] == []
    assert len({name for name, _ in seen}) == 8


@pytest.mark.parametrize(
    ("name", "path", "message"),
    [
        ("start", "/runs", {"body": {}}),
        ("start", "/runs", {"protocolHash": "", "body": {}, "timeout": 0}),
        ("start", "/runs", {"protocolHash": "", "body": {}, "ancestors": ["a/b"]}),
        ("control", "/runs/r/controls", {"id": "c", "kind": "steer"}),
        ("control", "/runs/r/controls", {"id": "c", "kind": "answer", "option": "yes"}),
        ("message", "/messages", {"recipient": {"type": "a"}, "type": "A", "body": 1}),
        ("publication", "/topics", {"topic": {"type": "a", "key": ""}, "type": "A", "body": 1}),
    ],
)
def test_a_schema_and_our_receiver_refuse_the_same_request(served, name, path, message):
    assert not fits(name, message)
    assert requests.post(served + path, json=message).status_code == 400


def test_openapi_has_every_route_of_runs():
    paths = yaml.safe_load((ROOT / "spec/openapi.yaml").read_text())["paths"]
    for route, methods in ROUTES.items():
        operations = paths[route.replace("<", "{").replace(">", "}")].keys() - {"parameters"}
        assert operations == {method.lower() for method in methods}


@pytest.mark.skipif(
    not all(map(shutil.which, ["sh", "curl", "jq"])), reason="It needs sh, curl and jq."
)
def test_the_curl_walk_through_prints_what_it_shows(serve):
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "spec/curl.md").read_text(), re.S))
    done = subprocess.run(
        ["sh", "-e", "-c", script],
        env={**os.environ, "URL": serve(clock.receiver)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"^# > (.*)$", script, re.M)
