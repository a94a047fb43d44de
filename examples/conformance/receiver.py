"""A receiver that serves the conformance task set.

agora serve examples/conformance/receiver.py
agora check http://127.0.0.1:5000
"""

import time
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

import agora

COUNTER = """\
--- # agora
name: "conformance.counter"
description: "Counts the messages in a conversation."
multiround: true
---
Send anything. The reply is the number of messages so far, as a string.
"""


def echo(value: Any) -> Any:
    """Return the value."""
    return value


def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def fail(code: str, message: str) -> Any:
    """Raise an error on purpose."""
    raise agora.TaskError(message, code=code)


def crash(secret: str) -> Any:
    """Throw an exception whose text the caller must not see."""
    raise RuntimeError(secret)


def broken() -> int:
    """Break the output schema."""
    return "oops"  # type: ignore[return-value]


class Stopped(agora.TaskError):
    """The count was told to fail."""

    code = "stopped"
    details: int


def count_up(n: int, fail: bool) -> Iterator[int]:
    """Give the integers from 0 to n - 1, and then perhaps fail."""
    yield from range(n)
    if fail:
        raise Stopped("Told to fail.", details=n)


def ask(question: str, context: agora.Context) -> Any:
    """Emit an event and ask the question. Return the answer, and any steering."""
    context.emit("note", text=question)
    answer = context.ask(question, ["yes", "no"])
    return {"answer": answer, "steering": context.steering()}


def patience(context: agora.Context) -> Any:
    """Return the seconds for which the caller will still wait, if it has said."""
    return None if context.deadline is None else context.deadline - time.time()


def whoami(context: agora.Context) -> Any:
    """Return the caller's name."""
    return context.caller


def review(approvers: list[str], seconds: float, context: agora.Context) -> Any:
    """Ask the approvers, and return their answer, or "no" after that many seconds."""
    return context.ask(
        "Go?", ["yes", "no"], timeout=seconds, default="no", approvers=approvers or None
    )


class Add(BaseModel):
    amount: int
    ask: bool


class Total(BaseModel):
    value: int = 0


class Tally(agora.Task):
    state: Total

    @agora.on_message
    def add(self, message: Add, context: agora.Context) -> int:
        if message.ask:
            context.ask("Go?", ["yes", "no"])
        self.state.value += message.amount
        return self.state.value


def count(body: Any, context: agora.Context) -> str:
    context.conversation["count"] = context.conversation.get("count", 0) + 1
    return str(context.conversation["count"])


def make_receiver(**options: Any) -> agora.Receiver:
    """`options` go to `agora.Receiver`: give `auth` to have authentication checked too."""
    receiver = agora.Receiver(name="conformance", store=":memory:", **options)
    for task in (echo, add, fail, crash, broken, ask, patience, whoami, review):
        receiver.task(task, task_id=f"conformance.{task.__name__}")
    receiver.task(count_up, task_id="conformance.count", raises=[Stopped])
    receiver.protocol(COUNTER)(count)
    Tally.register(receiver, "conformance.tally")
    receiver.subscribe("conformance.news", "conformance.tally")
    return receiver


receiver = make_receiver()
