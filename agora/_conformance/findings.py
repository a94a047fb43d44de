"""What the cases found, and what that means for each requirement."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from urllib.parse import quote

from agora._conformance.suite import End
from agora._errors import printable

_MAX_LINE = 700


class Verdict(StrEnum):
    """A requirement gets the first of these that any of its cases got."""

    FAILED = "failed"
    WARNING = "warning"
    PASSED = "passed"
    SKIPPED = "skipped"
    ABSENT = "absent"
    UNOBSERVABLE = "unobservable"


NOT_RUN = (Verdict.ABSENT, Verdict.SKIPPED, Verdict.UNOBSERVABLE)


@dataclass(frozen=True)
class Finding:
    """Its text is safe to print."""

    id: str
    case: str
    verdict: Verdict
    message: str = ""
    exchange: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    id: str
    level: str
    section: str
    findings: list[Finding]

    @property
    def verdict(self) -> Verdict:
        found = {finding.verdict for finding in self.findings}
        return next(verdict for verdict in Verdict if verdict in found)

    @property
    def deciding(self) -> list[Finding]:
        verdict = self.verdict
        return [finding for finding in self.findings if finding.verdict is verdict]


@dataclass(frozen=True)
class Report:
    end: End
    subject: str
    outcomes: list[Outcome]
    #: The ids that the user asked for, if not all.
    only: list[str] = field(default_factory=list)

    @property
    def conformant(self) -> bool:
        return not (self.is_empty or self.ids(Verdict.FAILED))

    @property
    def is_empty(self) -> bool:
        return all(outcome.verdict in NOT_RUN for outcome in self.outcomes)

    def ids(self, verdict: Verdict) -> list[str]:
        return [outcome.id for outcome in self.outcomes if outcome.verdict is verdict]


class Censor:
    """Makes a peer's text safe to print. A peer may echo a token, in several spellings."""

    def __init__(self, tokens: Iterable[str]) -> None:
        spellings = set()
        for token in tokens:
            escaped = json.dumps(token)[1:-1]
            spellings |= {token, escaped, escaped.replace("/", "\\/"), repr(token)[1:-1]}
            spellings |= {quote(token), quote(token, safe="")}
        longest_first = sorted(spellings, key=len, reverse=True)
        self._tokens = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __call__(self, text: str) -> str:
        # Cut last, or half of a token could survive.
        return printable(self._tokens.sub("[token]", text), _MAX_LINE)
