"""The questions that a handler puts to whoever controls its run, or to its approvers.

An answer and a timeout both close the question under the lock on the run's row, and only the first
finds it open. The handler acts on the event that closed it, so every attempt sees the same winner.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agora import _clock, _json
from agora._errors import ErrorCode, TaskError, UnansweredError, printable
from agora._runs.state.change import Change
from agora._runs.state.controls import approver_note
from agora._runs.worker import replay, timers
from agora._runs.worker.execution import Execution, bounded_json
from agora._runs.worker.stop_signal import AbandonedWaitError
from agora._wire.bounds import LISTING_DEPTH

UNATTENDED = (
    "This task asks a question, which a plain call cannot answer. Start it as a run: "
    "task.at(url).start(...), or agora call --follow."
)


@dataclass(frozen=True)
class Asking:
    """A question as a handler puts it.

    Attributes:
        options: If there are none, any text is an answer.
        about: Tells apart questions that read alike, so that a replay cannot swap their answers.
        more: Further fields for the question's event.
    """

    prompt: str
    options: Sequence[str]
    timeout: float | None = None
    default: str | None = None
    approvers: Sequence[str] = ()
    about: str = ""
    more: Mapping[str, Any] = field(default_factory=dict)

    def request(self, request_id: str, expires: float | None) -> dict[str, Any]:
        """Return the question as the wire shows it."""
        request = {**self.more, "id": request_id, "prompt": self.prompt}
        request["options"] = list(self.options)
        if self.approvers:
            request["approvers"] = list(self.approvers)
        if expires is not None:
            request["expires"] = expires
        return request


def ask(execution: Execution, asking: Asking) -> str:
    """Ask a question and wait for its answer, or return the answer that an earlier attempt got."""
    execution.stop.check()
    prompt = asking.prompt
    bounded_json("The question", [prompt, asking.options, asking.more], depth=LISTING_DEPTH)
    identity = [prompt, asking.options, asking.about]
    if asking.approvers and not asking.about:  # or a replay could swap two people's answers
        identity.append(sorted(asking.approvers))
    name = execution.journal.name(f"ask {replay.short_hash(identity)}")
    if not asking.about:
        replay.warn_if_repeated(execution, name, f"the question {printable(prompt, 100)!r}")
    request_id = replay.short_hash(name)
    entry = execution.journal.recall(name)
    if not execution.inbox.is_settled(request_id):
        if entry is None:
            entry = _record(execution, name, asking)
        _wait_for_answer(execution, name, asking, entry)
    answer = execution.inbox.answers.get(request_id)
    if not answer:
        raise UnansweredError(f"Nobody answered in time: {printable(prompt, 200)}")
    return answer


def _record(execution: Execution, name: str, asking: Asking) -> dict[str, Any]:
    """Write a new question's entry in the journal, and return it."""
    replay.before_question(execution, name)
    entry = {}
    if asking.timeout is not None:
        entry["expires"] = _clock.now() + asking.timeout
        timers.check_within_lifetime(execution, entry["expires"], "The question's timeout")
    execution.journal.keep(name, entry)
    return entry


def _wait_for_answer(
    execution: Execution, name: str, asking: Asking, entry: dict[str, Any]
) -> None:
    """Show a question, and wait until it is answered or its time runs out."""
    request_id = replay.short_hash(name)
    is_settled = functools.partial(execution.inbox.is_settled, request_id)
    expires = entry.get("expires")
    if not entry.get("abandoned"):
        open_request(execution, asking.request(request_id, expires))
    try:
        if entry.get("abandoned"):  # the handler will give up on it again, in its own way
            timers.wait_until(execution, math.inf, is_settled, may_suspend=False)
        else:
            timers.wait_until(execution, expires or math.inf, is_settled)
    except AbandonedWaitError:
        if not execution.stop.is_finished:
            execution.journal.keep(name, {"abandoned": True})
            execution.write(lambda change: change.close_request(request_id, None))
        raise

    def time_out(change: Change) -> None:
        if change.close_request(request_id, asking.default, timedOut=True):
            change.run.controls += 1  # so that every attempt's inbox reads it

    if not is_settled():
        execution.write(time_out)
        execution.retrying(execution.refresh)
        execution.stop.check()


def open_request(execution: Execution, request: dict[str, Any]) -> None:
    """Show a question on the run, unless it is already open or has been settled."""
    if execution.details.get("unattended"):
        # The run itself must fail, or an agent would take the error for a tool's and go on.
        execution.stop.request(TaskError(UNATTENDED, code=ErrorCode.CONFLICT))
        execution.stop.check()

    def open_unless_settled(change: Change) -> None:
        if not _is_settled(execution, change, request["id"]):
            change.open_request(request)
            for approver in request.get("approvers", ()):
                execution.ledger.table.note(change.run, approver_note(approver), "")

    execution.write(open_unless_settled)


def _is_settled(execution: Execution, change: Change, request_id: str) -> bool:
    """Whether a question is settled, counting an answer that the inbox has yet to read.

    A resumed run's question may be answered just before it is asked again.
    """
    if change.run.controls == execution.inbox.count:
        return execution.inbox.is_settled(request_id)
    events = execution.ledger.table.control_events(change.run, 0)
    controls = (_json.loads(data) for _, _, data, _ in events)
    return any(
        each.get("id") == request_id and (each.get("option") or each.get("timedOut"))
        for each in controls
    )
