import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import BaseModel

import agora
from agora import AgentId, TopicId
from tests.support import fails
from tests.support.runs import Gate, kinds, outcome

any_store = pytest.mark.parametrize("store", ["sqlite", "postgres", "memory"], indirect=True)


class Item(BaseModel):
    price: Decimal


@dataclass
class Total:
    pass


class Contents(BaseModel):
    prices: list[Decimal] = []


class Basket(agora.Task):
    state: Contents

    @agora.on_message
    def add(self, item: Item, ctx: agora.Context) -> int:
        self.state.prices.append(item.price)
        if item.price < 0:
            raise ValueError("secret")
        return len(self.state.prices)

    @agora.on_message
    async def total(self, _: Total) -> Decimal:
        await asyncio.sleep(0)
        return sum(self.state.prices, Decimal(0))


@pytest.fixture
def post(sender):
    def to(here):
        def send(message, kind, key="k", **options):
            return sender.send_message(message, AgentId(kind, key), target=here.target, **options)

        return send

    return to


@any_store
def test_each_id_is_one_instance_and_the_type_picks_the_handler(here, post):
    send = post(here)
    Basket.register(here.receiver, "basket")
    assert [send(Item(price=2), "basket", key).output for key in "aab"] == [1, 2, 1]
    assert send(Total(), "basket", "a", output_type=Decimal).output == Decimal(4)


def test_state_is_saved_with_a_result_and_not_with_a_failure(site, post):
    first = site(limits=agora.Limits(max_instances=1))
    Basket.register(first.receiver, "basket")
    for price, key in [(1, "a"), (5, "b"), (-1, "a"), (2, "a")]:
        post(first)(Item(price=price), "basket", key)
    first.receiver.shutdown()
    second = site()
    Basket.register(second.receiver, "basket")
    assert [post(second)(Total(), "basket", key).output for key in "ab"] == ["3", "5"]


def test_a_bound_instance_is_the_one_that_its_owner_holds(here, post):
    vip, own = Basket.bind(here.receiver, AgentId("basket", "vip")), Basket()
    here.receiver.bind(AgentId("basket", "own"), own)
    for price, key in [(7, "vip"), (-1, "vip"), (8, "own")]:
        post(here)(Item(price=price), "basket", key)
    assert (vip.state.prices, own.state.prices, own.id.key) == ([7], [8], "own")
    assert outcome(post(here)(Total(), "basket", "other")) == ("failed", "unknown_recipient")


@any_store
def test_each_fault_has_its_own_code_and_the_runtime_carries_on(here, post):
    send = post(here)
    Basket.register(here.receiver, "basket")
    Basket.register(here.receiver, "broken", factory=lambda agent_id: 1 / 0)
    results = [
        send(Total(), "nobody"),
        send("text", "basket"),
        send(Total(), "broken"),
        send(Item(price=-1), "basket"),
        send(type("Item", (BaseModel,), {})(), "basket"),
    ]
    assert [result.error.code for result in results] == [
        *("unknown_recipient", "unhandled_message", "factory_failed", "task_failed"),
        "invalid_input",
    ]
    assert send(Item(price=1), "basket").output == 1


def test_clashes_fail_when_they_are_defined(receiver):
    with fails("invalid_schema", "two handlers for Item"):

        class Twice(Basket):
            @agora.on_message
            def again(self, item: Item | int) -> None: ...

    with fails("invalid_schema", "annotated with its type"):
        agora.on_message(lambda self, message: None)
    Basket.register(receiver, "basket")
    with fails("invalid_schema", "already has"):
        Basket.register(receiver, "basket")
    Basket.bind(receiver, AgentId("basket", "vip"))
    with fails("invalid_schema", "already has"):
        Basket.bind(receiver, AgentId("basket", "vip"))


@any_store
def test_an_instance_is_built_once_and_takes_one_message_at_a_time(here, post):
    built = []

    class Counter(agora.Task):
        def __init__(self):
            built.append(self)
            self.count, self.busy = 0, threading.Lock()

        @agora.on_message
        def add(self, _: int, ctx: agora.Context) -> int:
            assert self.busy.acquire(blocking=False)
            ctx.progress(1)
            self.count += 1
            self.busy.release()
            return self.count

    Counter.register(here.receiver, "counter")
    with ThreadPoolExecutor(8) as pool:
        counts = pool.map(lambda n: post(here)(n, "counter").output, range(24))
        assert (sorted(counts), len(built)) == (list(range(1, 25)), 1)


