"""Accepting a run: idempotency keys, the bounds on queues, and cycles of sends."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agora import _clock, _json, _tracing
from agora._errors import AgoraError, ErrorCode, NotExecutedError, TaskError
from agora._limits import Limits
from agora._runs.state.change import Change
from agora._runs.state.details import RunDetails
from agora._runs.state.ledger import Ledger
from agora._runs.state.record import Ending, Run, new_id
from agora._runs.state.table import RunTable
from agora._wire.runs import RunOptions

MAX_DEPTH = 1000


@dataclass
class RunRequest:
    """What a receiver asks its runtime to run."""

    task: str
    input: Any
    caller: str | None
    run_options: RunOptions
    durable: bool = False
    address: str | None = None
    #: The details that, with `task` and `input`, a repeat of an idempotency key must match.
    details: RunDetails = field(default_factory=RunDetails)
    #: Why it cannot run, if that is to be its result and not a refusal.
    fault: AgoraError | None = None
    #: The details that may differ between repeats of a key.
    extras: RunDetails = field(default_factory=RunDetails)

    def digest(self) -> str:
        """Hash what a repeat of an idempotency key must match."""
        whole = json.dumps([self.task, self.details, self.input], sort_keys=True)
        return hashlib.sha256(whole.encode()).hexdigest()[:32]


#: Schedules a new run, within its transaction. It is told how many are ahead of it at its address.
Enqueue = Callable[[Change, int], None]


def accept(
    ledger: Ledger, limits: Limits, request: RunRequest, worker: str, enqueue: Enqueue
) -> Run:
    """Store a new run and return it, or return the run that already has the request's key."""
    table = ledger.table
    run = _new_run(table, limits, request, worker)
    with table.store.transaction(*_locks(run, request.run_options)):
        if run.key and (first := table.by_key(run.caller, run.key)):
            if first.digest != run.digest:
                raise key_clash()
            return first
        fault = request.fault
        ahead = 0
        if fault is None:
            ahead = _check_room(table, limits, run)
            fault = _why_endless(table, run, request.run_options, ahead)
        change = Change(run)
        change.emit("queued")
        if fault is not None:
            change.end(Ending("failed", error=fault))
        else:
            enqueue(change, ahead)
        ledger.add(change, request.input)
    return run


def key_clash() -> NotExecutedError:
    why = "That idempotency key was used with another task or other input."
    return NotExecutedError(why, code=ErrorCode.CONFLICT, status=409)


def _locks(run: Run, run_options: RunOptions) -> list[str]:
    """Name what no other transaction may change while this run is being accepted."""
    names = []
    if run.address and run_options.ancestors:
        names.append("sends")  # two sends that close a cycle must not miss each other
    if run.address:
        names.append(run.address)
    if run.key:
        names.append(f"key {run.key}")
    return names


def _new_run(table: RunTable, limits: Limits, request: RunRequest, worker: str) -> Run:
    run_options = request.run_options
    details: RunDetails = {**request.details, **request.extras}
    if trace := _tracing.headers():
        details["trace"] = trace
    if run_options.depth:
        details["depth"] = run_options.depth
        details["ancestors"] = run_options.ancestors
    if run_options.claims:
        details["claims"] = run_options.claims
    if run_options.budget is not None:
        details["budget"] = run_options.budget
    now = _clock.now()
    return Run(
        serial=0,
        id=new_id(),
        receiver=table.receiver,
        caller=request.caller or "",
        task=request.task,
        address=request.address,
        parent=run_options.parent,
        key=run_options.key,
        digest=run_options.key and request.digest(),
        durable=int(request.durable),
        details=_json.text_of(details),
        created=now,
        deadline=now + min(run_options.timeout or limits.max_run_seconds, limits.max_run_seconds),
        worker=worker,
    )


def _check_room(table: RunTable, limits: Limits, run: Run) -> int:
    """Return how many runs are ahead of this one at its address, or raise `overloaded`."""
    share = limits.max_caller_runs
    if share and run.caller and table.count_unfinished_of(run.caller) >= share:
        why = f"You have {share:,} unfinished runs (Limits.max_caller_runs)."
        raise NotExecutedError(why, code=ErrorCode.OVERLOADED, status=429, retryable=True)
    total, ahead = table.count_unfinished(run.address)
    may_suspend = run.read_details().get("suspends")
    if total >= limits.max_open_runs:
        why = f"The receiver has {total:,} unfinished runs (Limits.max_open_runs)."
    elif may_suspend and table.count_suspended() >= limits.max_suspended_runs:
        why = f"{limits.max_suspended_runs:,} runs are suspended (Limits.max_suspended_runs)."
    elif ahead >= limits.max_mailbox:
        why = f"That address has {ahead:,} messages to finish (Limits.max_mailbox)."
    else:
        return ahead
    raise NotExecutedError(why, code=ErrorCode.OVERLOADED, status=503, retryable=True)


def _why_endless(
    table: RunTable, run: Run, run_options: RunOptions, ahead: int
) -> TaskError | None:
    """Return the error of a run that is nested too deeply, or that would wait for its sender."""
    if run_options.depth > MAX_DEPTH:
        return TaskError(f"Runs are nested over {MAX_DEPTH:,} deep.", code=ErrorCode.TOO_LARGE)
    senders = set(run_options.ancestors)
    if run.address and ahead and senders and _waits_for(table, run.address, senders):
        return TaskError(
            "The recipient is waiting, itself or through others, for the sender. "
            "Publish the message instead, which waits for no reply.",
            code=ErrorCode.DEADLOCK,
        )
    return None


def _waits_for(table: RunTable, address: str, senders: set[str]) -> bool:
    """Whether the run whose turn it is at an address cannot end before one of `senders` does."""
    pending = [address]
    seen = {address}
    while pending:
        for first in table.first_in_line(pending.pop(), 1):
            if first.id in senders:
                return True
            holder = table.get(first.id)
            for _, other in table.unfinished_children(holder) if holder else ():
                if other is not None and other not in seen:
                    seen.add(other)
                    pending.append(other)
    return False
