import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
import requests

import agora
from tests.support import fails
from tests.support.fake_peer import listing, result, typed_document
from tests.support.processes import run_python
from tests.support.runs import Gate


@pytest.fixture
def charges(here, sender):
    made = []

    @here.receiver
    def charge(amount: int) -> int:
        made.append(amount)
        if amount < 0:
            raise agora.TaskError("Negative.", code="negative")
        return len(made)

    return lambda key: sender.task(charge).at(here.target, idempotency_key=key), made


def test_one_key_is_one_run_even_in_a_race(charges):
    charge, made = charges
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(charge("k"), [5] * 16)) == {1}
    assert (charge("k").start(5).result().output, made) == (1, [5])
    assert charge("k").start(5).id == charge("k").start(5).id != charge("other").start(5).id


def test_a_key_with_other_input_is_a_conflict(charges):
    charge, made = charges
    charge("k")(5)
    for call in (charge("k"), charge("k").start):
        with fails("conflict", "other input"):
            call(6)
    assert made == [5]


def test_a_failure_is_remembered_too(charges):
    charge, made = charges
    for _ in range(2):
        with fails("negative", kind=agora.TaskError):
            charge("k")(-1)
    assert made == [-1]


@pytest.mark.parametrize("key", ["", "a\r\nb", "é", "k" * 257, 5])
def test_a_key_is_one_line_of_ascii(charges, key):
    with fails("invalid_setting", "idempotency key"):
        charges[0](key)(1)


@pytest.mark.parametrize("how", ["call", "start", "call without a key"])
def test_a_lost_reply_is_asked_for_again_only_with_a_key(receiver, url, sender, fake_peer, how):
    made, lost = [], []

    @receiver
    def charge() -> int:
        made.append(1)
        return len(made)

    def lose_first_post(request):
        wanted = {k: v for k, v in request.headers.items() if k == "Idempotency-Key"}
        reply = requests.request(
            request.method, url + request.path, json=request.json, headers=wanted
        )
        if request.method == "POST" and not lost:
            return lost.append(True)
        return reply.status_code, reply.content

    stub, proxy = sender.task(charge), fake_peer(lose_first_post).url
    if how == "call":
        assert stub.at(proxy, idempotency_key="k")() == 1
    elif how == "start":
        assert stub.at(proxy).start().result().output == 1
    else:
        with fails("outcome_unknown"):
            stub.at(proxy)()
    receiver.wait_for_idle()
    assert (made, lost) == ([1], [True])


def test_a_peer_without_the_extension_gives_a_clear_error(sender, fake_peer):
    document = typed_document("ping", {"type": "object"}, {"type": "integer"})
    peer = fake_peer(lambda r: result(1) if r.path == "/" else (404, {}), listing(document))

    @sender.task
    def ping() -> int: ...

    for attempt in (
        ping.at(peer.url).start,
        ping.at(peer.url, idempotency_key="k"),
        lambda: sender.attach(peer.url, "abc"),
        lambda: sender.send_message("hi", agora.AgentId("a", "b"), target=peer.url),
    ):
        with fails("unsupported_protocol", "runs extension"):
            attempt()
    assert [request.path for request in peer.posts] == ["/messages"]
    assert ping(target=peer.url) == 1


def test_an_interrupted_run_gives_the_same_error_by_key_as_by_handle(tmp_path, sender, cleanup):
    def charge(ctx: agora.Context) -> None:
        ctx.ask("Sure?", ["yes"])

    first, second = (agora.Receiver(store=tmp_path / "runs.db", tools=[charge]) for _ in range(2))
    cleanup.callback(second.shutdown, timeout=0)
    sender.task(charge).at(first, idempotency_key="k").start()
    first.shutdown()
    again = sender.task(charge).at(second, idempotency_key="k")
    with fails("outcome_unknown") as caught:
        again()
    for error in (caught.value, again.start().result().error):
        assert isinstance(error, agora.OutcomeUnknownError) and isinstance(error, agora.TaskError)


def test_a_keyed_call_that_outlasts_its_wait_has_an_unknown_outcome(here, sender):
    gate = Gate()

    @here.receiver
    def pay() -> int:
        gate.wait()
        return 1

    stub = sender.task(pay)
    with fails("timed_out", kind=agora.OutcomeUnknownError):
        stub.at(here.target, idempotency_key="k", timeout=0.5)()
    gate.open()
    assert stub.at(here.target, idempotency_key="k")() == 1


@pytest.mark.parametrize(("details", "is_unknown"), [({"run_id": "r1"}, True), (None, False)])
def test_a_peer_that_stops_waiting_for_a_run_leaves_the_outcome_unknown(
    details, is_unknown, sender, fake_peer
):
    error = {"code": "timed_out", "message": "Late.", "details": details}
    document = typed_document("pay", {"type": "object"}, {"type": "integer"})
    reply = 200, {"status": "success", "body": {"error": error}}
    peer = fake_peer(lambda request: reply, listing(document))

    @sender.task
    def pay() -> int: ...

    with fails("timed_out", kind=agora.TaskError) as caught:
        pay(target=peer.url)
    assert isinstance(caught.value, agora.OutcomeUnknownError) is is_unknown


TAGGING = """
import sys, typing, agora

@agora.Sender().task
def tag(names: set[str], groups: list[frozenset[str]], extra: typing.Any) -> int: ...

names = {f"name {n}" for n in range(20)}
print(tag.at(sys.argv[1], idempotency_key="k")(names, [frozenset(names)], {"more": names}))
"""


def test_a_set_is_the_same_input_in_every_process(receiver, url):
    made = []

    @receiver
    def tag(names: set[str], groups: list[frozenset[str]], extra: Any) -> int:
        made.append(names)
        return len(made)

    for seed in "12":
        done = run_python("-c", TAGGING, url, env={**os.environ, "PYTHONHASHSEED": seed})
        assert (done.stdout, done.stderr) == ("1\n", "")
