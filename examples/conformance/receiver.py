"""A receiver that serves the conformance task set.

agora serve examples/conformance/receiver.py
agora check http://127.0.0.1:5000
"""

from typing import Any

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


def count(body: Any, context: agora.Context) -> str:
    context.conversation["count"] = context.conversation.get("count", 0) + 1
    return str(context.conversation["count"])


def make_receiver(**options: Any) -> agora.Receiver:
    """`options` go to `agora.Receiver`: give `auth` to have authentication checked too."""
    receiver = agora.Receiver(name="conformance", store=":memory:", **options)
    for task in (echo, add, fail, crash, broken):
        receiver.task(task, task_id=f"conformance.{task.__name__}")
    receiver.protocol(COUNTER)(count)
    return receiver


receiver = make_receiver()
