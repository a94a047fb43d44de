"""Finding the stored binding for a call, and making a route of it once it is approved."""

import shlex
import time
from dataclasses import replace
from typing import Literal

from agora._errors import ErrorCode, NotExecutedError, setting_error
from agora._json import BadValue
from agora._learning.bindings.binding import RECHECK_SECONDS, Binding
from agora._learning.learner import denied
from agora._sender.call import Call
from agora._sender.routes.base import Route
from agora._sender.routes.fitting import fit_of, make_route
from agora._targets.catalog import Catalog


def find_binding(call: Call, catalog: Catalog) -> Binding | None:
    """Return a stored binding that applies to what the target offers, if there is one."""
    bindings = call.learner.bindings
    binding = call.stored_binding()
    if binding is not None:
        if not fit_of(binding, catalog).changes:
            return binding
        is_catalog_fresh = call.catalogs.discovered_at >= call.context.started
        if not is_catalog_fresh:
            return None
        if call.learner.model is not None:  # without one, it could not be learnt again
            bindings.forget(binding)

    # The same document at another address is the same task, as in staging and production.
    for other in bindings.named("sender", call.task_id):
        if other.fingerprint != call.contract.fingerprint or other.approval == "denied":
            continue
        fit = fit_of(other, catalog)
        if fit.is_exact and not fit.changes and other.protocol not in call.progress().judged:
            copy = replace(other, target=call.target.label, approval=_approval_of_copy(other))
            bindings.save(copy)
            return copy
    return None


def stale_changes(call: Call, catalog: Catalog) -> list[str]:
    """Return how the target has changed since the call's stored binding was learnt."""
    binding = call.stored_binding()
    return [] if binding is None else fit_of(binding, catalog).changes


def _approval_of_copy(original: Binding) -> Literal["approved", "pending"] | None:
    """A copy is put to the approval callback again. What needs a person stays as it was."""
    if original.approval == "pending":
        return "pending"
    return "approved" if original.failed_checks else None


def route_of(call: Call, binding: Binding, catalog: Catalog) -> Route | None:
    """Return the route that a stored binding describes, once it has any approval that it needs.

    Returns None if another process learnt the binding from a newer catalog than this one.
    """
    binding = _approved(call, binding)
    fit = fit_of(binding, catalog)
    if fit.changes:
        return None
    try:
        route = make_route(call, binding, fit.tasks)
    except BadValue as error:
        raise setting_error(
            f"The stored mapping for {binding.task} is not usable: {error}. "
            f"Import a corrected one, or run: agora bindings forget {binding.id}"
        ) from None
    route.stale_at = min(route.stale_at, time.monotonic() + RECHECK_SECONDS)
    return route


def _approved(call: Call, binding: Binding) -> Binding:
    """Put a binding to the approval callback if it needs that, and raise unless it may run."""
    learner = call.learner
    needs_a_person = bool(binding.failed_checks)
    if learner.settings.approve and binding.approval != "approved" and not needs_a_person:
        with learner.alone(call.binding_id, call.context.deadline):  # ask once, however many wait
            binding = learner.judge(call.stored_binding() or binding)
            learner.bindings.save(binding)
    if binding.approval == "denied":
        raise denied(binding)
    if binding.approval == "pending" or (needs_a_person and binding.approval is None):
        raise approval_required(
            binding,
            f"If it is right, run: agora bindings approve {shlex.quote(call.task_id)}\n"
            "You can also pass Learning(approve=...), or run from a file that agora bind wrote.",
        )
    return binding


def approval_required(binding: Binding, how: str) -> NotExecutedError:
    """Make the error for a binding that waits for approval. `how` says how to give that."""
    effects = {facts.get("effect") for facts in binding.relies_on.values()}
    why = "it failed a check" if binding.failed_checks else "it writes"
    if not binding.failed_checks and "write" not in effects:
        why = "its task may write, and so it could not be tried"
    return NotExecutedError(
        f"The binding for {binding.task} waits for approval, since {why}. Nothing ran.\n"
        f"{replace(binding, approval=None)}\n{how}",
        code=ErrorCode.APPROVAL_REQUIRED,
        details={"binding": binding.id},
    )
