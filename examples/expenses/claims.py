"""Expense claims: a manager approves each one, and then it is paid, once.

    EXPENSES_TOKENS='{"secret-1": "ann", "secret-2": "maria"}' BANK_URL=... agora serve claims.py

A claim may wait for five days. It holds no thread meanwhile, and outlasts any restart.
"""

import json
import os
from datetime import timedelta
from decimal import Decimal

import agora

MANAGERS = {"ann": "maria", "maria": "omar"}
CHOICES = ["approve", "reject"]

receiver = agora.Receiver(name="expenses", auth=json.loads(os.environ["EXPENSES_TOKENS"]))
bank = agora.Sender(target=os.environ["BANK_URL"])


@bank.task
def transfer(to: str, amount: Decimal, reference: str) -> str:
    """Pay someone, unless that reference has been paid. Returns the payment's id."""


@bank.task
def notify(to: str, text: str) -> None:
    """Send someone a message."""


@receiver(durable=True, suspend=True)
def claim(amount: Decimal, reason: str, ctx: agora.Context) -> str:
    """Claim an expense. Returns the payment's id, or "rejected"."""
    manager = ctx.step("find the manager", lambda: MANAGERS[ctx.caller], repeatable=True)
    question = f"Pay {ctx.caller} {amount} for {reason}?"
    try:
        decision = ctx.ask(question, CHOICES, approvers=[manager], timeout=timedelta(days=2))
    except agora.UnansweredError:
        ctx.step("remind", lambda: notify(manager, question), repeatable=True, retries=3)
        decision = ctx.ask(
            f"Reminder: {question}",
            CHOICES,
            approvers=[manager],
            timeout=timedelta(days=3),
            default="reject",
        )
    if decision == "reject":
        return "rejected"

    def pay() -> str:
        return transfer(ctx.caller, amount, reference=ctx.step_key)

    ctx.sleep(timedelta(hours=1))  # in which the claim can still be cancelled
    # The bank knows a repeat by its reference, so it is safe to try again whatever went wrong.
    return ctx.step("pay", pay, repeatable=True, retries=10)
