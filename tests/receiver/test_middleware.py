import asyncio
import contextvars
import threading
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Annotated

import pytest
import requests
from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support import fails


def add(a: int, b: int) -> int:
    return a + b


def logging_to(log, name, is_async=False):
    def sync(call, proceed):
        log.append(f"{name} {call.task}")
        result = proceed()
        log.append(f"{name} got {result}")
        return result

    async def later(call, proceed):
        log.append(f"{name} {call.task}")
        result = await proceed()
        log.append(f"{name} got {result}")
        return result

    return later if is_async else sync


@pytest.mark.parametrize("kinds", [(False, False), (True, False), (False, True), (True, True)])
def test_the_first_middleware_is_outermost(receiver, remote, kinds):
    log = []
    receiver.middleware(logging_to(log, "outer", kinds[0]))
    receiver.middleware(logging_to(log, "inner", kinds[1]))
    assert remote(add)(1, 2) == 3
    assert log == ["outer add", "inner add", "inner got 3", "outer got 3"]


def test_middleware_sees_typed_arguments_the_caller_and_claims(serve, sender):
    receiver = agora.Receiver(auth=lambda headers: agora.Caller("ann", claims={"role": "clerk"}))
    seen = []

    @receiver.middleware
    def watch(call: agora.TaskCall, proceed):
        seen.append((call.task, dict(call.arguments), call.caller, call.claims))
        call.arguments["amount"] *= 2
        return proceed()

    @receiver
    def pay(amount: Decimal) -> Decimal:
        return amount

    assert sender.task(pay).at(serve(receiver))(Decimal("0.10")) == Decimal("0.20")
    assert seen == [("pay", {"amount": Decimal("0.10")}, "ann", {"role": "clerk"})]


def test_a_refusal_holds_for_every_way_in(receiver, url, sender):
    ran = []

    @receiver.middleware
    def refuse(call, proceed):
        if call.task == "wipe":
            raise agora.TaskError("Not you.", code="forbidden")
        return proceed()

    @receiver
    def wipe(db: Annotated[None, agora.Depends(lambda: ran.append("db"))]) -> None:
        """Delete everything."""
        ran.append("wipe")

    stub = sender.task(wipe)
    with fails("forbidden"):
        stub.at(url)()
    with fails("forbidden"):
        stub.at(url, idempotency_key="k")()
    assert stub.at(url).start().result(10).error.code == "forbidden"
    assert {e.code for e in stub.at(url).map([{}] * 40, return_exceptions=True)} == {"forbidden"}
    assert requests.post(f"{url}/tasks/wipe", json={}).status_code == 403

    model = ScriptedModel(agora.ToolCall("wipe", {}), lambda ask: ask.messages[-1]["content"])
    agent = agora.Agent("janitor", does="Tidies.", model=model, tools=[wipe])
    receiver.add(agent)
    assert "Not you." in agent.run("Tidy up.").result(10).output
    assert ran == []


def test_middleware_can_translate_an_exception_or_try_again(receiver, remote):
    failures = [ConnectionError(), KeyError("tea")]

    @receiver.middleware
    def mend(call, proceed):
        try:
            try:
                return proceed()
            except ConnectionError:
                return proceed()
        except KeyError as error:
            raise agora.TaskError(f"No {error}.", code="not_found") from None

    def look() -> int:
        raise failures.pop(0)

    with fails("not_found", "No 'tea'"):
        remote(look)()


def test_a_result_that_middleware_changes_is_the_one_that_is_sent(receiver, remote):
    class User(BaseModel):
        email: str

    @receiver.middleware
    def redact(call, proceed):
        result = proceed()
        if call.task == "user":
            result.email = "hidden"
        return "three" if call.task == "add" else result

    def user() -> User:
        return User(email="ann@example.com")

    def numbers() -> dict[str, Iterable[int]]:
        return {"all": iter([1, 2])}

    assert remote(user)().email == "hidden"
    assert remote(numbers)() == {"all": [1, 2]}
    with fails("invalid_output"):
        remote(add)(1, 2)


def test_middleware_sees_a_failed_commit(receiver, remote):
    log = []
    receiver.middleware(logging_to(log, "audit"))

    def session():
        yield
        raise OSError

    def save(_: Annotated[None, agora.Depends(session)]) -> int:
        return 1

    with fails("task_failed"):
        remote(save)()
    assert log == ["audit save"]


def forgets_to_return(call, proceed):
    proceed()


async def forgets_to_await(call, proceed):
    return proceed()


@pytest.mark.parametrize(
    ("middleware", "words"),
    [(forgets_to_return, "did not return its result"), (forgets_to_await, "must be awaited")],
)
def test_a_slip_in_middleware_is_an_error_and_never_an_empty_result(
    receiver, remote, middleware, words
):
    receiver.middleware(middleware)

    def find() -> int | None:
        return 7

    with fails("invalid_output", words):
        remote(find)()


