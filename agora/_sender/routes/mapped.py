"""The direct and mapped rungs, which move each value to its field in a typed task.

On the direct rung the mapping follows from the names. On the mapped rung it is a stored plan.
"""

import contextlib
import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._learning.mapping.apply import TaskMapping
from agora._learning.mapping.by_name import map_by_name
from agora._schema.contract import Contract
from agora._sender.call import Call
from agora._sender.routes.base import TypedRoute
from agora._targets.catalog import Catalog
from agora._wire.batch import BatchedCall
from agora._wire.task_spec import TaskSpec


@dataclass
class MappingRoute(TypedRoute):
    """Carries calls by a mapping, with no model and no sandbox."""

    rung: str
    task: TaskSpec
    mapping: TaskMapping
    stale_at: float = math.inf

    def prepare(self, call: Call) -> bytes:
        with call.contract.checking(ErrorCode.INVALID_INPUT):
            return self.mapping.arguments(call.arguments)

    def finish(self, call: Call, reply: Any) -> Any:
        with call.contract.checking(ErrorCode.INVALID_OUTPUT):
            return self.mapping.result(reply)

    def stream(self, call: Call) -> Generator[Any, None, None]:
        if not self.task.notes.streams or call.options.idempotency_key is not None:
            yield self.carry(call)
            return
        # A mapping converts each item by itself, so it can take any part of the list.
        parts = call.target.stream(self.task, self.prepare(call), call.context)
        with contextlib.closing(parts):
            for part in parts:
                yield self.finish(call, part)

    def carry_some(self, calls: Sequence[Call]) -> list[Any]:
        first = calls[0]
        batch = []
        with contextlib.suppress(AgoraError):  # that call will fail when it comes first
            for call in calls if len(calls) > 1 else ():
                batch.append(BatchedCall(self.prepare(call), call.options.idempotency_key))
        try:
            replies = first.target.call_batch(self.task, batch, first.context) if batch else None
        except NotExecutedError:
            raise
        except AgoraError as error:  # any of them may have run
            return [error] * len(batch)
        if replies is None:
            return [self.carry(first)]
        return list(map(self._finished, calls, replies))

    def _finished(self, call: Call, reply: Any) -> Any:
        try:
            return reply if isinstance(reply, AgoraError) else self.finish(call, reply)
        except AgoraError as error:
            return error


def direct_route(
    contract: Contract, catalog: Catalog, *, tolerant: bool = False
) -> MappingRoute | list[str]:
    """Return the route to the task of the same name, or else each way in which that task differs.

    Args:
        tolerant: Whether to accept schemas that agree only for some values.
    """
    named = catalog.named(contract.task_id)
    ids = sorted({printable(task.id) for task in named})
    if len(ids) > 1:
        return [f"the id could mean any of {', '.join(ids)}; set task_id= to one of them"]
    problems: list[str] = []
    for task in named:
        outcome = map_by_name(contract, task, tolerant=tolerant)
        if isinstance(outcome, TaskMapping):
            return MappingRoute("direct", task, outcome)
        problems += outcome
    return problems
