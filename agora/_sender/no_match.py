"""The error for a task that has no route: what the target offers, and what the user can do."""

import difflib
import shlex
from collections.abc import Sequence

from agora._errors import AgoraError, ErrorCode, printable
from agora._learning.bindings.binding import Binding, went_stale
from agora._sender.call import Call
from agora._targets.catalog import Catalog
from agora._wire.task_spec import TaskSpec

_TASKS_SHOWN = 20
_PROBLEMS_SHOWN = 20
_SKIPPED_SHOWN = 5
#: How alike two ids must be, from 0 to 1, for one to be taken for a misspelling of the other.
_MISSPELT = 0.85


def no_match(
    task_id: str, label: str, catalog: Catalog, problems: list[str], advice: str = ""
) -> AgoraError:
    """Make the error. `problems` are the disagreements with the target's task of the same name."""
    tasks = sorted(
        catalog.tasks.values(),
        key=lambda task: -difflib.SequenceMatcher(None, task_id, task.id[:256]).quick_ratio(),
    )
    lines = [f"{label} has no task that matches {printable(task_id)}."]
    if not problems and (meant := _probably_meant(task_id, tasks[:_TASKS_SHOWN])):
        lines.append(f"Did you mean {printable(meant)}?")
    lines += _listed("What disagrees:", problems[:_PROBLEMS_SHOWN])
    lines += _listed("It offers:", [task.signature() for task in tasks[:_TASKS_SHOWN]])
    if len(tasks) > _TASKS_SHOWN:
        lines.append(f"  and {len(tasks) - _TASKS_SHOWN} more (see agora inspect)")
    if not catalog.exists:
        lines += catalog.where_looked()
    elif catalog.agent is not None:
        lines.append("It is an A2A agent, so a model has to read the result from its words.")
        lines.append(
            "If it is an OpenAPI service too, make agora.openapi.RemoteServer(url) the target."
        )
    elif not tasks:
        lines.append("It publishes no typed tasks.")
    lines += _listed("Documents that could not be read:", catalog.skipped[:_SKIPPED_SHOWN])
    if advice:
        lines.append(advice)
    return AgoraError(
        "\n".join(lines),
        code=ErrorCode.NO_MATCHING_TASK,
        details={"offered": [task.id for task in tasks], "disagreements": problems},
    )


def how_to_retry(call: Call) -> str:
    return f"To learn afresh now, run: agora bindings forget {shlex.quote(call.task_id)}"


def why_unbound(call: Call, changes: Sequence[str] = ()) -> str:
    """Return the advice for a sender that has no model, or that may not use plain language.

    Args:
        changes: How the target's tasks differ from what the call's stored binding relies on.
    """
    if call.learner.model is None and (stale := _why_stale(call, changes)):
        return stale
    if reason := call.progress().reason:
        return f"{reason} {how_to_retry(call)}"
    return "With model=, the sender can bridge such differences."


def _why_stale(call: Call, changes: Sequence[str]) -> str:
    """Say why the nearest stored binding for this task does not apply, if there is one."""

    def nearness(binding: Binding) -> tuple[bool, bool]:
        return binding.target == call.target.label, binding.fingerprint == call.contract.fingerprint

    stored = call.learner.bindings.named("sender", call.task_id)
    usable = [binding for binding in stored if binding.approval != "denied"]
    if not usable:
        return ""
    binding = max(usable, key=nearness)
    if binding.fingerprint != call.contract.fingerprint:
        return went_stale(binding, "this task's description or schemas have changed")
    if binding.target == call.target.label:
        return went_stale(binding, f"at the receiver, {'; '.join(changes)}")
    where = printable(binding.target)
    return went_stale(binding, f"this receiver does not publish the document that {where} did")


def _probably_meant(task_id: str, tasks: list[TaskSpec]) -> str | None:
    """Return the id of which this one looks like a misspelling."""
    others = [task.id for task in tasks if task.id != task_id]
    return next(iter(difflib.get_close_matches(task_id, others, n=1, cutoff=_MISSPELT)), None)


def _listed(heading: str, entries: list[str]) -> list[str]:
    if not entries:
        return []
    return [heading, *(f"  {entry}" for entry in entries)]
