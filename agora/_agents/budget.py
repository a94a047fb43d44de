"""What an agent may spend, and how one run of it keeps count.

Four limits are *shared*: tokens, turns, tool calls and children. What a child agent spends of them
counts against its parent too. A child may run in another process, so it cannot ask its parent
before each turn. Instead it is given a part of the budget in advance:

1. Before a child starts, the parent *reserves* a share of what is left. The share is sent with the
   child's run and caps the child's own budget. The parent cannot spend it meanwhile.
2. While the child runs, it reports its usage. The parent includes that in its own reports.
3. When the child ends, the parent *settles*: it is charged what the child spent, and gets the rest
   of the share back. If the child's usage is unknown, the rest is *forfeited*, since the child may
   have spent it.

So for each shared limit, `left = limit - spent - reserved - forfeited`. A child does the same for
its own children, and so a limit holds for the whole tree without any central counter.

The counts are saved with each report of usage. A resumed run reads them back. It is not charged
again for what it replays, because a recorded step does not run.
"""

import contextvars
import math
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from agora import _clock, _json
from agora._errors import SchemaError
from agora._runs.worker.execution import Execution, Incomplete

#: The limits that children share with their parent, and the parts of `usage` that count for each.
_SHARED_LIMITS = {
    "max_tokens": ("input_tokens", "output_tokens"),
    "max_turns": ("model_calls",),
    "max_tool_calls": ("tool_calls",),
    "max_children": ("children",),
}
_COUNTS = [name for names in _SHARED_LIMITS.values() for name in names]
#: Children get this much of what is left, so that their parent can still read their answers.
_PART_FOR_CHILDREN = 0.9
_MAX_AMOUNT = 1e15
#: The name under which the counts are stored with the run.
_NOTE = "account"


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Bounds for one run of an agent, its children included. None is no bound.

    Attributes:
        max_tokens: Tokens in and out, by estimate where the model reports none.
        max_turns: Model calls, failed ones too.
        max_tool_calls: Tool calls, delegations included.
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
        for limit in fields(self):
            value = getattr(self, limit.name)
            least = 1 if limit.name == "max_concurrent" else 0
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if value is not None and not (is_number and least <= value <= _MAX_AMOUNT):
                raise SchemaError(f"Budget.{limit.name} must be {least} or more, not {value!r}.")


def budget_exceeded(limit: str) -> Incomplete:
    """Make the error that ends a run as `incomplete` because it has reached that limit."""
    return Incomplete(f"The budget's {limit} ran out.", details={"limit": limit})


@dataclass
class _Share:
    """The part of a budget that is reserved for one child. The fields' names are stored.

    Attributes:
        limits: The child's budget.
        reattaches: Whether a resumed run is sure to find this child again and settle with it.
        heard: The usage that the child last reported.
    """

    limits: dict[str, float]
    reattaches: bool
    heard: dict[str, int] = field(default_factory=dict)


