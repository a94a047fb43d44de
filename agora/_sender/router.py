"""The router, which finds the cheapest correct way to carry each task to one target.

Theory of operation
-------------------

A *route* is a way to carry calls of one task. Routes come in five kinds, called *rungs*. From the
cheapest to the dearest:

    direct      The target has a task of the same name, and the schemas agree.
    mapped      A stored mapping says which field goes where.
    routine     Stored Python converts the call, in the sandbox.
    protocol    The model follows a document that both ends have agreed on.
    language    The call is put into words, and the model reads the reply.

The middle three come from a stored *binding*. `_find` takes the sender's bindings file at its
word, if that has an entry for the task. Otherwise it takes the first of these that there is:

1. A direct route whose schemas agree for every value.
2. A stored binding.
3. Both of those again, after asking the target what it offers now.
4. A direct route whose schemas agree only for some values.
5. A binding that the model works out now.
6. Plain language.

The router keeps the route, so a later call costs one request and nothing else. It alone changes
that cache. It drops a route when the target's catalog changes, when the route's `stale_at` passes,
or when a call fails in a way that another route might avoid.

A call goes on by another route only while it is certain that no task has run. That is so when a
route's `choose` returns None, when it raises `RouteFailedError`, and when the target refuses a
task's version because the task has changed.
"""

import contextlib
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._retries import ATTEMPTS
from agora._runs.client.children import launch
from agora._runs.client.handle import RunHandle
from agora._runs.client.interface import RunClient
from agora._runs.state.record import RunSnapshot
from agora._sender.call import Call
from agora._sender.learning.attempts import learn_binding
from agora._sender.no_match import no_match, why_unbound
from agora._sender.routes.agent import AgentRoute
from agora._sender.routes.base import Route, RouteFailedError, TypedRoute
from agora._sender.routes.language import LanguageRoute, ask_in_words
from agora._sender.routes.mapped import MappingRoute, direct_route
from agora._sender.routes.reviewed import choose_entry, reviewed_route
from agora._sender.routes.stored import find_binding, route_of, stale_changes
from agora._sender.turns import Turns
from agora._targets.catalog import Catalog, CatalogCache
from agora._targets.interface import Target, no_runs
from agora._wire.runs import RunOptions

T = TypeVar("T")

#: How often one call asks a target what it offers, after being told that a task has changed.
REDISCOVERIES = 3
_MAX_ROUTES_FOR_A_CALL = 8
#: The errors that a route which was found afresh might avoid.
_MAY_BE_OUTDATED = (
    ErrorCode.INVALID_INPUT,
    ErrorCode.INVALID_OUTPUT,
    ErrorCode.NO_MATCHING_TASK,
    ErrorCode.UNSUPPORTED_PROTOCOL,
)


class Router:
    """Routes one sender's calls to one target, from any number of threads."""

    def __init__(self, target: Target, max_concurrent_calls: int) -> None:
        self.target = target
        self.turns = Turns(max_concurrent_calls)
        self.catalogs = CatalogCache(target.label, target.discover)
        #: By the fingerprint of our task: its route, and the catalog in which that was found.
        self._routes: dict[str, tuple[Route, Catalog | None]] = {}

    def call(self, call: Call) -> Any:
        """Make a plain call, and return its result as JSON data."""
        if call.options.force_no_protocol:
            _count(call, "language")
            return ask_in_words(call)
        needs_runs = call.options.idempotency_key is not None
        return self._deliver(call, lambda route: route.carry(call), needs_runs=needs_runs)

    def stream(self, call: Call) -> Generator[Any, None, None]:
        """Make a call whose result is a list, and yield that in parts, as JSON data."""

        def begin(route: Route) -> tuple[Any, Generator[Any, None, None]]:
            parts = route.stream(call)
            return next(parts, []), parts

        needs_runs = call.options.idempotency_key is not None
        first, rest = self._deliver(call, begin, needs_runs=needs_runs)
        with contextlib.closing(rest):
            yield first
            yield from rest

    def call_some(self, calls: Sequence[Call]) -> list[Any]:
        """Make the first so many of one task's calls, as `Route.carry_some` does."""
        first = calls[0]

        def carry(route: Route) -> list[Any]:
            outcomes = route.carry_some(calls)
            for _ in outcomes[1:]:
                _count(first, route.rung)
            return outcomes

        return self._deliver(first, carry, needs_runs=first.options.idempotency_key is not None)

    def start(
        self, call: Call, runs: RunClient, options: RunOptions, timeout: float
    ) -> RunHandle[Any]:
        """Start the call as a run, and return a handle that converts the run's output.

        Args:
            timeout: Seconds for that conversion, which may have to ask the target what it offers.
        """
        taken: list[TypedRoute] = []

        def begin(options: RunOptions, wait: float) -> RunSnapshot:
            def start_by(route: Route) -> RunSnapshot:
                typed = _require_runs(call, route)
                taken.append(typed)
                return runs.start(typed.task, typed.prepare(call), options, wait)

            return self._deliver(call, start_by, needs_runs=True)

        def decode(output: Any) -> Any:
            later = replace(call, context=call.context.renewed(timeout))

            def finish_by(route: Route) -> Any:
                return _require_runs(later, route).finish(later, output)

            if taken:
                return call.contract.decode_result(finish_by(taken[-1]))
            # A resumed parent finds its child in its journal, and so has taken no route.
            return call.contract.decode_result(self._deliver(later, finish_by, needs_runs=True))

        handle = launch(runs, call.task_id, call.arguments, begin, options, decode)
        handle._declared = call.contract.errors
        return handle

    def _deliver(self, call: Call, send: Callable[[Route], T], *, needs_runs: bool) -> T:
        """Pass the call's route to `send`. Try another for as long as no task can have run."""
        stale_before = 0.0
        refusals = 0
        for _ in range(_MAX_ROUTES_FOR_A_CALL):
            route = self._cached(call) or self._find_and_keep(call, stale_before)
            if needs_runs:
                _require_runs(call, route)
            sent_at = time.monotonic()
            try:
                chosen = route.choose(call)
                if chosen is not None:
                    return _send_and_count(call, chosen, send)
            except RouteFailedError:
                pass
            except AgoraError as error:
                if error.code in _MAY_BE_OUTDATED:
                    self._forget(call)
                refusals += 1
                if not _may_rediscover(call, error, refusals):
                    raise
                stale_before = sent_at
            self._forget(call)
        raise NotExecutedError(
            f"The binding for {call.task_id} keeps changing. Nothing was run.",
            code=ErrorCode.CONFLICT,
            retryable=True,
        )

    def _cached(self, call: Call) -> Route | None:
        entry = self._routes.get(call.contract.fingerprint)
        if entry is None or call.options.force_llm:
            return None
        route, catalog = entry
        is_current = catalog is self.catalogs.latest and route.stale_at >= call.context.started
        return route if is_current else None

    def _find_and_keep(self, call: Call, stale_before: float) -> Route:
        route = None
        while route is None:
            route = _find(call, stale_before)
            stale_before = time.monotonic()
        if not call.options.force_llm:
            self._routes[call.contract.fingerprint] = (route, self.catalogs.latest)
        return route

    def _forget(self, call: Call) -> None:
        self._routes.pop(call.contract.fingerprint, None)


