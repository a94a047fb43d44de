"""Running every check, and what came of that."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from agora._learning.checks import constants, effects, names, pages, units
from agora._learning.checks.wiring import Wiring

#: By name: a function that yields the reason for each fault that it finds.
CHECKS: dict[str, Callable[[Wiring], Iterator[str]]] = {
    "effect": effects.check_effect,
    "names": names.check_names,
    "values": names.check_values,
    "constants": constants.check_constants,
    "units": units.check_units,
    "currency": units.check_currency,
    "pages": pages.check_pages,
}


@dataclass
class Verdict:
    """The checks that a binding has been put to so far."""

    passed: list[str] = field(default_factory=list)
    #: The reason for each check that failed, by its name.
    failed: dict[str, str] = field(default_factory=dict)

    def record(self, name: str, reason: str | None) -> None:
        """Add the outcome of one check, which passed if there is no reason against it."""
        if reason is None:
            self.passed.append(name)
        else:
            self.failed[name] = reason

    @property
    def reasons(self) -> str:
        """Why it was refused, on one line."""
        return "; ".join(f"{reason} (the check `{name}`)" for name, reason in self.failed.items())


def run_checks(wiring: Wiring) -> Verdict:
    verdict = Verdict()
    for name, check in CHECKS.items():
        verdict.record(name, next(check(wiring), None))
    return verdict
