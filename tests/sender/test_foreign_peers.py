"""Whatever a peer publishes or answers, the sender stays correct and bounded."""

import base64
import gzip
import hashlib
import json
from urllib.parse import quote

import pytest

import agora
from tests.support import fails, sha1
from tests.support.fake_peer import listing, result, typed_document

DOCUMENT = typed_document("ping", {"properties": {"text": {"type": "string"}}}, {"type": "integer"})
BASE64_HASH = base64.b64encode(hashlib.sha1(DOCUMENT.encode()).digest()).decode()


def ping(text: str = "") -> int: ...


@pytest.mark.parametrize(
    "wellknown",
    [
        listing("---\n" + DOCUMENT),
        listing(DOCUMENT.replace("\n", "\r\n")),
        listing("\ufeff--- # agora\n" + DOCUMENT),
        {sha1(DOCUMENT).upper(): [DOCUMENT]},
        {BASE64_HASH: ["data:text/plain;charset=utf-8," + quote(DOCUMENT)]},
        {BASE64_HASH: ["data:text/plain;base64," + base64.b64encode(DOCUMENT.encode()).decode()]},
        {sha1(DOCUMENT): [DOCUMENT[:20], DOCUMENT[20:]]},
        {"status": "success", "protocols": listing(DOCUMENT)},
        {"junk": 5, "0" * 40: ["x"], **listing("no separator", "[\n---\n", DOCUMENT)},
    ],
)
def test_every_form_of_listing_is_read(sender, fake_peer, wellknown):
    peer = fake_peer(lambda request: result(7), wellknown)
    assert sender.task(ping)(target=peer.url) == 7
    sent = peer.posts[0].json
    assert sent["protocolHash"] in wellknown.get("protocols", wellknown)
    assert (sent["protocolSources"], sent["body"]) == ([], {"text": ""})


def test_a_source_is_never_fetched_and_never_trusted_without_its_hash(sender, fake_peer):
    elsewhere = fake_peer(lambda request: (200, DOCUMENT.encode()))
    peer = fake_peer(None, {sha1(DOCUMENT): [elsewhere.url], "0" * 40: [DOCUMENT]})
    with fails("no_matching_task", "no source holds text with that hash"):
        sender.task(ping)(target=peer.url)
    assert elsewhere.requests == []


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
REF_BOMB = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 9} for n in range(30)}


@pytest.mark.parametrize(
    ("document", "why"),
    [
        (ALIAS_BOMB + DOCUMENT, "over 200,000 values"),
        ("a: &a [*a]\n" + DOCUMENT, "alias to itself"),
        ("a: " + "[" * 100 + "]" * 100 + "\n" + DOCUMENT, "levels deep"),
        ("a: " + "[" * 100_000 + "\n" + DOCUMENT, "levels deep|nesting depth"),
        (DOCUMENT + "x" * 2_000_000, "over 1,048,576 bytes"),
        (typed_document("ping", {"$ref": "#"}, {}), "refers to itself"),
        (typed_document("ping", {"$ref": "http://127.0.0.1:1/"}, {}), "inside the schema"),
        (typed_document("ping", {"properties": 5}, {}), "not a valid JSON Schema"),
        (typed_document("ping", "text", {}), "as a dict"),
        (
            typed_document("ping", {}, {"$defs": {**REF_BOMB, "d30": {}}, "$ref": "#/$defs/d0"}),
            "too many alternatives",
        ),
    ],
    ids=lambda item: item[:20],
)
def test_a_hostile_document_is_reported_and_not_followed(sender, fake_peer, document, why):
    with fails("no_matching_task", why):
        sender.task(ping)(target=fake_peer(None, listing(document)).url)


def test_modest_aliases_and_tags_are_plain_data(sender, fake_peer):
    document = (
        "name: !!python/name:os.system ping\n"
        "task: {id: ping, output_schema: &any {}, input_schema: *any}\n---\n"
    )
    assert sender.task(ping)(target=fake_peer(lambda r: result(1), listing(document)).url) == 1


def test_a_peers_patterns_are_never_run(sender, fake_peer):
    slow = {"properties": {"text": {"type": "string", "pattern": r"^(?=a)(a+)+\1$"}}}
    peer = fake_peer(lambda request: result(1), listing(typed_document("ping", slow, {})))
    assert sender.task(ping)("a" * 200 + "!", target=peer.url) == 1


def endless(request):
    request.raw.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    for _ in range(10_000):
        request.raw.sendall(b"1000\r\n" + b" " * 0x1000 + b"\r\n")


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: (200, b" " * 20_000),
        lambda request: (200, gzip.compress(b" " * 5_000_000), {"Content-Encoding": "gzip"}),
        endless,
    ],
)
def test_a_reply_over_the_limit_is_refused(fake_peer, answer):
    sender = agora.Sender(limits=agora.Limits(max_reply_bytes=10_000))
    with fails("too_large", "max_reply_bytes"):
        sender.task(ping)(target=fake_peer(answer, listing(DOCUMENT)).url)


ENVELOPE = json.dumps(result(7)[1]).encode()


@pytest.mark.parametrize(
    "raw",
    [
        b"HTTP/1.0 200 OK\r\n\r\n" + ENVELOPE,
        b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200\r\nConnection: close\r\n\r\n" + ENVELOPE,
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(ENVELOPE),
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: Chunked\r\n\r\n"
        b"2;x=y\r\n%b\r\n%x\r\n%b\r\n0\r\nA: b\r\n\r\n"
        % (ENVELOPE[:2], len(ENVELOPE) - 2, ENVELOPE[2:]),
    ],
    ids=["until closed", "after an interim reply", "compressed", "chunked"],
)
def test_every_framing_of_a_reply_is_read(sender, fake_peer, raw):
    peer = fake_peer(lambda request: request.raw.sendall(raw), listing(DOCUMENT))
    assert sender.task(ping)(target=peer.url) == 7


def test_a_result_in_a_string_body_is_read_and_checked(sender, fake_peer):
    bodies = iter([json.dumps({"result": 3}), {"result": "3"}])
    peer = fake_peer(
        lambda r: (200, {"status": "success", "body": next(bodies)}), listing(DOCUMENT)
    )
    assert sender.task(ping)(target=peer.url) == 3
    with fails("invalid_output"):
        sender.task(ping)(target=peer.url)


def test_a_peers_error_text_carries_no_control_characters(sender, fake_peer):
    body = {"error": {"code": "x", "message": "\x1b[2Jgone\r"}}
    peer = fake_peer(lambda request: (200, {"status": "success", "body": body}), listing(DOCUMENT))
    with fails("x") as caught:
        sender.task(ping)(target=peer.url)
    assert str(caught.value) == r"\x1b[2Jgone\r"


def test_a_url_that_is_no_receiver_says_so(sender, fake_peer):
    with fails("no_matching_task", "base URL"):
        sender.task(ping)(target=fake_peer(lambda request: (404, b"<html>")).url)
    with fails("invalid_reply", "base URL"):
        sender.task(ping)(target=fake_peer(lambda request: (200, b"<html>")).url)