def test_instances_without_saved_state_are_capped_and_never_dropped(site, post):
    here = site(limits=agora.Limits(max_instances=1))

    class Tally(agora.Task):
        total = 0

        @agora.on_message
        def add(self, n: int):
            self.total += n
            return self.total

    Tally.register(here.receiver, "tally")
    assert [outcome(post(here)(1, "tally", key)) for key in "aba"] == [
        ("completed", 1),
        ("failed", "overloaded"),
        ("completed", 2),
    ]


class Relay(agora.Task):
    @agora.on_message
    def forward(self, route: list[str], ctx: agora.Context) -> str:
        if not route:
            return "arrived"
        result = ctx.send_message(route[1:], AgentId("relay", route[0]))
        return result.output or result.error.code


@pytest.mark.parametrize(
    ("route", "expected"),
    [(["a"], "deadlock"), (["b", "c", "a"], "deadlock"), ([*map(str, range(100))], "arrived")],
)
@any_store
def test_a_cycle_fails_at_once_and_a_deep_chain_needs_one_slot(site, post, route, expected):
    here = site(max_concurrent_runs=1)
    Relay.register(here.receiver, "relay")
    assert post(here)(route, "relay", "a").output == expected


@any_store
def test_two_instances_that_send_to_each_other_at_once_do_not_hang(here, post):
    both = threading.Barrier(2)

    class Polite(Relay):
        @agora.on_message
        def greet(self, other: str, ctx: agora.Context) -> str:
            both.wait(30)
            return self.forward([other], ctx)

    Polite.register(here.receiver, "relay")
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda pair: post(here)(pair[0], "relay", pair[1]), ["ab", "ba"])
        assert sorted(result.output for result in results) == ["arrived", "deadlock"]


def test_a_cycle_through_another_receiver_fails_too(here, post, sender, serve):
    far = agora.Receiver(name="far", store=":memory:")
    targets = [here.target, serve(far)]

    class Bounce(agora.Task):
        @agora.on_message
        def hop(self, n: int) -> str:
            result = sender.send_message(n + 1, self.id, target=targets[(n + 1) % 2])
            return result.output or result.error.code

    for receiver in (here.receiver, far):
        Bounce.register(receiver, "bounce")
    assert post(here)(0, "bounce").output == "deadlock"


@any_store
def test_topics_keep_order_and_a_full_mailbox_stops_no_other(site, sender):
    here, gate, heard = site(limits=agora.Limits(max_mailbox=3)), Gate(), {}

    class Listener(agora.Task):
        @agora.on_message
        def hear(self, n: int) -> None:
            if self.id.type == "slow":
                gate.wait()
            heard.setdefault(str(self.id), []).append(n)

    for name in ("slow", "quick"):
        Listener.register(here.receiver, name)
    here.receiver.subscribe("prices.eu", "slow")
    here.receiver.subscribe("prices.", "quick", prefix=True)
    here.receiver.subscribe("prices.eu", "quick")

    def publish(n, topic="prices.eu"):
        receipts = sender.publish_message(n, TopicId(topic, "u1"), target=here.target)
        for receipt in receipts:
            if receipt.recipient.type == "quick":
                sender.attach(here.target, receipt.run_id).result()
        return [(r.recipient.type, r.error and r.error.code) for r in receipts]

    assert [publish(n) for n in range(3)] == [[("slow", None), ("quick", None)]] * 3
    assert publish(3) == [("slow", "overloaded"), ("quick", None)]
    assert (publish(4, "prices.us"), publish(5, "prices")) == ([("quick", None)], [])
    gate.open()
    assert here.receiver.wait_for_idle()
    assert heard == {"slow/u1": [0, 1, 2], "quick/u1": [0, 1, 2, 3, 4]}


@any_store
def test_a_message_that_times_out_saves_nothing_and_frees_its_address(here, post):
    gate = Gate()

    class Slow(Basket):
        @agora.on_message
        def stall(self, _: str) -> None:
            self.state.prices.append(Decimal(9))
            gate.wait()

    Slow.register(here.receiver, "basket")
    assert post(here)("wait", "basket", timeout=0.5).status == "timed_out"
    gate.open()
    assert post(here)(Total(), "basket").output == "0"


def test_a_plain_call_can_send_and_publish(here):
    Basket.register(here.receiver, "basket")
    here.receiver.subscribe("gifts", "basket")

    @here.task
    def buy(ctx: agora.Context) -> int:
        ctx.publish_message(Item(price=0), TopicId("gifts", "u"))
        return ctx.send_message(Item(price=1), AgentId("basket", "u")).output

    assert buy() == 2