class BudgetTracker:
    """What one run of an agent has spent, and what it has reserved for its children.

    Each child is known by a key that is the same in every attempt at the run.

    Attributes:
        limits: For each limit, the lower of the agent's own and its parent's share. It is infinite
            where there is neither.
        deadline: When `max_seconds` runs out, in Unix seconds.
        prompt_tokens: The size of the agent's latest prompt. Its next will be at least as large.
        children_to_start: How many children the latest turn has asked for and not yet started.
        running_children: For each child that is running, a function that cancels it.
    """

    def __init__(self, budget: Budget, execution: Execution) -> None:
        from_parent = execution.details.get("budget", {})
        self.limits: dict[str, float] = {}
        for limit, amount in vars(budget).items():
            own = math.inf if amount is None else amount
            self.limits[limit] = min(own, from_parent.get(limit, math.inf))
        self.deadline = math.inf
        self.prompt_tokens = 0
        self.children_to_start = 0
        self.running_children: dict[str, Callable[[], None]] = {}
        self._execution = execution
        self._lock = threading.RLock()

        note = execution.retrying(lambda: execution.ledger.table.noted(execution.run, _NOTE))
        saved = _json.loads(note or "{}")
        #: By the names in `usage`, such as `model_calls`.
        self._spent: Counter[str] = Counter(saved.get("spent"))
        #: By the names of the limits, such as `max_turns`.
        self._forfeited: Counter[str] = Counter(saved.get("forfeited"))
        self._settled: list[str] = saved.get("settled", [])
        self._reserved: dict[str, _Share] = {}
        for child, stored in saved.get("out", {}).items():
            share = _Share(**stored)
            if share.reattaches:
                self._reserved[child] = share
            else:
                self._spent.update(share.heard)

    def seconds_left(self) -> float:
        return self.deadline - _clock.now()

    def left(self, limit: str) -> float:
        """Return how much of a shared limit the agent can still use."""
        with self._lock:
            spent = sum(self._spent[name] for name in _SHARED_LIMITS[limit])
            reserved = sum(share.limits.get(limit, 0) for share in self._reserved.values())
            return self.limits[limit] - spent - reserved - self._forfeited[limit]

    def take(self, limit: str, wanted: int) -> int:
        """Charge for as many tool calls or children as there is room for, and return how many."""
        with self._lock:
            granted = int(max(min(wanted, self.left(limit)), 0))
            (count,) = _SHARED_LIMITS[limit]
            self._spent[count] += granted
            return granted

    def charge(self, usage: Mapping[str, Any]) -> None:
        """Add usage that has already happened, whether or not there was room for it."""
        with self._lock:
            self._spent.update(_valid_counts(usage))

    def reserve(self, child: str, *, by_model: bool) -> dict[str, float]:
        """Reserve a share for a child, and return it as the child's limits.

        If other children hold too much of the budget, this waits for one of them to end.

        Args:
            by_model: Whether the model asked for the child, as opposed to a tool's own code.
        """
        while True:
            with self._lock:
                # In the first two cases, an earlier attempt started this child.
                if child in self._reserved:
                    return self._reserved[child].limits
                if child in self._settled:
                    return {}
                if self.limits["max_depth"] < 1:
                    raise budget_exceeded("max_depth")
                if self._has_room_for_child() or not self._reserved:
                    return self._new_share(child, by_model)
                settled_so_far = len(self._settled)
            self._wait_for_settlement(settled_so_far)

    def update_child_usage(self, child: str, usage: Mapping[str, Any]) -> None:
        """Note what a running child says that it has spent so far."""
        with self._lock:
            if child in self._reserved:
                self._reserved[child].heard = _valid_counts(usage)
                self.report()

    def settle(self, child: str, usage: Mapping[str, Any] | None) -> None:
        """Charge what a child spent, and release its share. With no `usage`, it is forfeited."""
        with self._lock:
            self.running_children.pop(child, None)
            share = self._reserved.pop(child, None)
            if share is None:
                return
            if usage is None:
                self._forfeit(share)
            else:
                self.charge(usage)
            self._settled.append(child)
            self.report()
        with self._execution.stop.changed:
            self._execution.stop.changed.notify_all()

    def report(self) -> None:
        """Publish the run's usage, its children's included, and save the counts with it."""
        with self._lock:
            total = self._spent.copy()
            for share in self._reserved.values():
                total.update(share.heard)
            usage = {name: total[name] for name in _COUNTS}
            usage["estimated"] = total["estimated"] > 0
            saved = {
                "spent": self._spent,
                "forfeited": self._forfeited,
                "settled": self._settled,
                "out": {child: asdict(share) for child, share in self._reserved.items()},
            }
            self._execution.report_usage(usage, _NOTE, _json.text_of(saved))

    def _has_room_for_child(self) -> bool:
        """Whether a child could take a turn, and leave the parent enough to read its answer."""
        return (
            len(self._reserved) < self.limits["max_concurrent"]
            and self.left("max_children") >= 1
            and self.left("max_turns") >= 2
            and self.left("max_tokens") >= 3 * self.prompt_tokens
        )

    def _wait_for_settlement(self, settled_so_far: int) -> None:
        with self._execution.waiting():
            self._execution.stop.wait_until(lambda: len(self._settled) > settled_so_far)

    def _new_share(self, child: str, by_model: bool) -> dict[str, float]:
        """Divide what is left among the children that are about to start, and reserve one part."""
        if not self.take("max_children", 1):
            raise budget_exceeded("max_children")
        if by_model:
            free_places = self.limits["max_concurrent"] - len(self._reserved)
            parts = max(min(self.children_to_start, free_places), 1)
            self.children_to_start -= 1
        else:
            parts = 2.0  # Nothing says how many children a tool will start, so half is kept.

        share = {
            limit: max(self.left(limit), 0) * _PART_FOR_CHILDREN // parts
            for limit in _SHARED_LIMITS
        }
        # The parent's next prompt will hold its last one and the children's answers.
        spare_tokens = max(self.left("max_tokens") - 2 * self.prompt_tokens, 0)
        # Each of the child's siblings will itself count as a child.
        spare_children = max(self.left("max_children") - (parts - 1), 0)
        share.update(
            max_tokens=min(share["max_tokens"], spare_tokens // parts),
            max_children=spare_children // parts,
            max_depth=self.limits["max_depth"] - 1,
            max_concurrent=self.limits["max_concurrent"],
            max_seconds=max(self.seconds_left(), 0),
        )
        limits = {limit: amount for limit, amount in share.items() if math.isfinite(amount)}
        self._reserved[child] = _Share(limits, reattaches=by_model)
        self.report()
        return limits

    def _forfeit(self, share: _Share) -> None:
        """Charge what a child last reported, and give up the rest of its share."""
        self.charge(share.heard)
        for limit in _SHARED_LIMITS.keys() & share.limits.keys():
            reported = sum(share.heard.get(name, 0) for name in _SHARED_LIMITS[limit])
            self._forfeited[limit] += int(max(share.limits[limit] - reported, 0))


def _valid_counts(usage: Mapping[str, Any]) -> dict[str, int]:
    """Keep the positive counts of a report, so that a peer cannot add to a budget."""
    counts = {}
    for name in (*_COUNTS, "estimated"):
        value = usage.get(name)
        if isinstance(value, int | float) and 0 < value < _MAX_AMOUNT:
            counts[name] = int(value)
    return counts


#: The budget of the agent whose tool is running. A child that the tool starts gets a share of it.
current_budget: contextvars.ContextVar[BudgetTracker | None] = contextvars.ContextVar(
    "budget", default=None
)
