"""Deciding whether to learn a binding now, and recording what came of it."""

import shlex

from agora._json import BadValue
from agora._learning import second_opinion
from agora._learning.bindings.binding import Binding
from agora._models.base import UnusableReply
from agora._sender.call import Call
from agora._sender.learning.study import Study
from agora._targets.catalog import Catalog


def learn_binding(call: Call, catalog: Catalog) -> Binding | None:
    """Learn and store a binding. Return None if no task fits, or if learning failed for now."""
    if not call.is_worth_learning(catalog):
        return None
    with call.learner.alone(call.binding_id, call.context.deadline):
        # Another caller may have learnt it, or failed to, while this one waited.
        binding = call.stored_binding()
        if binding is None and call.is_worth_learning(catalog):
            binding = _attempt(call, catalog)
            if binding is not None:
                _replace_outdated(call, binding)
        return binding


def _attempt(call: Call, catalog: Catalog) -> Binding | None:
    study = Study(call, catalog)
    failure: Exception | None = None
    try:
        if binding := study.learn():
            return binding
    except (UnusableReply, BadValue) as error:
        failure = error

    refused = study.refused
    failed_checks = refused.failed_checks if refused else {}
    is_blocked = _rules_out_language(call, study, has_failed=failure is not None)
    advice = ""
    if refused is not None:
        call.learner.bindings.save_refused(refused)
        name = shlex.quote(call.task_id)
        advice = f" If `agora bindings show {name}` is right, run `agora bindings approve {name}`."
    if failure is not None:
        what = study.routine_job or f"Mapping {call.task_id}"
        reason = f"{str(failure).rstrip('.')}.{advice}"
        call.learner.failed(call.binding_key, what, reason, blocked=is_blocked)
        return None
    with call.changing_progress() as progress:
        progress.unmatched = catalog.typed_digest
        progress.reason = ""
        if failed_checks:
            reasons = "; ".join(failed_checks.values())
            progress.reason = f"The model's only proposal was refused: {reasons}.{advice}"
        progress.blocked = is_blocked
    return None


def _rules_out_language(call: Call, study: Study, *, has_failed: bool) -> bool:
    """Say whether asking in words would only get round a check, or round an approval."""
    refused = study.refused
    if study.routine_job:
        return True
    if refused is None:
        return False
    effects = [call.contract.effect, *(facts["effect"] for facts in refused.relies_on.values())]
    may_write = "write" in effects or "effect" in refused.failed_checks
    is_only_doubted = refused.failed_checks.keys() <= second_opinion.QUESTIONS.keys()
    return may_write or (has_failed and not is_only_doubted)


def _replace_outdated(call: Call, binding: Binding) -> None:
    """Save a binding in place of those for earlier versions of our task."""
    bindings = call.learner.bindings
    with call.learner.store.transaction(call.binding_id):
        for old in bindings.named("sender", binding.task):
            if old.target == binding.target:
                bindings.forget(old)
        bindings.save(binding)
