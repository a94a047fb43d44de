"""A program that leaves some of everything in a store: `python -m tests.release.shop STORE`.

What it wrote under each released format is in `stores/`, and is never written again. A `.db` is the
SQLite file. A `.sql` is the PostgreSQL store, from `pg_dump --schema agora --no-owner`.
"""

import sqlite3
import sys
from types import SimpleNamespace

from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support.agents import delegate, echoing, reporting
from tests.support.runs import until

AGES = 1e10
LIMITS = agora.Limits(
    max_run_seconds=AGES,
    run_retention_seconds=AGES,
    session_seconds=AGES,
    conversation_seconds=AGES,
)
COUNTER = "name: counter\ndescription: Counts.\nmultiround: true\n---\nAnswers with a count."
BASKET = agora.AgentId("basket", "ann")
#: In a PostgreSQL store, messages to this address are still queued.
QUEUE = agora.AgentId("basket", "bob")


class Names(BaseModel):
    names: list[str] = []


class Basket(agora.Task):
    state: Names

    @agora.on_message
    def add(self, name: str) -> list[str]:
        self.state.names.append(name)
        return self.state.names


def pay() -> str:
    return "paid"


def open_shop(store, word, model=None):
    """`word` is what a step gives now, which tells a replayed step from a repeated one."""
    receiver = agora.Receiver(name="shop", store=store, limits=LIMITS)
    sender = agora.Sender(store=store, model=model)
    Basket.register(receiver, "basket")

    @receiver(durable=True)
    def order(ctx: agora.Context) -> list[str]:
        return [ctx.step("word", lambda: word), ctx.ask("Go?", ["yes"]), *ctx.steering()]

    @receiver
    def double(n: int) -> int:
        return 2 * n

    @sender.task
    def twice(number: int) -> int: ...

    @receiver.protocol(COUNTER)
    def count(body: str, ctx: agora.Context) -> str:
        ctx.conversation["n"] = ctx.conversation.get("n", 0) + 1
        return str(ctx.conversation["n"])

    asks = agora.ToolPolicy(ask=["pay"])
    payer = agora.Agent(
        "payer", model=reporting([agora.ToolCall("pay")]), tools=[pay], tool_policy=asks
    )
    lead = agora.Agent("lead", model=reporting([delegate("payer", "Pay")]), team=[payer])
    receiver.add(lead)
    receiver.add(echo := agora.Agent("echo", model=echoing()))
    order = sender.task(order).at(receiver, idempotency_key="order")
    return SimpleNamespace(**locals())


def open_office(store, word):
    """A second receiver, with what format 2 added: a suspended run that asks an approver."""
    callers = {name: name for name in ("ann", "maria")}
    receiver = agora.Receiver(name="office", store=store, limits=LIMITS, auth=callers)
    sender = agora.Sender(target=receiver, token="ann")

    @receiver(durable=True, suspend=True)
    def claim(ctx: agora.Context) -> list[str]:
        first = ctx.step("word", lambda: word, retries=1)
        ctx.sleep(0)
        return [first, ctx.ask("Pay?", ["yes"], approvers=["maria"], timeout=AGES / 2)]

    claim = sender.task(claim).at(idempotency_key="claim")
    return SimpleNamespace(**locals())


def leave_messages_queued(shop):
    front = agora.Receiver(name="shop", store=shop.store, limits=LIMITS, accept_only=True)
    Basket.register(front, "basket")
    front.subscribe("wishes", "basket")
    for name in ("fig", "nut", "jam"):
        shop.sender.publish_message(name, agora.TopicId("wishes", QUEUE.key), target=front)
    front.shutdown()


if __name__ == "__main__":
    match = {"task": "double", "arguments": {"number": "n"}, "result": {"$": "$"}}
    shop = open_shop(sys.argv[1], "old", ScriptedModel({"match": match}))
    shop.twice(1, target=shop.receiver)
    shop.sender.send_message("tea", BASKET, target=shop.receiver, idempotency_key="tea")
    shop.sender.conversation(shop.receiver, protocol=COUNTER)("x")
    shop.echo.run("one", session_id="session").result()
    for run in (shop.lead.run("Go", idempotency_key="lead"), shop.order.start()):
        until(run, "approval_requested")
    run.controller().steer("quickly")
    shop.receiver.shutdown()
    office = open_office(shop.store, "old")
    until(office.claim.start(), "suspended")
    office.receiver.shutdown()
    if shop.store.startswith("postgresql://"):
        leave_messages_queued(shop)
        shop.sender.close()
    else:
        shop.sender.close()
        sqlite3.connect(shop.store).executescript(
            "PRAGMA page_size = 1024; PRAGMA journal_mode = DELETE; VACUUM"
        )
