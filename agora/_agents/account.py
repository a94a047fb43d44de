"""What one run of an agent has spent, and what it has set aside for its children."""

import contextvars
import math
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from agora import _json
from agora._agents.budget import Budget
from agora._runs.execution import Execution, Incomplete

#: The limits that children share with their parent, and the parts of `usage` that count for each.
_SHARED = {
    "max_tokens": ("input_tokens", "output_tokens"),
    "max_turns": ("model_calls",),
    "max_tool_calls": ("tool_calls",),
    "max_children": ("children",),
}
_COUNTS = [name for names in _SHARED.values() for name in names]
#: Children get this much of what is left, so that their parent can always hear how they ended.
_SHARED_PART = 0.9
_NOTE = "account"


def ran_out(limit: str) -> Incomplete:
    return Incomplete(f"The budget's {limit} ran out.", details={"limit": limit})


@dataclass
class _Share:
    limits: dict[str, float]
    #: Whether a resumed run will come back for this child.
    reattaches: bool
    heard: dict[str, int] = field(default_factory=dict)


class Account:
    """Saved with each report: a resumed run reads it back, and its replay debits nothing."""

    def __init__(self, own: Budget, execution: Execution) -> None:
        given = execution.details.get("budget", {})
        self.limits: dict[str, float] = {
            name: min(math.inf if value is None else value, given.get(name, math.inf))
            for name, value in vars(own).items()
        }
        self.execution = execution
        self.seconds_left: Callable[[], float] = lambda: math.inf
        #: Children that this turn will start and has not yet, so that the first leaves them some.
        self.expected = 0
        #: The size of its latest prompt. It keeps back enough for the next.
        self.prompt_tokens = 0
        #: Each cancels a child that is at work.
        self.at_work: dict[str, Callable[[], None]] = {}
        self._lock = threading.RLock()
        note = execution.retrying(lambda: execution.ledger.table.noted(execution.run, _NOTE))
        saved = _json.loads(note or "{}")
        self._spent: Counter[str] = Counter(saved.get("spent"))
        self._forfeited: Counter[str] = Counter(saved.get("forfeited"))
        self._settled: list[str] = saved.get("settled", [])
        self._out = {child: _Share(**share) for child, share in saved.get("out", {}).items()}
        for child in [child for child, share in self._out.items() if not share.reattaches]:
            self._spent.update(self._out.pop(child).heard)

    def left(self, limit: str) -> float:
        with self._lock:
            held = self._forfeited[limit] + sum(x.limits.get(limit, 0) for x in self._out.values())
            return self.limits[limit] - held - sum(self._spent[name] for name in _SHARED[limit])

    def take(self, limit: str, wanted: int) -> int:
        """Debit as many of them as there is room for, and return that number."""
        with self._lock:
            granted = int(max(min(wanted, self.left(limit)), 0))
            self._spent[_SHARED[limit][0]] += granted
            return granted

    def debit(self, usage: Mapping[str, Any]) -> None:
        with self._lock:
            self._spent.update(_counts(usage))

    def reserve(self, child: str, *, by_model: bool) -> dict[str, float]:
        """A child's share. While other children hold what it needs, this waits for one to end."""
        while True:
            with self._lock:
                if child in self._out or child in self._settled:  # before a restart
                    return self._out[child].limits if child in self._out else {}
                if self.limits["max_depth"] < 1:
                    raise ran_out("max_depth")
                if self._has_room() or not self._out:
                    return self._set_aside(child, by_model)
                settled = len(self._settled)
            with self.execution.waiting():
                self.execution.wait_until(lambda n=settled: len(self._settled) > n)  # type: ignore[misc]

    def hear(self, child: str, usage: Mapping[str, Any]) -> None:
        with self._lock:
            if child in self._out:
                self._out[child].heard = _counts(usage)
                self.report()

    def settle(self, child: str, usage: Mapping[str, Any] | None) -> None:
        """Debit what a child spent. If that is unknown, none of its share comes back."""
        with self._lock:
            self.at_work.pop(child, None)
            if (share := self._out.pop(child, None)) is None:
                return
            self.debit(share.heard if usage is None else usage)
            for limit in _SHARED.keys() & share.limits.keys() if usage is None else ():
                heard = sum(share.heard.get(name, 0) for name in _SHARED[limit])
                self._forfeited[limit] += int(max(share.limits[limit] - heard, 0))
            self._settled.append(child)
            self.report()
        with self.execution.changed:
            self.execution.changed.notify_all()

    def report(self) -> None:
        with self._lock:
            total = sum((Counter(share.heard) for share in self._out.values()), self._spent)
            usage = {**{name: total[name] for name in _COUNTS}, "estimated": total["estimated"] > 0}
            saved = {
                "spent": self._spent,
                "forfeited": self._forfeited,
                "settled": self._settled,
                "out": {child: asdict(share) for child, share in self._out.items()},
            }
            self.execution.report_usage(usage, _NOTE, _json.text_of(saved))

    def _has_room(self) -> bool:
        needs = {"max_children": 1, "max_turns": 2, "max_tokens": 3 * self.prompt_tokens}
        is_free = len(self._out) < self.limits["max_concurrent"]
        return is_free and all(self.left(limit) >= least for limit, least in needs.items())

    def _set_aside(self, child: str, by_model: bool) -> dict[str, float]:
        if not self.take("max_children", 1):
            raise ran_out("max_children")
        parts = 2.0  # a script may start another
        if by_model:
            parts = max(min(self.expected, self.limits["max_concurrent"] - len(self._out)), 1)
            self.expected -= 1
        share = {limit: max(self.left(limit), 0) * _SHARED_PART // parts for limit in _SHARED}
        tokens = max(self.left("max_tokens") - 2 * self.prompt_tokens, 0) // parts
        share.update(
            max_tokens=min(share["max_tokens"], tokens),
            max_children=max(self.left("max_children") - parts + 1, 0) // parts,
            max_depth=self.limits["max_depth"] - 1,
            max_concurrent=self.limits["max_concurrent"],
            max_seconds=max(self.seconds_left(), 0),
        )
        finite = {limit: amount for limit, amount in share.items() if math.isfinite(amount)}
        self._out[child] = _Share(finite, by_model)
        self.report()
        return finite


def _counts(usage: Mapping[str, Any]) -> dict[str, int]:
    """A peer's report cannot be negative, and so cannot add to a budget."""
    values = {name: usage.get(name) for name in (*_COUNTS, "estimated")}
    return {k: int(v) for k, v in values.items() if isinstance(v, int | float) and 0 < v < 1e15}


#: The account of the agent whose tool is running.
current_account: contextvars.ContextVar[Account | None] = contextvars.ContextVar(
    "account", default=None
)