def test_what_async_middleware_sets_reaches_a_task_of_either_kind(receiver, remote):
    request_id = contextvars.ContextVar("request_id")

    @receiver.middleware
    async def label(call, proceed):
        request_id.set(call.task)
        return await proceed()

    def now() -> str:
        return request_id.get()

    async def later() -> str:
        return request_id.get()

    assert (remote(now)(), asyncio.run(remote(later)())) == ("now", "later")


def test_middleware_surrounds_the_whole_of_a_stream_and_cannot_hide_its_failure(receiver, remote):
    log = []

    @receiver.middleware
    def swallow(call, proceed):
        try:
            log.append(proceed())
        except ValueError:
            log.append("failed")

    def count(breaks: bool) -> Iterator[int]:
        yield 1
        log.append("made")
        if breaks:
            raise ValueError

    stub = remote(count)
    assert list(stub(False)) == [1]
    with fails("invalid_output", "hide its failure"):
        list(stub(True))
    assert log == ["made", None, "made", "failed"]


def test_what_is_not_middleware_is_refused(receiver):
    def yields(call, proceed):
        yield

    for function in (lambda call: None, yields, "audit"):
        with fails("invalid_schema", "Middleware"):
            receiver.middleware(function)


def test_included_tasks_keep_their_middleware_inside_the_servers(receiver, url, sender):
    log = []
    billing = agora.Receiver()
    billing(add)
    receiver(add)
    receiver.middleware(logging_to(log, "app"))
    receiver.include(billing, prefix="billing.")
    billing.middleware(logging_to(log, "billing"))

    assert sender.task(task_id="billing.add")(add).at(url)(1, 2) == 3
    assert log == ["app billing.add", "billing add", "billing got 3", "app got 3"]
    log.clear()
    assert sender.task(add).at(url)(1, 1) == 2
    assert log == ["app add", "app got 2"]


def test_what_is_added_later_or_deeper_is_included_too(receiver, url):
    billing = agora.Receiver()
    tax = agora.Receiver()
    receiver.include(billing, prefix="billing.")
    billing.include(tax, prefix="tax.")
    tax(add)
    assert requests.post(f"{url}/tasks/billing.tax.add", json={"a": 1, "b": 2}).json() == 3


def test_an_included_agents_tools_pass_through_both_receivers(receiver, url):
    log = []
    support = agora.Receiver()
    support.middleware(logging_to(log, "support"))
    receiver.middleware(logging_to(log, "app"))
    model = ScriptedModel(agora.ToolCall("add", {"a": 1, "b": 2}), "Three.")
    support.add(agora.Agent("helper", does="Helps.", model=model, tools=[add]))
    receiver.include(support, prefix="support.")

    assert agora.RemoteAgent(url, "support.helper").run("1+2?").result(10).output == "Three."
    assert log[:4] == ["app support.helper", "support helper", "app add", "support add"]


def test_an_include_that_would_lose_something_is_refused(receiver):
    clashing = agora.Receiver()
    clashing(add)
    receiver(add)
    with fails("invalid_schema", "already has a task 'add'"):
        receiver.include(clashing)
    with fails("invalid_setting", "auth of its own"):
        receiver.include(agora.Receiver(auth={"token": "ann"}))
    with fails("invalid_setting", "include itself"):
        receiver.include(receiver)
    tokens = {"token": "ann"}
    agora.Receiver(auth=tokens).include(agora.Receiver(auth=tokens))


def test_a_refused_include_adds_nothing_and_a_late_protocol_is_refused(receiver, url):
    clashing = agora.Receiver()
    clashing(task_id="first")(add)
    clashing(add)
    receiver(add)
    with fails("invalid_schema", "already has a task 'add'"):
        receiver.include(clashing)
    assert requests.post(f"{url}/tasks/first", json={"a": 1, "b": 2}).status_code == 404

    receiver.include(clashing, prefix="other.")
    with fails("invalid_setting", "receiver that you serve"):
        clashing.protocol("A protocol in prose.")


def test_async_middleware_behind_a_plain_function_is_async(receiver, remote):
    log = []
    middleware = logging_to(log, "audit", is_async=True)
    receiver.middleware(lambda call, proceed: middleware(call, proceed))
    assert remote(add)(1, 2) == 3
    assert log == ["audit add", "audit got 3"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_task_that_middleware_stops_waiting_for_is_rolled_back(receiver, remote, is_async):
    log = []
    began = threading.Event()
    gave_up = threading.Event()

    @receiver.middleware
    async def impatient(call, proceed):
        waiting = asyncio.ensure_future(proceed())
        await asyncio.to_thread(began.wait, 10)
        waiting.cancel()
        await asyncio.wait([waiting])
        gave_up.set()
        raise agora.TaskError("Too slow.", code="timed_out")

    def session():
        try:
            yield
        except Exception:
            log.append("rollback")
            raise
        log.append("commit")

    def blocking(_: Annotated[None, agora.Depends(session)]) -> None:
        began.set()
        gave_up.wait(10)

    async def awaiting(_: Annotated[None, agora.Depends(session)]) -> None:
        began.set()
        await asyncio.Event().wait()

    call = remote(awaiting if is_async else blocking)
    with fails("timed_out", "Too slow"):
        asyncio.run(call()) if is_async else call()
    assert log == ["rollback"]
