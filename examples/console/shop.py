"""A receiver to look at in a browser. Its agents are scripted, so it needs no model.

agora serve examples/console/shop.py
"""

import time
from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel

receiver = agora.Receiver(name="shop", store=":memory:")
PRICES = {"sencha": Decimal("8.40"), "assam": Decimal("6.10"), "oolong": Decimal("11.90")}


class Address(BaseModel):
    city: str
    postcode: str | None = None


@receiver
def quote(
    tea: Literal["sencha", "assam", "oolong"],
    tins: int,
    to: Address,
    deliver_on: date | None = None,
) -> dict[str, str]:
    """Price an order of tea, with delivery.

    Args:
        tins: Each holds 100 grams.
    """
    total = PRICES[tea] * tins + Decimal("4.50")
    return {"total": f"{total} EUR", "arrives": f"{to.city}, {deliver_on or 'this week'}"}


@receiver
def count_stock(shelves: int, ctx: agora.Context) -> int:
    """Count the tins, shelf by shelf."""
    for shelf in range(1, shelves + 1):
        if ctx.cancelled:
            break
        time.sleep(0.1)
        ctx.progress(shelf, shelves)
    return shelves * 24


@receiver
def track(order: int) -> str:
    """Say where an order is."""
    if order != 1042:
        raise agora.TaskError(f"There is no order {order}.", code="unknown_order")
    return "Delivered on Monday, with one tin dented."


def refund(order: int, euros: Decimal) -> str:
    """Pay a customer back."""
    return f"Refunded {euros} EUR for order {order}."


def scripted(opening, call, closing):
    def reply(request):
        is_done = request.messages[-1]["role"] == "tool"
        return closing if is_done else agora.ModelReply(opening, tool_calls=[call])

    return ScriptedModel(agent=reply)


cashier = agora.Agent(
    "cashier",
    does="Makes refunds.",
    model=scripted(
        "One tin of sencha costs 8.40 EUR.",
        agora.ToolCall("refund", {"order": 1042, "euros": "8.40"}),
        "That is settled.",
    ),
    tools=[refund],
    tool_policy=agora.ToolPolicy(ask=["refund"]),
)
receiver.add(
    agora.Agent(
        "support",
        does="Answers customers, and puts things right.",
        model=scripted(
            "I am sorry about the tin. I will ask the cashier.",
            agora.ToolCall("task", {"agent": "cashier", "prompt": "Refund a tin of order 1042."}),
            "The cashier has dealt with order 1042.",
        ),
        team=[cashier],
    )
)
