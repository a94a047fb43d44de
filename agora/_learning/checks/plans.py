"""Reading where a mapping sends each value from its plan."""

from typing import Any

from agora._learning.checks.wiring import Constant, Wire, Wiring
from agora._learning.mapping.parse import resolve_plan
from agora._schema.comparing.leaves import Outline


def wiring_of(plan: dict[str, Any], ours: Outline, theirs: Outline) -> Wiring:
    """Return where a plan sends each value. Raises BadValue if it names an unknown field."""
    resolved = resolve_plan(plan, ours, theirs)
    wires = [
        Wire(pair.source, pair.sink, is_argument, pair.translations)
        for is_argument, pairs in ((True, resolved.arguments), (False, resolved.result))
        for pair in pairs
    ]
    constants = [Constant(sink, value) for sink, value in resolved.constants]
    return Wiring(ours, [theirs], wires, constants)
