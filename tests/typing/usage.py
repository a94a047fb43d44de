"""Checked by mypy, never run. An ignore that is not needed is an error too."""

from collections.abc import Coroutine
from typing import Any, assert_type

import agora

sender, receiver = agora.Sender(), agora.Receiver()


@sender.task
def bare(city: str, *, days: int = 1) -> float:
    raise NotImplementedError


@sender.task(task_id="other")
async def later(city: str) -> list[int]:
    raise NotImplementedError


@receiver
def served(n: int) -> str:
    return str(n)


@receiver(description="Named.")
def named(n: int, ctx: agora.Context) -> str | None:
    return ctx.caller


@receiver.task(task_id="spelt")
def spelt(n: int) -> int:
    return n


assert_type(bare("Oslo", target="http://localhost:5000"), float)
assert_type(bare.at(receiver, timeout=5)("Oslo", days=2), float)
assert_type(bare.schema, agora.TaskSchema)
pending = assert_type(later.at(receiver)("Oslo"), Coroutine[Any, Any, list[int]])
assert_type(served(1), str)
assert_type(named(1, agora.Context()), str | None)
assert_type(spelt(1), int)
assert_type(bare.at(receiver).start("Oslo").result().output, float | None)


async def follow() -> None:
    run = await later.at(receiver).start("Oslo")
    async for event in run.events():
        assert_type(event, agora.Event)
    assert_type((await run).output, list[int] | None)


bare.at(receiver).start(5)  # type: ignore[arg-type]
bare.at(receiver)(5)  # type: ignore[arg-type]
bare.at(receiver)("Oslo", dyas=2)  # type: ignore[call-arg]
bare.at(5)  # type: ignore[arg-type]
served("1")  # type: ignore[arg-type]
named("1", agora.Context())  # type: ignore[arg-type]
sender.task(descripton="x")  # type: ignore[call-overload]
misspelt = agora.Reciever  # type: ignore[attr-defined]
