"""What a model proposes as a binding to typed tasks, on its way through the checks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agora._learning.checks.verdict import Verdict
from agora._learning.checks.wiring import Wiring
from agora._schema.comparing.leaves import Outline


@dataclass
class Draft:
    """The tasks that do the job, and then the mapping or the routine by which they do.

    Attributes:
        plan: The plan of a mapping.
        routine_job: If no mapping can do the job, why not, or what a routine must do.
        has_steps: Whether that routine makes several calls.
        routine: Its code, once that is written.
        arguments: The arguments that the routine was tested with.
        example: One of the examples that it reproduces.
        wiring: Where it sends each value, once that is known.
    """

    tasks: list[Outline]
    plan: dict[str, Any] | None = None
    routine_job: str = ""
    has_steps: bool = False
    routine: str | None = None
    arguments: set[str] = field(default_factory=set)
    example: dict[str, Any] | None = None
    wiring: Wiring | None = None
    verdict: Verdict = field(default_factory=Verdict)


#: Gets each draft that could run, but fails a check. A person may yet overrule that check.
OnRefusal = Callable[[Draft], None]
