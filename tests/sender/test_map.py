import asyncio
import io
import itertools
import json
import threading
import time
from collections import Counter

import pytest
import requests

import agora
from tests.support import fails, hash_for
from tests.support.wsgi import serve_wsgi


def numbers(count):
    return [{"n": n} for n in range(count)]


class Front:
    """Stands before a receiver, notes the size of each batch, and can lose the reply to one."""

    def __init__(self, receiver, cleanup):
        self.app = agora.ReceiverServer(receiver).app
        self.url = serve_wsgi(self, cleanup)
        self.batches = []
        self.to_lose = 0
        self.lost = []

    def __call__(self, environ, start_response):
        body = environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = io.BytesIO(body)
        batch = json.loads(body or "{}").get("batch", [])
        self.batches.append(len(batch))
        if len(batch) > 1 and self.to_lose:
            self.to_lose -= 1
            self.lost += [call["body"]["n"] for call in batch]
            list(self.app(environ, lambda *_: None))
            start_response("502 Bad Gateway", [])
            return []
        return self.app(environ, start_response)


@pytest.fixture
def front(receiver, cleanup):
    return Front(receiver, cleanup)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def double(receiver, sender, ran):
    @receiver
    def double(n: int) -> int:
        ran.append(n)
        if n < 0:
            raise agora.TaskError("Negative.", code="negative")
        return 2 * n

    return sender.task(double)


def test_results_come_in_order_and_travel_in_batches(double, front, sender, ran):
    assert list(double.at(front.url).map(numbers(3000))) == list(range(0, 6000, 2))
    assert sorted(ran) == list(range(3000))
    assert len(front.batches) < 600
    assert sender.usage()[0].calls == 3000


def test_input_is_read_lazily_and_each_dict_as_it_was_then(double, url):
    arguments = {}

    def endless():
        for arguments["n"] in itertools.count():
            yield arguments

    results = double.at(url).map(endless())
    assert arguments == {}
    assert list(itertools.islice(results, 5)) == [0, 2, 4, 6, 8]
    assert arguments["n"] < 3000
    assert list(double.at(url).map([])) == []


def test_each_input_has_its_own_outcome(double, url):
    inputs = [{"n": 1}, {"n": -1}, {"n": "x"}, 7, {"m": 1}, {"n": 2}] * 100
    outcomes = double.at(url).map(inputs, return_exceptions=True)
    expected = [2, "negative", "invalid_input", "invalid_input", "invalid_input", 4]
    assert [getattr(each, "code", each) for each in outcomes] == expected * 100


def test_the_first_failure_is_raised_in_its_place_and_ends_the_work(double, url, ran):
    seen = []
    with fails("negative"):
        seen.extend(double.at(url).map([*numbers(300), {"n": -1}, *numbers(100_000)]))
    assert seen == list(range(0, 600, 2))
    assert len(ran) < 5000


def test_a_failure_of_the_input_comes_after_the_results_before_it(double, url):
    def rows():
        yield from numbers(50)
        raise OSError("The file ended.")

    seen = []
    with pytest.raises(OSError, match="The file ended"):
        seen.extend(double.at(url).map(rows()))
    assert len(seen) == 50


def test_a_lost_batch_repeats_nothing(double, front, ran):
    front.to_lose = 1
    outcomes = list(double.at(front.url).map(numbers(200), return_exceptions=True))
    unknown = [n for n, each in enumerate(outcomes) if isinstance(each, agora.OutcomeUnknownError)]
    assert unknown == sorted(front.lost) != []
    assert max(Counter(ran).values()) == 1


def test_with_a_key_a_lost_batch_is_asked_for_again_and_each_call_runs_once(double, front, ran):
    front.to_lose = 1
    stub = double.at(front.url, idempotency_key="import")
    for _ in range(2):
        assert list(stub.map(numbers(100))) == list(range(0, 200, 2))
    assert front.lost
    assert sorted(ran) == list(range(100))
    with fails("conflict"):
        list(stub.map([{"n": 7}]))


def test_slow_calls_go_side_by_side_even_after_quick_ones(receiver, sender, url):
    threads = set()

    @receiver
    def work(n: int) -> int:
        if n >= 2000:
            threads.add(threading.get_ident())
            time.sleep(0.3)
        return n

    assert list(sender.task(work).at(url).map(numbers(2032))) == list(range(2032))
    assert len(threads) >= 8


def test_any_other_target_gets_a_bounded_number_of_calls_at_once(receiver, sender, url):
    meeting = threading.Barrier(3)
    inside = []
    peaks = []

    @receiver
    def work(n: int) -> int:
        inside.append(n)
        peaks.append(len(inside))
        if n < 3:
            meeting.wait(10)
        inside.remove(n)
        return n

    with agora.openapi.RemoteServer(f"{url}/openapi.json") as api:
        assert list(sender.task(work).at(api).map(numbers(40), concurrency=3)) == list(range(40))
    assert max(peaks) == 3


def test_a_batch_over_the_receivers_limit_goes_as_single_calls(serve, sender):
    receiver = agora.Receiver(limits=agora.Limits(max_request_bytes=1000))

    @receiver
    def size(text: str) -> int:
        return len(text)

    inputs = [{"text": "x" * 600}] * 100
    assert list(sender.task(size).at(serve(receiver)).map(inputs)) == [600] * 100


def test_an_async_stub_maps_with_async_for(double, sender, url):
    @sender.task(task_id="double")
    async def later(n: int) -> int: ...

    async def read():
        return [result async for result in later.at(url).map(numbers(500))]

    assert asyncio.run(read()) == list(range(0, 1000, 2))


def test_one_dict_is_not_taken_for_many_inputs(double, url):
    with fails("invalid_input", "a dict of arguments for each call"):
        double.at(url).map({"n": 1})


@pytest.mark.parametrize(
    "batch", [[], {}, [1], [{"body": "x"}], [{"body": {}, "key": 7}], [{"body": {"n": 1}}] * 1001]
)
def test_a_malformed_batch_runs_nothing(double, url, ran, batch):
    request = {"protocolHash": hash_for(url, "double"), "batch": batch}
    assert (requests.post(url, json=request).status_code, ran) == (400, [])


def test_a_map_slows_down_to_its_callers_share(serve):
    receiver = agora.Receiver(auth={"key": "ann"}, limits=agora.Limits(max_caller_calls=2))
    ran = []

    @receiver
    def slow(n: int) -> int:
        ran.append(n)
        time.sleep(0.02)
        return n

    sender = agora.Sender(target=serve(receiver), token="key", retry_seconds=0)
    assert list(sender.task(slow).map(numbers(40))) == list(range(40))
    assert sorted(ran) == list(range(40))
