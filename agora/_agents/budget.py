"""What an agent may spend, and the account of one run."""

import contextvars
import math
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from agora._errors import SchemaError
from agora._runs.execution import Incomplete

#: The limits that children share with their parent, and the parts of `usage` that count for each.
_SHARED = {
    "max_tokens": ("input_tokens", "output_tokens"),
    "max_turns": ("model_calls",),
    "max_tool_calls": ("tool_calls",),
    "max_children": ("children",),
}
_COUNTS = [name for names in _SHARED.values() for name in names]


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Bounds for one run of an agent, its children included. None is no bound.

    Attributes:
        max_tokens: Tokens in and out, by estimate where the model reports none.
        max_turns: Model calls, failed ones too.
        max_tool_calls: Delegations count.
        max_seconds: Wall time from the start, waits included.
        max_children: Runs of teammates, at any depth.
        max_concurrent: Children of one agent that run at once. More wait their turn.
        max_depth: Levels of teammates below this agent.
    """

    max_tokens: int | None = None
    max_turns: int | None = 250
    max_tool_calls: int | None = 1000
    max_seconds: float | None = None
    max_children: int | None = 100
    max_concurrent: int | None = 8
    max_depth: int | None = 5

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), int(field.name == "max_concurrent")
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if value is not None and not (is_number and least <= value <= 1e15):
                raise SchemaError(f"Budget.{field.name} must be {least} or more, not {value!r}.")


def ran_out(limit: str) -> Incomplete:
    return Incomplete(f"The budget's {limit} ran out.", details={"limit": limit})


class Account:
    """A child, here or elsewhere, gets a reserved share, and what it leaves comes back."""

    def __init__(
        self, own: Budget, given: Mapping[str, float], report: Callable[[dict[str, Any]], None]
    ) -> None:
        self.limits: dict[str, float] = {
            name: min(math.inf if value is None else value, given.get(name, math.inf))
            for name, value in vars(own).items()
        }
        self._report = report
        self._spent: Counter[str] = Counter()
        #: For each child at work: its share, and what it has reported so far.
        self._out: dict[object, tuple[dict[str, float], Mapping[str, Any]]] = {}
        self._lock = threading.RLock()
        self.seconds_left: Callable[[], float] = lambda: math.inf

    def left(self, limit: str) -> float:
        with self._lock:
            held = sum(share.get(limit, 0) for share, _ in self._out.values())
            return self.limits[limit] - held - sum(self._spent[name] for name in _SHARED[limit])

    def take(self, limit: str) -> None:
        with self._lock:
            if self.left(limit) < 1:
                raise ran_out(limit)
            self._spent[_SHARED[limit][0]] += 1

    def debit(self, usage: Mapping[str, Any]) -> None:
        with self._lock:
            self._spent.update(_counts(usage))

    def reserve(self, child: object, parts: int) -> dict[str, float]:
        """Set aside one of that many equal parts of what is left."""
        with self._lock:
            if self.limits["max_depth"] < 1:
                raise ran_out("max_depth")
            share = {limit: max(self.left(limit), 0) // parts for limit in _SHARED}
            share.update(
                max_depth=self.limits["max_depth"] - 1,
                max_concurrent=self.limits["max_concurrent"],
                max_seconds=max(self.seconds_left(), 0),
            )
            share = {limit: amount for limit, amount in share.items() if math.isfinite(amount)}
            self._out[child] = share, {}
            return share

    def hear(self, child: object, usage: Mapping[str, Any]) -> None:
        with self._lock:
            if child in self._out:
                self._out[child] = self._out[child][0], usage
                self.report()

    def settle(self, child: object, usage: Mapping[str, Any] | None) -> dict[str, int]:
        """Debit what a child spent, and return it. If that is unknown, it is its whole share."""
        with self._lock:
            share, heard = self._out.pop(child)
            if usage is None:
                whole = {names[0]: share[x] for x, names in _SHARED.items() if x in share}
                usage = {**heard, **whole, "estimated": True}
            self.debit(usage)
            return _counts(usage)

    def report(self) -> None:
        with self._lock:
            total = self._spent.copy()
            for _, heard in self._out.values():
                total.update(_counts(heard))
            counts = {name: total[name] for name in _COUNTS}
            self._report({**counts, "estimated": total["estimated"] > 0})


def _counts(usage: Mapping[str, Any]) -> dict[str, int]:
    """A peer's report cannot be negative, and so cannot add to a budget."""
    values = {name: usage.get(name) for name in (*_COUNTS, "estimated")}
    return {k: int(v) for k, v in values.items() if isinstance(v, int | float) and 0 < v < 1e15}


#: The account of the agent whose tool is running.
current_account: contextvars.ContextVar[Account | None] = contextvars.ContextVar(
    "account", default=None
)
