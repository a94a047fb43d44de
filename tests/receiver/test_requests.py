"""The wire as another implementation, or a hostile page, would use it."""

import base64
import json
import socket

import pytest
import requests
import yaml

import agora
from tests.support import fails, hash_for, metadata, post_task, sha1

JSON = {"Content-Type": "application/json"}


def total(numbers: list[float]) -> float:
    return sum(numbers)


@pytest.fixture
def receiver():
    return agora.Receiver(tools=[total], limits=agora.Limits(max_request_bytes=1_000_000))


def assert_refused(reply, status, code, url):
    assert reply.headers["Content-Type"] == "application/json"
    assert (reply.status_code, reply.json()["status"]) == (status, "failure")
    assert reply.json()["code"] == code
    assert "body" not in reply.json()
    assert post_task(url, "total", {"numbers": [1, 2]}) == {"result": 3}


def test_a_document_reads_alike_in_both_dialects_whatever_its_text(receiver, url):
    awkward = "a --- b\n---\n----- \x85\u2028 🙂 #: 'x' \\-"
    schema = {"type": "object", "properties": {"on": {"minimum": 1e-7, "title": awkward}}}
    receiver(task_id="no", description=awkward, input_schema=schema)(lambda **fields: 0)

    digest = hash_for(url, "no")
    (document,) = requests.get(f"{url}/wellknown").json()[digest]

    assert sha1(document) == digest
    assert metadata(document) == yaml.safe_load(document.split("---")[1])
    assert metadata(document) == {
        "name": "no",
        "description": awkward,
        "multiround": False,
        "extensions": ["runs"],
        "task": {"id": "no", "input_schema": schema, "output_schema": {}},
    }


def test_a_hash_is_accepted_in_every_spelling_and_unknown_fields_are_ignored(url):
    digest = hash_for(url, "total")
    for spelling in (digest.upper(), base64.b64encode(bytes.fromhex(digest)).decode()):
        call = {"protocolHash": spelling, "protocolSources": None, "body": {"numbers": []}, "x": 1}
        assert requests.post(url, json=call).json() == {"status": "success", "body": {"result": 0}}


def test_an_unknown_hash_is_an_unsupported_protocol(url):
    reply = requests.post(url, json={"protocolHash": "0" * 40, "body": {}})
    assert reply.json()["error"] == "Unsupported protocol"
    assert_refused(reply, 200, "unsupported_protocol", url)


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"{", b"[]", b"null", b"{}", b"\xff\xfe", b'{"body": "\\ud800"}'),
        *(b'{"body": 5}', b'{"body": null}', b'{"body": []}', b'{"body": {"a": NaN}}'),
        *(b'{"body": "", "protocolHash": 5}', b'{"body": "", "protocolSources": "x"}'),
        *(b'{"body": "", "protocolSources": [1]}', b'{"body": "", "multiround": "yes"}'),
        b'{"body": {"a": %b}}' % (b"9" * 100_000),
    ],
    ids=lambda content: repr(content[:40]),
)
def test_a_malformed_request_is_refused(url, content):
    assert_refused(requests.post(url, content, headers=JSON), 400, "invalid_request", url)


def test_a_deeply_nested_request_is_refused(url):
    content = b'{"body": {"a": ' + b"[" * 400_000
    assert_refused(requests.post(url, content, headers=JSON), 400, "too_large", url)


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_request_is_refused(url, chunked):
    content = b" " * 1_000_001
    reply = requests.post(url, iter([content]) if chunked else content, headers=JSON)
    assert "max_request_bytes" in reply.json()["error"]
    assert_refused(reply, 413, "too_large", url)


def test_a_sender_learns_that_its_request_was_too_large(sender, url):
    with fails("too_large", "receiver's limit"):
        sender.task(total)([0.123456789] * 500_000, target=url)
    with fails("too_large", "sender's limit"):
        sender.task(total)([0.123456789] * 800_000, target=url)


def test_a_number_too_large_for_a_float_is_refused(url):
    content = '{"protocolHash": "%s", "body": {"numbers": [1e999]}}' % hash_for(url, "total")  # noqa: UP031
    assert (
        requests.post(url, content, headers=JSON).json()["body"]["error"]["code"] == "invalid_input"
    )


def test_a_long_wrong_list_gets_a_short_answer(url):
    error = post_task(url, "total", {"numbers": ["x"] * 100_000})["error"]
    assert error["details"] == [
        {"path": ["numbers", 0], "message": "Input should be a valid number"}
    ]


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", b"413"),
        (b"nonsense\r\n\r\n", b"400"),
    ],
)
def test_bad_http_gets_json_without_waiting_for_a_body(url, head, status):
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as sock:
        sock.sendall(head)
        reply = sock.makefile("rb").read()
    assert reply.split()[1] == status
    assert json.loads(reply.partition(b"\r\n\r\n")[2])["status"] == "failure"


def test_stalled_uploads_hold_up_nobody(url, cleanup):
    for _ in range(50):
        sock = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
        cleanup.enter_context(sock).sendall(b"POST / HTTP/1.1\r\nContent-Length: 10\r\n\r\n{")
    assert post_task(url, "total", {"numbers": [1]}) == {"result": 1}


def test_unknown_paths_and_methods_get_json(url):
    assert_refused(requests.get(f"{url}/nothing"), 404, "not_found", url)
    assert_refused(requests.put(url), 405, "invalid_request", url)


@pytest.mark.parametrize("kind", [None, "text/plain", "text/plain; application/json"])
def test_only_the_json_content_type_is_accepted(url, kind):
    reply = requests.post(url, b'{"body": ""}', headers={"Content-Type": kind})
    assert_refused(reply, 415, "invalid_request", url)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example", "Origin": "http://localhost.rebound.example"},
        {"Origin": "https://page.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_with_the_setting_that_admits_it(url, headers):
    for reply in (
        requests.get(f"{url}/wellknown", headers=headers),
        requests.post(url, json={"body": ""}, headers=headers),
    ):
        assert "allowed_hosts" in reply.json()["error"]
        assert_refused(reply, 403, "forbidden", url)


def test_an_allowed_host_and_the_servers_own_origin_are_admitted(receiver, serve):
    url = serve(receiver, allowed_hosts=["api.example"])
    for headers in (
        {"Host": "API.example:443"},
        {"Origin": "https://api.example"},
        {"Origin": url},
    ):
        assert requests.get(f"{url}/wellknown", headers=headers).ok


def test_a_preflight_grants_nothing(url):
    asking = {"Origin": "https://page.example", "Access-Control-Request-Method": "POST"}
    assert "Access-Control-Allow-Origin" not in requests.options(url, headers=asking).headers