def _find(call: Call, stale_before: float) -> Route | None:
    """Find the cheapest route, in a catalog no older than `stale_before`.

    Returns None if the catalog turns out to be older than the stored binding.
    """
    for newer_than in (stale_before, call.context.started):
        catalog = call.catalog(newer_than)
        if catalog.agent is not None and call.options.to_agent:
            return AgentRoute(replace(catalog.agent, id=call.task_id))
        if entry := choose_entry(call, catalog):
            if not entry.fit.changes or newer_than == call.context.started:
                return reviewed_route(call, entry)
            continue
        exact = direct_route(call.contract, catalog)
        if isinstance(exact, MappingRoute):
            return exact
        problems = exact
        if binding := find_binding(call, catalog):
            return route_of(call, binding, catalog)

    tolerant = direct_route(call.contract, catalog, tolerant=True)
    if isinstance(tolerant, MappingRoute):
        return tolerant
    has_model = call.learner.model is not None
    if has_model and (binding := learn_binding(call, catalog)):
        return route_of(call, binding, catalog)
    if not has_model or call.progress().blocked:
        advice = why_unbound(call, stale_changes(call, catalog))
        raise no_match(call.task_id, call.target.label, catalog, problems, advice)
    return LanguageRoute(catalog, problems)


def _may_rediscover(call: Call, error: AgoraError, refusals: int) -> bool:
    """Say whether the target refused a task that has changed, and the call may ask for it again."""
    has_changed = isinstance(error, NotExecutedError) and (
        error.code == ErrorCode.UNSUPPORTED_PROTOCOL
    )
    # With more failures than this, another round could take one call past ten requests.
    has_failed_often = len(call.context.failures) > ATTEMPTS
    return has_changed and refusals <= REDISCOVERIES and not has_failed_often


def _require_runs(call: Call, route: Route) -> TypedRoute:
    """Return the route if it can start a run or carry an idempotency key, and raise if not."""
    if not isinstance(route, TypedRoute):
        raise AgoraError(
            f"{call.target.label} has no single typed task for {call.task_id}, and a run or an "
            "idempotency key needs one. Nothing ran. A plain call may still work.",
            code=ErrorCode.UNSUPPORTED_PROTOCOL,
        )
    if not route.task.supports_runs:
        raise no_runs(call.target.label)
    return route


def _send_and_count(call: Call, route: Route, send: Callable[[Route], T]) -> T:
    """Send by a route, and count the call in the sender's usage unless nothing ran."""
    has_run = True
    try:
        return send(route)
    except NotExecutedError:
        has_run = False
        raise
    finally:
        if has_run:
            _count(call, route.rung)


def _count(call: Call, rung: str) -> None:
    call.learner.meter.called(call.task_id, call.target.label, rung)
