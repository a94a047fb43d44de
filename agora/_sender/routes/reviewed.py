"""The route for a task that the sender's bindings file has an entry for.

The file has the last word. If its entry no longer fits, the call fails, and nothing is learnt.
"""

from typing import NamedTuple

from agora._errors import AgoraError, ErrorCode, printable, setting_error
from agora._json import BadValue
from agora._learning.bindings.binding import Binding
from agora._sender.call import Call
from agora._sender.routes.base import Route
from agora._sender.routes.fitting import Fit, fit_of, make_route
from agora._sender.routes.stored import approval_required
from agora._targets.catalog import Catalog


class Choice(NamedTuple):
    """The entry that comes closest to fitting a call, and how well it does."""

    binding: Binding
    fit: Fit


def choose_entry(call: Call, catalog: Catalog) -> Choice | None:
    """Return the file's entry for a call, or None if it has none for that task and target."""
    choices = []
    for binding in call.learner.reviewed.for_task(call.task_id):
        # With nothing to show that another target is alike, an entry is only for the one it names.
        is_pinned = bool(binding.protocol or binding.relies_on)
        if binding.target in ("", call.target.label) or is_pinned:
            fit = fit_of(binding, catalog)
            if binding.fingerprint not in ("", call.contract.fingerprint):
                fit.changes.insert(0, f"the description or schemas of {call.task_id} have changed")
            choices.append(Choice(binding, fit))

    def rank(choice: Choice) -> tuple[bool, bool, bool]:
        is_for_here = choice.binding.target == call.target.label
        return is_for_here and not choice.fit.changes, not choice.fit.changes, is_for_here

    return max(choices, key=rank, default=None)


def reviewed_route(call: Call, choice: Choice) -> Route:
    """Return the route of a file's entry. Raise if it does not fit, or waits for approval."""
    binding, fit = choice
    reviewed = call.learner.reviewed
    place = reviewed.place_of(binding)
    if fit.changes:
        lines = [
            f"The binding for {call.task_id} ({place}) does not fit {call.target.label}:",
            *(f"  {change}" for change in fit.changes),
            "Correct it, or learn it again with agora bind.",
        ]
        raise AgoraError(
            "\n".join(lines), code=ErrorCode.NO_MATCHING_TASK, details={"changes": fit.changes}
        )
    if binding.approval == "pending":
        raise approval_required(binding, f"If it is right, write `approval: approved` at {place}.")
    try:
        return make_route(call, binding, fit.tasks)
    except BadValue as error:
        place = reviewed.place_of(binding, ("mapping", *error.problems[0][0]))
        raise setting_error(
            f"The mapping for {printable(binding.task)} ({place}) is not usable: {error}."
        ) from None
