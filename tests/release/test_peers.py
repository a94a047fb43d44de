"""The first release and this checkout call each other."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

import agora
from tests.support.processes import run_python

SERVICE = """
import datetime, agora, pydantic

class Order(pydantic.BaseModel):
    item: str
    due: datetime.date
    note: str | None = None

receiver = agora.Receiver(auth={"secret": "ann"})

@receiver
def place_order(order: Order, ctx: agora.Context) -> Order:
    if order.item == "moon":
        raise agora.TaskError("Not in stock.", code="sold_out", details={"left": 0})
    return order.model_copy(update={"note": ctx.caller})

@receiver(durable=True)
def refund(ctx: agora.Context) -> str:
    return ctx.step("look up", lambda: "answer: ") + ctx.ask("Refund?", ["yes", "no"])
"""

CLIENT = """
import datetime, sys, agora, service

sender = agora.Sender(token="secret")
url = sys.argv[1]

@sender.task
def placeOrder(order: service.Order) -> service.Order: ...

order = service.Order(item="tea", due=datetime.date(2030, 1, 31))
print(placeOrder(order, target=url).model_dump_json())
print(placeOrder.at(url, idempotency_key="k")(order).note)
try:
    placeOrder(order.model_copy(update={"item": "moon"}), target=url)
except agora.TaskError as error:
    print(error.code, error.details)

run = sender.task(service.refund).at(url).start()
question = next(event for event in run.events() if event.kind == "approval_requested")
run.controller().answer(question.data["id"], "yes")
print(run.result().output)
print(agora.__path__[0])
"""


@pytest.mark.parametrize(("calling", "serving"), [("old", "new"), ("new", "old")])
def test_calls_errors_keys_and_runs_cross_between_releases(sources, spawn, calling, serving):
    Path("service.py").write_text(SERVICE)
    served = {"PYTHONPATH": str(sources[serving])}
    url = spawn("-m", "agora", "serve", "service:receiver", "--port", 0, env=served).url()
    done = run_python("-c", CLIENT, url, env={**os.environ, "PYTHONPATH": str(sources[calling])})
    assert done.stdout.splitlines() == [
        '{"item":"tea","due":"2030-01-31","note":"ann"}',
        "ann",
        "sold_out {'left': 0}",
        "answer: yes",
        str(sources[calling] / "agora"),
    ], done.stderr


NEW_SERVICE = """
import agora
from collections.abc import Iterator

class SoldOut(agora.TaskError):
    code = "sold_out"

receiver = agora.Receiver()

@receiver(raises=[SoldOut])
def count(n: int) -> Iterator[int]:
    if n < 0:
        raise SoldOut("None left.")
    yield from range(n)
"""
OLD_SERVICE = """
import agora

receiver = agora.Receiver()

@receiver
def count(n: int) -> list[int]:
    if n < 0:
        raise agora.TaskError("None left.", code="sold_out")
    return list(range(n))
"""
OLD_CLIENT = """
import sys, agora

@agora.Sender().task
def count(n: int) -> list[int]: ...

print(count(3, target=sys.argv[1]))
try:
    count(-1, target=sys.argv[1])
except agora.TaskError as error:
    print(error.code)
"""


def test_the_first_release_reads_a_stream_as_a_list_and_a_declared_error_by_code(sources, spawn):
    Path("service.py").write_text(NEW_SERVICE)
    url = spawn("-m", "agora", "serve", "service:receiver", "--port", 0).url()
    done = run_python("-c", OLD_CLIENT, url, env={**os.environ, "PYTHONPATH": str(sources["old"])})
    assert done.stdout.splitlines() == ["[0, 1, 2]", "sold_out"], done.stderr


def test_streams_maps_and_declared_errors_work_against_the_first_release(sources, spawn, sender):
    class SoldOut(agora.TaskError):
        code = "sold_out"

    @sender.task(raises=[SoldOut])
    def count(n: int) -> Iterator[int]: ...

    Path("service.py").write_text(OLD_SERVICE)
    served = {"PYTHONPATH": str(sources["old"])}
    stub = count.at(
        spawn("-m", "agora", "serve", "service:receiver", "--port", 0, env=served).url()
    )
    assert list(stub(3)) == [0, 1, 2]
    assert [len(items) for items in stub.map({"n": n} for n in range(100))] == list(range(100))
    with pytest.raises(SoldOut):
        list(stub(-1))
