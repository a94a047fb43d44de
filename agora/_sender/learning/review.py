"""Binding a task with no call of it, and verifying a binding with no model."""

from dataclasses import dataclass, field, replace

from agora._errors import AgoraError, ErrorCode
from agora._json import BadValue
from agora._learning.bindings.binding import Binding
from agora._learning.bindings.progress import forget_progress
from agora._learning.checks.plans import wiring_of
from agora._learning.checks.verdict import Verdict, run_checks
from agora._learning.routines.conversion import check_routine
from agora._learning.routines.host import has_steps, host_function
from agora._learning.routines.trial import Trial
from agora._learning.routines.worked_examples import made_up_example, read_example
from agora._schema.comparing.leaves import Outline
from agora._sender.call import Call
from agora._sender.learning import examples
from agora._sender.learning.attempts import learn_binding
from agora._sender.no_match import no_match, why_unbound
from agora._sender.routes.fitting import fit_of, make_route
from agora._sender.routes.mapped import MappingRoute, direct_route
from agora._sender.routes.reviewed import choose_entry, reviewed_route
from agora._sender.routes.stored import find_binding, stale_changes
from agora._targets.catalog import Catalog


def bind(call: Call) -> Binding:
    """Return the binding by which a call would go, and learn it if need be. Raise if none can."""
    catalog = call.fresh_catalog()
    if choice := choose_entry(call, catalog):
        if choice.binding.approval != "pending":
            reviewed_route(call, choice)
        return choice.binding

    route = direct_route(call.contract, catalog)
    if not isinstance(route, MappingRoute):
        if stored := find_binding(call, catalog):
            return stored
        route = direct_route(call.contract, catalog, tolerant=True)
    if isinstance(route, MappingRoute):
        return _direct_binding(call, route, catalog)

    if call.learner.model is not None:
        forget_progress(call.learner.store, call.binding_id)  # Whoever asks wants a new attempt.
        if learnt := learn_binding(call, catalog):
            return learnt
    advice = why_unbound(call, stale_changes(call, catalog))
    if call.learner.model is not None and not call.progress().reason:
        advice = "The model found none of these that does the job."
    raise no_match(call.task_id, call.target.label, catalog, route, advice)


def _direct_binding(call: Call, route: MappingRoute, catalog: Catalog) -> Binding:
    checks = ["types", "effect"]
    if examples.can_be_tried(call, [route.task]):
        if fault := examples.find_fault(call, route):
            raise no_match(call.task_id, call.target.label, catalog, [f"examples: {fault}"])
        checks.append("examples")
    return Binding(
        task=call.task_id,
        target=call.target.label,
        rung="direct",
        fingerprint=call.contract.fingerprint,
        protocol=route.task.version,
        calls=(route.task.id,),
        checks=tuple(checks),
    )


@dataclass
class Report:
    """What verifying one task found. The task still fits if there are no problems."""

    binding: Binding | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(call: Call) -> Report:
    """Check a task against what its target offers now. The call's sender must have no model."""
    try:
        binding = bind(call)
    except AgoraError as error:
        if error.code not in (ErrorCode.NO_MATCHING_TASK, ErrorCode.INVALID_SETTING):
            raise
        return Report(problems=[error.message])
    report = Report(binding)
    if binding.approval in ("pending", "denied"):
        report.problems.append(f"Its approval is {binding.approval}.")
    if binding.rung == "direct":
        return report
    fit = fit_of(binding, call.catalog())
    if binding.document is not None:
        if not fit.is_exact:
            report.notes.append("The receiver does not list its protocol, so that is not checked.")
        return report
    if binding.protocol and not fit.is_exact:
        report.notes.append("The receiver's task has changed, but not in what this relies on.")

    try:
        route = make_route(call, binding, fit.tasks)
        verdict = _check_again(binding, call.outline, [task.outline for task in fit.tasks])
    except BadValue as error:
        return Report(binding, [f"It is not usable: {error}."])
    if examples.can_be_tried(call, fit.tasks):
        verdict.record("examples", examples.find_fault(call, route))
    elif call.contract.examples:
        report.notes.append("Its examples were not tried, since they might write.")
    _add_failures(report, binding, verdict)
    report.binding = replace(binding, checks=("types", *verdict.passed))
    return report


def _add_failures(report: Report, binding: Binding, verdict: Verdict) -> None:
    """Add each failed check as a problem, or as a note if a person has overruled it."""
    for name, reason in verdict.failed.items():
        is_listed = name in binding.failed_checks or not binding.fingerprint
        if binding.approval == "approved" and is_listed:
            report.notes.append(f"A person has overruled the check {name}: {reason}.")
        else:
            report.problems.append(f"It fails the check {name}: {reason}.")


def _check_again(binding: Binding, ours: Outline, tasks: list[Outline]) -> Verdict:
    """Put a binding to every check that needs neither a model nor a call. Raises BadValue."""
    if binding.routine is None:
        return run_checks(wiring_of(binding.mapping or {}, ours, tasks[0]))
    code = binding.routine
    # The routine knows its tasks by the names in its binding.
    tasks = [
        replace(task, id=name)
        for task, name in zip(tasks, binding.calls or [tasks[0].id], strict=True)
    ]
    if binding.example is not None:
        try:
            example = read_example(binding.example, ours, tasks, has_steps(code))
            Trial(host_function(code), [example], [], rounded=True).check_examples(code)
        except BadValue as error:
            return Verdict(failed={"trials": f"its worked example no longer holds: {error}"})
        return check_routine(code, [example], ours, tasks)[1]
    try:
        example = made_up_example(code, ours, tasks)
    except BadValue as error:
        why = (
            f"on made-up values it fails with {error}. If it needs real ones, give it an `example`"
        )
        return Verdict(failed={"trials": why})
    return check_routine(code, [example], ours, tasks)[1]