class Doubler(agora.Task):
    @agora.on_message
    def double(self, n: int) -> int:
        if n % 7 == 0:
            raise agora.TaskError("Not sevens.", code="seven")
        return n * 2


@any_store
def test_every_message_leaves_a_whole_run_in_order(here, post, sender):
    Doubler.register(here.receiver, "doubler")
    results = [post(here)(n, "doubler", str(n % 3)) for n in range(1, 71)]
    assert [outcome(result) for result in results] == [
        ("completed", n * 2) if n % 7 else ("failed", "seven") for n in range(1, 71)
    ]
    for result in results:
        run = sender.attach(here.target, result.run_id)
        assert outcome(run.result()) == outcome(result)
        assert kinds(run) == ["queued", "started", result.status]


@any_store
def test_a_message_counts_and_takes_controls_while_it_is_handled(site, post, sender):
    here, gate, ids = site(limits=agora.Limits(max_open_runs=2)), Gate(), []

    class Holder(Doubler):
        @agora.on_message
        def hold(self, _: str, ctx: agora.Context) -> bool:
            ids.append(ctx.run_id)
            gate.wait()
            return ctx.cancelled

    def publish(key):
        (receipt,) = sender.publish_message(1, TopicId("news", key), target=here.target)
        return receipt

    Holder.register(here.receiver, "holder")
    here.receiver.subscribe("news", "holder")
    post(here)(1, "holder", "a")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(post(here), "hold", "holder", "a")
        gate.reached()
        assert post(here)(2, "holder", "b").output == 4
        behind = sender.attach(here.target, publish("a").run_id)
        assert (behind.status, publish("b").error.code) == ("queued", "overloaded")
        first = sender.attach(here.target, ids[0])
        first.controller().cancel()
        gate.open()
        assert outcome(held.result()) == ("cancelled", "cancelled")
    assert kinds(first) == ["queued", "started", "cancel_requested", "cancelled"]
    assert behind.result().output == 2


@any_store
def test_a_message_is_subject_to_auth_keys_and_size_limits(site, post):
    here = site(auth={"t": "ann"}, limits=agora.Limits(max_request_bytes=500))
    Doubler.register(here.receiver, "doubler")
    send = post(here)
    first, again = (send(1, "doubler", token="t", idempotency_key="k") for _ in "12")
    assert (again.run_id, again.output) == (first.run_id, 2)
    with fails("conflict", "other input"):
        send(2, "doubler", token="t", idempotency_key="k")
    with fails("unauthorized", "answered: The bearer token"):
        send(1, "doubler")
    with fails("too_large", "max_request_bytes"):
        send("x" * 600, "doubler", token="t")


@any_store
def test_a_subclass_of_an_address_is_that_address(here, sender):
    @dataclass(frozen=True)
    class Desk(AgentId):
        floor: int = 1

    here.receiver.bind(Desk("doubler", "bound"), Doubler())
    for to in (Desk("doubler", "bound", 2), AgentId("doubler", "bound")):
        assert sender.send_message(1, to, target=here.target).output == 2


@any_store
def test_text_that_no_store_can_hold_harms_no_other_message(site, post):
    names = {"1": "ann", "2": "b\udc80b", "3": "b\0b"}
    here = site(auth=lambda headers: names[headers["Authorization"][-1]])

    class Odd(Doubler):
        @agora.on_message
        def fail(self, _: str) -> None:
            raise agora.TaskError("No.", code="a\udc80")

    Odd.register(here.receiver, "odd")
    for token in "23":
        with fails("unauthorized"):
            post(here)(1, "odd", token=token)
    assert outcome(post(here)("", "odd", token="1")) == ("failed", "a?")
    assert post(here)(1, "odd", token="1").output == 2
    assert here.receiver.wait_for_idle()


def test_a_full_mailbox_is_tried_again_whatever_the_deadline_of_the_run(site, post, sender):
    gate, requests = Gate(), []

    def admit(headers):
        requests.append(headers)
        if len(requests) == 3:  # the first retry
            gate.open()
            here.receiver.wait_for_idle()
        return "ann"

    class Holder(Doubler):
        @agora.on_message
        def hold(self, _: str) -> None:
            gate.wait()

    here = site(auth=admit, limits=agora.Limits(max_mailbox=1))
    Holder.register(here.receiver, "holder")
    here.receiver.subscribe("news", "holder")
    sender.publish_message("hold", TopicId("news", "k"), target=here.target)
    gate.reached()
    assert post(here)(1, "holder", timeout=0.001).status in ("completed", "timed_out")
    assert len(requests) >= 3
