"""Whether a binding still fits what a target offers, and the route that it then describes."""

from typing import NamedTuple

from agora._errors import AgoraError, printable
from agora._json import BadValue
from agora._learning.bindings import drift
from agora._learning.bindings.binding import Binding
from agora._learning.mapping.parse import parse_mapping
from agora._learning.routines.host import has_steps
from agora._sender.call import Call
from agora._sender.routes.base import Route
from agora._sender.routes.mapped import MappingRoute
from agora._sender.routes.protocol import ProtocolRoute
from agora._sender.routes.routine import ConversionRoute, ProtocolRoutineRoute
from agora._sender.routes.steps import StepsRoute
from agora._targets.catalog import Catalog
from agora._wire.hashes import hash_of
from agora._wire.task_spec import TaskSpec


class Fit(NamedTuple):
    """The typed tasks that a binding calls, as a target has them now.

    Attributes:
        changes: A line for each way in which they are not what the binding relies on. The binding
            applies only if there is none.
        is_exact: Whether they are the very versions that it was learnt with.
    """

    tasks: list[TaskSpec]
    changes: list[str]
    is_exact: bool = False


def version_of(tasks: list[TaskSpec]) -> str:
    """Return the hash by which a binding names the tasks that it calls."""
    return tasks[0].version if len(tasks) == 1 else hash_of(" ".join(t.version for t in tasks))


def fit_of(binding: Binding, catalog: Catalog) -> Fit:
    """Find a binding's tasks in a catalog, and compare them with what it relies on."""
    if binding.document is not None:
        return Fit([], [], is_exact=catalog.offers(binding.protocol))
    # The names decide, since they are what a person reads. Only an early binding lacks them.
    found = [catalog.named(name) for name in binding.calls]
    for name, named in zip(binding.calls, found, strict=True):
        if len({task.id for task in named}) != 1:
            return Fit([], [f"there is no task {printable(name)}"])
    learnt_with = catalog.tasks.get(binding.protocol)
    tasks = [learnt_with if learnt_with and learnt_with in named else named[0] for named in found]
    if not tasks:
        if learnt_with is None:
            return Fit([], ["the task that it was learnt with is gone"])
        tasks = [learnt_with]
    is_exact = version_of(tasks) == binding.protocol
    if binding.protocol and not (is_exact or binding.relies_on):
        return Fit(tasks, ["the description or schemas of its task have changed"])

    changes = []
    for task in tasks:
        facts = binding.relies_on.get(task.id)
        if facts and facts.get("effect") == "read" and task.notes.effect == "write":
            changes.append(f"{printable(task.id)} only read, and now writes")
        try:
            changes += drift.changes(facts, task.outline) if facts and not is_exact else []
        except (AgoraError, BadValue) as error:
            changes.append(printable(error))
    return Fit(tasks, changes, is_exact)


def make_route(call: Call, binding: Binding, tasks: list[TaskSpec]) -> Route:
    """Return the route that a binding describes. Raises BadValue if its mapping is unusable."""
    if binding.document is not None:
        if binding.routine is None or call.options.force_llm:
            return ProtocolRoute(binding)
        return ProtocolRoutineRoute(binding, call.outline)
    if binding.routine is None:
        mapping = parse_mapping(binding.mapping or {}, call.outline, tasks[0].outline)
        return MappingRoute("mapped", tasks[0], mapping)
    if has_steps(binding.routine):
        return StepsRoute(binding, call.outline, tasks)
    return ConversionRoute(binding, call.outline, tasks[0])
