"""Finding the cheapest route for a task and a target, and finding it again when things change."""

import time
from dataclasses import replace
from typing import Any

from agora._errors import AgoraError, ErrorCode, Refusal, setting_error
from agora._json import BadValue
from agora._learning.bindings import Binding
from agora._learning.learner import denied
from agora._learning.mapping import Mapping, NeedsConversion
from agora._learning.progress import read_progress
from agora._retries import ATTEMPTS
from agora._sender import bridging, direct, setbacks
from agora._sender.call import Call, Rebind, Route
from agora._sender.catalog import Catalog
from agora._sender.language import Language
from agora._sender.learnt import Mapped, Routine
from agora._sender.prose import Prose

REDISCOVERIES = 3
_MAX_REBINDS = 8


def carry(call: Call, arguments: bytes) -> Any:
    peer, fingerprint = call.link.peer, call.contract.fingerprint
    route: Route | None = None if call.force_llm else peer.bindings.get(fingerprint)
    stale_before, refusals = 0.0, 0
    for _ in range(_MAX_REBINDS):
        if route is None or route.stale_at < call.link.started:
            route = _find(call, stale_before)
            if not call.force_llm:
                peer.bindings[fingerprint] = route
        sent_at = time.monotonic()
        try:
            return _carry_by(route, call, arguments)
        except Rebind:
            pass
        except Refusal as refusal:
            refusals += 1
            if refusal.code != ErrorCode.UNSUPPORTED_PROTOCOL or refusals > REDISCOVERIES:
                raise
            if len(call.link.failures) > ATTEMPTS:  # another round could pass ten requests
                raise
            stale_before = sent_at
        route = None
        peer.bindings.pop(fingerprint, None)
    raise Refusal(
        f"The binding for {call.contract.task_id} keeps changing. Nothing was run.",
        code=ErrorCode.CONFLICT,
        retryable=True,
    )


def _carry_by(route: Route, call: Call, arguments: bytes) -> Any:
    if call.exchange is not None and route.task is None:
        raise AgoraError(
            f"{call.link.label} has no typed task for {call.contract.task_id}, and a run or an "
            "idempotency key needs one. Nothing ran. A plain call may still work.",
            code=ErrorCode.UNSUPPORTED_PROTOCOL,
        )
    counted, call.route = True, route
    try:
        return route.carry(call, arguments)
    except (Rebind, Refusal):
        counted = False
        raise
    finally:
        if counted:
            call.learner.meter.called(call.contract.task_id, call.link.label, route.rung)


def _find(call: Call, stale_before: float) -> Route:
    # The receiver may have changed since it was discovered, so look again before giving up.
    for newer_than in (stale_before, call.link.started):
        catalog = call.link.catalog(newer_than)
        problems = direct.match(call.contract, catalog)
        if isinstance(problems, direct.Direct):
            return problems
        if binding := _stored(
            call, catalog, fresh=call.link.peer.discovered_at >= call.link.started
        ):
            return _route(call, binding, catalog)
    assert isinstance(problems, list)
    if call.learner.model is not None and (binding := bridging.learn(call, catalog)):
        return _route(call, binding, catalog)
    progress = read_progress(call.learner.store, call.key)
    if call.learner.model is None or progress.blocked:
        note = setbacks.why_unbound(call)
        raise direct.no_match(call.contract.task_id, call.link.label, catalog, problems, note)
    return Language(catalog, problems)


def _stored(call: Call, catalog: Catalog, *, fresh: bool) -> Binding | None:
    bindings = call.learner.bindings
    if binding := bindings.get(call.key):
        if binding.document is not None or binding.protocol in catalog.tasks:
            return binding
        if not fresh:
            return None
        if call.learner.model is not None:  # or else it could not be learnt again
            bindings.forget(binding)
    # The same document at another address is the same task: staging and production, say.
    for other in bindings.named("sender", call.contract.task_id):
        if (
            other.fingerprint == call.contract.fingerprint
            and other.protocol in catalog.documents
            and other.approval != "denied"
            and other.protocol not in read_progress(call.learner.store, call.key).judged
        ):
            binding = replace(other, target=call.link.label, approval=None)
            bindings.save(binding)
            return binding
    return None


def _route(call: Call, binding: Binding, catalog: Catalog) -> Route:
    learner = call.learner
    if learner.settings.approve is not None and binding.approval != "approved":
        with learner.alone(call.key, call.link.deadline):  # ask once, however many wait
            binding = learner.judge(learner.bindings.get(call.key) or binding)
            learner.bindings.save(binding)
    if binding.approval == "denied":
        raise denied(binding)
    if binding.document is not None:
        use_routine = binding.routine is not None and not call.force_llm
        return Routine(binding, None) if use_routine else Prose(binding)
    if (task := catalog.tasks.get(binding.protocol)) is None:
        return _find(call, time.monotonic())  # another process learnt it from a newer listing
    if binding.routine is not None:
        return Routine(binding, task)
    try:
        return Mapped(Mapping(binding.mapping or {}, call.outline, task.outline), task)
    except (BadValue, NeedsConversion) as error:
        raise setting_error(
            f"The stored mapping for {binding.task} is not usable: {error}. "
            f"Import a corrected one, or run: agora bindings forget {binding.id}"
        ) from None
