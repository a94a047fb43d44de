"""What a reply becomes, and which requests are ever repeated."""

import time
from types import SimpleNamespace
from typing import Any

import pytest
from pydantic import BaseModel

import agora
from tests.support import fails
from tests.support.fake_api import NUMBER, TEXT, operation, record, specification

PLAIN = {"Content-Type": "text/plain"}
OCTETS = {"Content-Type": "application/octet-stream"}
LATIN = {"Content-Type": "text/csv; charset=latin-1"}
BOTH = specification({"/a": {"get": operation("read"), "post": operation("write")}})


def returning(content, status="200"):
    responses = {status: {"description": "OK", "content": content}}
    return specification({"/a": {"get": operation("do", responses=responses)}})


@pytest.mark.parametrize(
    ("spec", "answer", "kind", "value"),
    [
        (returning(None, "204"), (204, b""), None, None),
        (returning({"application/json": {"schema": record(a=TEXT)}}), (200, {}), None, None),
        (returning({"text/plain": {}}), (200, "é".encode(), PLAIN), str, "é"),
        (returning({"text/plain": {}}), (200, b"42", PLAIN), str, "42"),
        (returning({"text/plain": {}}), (200, b"", PLAIN), str, ""),
        (returning({"text/csv": {}}), (200, b"\xe9", LATIN), str, "é"),
        (returning({"image/png": {}}), (200, b"\xfb\xff", OCTETS), bytes, b"\xfb\xff"),
        (returning({"application/octet-stream": {}}), (200, b'{"a": 1}'), bytes, b'{"a": 1}'),
        (returning({"application/json": {"schema": NUMBER}}), (200, b"42", PLAIN), int, 42),
        (returning({"application/json": {"schema": TEXT}}), (200, b"1.2", PLAIN), str, "1.2"),
        (returning(None), (200, b"abcd", PLAIN), bytes, b"abcd"),
        (returning(None), (200, b"abcd", PLAIN), str, "abcd"),
        (returning(None), (200, b"\xff", OCTETS), Any, b"\xff"),
        (returning(None), (201, [1]), list[int], [1]),
        (returning(None), (200, b""), Any, None),
    ],
)
def test_a_reply_becomes_the_callers_type(fake_api, sender, spec, answer, kind, value):
    @sender.task
    def do() -> kind: ...

    result = do(target=fake_api(spec, answer).url)
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("answer", "kind", "why"),
    [
        ((200, b"\xff\x00", OCTETS), str, "must be read as bytes"),
        ((200, b"{broken"), dict, "ran, but its reply is not valid JSON"),
        ((200, b"<html>Log in</html>", {"Content-Type": "text/html"}), dict, "Invalid result"),
    ],
)
def test_a_reply_of_another_kind_is_an_error(fake_api, sender, answer, kind, why):
    @sender.task
    def do() -> kind: ...

    with fails("invalid_output", why):
        do(target=fake_api(returning(None), answer).url)


def test_only_what_the_caller_reads_is_checked(fake_api, sender, connect):
    issue = record(["id", "owner"], id=NUMBER, owner=TEXT)
    spec = specification({"/a": {"post": operation("create", returns=issue)}})
    api = fake_api(spec, (201, {"id": 1, "owner": None}), (201, {"id": 1}), (201, {"id": "x"}))

    class Issue(BaseModel):
        id: int

    @sender.task
    def create() -> Issue: ...

    assert create(target=api.url) == Issue(id=1)
    (tool,) = connect(f"{api.url}/openapi.json").tools()
    assert tool() == {"id": 1}
    with fails("invalid_output", "id"):
        create(target=api.url)


def test_problem_details_become_a_task_error(fake_api, call):
    problem = {
        "title": "No credit",
        "detail": "You have\x1b 30.",
        "code": "no_funds",
        "balance": 30,
    }
    api = fake_api(BOTH, (402, problem, {"Content-Type": "application/problem+json"}))
    with fails("no_funds", r"HTTP 402: You have\\x1b 30\.$", agora.TaskError) as caught:
        call(api.url, "write")
    assert (caught.value.status, caught.value.details) == (402, problem)


@pytest.mark.parametrize(
    ("status", "code"),
    [
        (400, "invalid_input"),
        (401, "unauthorized"),
        (404, "not_found"),
        (429, "overloaded"),
        (500, "task_failed"),
        (503, "unavailable"),
        (504, "outcome_unknown"),
        (307, "task_failed"),
    ],
)
def test_a_write_is_sent_once_whatever_the_status(fake_api, call, status, code):
    api = fake_api(BOTH, (status, b"No.", {"Retry-After": "0", "Location": "/a"}))
    with fails(code, f"HTTP {status}", agora.TaskError) as caught:
        call(api.url, "write")
    assert (len(api.calls), caught.value.status) == (1, status)
    assert isinstance(caught.value, agora.OutcomeUnknownError) == (status == 504)


def test_only_a_read_is_repeated_after_a_lost_reply(fake_api, call, connect):
    api = fake_api(BOTH, None, (200, 1), None, None, (200, 2))
    assert call(api.url, "read") == 1
    with fails("outcome_unknown", kind=agora.OutcomeUnknownError):
        call(api.url, "write")
    assert call(connect(f"{api.url}/openapi.json", reads=["write"]), "write") == 2
    assert [each.method for each in api.calls] == ["GET", "GET", "POST", "POST", "POST"]


def test_a_read_waits_as_retry_after_asks(fake_api, call, monkeypatch):
    pauses = []
    api = fake_api(BOTH, (429, {}, {"Retry-After": "7"}), (503, {}), (200, 1))
    clock = SimpleNamespace(sleep=pauses.append, monotonic=time.monotonic, time=time.time)
    monkeypatch.setattr("agora._retries.time", clock)
    assert call(api.url, "read") == 1
    assert (pauses[0], len(pauses)) == (7, 2)

    api.answers = [(429, {}, {"Retry-After": "3600"})]
    with fails("overloaded", "Retry-After: 3600") as caught:
        call(api.url, "read")
    assert (caught.value.retryable, len(api.calls)) == (True, 4)


def test_a_read_follows_a_redirect_within_the_origin_only(fake_api, call):
    elsewhere = fake_api(None)
    away = (302, b"", {"Location": f"{elsewhere.url}/x?key=secret"})
    api = fake_api(BOTH, (301, b"", {"Location": "/moved"}), (200, 1), away)
    assert (call(api.url, "read"), api.last.path) == (1, "/moved")
    with fails("task_failed", r"redirect to \S+/x, which was not followed") as caught:
        call(api.url, "read")
    assert caught.value.details == {"location": f"{elsewhere.url}/x?key=secret"}
    assert elsewhere.requests == []


def test_runs_and_idempotency_keys_are_refused_before_anything_is_sent(fake_api, sender):
    api = fake_api(BOTH)

    @sender.task
    def write() -> None: ...

    with fails("unsupported_protocol", "Nothing ran"):
        write.at(api.url, idempotency_key="k")()
    with fails("unsupported_protocol", "Nothing ran"):
        write.at(api.url).start()
    assert api.calls == []
