"""What the real package computes and stores, against what ours makes of it."""

import base64

import pytest
import requests

import agora
from tests.support.environments import patient
from tests.support.weather import (
    DOCUMENT,
    how_warm,
    lookup,
    purposes,
    receiver_model,
    sender_model,
)

pytestmark = patient

FENCED = f"---\n{DOCUMENT}"
TEXTS = ["", FENCED, "Blåbær 100% +/?#&=~\r\n𝄞 "]


@pytest.fixture
def settled(their_sender, their_receiver):
    """A pair of theirs that has agreed on a protocol and written routines for it."""
    receiver = their_receiver(implementation_threshold=0)
    sender = their_sender(document=FENCED, negotiation_threshold=0, implementation_threshold=0)
    assert sender.how_warm("Oslo", receiver.url) == 4
    return sender, receiver


@pytest.mark.parametrize("text", TEXTS)
def test_the_utilities_give_the_same_results(theirs, fake_peer, text):
    digest, plain = agora.utils.compute_hash(text), {"Content-Type": "text/plain; charset=utf-8"}
    site = fake_peer(lambda r: (200 if r.path == "/p?v=1" else 404, text.encode(), plain)).url
    encoded = base64.b64encode(text.encode()).decode()
    sources = [
        agora.utils.encode_as_data_uri(text),
        f"data:text/plain;charset=utf-8;base64,{encoded}",
        f"data:text/html;base64,{encoded}",
        f"{site}/p?v=1",
        f"{site}/gone",
    ]
    calls = [("compute_hash", [text]), ("encode_as_data_uri", [text])]
    for wanted in (digest, agora.utils.compute_hash("another")):
        calls += [("download_and_verify_protocol", [wanted, source]) for source in sources]
    for name, arguments in calls:
        expected = theirs("utility", function=name, arguments=arguments)
        assert getattr(agora.utils, name)(*arguments) == expected, (name, arguments)


@pytest.mark.parametrize("document", [FENCED, f"Title\n{FENCED}", "---\nversion: 1\n---\nProse."])
def test_a_protocol_has_the_same_hash_and_metadata(theirs, document):
    ours = agora.Protocol(document, [], None)
    assert [ours.hash, ours.metadata] == theirs("protocol", document=document)


def test_a_sender_that_moves_over_goes_on_with_its_protocol(settled):
    old, receiver = settled
    before, model = old.storage_path.read_bytes(), sender_model()
    with agora.Sender.make_default(model, storage_path=old.storage_path) as sender:
        assert sender.task(how_warm)("Lima", target=receiver.url) == 17
    assert purposes(model) == ["request", "extraction"]
    assert receiver.categories.count("protocolChecking") == 1
    assert old.storage_path.read_bytes() == before


def test_a_receiver_that_moves_over_goes_on_serving_its_protocol(settled, serve):
    _, old = settled
    before, model = old.storage_path.read_bytes(), receiver_model()
    url = serve(agora.Receiver.make_default(model, tools=[lookup], storage_path=old.storage_path))
    assert [FENCED.strip()] in requests.get(f"{url}/wellknown").json().values()
    digest = agora.utils.compute_hash(FENCED.strip())
    message = {"protocolHash": digest, "protocolSources": None, "body": '{"place": "Lima"}'}
    assert requests.post(url, json=message).json()["body"] == '{"celsius":17}'
    assert purposes(model) == ["answer", "answer"]
    assert old.storage_path.read_bytes() == before
