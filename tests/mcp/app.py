import asyncio
import os
import subprocess
import sys
import threading

from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel

print("printed on import")

AUTH = {"a-token": "ann", "b-token": "bob"} if os.environ.get("GUARDED") else None
receiver = agora.Receiver(name="shop", auth=AUTH, store=":memory:")
cancelled = threading.Event()


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Total(BaseModel):
    amount: int


@receiver
def add(a: int, b: int) -> int:
    """Add two numbers."""
    print("printed by a task", end="")
    subprocess.run([sys.executable, "-c", "print('printed by a child', end='')"], check=True)
    return a + b


@receiver(task_id="total up/v2")
def total(amounts: list[int]) -> Total:
    return Total(amount=sum(amounts))


@receiver
def grow(tree: Tree) -> Tree:
    return Tree(name="root", children=[tree])


@receiver
def refuse() -> None:
    raise agora.TaskError("No.", code="nope", details=[1])


@receiver
def count(ctx: agora.Context) -> None:
    for done in (1, 1, 2):
        ctx.progress(done, 2)


@receiver
def ship(ctx: agora.Context) -> list[str]:
    try:
        return [ctx.ask("Ship?", ["yes", "no"]), ctx.ask("How?", ["air", "sea"])]
    except BaseException:
        cancelled.set()
        raise


@receiver
async def linger(ctx: agora.Context) -> None:
    try:
        ctx.progress(1)
        await asyncio.Event().wait()
    finally:
        cancelled.set()


@receiver
def was_cancelled() -> bool:
    seen = cancelled.wait(20)
    cancelled.clear()
    return seen


@receiver
def whoami(ctx: agora.Context) -> str | None:
    return ctx.caller


receiver.add(agora.Agent("clerk", does="greets", model=ScriptedModel(agent=lambda _: "Hello.")))
