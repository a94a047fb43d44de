"""The real package's sender calls our receiver."""

import pytest
import requests

import agora
from tests.support.environments import patient
from tests.support.weather import CITIES, DOCUMENT, purposes, receiver_model, service

pytestmark = patient

FENCED = f"---\n{DOCUMENT}"
AT_ONCE = {"document": FENCED, "negotiation_threshold": 0}


def cities(receiver):
    return [city for _, city in receiver.lookups]


@pytest.mark.parametrize("slash", ["", "/"])
def test_plain_language_in_conversations_that_it_closes(their_sender, serve, slash):
    model = receiver_model()
    receiver = service(model=model, limits=agora.Limits(max_conversations=1))
    sender, url = their_sender(questions=2), serve(receiver) + slash
    assert [sender.how_warm(city, url) for city in ("Lima", "Oslo")] == [17, 4]
    assert cities(receiver) == ["Lima", "Lima", "Oslo", "Oslo"]
    assert [m["role"] for m in model.requests[2].messages].count("user") == 2


def test_both_ends_climb_from_language_to_routines(their_sender, serve):
    model = receiver_model()
    receiver = service(model=model, learning=agora.Learning(implementation_threshold=3))
    url = serve(receiver)
    sender = their_sender(document=FENCED, negotiation_threshold=2, implementation_threshold=2)
    assert [sender.how_warm(city, url) for city in CITIES] == list(CITIES.values())
    assert cities(receiver) == list(CITIES)
    assert "AGREED" in sender.seen
    assert {row.task: (row.rung, row.calls) for row in receiver.usage()} == {
        "(language)": ("language", 2),
        "(negotiation)": ("language", 1),
        "Temperature": ("routine", 5),
    }

    before = len(model.requests), sender.categories
    assert sender.how_warm("Oslo", url) == 4
    assert (len(model.requests), sender.categories) == before


@pytest.mark.parametrize(
    "document",
    [
        FENCED.replace("\n", "\r\n") + "Så, 100% °C.",
        FENCED.replace("multiround: false", "multiround: true"),
        FENCED.replace("multiround: false\n", ""),
        f"# Temperature\n\n{FENCED}",
        f"Here it is:\n{FENCED}",
        f"```yaml\n{FENCED}```",
    ],
    ids=["crlf", "multiround", "sparse", "title", "preamble", "code fence"],
)
def test_whatever_document_its_model_settles_on_is_followed(their_sender, serve, document):
    receiver = service(model=receiver_model())
    sender, url = their_sender(document=document, negotiation_threshold=0), serve(receiver)
    assert [sender.how_warm(city, url) for city in ("Riga", "Bern")] == [2, 9]
    assert [row.rung for row in receiver.usage() if row.task == "Temperature"] == ["protocol"]


def test_a_document_that_other_peers_cannot_read_is_not_listed(their_sender, serve):
    url = serve(service(model=receiver_model()))
    for document in (FENCED, f"# Temperature\n{FENCED}"):
        assert their_sender(document=document, negotiation_threshold=0).how_warm("Oslo", url) == 4
    listed = [text for (text,) in requests.get(f"{url}/wellknown").json().values()]
    assert [text for text in listed if "celsius" in text] == [FENCED.strip()]


def test_a_rejected_protocol_runs_nothing(their_sender, serve):
    model = receiver_model(protocol_check={"suitable": False})
    receiver = service(model=model)
    with pytest.raises(RuntimeError, match="ExecutionError"):
        their_sender(**AT_ONCE).how_warm("Oslo", serve(receiver))
    assert (purposes(model), receiver.lookups) == (["negotiation", "protocol_check"], [])


def test_a_task_error_reaches_its_model_in_words(their_sender, serve):
    receiver = service(model=receiver_model())
    with pytest.raises(RuntimeError, match="ExecutionError: I do not know that city"):
        their_sender().how_warm("Atlantis", serve(receiver))
    assert cities(receiver) == ["Atlantis"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "no_model"),
        ({"auth": {"token": "someone"}}, "unauthorized"),
        ({"model": receiver_model(answer=OSError("secret"))}, "model_error"),
    ],
)
def test_our_failures_are_errors_there(their_sender, serve, options, words):
    with pytest.raises(RuntimeError, match=f"ExecutionError.*{words}") as caught:
        their_sender().how_warm("Oslo", serve(service(**options)))
    assert "secret" not in str(caught.value)
