"""A report for a person, as JSON, and as JUnit XML."""

from collections import defaultdict
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from agora._conformance.findings import NOT_RUN, Finding, Outcome, Report, Verdict

_FAULTS_SHOWN = 2
_LINES_SHOWN = 60
_FAULTS = (Verdict.FAILED, Verdict.WARNING)


def as_text(report: Report) -> str:
    lines = [f"Checked the {report.end} {report.subject}", ""]
    for section, group in groupby(report.outcomes, lambda outcome: outcome.section):
        outcomes = list(group)
        lines.append(section)
        for verdict in Verdict:
            if ids := [outcome.id for outcome in outcomes if outcome.verdict is verdict]:
                lines.append(f"  {verdict:<13}{' '.join(ids)}")
    if reasons := _not_run(report):
        lines += ["", "Not checked, wholly or in part", *reasons]
    for verdict in reversed(_FAULTS):  # failures last, where a terminal leaves them in view
        for outcome in report.outcomes:
            if outcome.verdict is verdict:
                lines += ["", *_faults(outcome)]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in _counts(report).items() if count)
    judgement = "Conformant" if report.conformant else "Not conformant"
    if report.is_empty:
        judgement = "Nothing was checked"
    scope = f" in {' '.join(report.only)}" if report.only else ""
    return "\n".join([*lines, "", f"{judgement}{scope}: {counts}."])


def as_data(report: Report) -> dict[str, Any]:
    return {
        "end": report.end,
        "subject": report.subject,
        "conformant": report.conformant,
        "only": report.only,
        "counts": _counts(report),
        "requirements": [
            {
                "id": outcome.id,
                "level": outcome.level,
                "section": outcome.section,
                "verdict": outcome.verdict,
                "cases": [
                    {
                        "name": f.case,
                        "verdict": f.verdict,
                        "message": f.message,
                        "exchange": f.exchange,
                    }
                    for f in outcome.findings
                ],
            }
            for outcome in report.outcomes
        ],
    }


def as_junit(report: Report) -> bytes:
    """One test for each requirement. JUnit has no warnings, so a warning passes with output."""
    counts = _counts(report)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=f"agora check: {report.end} {report.subject}",
        tests=str(len(report.outcomes)),
        failures=str(counts[Verdict.FAILED]),
        errors="0",
        skipped=str(sum(counts[verdict] for verdict in NOT_RUN)),
    )
    for outcome in report.outcomes:
        test = ElementTree.SubElement(suite, "testcase", classname=outcome.section, name=outcome.id)
        message = outcome.deciding[0].message
        if outcome.verdict is Verdict.FAILED:
            failure = ElementTree.SubElement(test, "failure", message=message)
            failure.text = "\n".join(_faults(outcome))
        elif outcome.verdict is Verdict.WARNING:
            ElementTree.SubElement(test, "system-out").text = "\n".join(_faults(outcome))
        elif outcome.verdict in NOT_RUN:
            ElementTree.SubElement(test, "skipped", message=f"{outcome.verdict}: {message}")
    ElementTree.indent(root)
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml


def _counts(report: Report) -> dict[Verdict, int]:
    return {verdict: len(report.ids(verdict)) for verdict in Verdict}


def _not_run(report: Report) -> list[str]:
    """Every case that did not run, even where another case let its requirement pass."""
    ids: dict[tuple[Verdict, str], dict[str, None]] = defaultdict(dict)
    for outcome in report.outcomes:
        for finding in outcome.findings:
            if finding.verdict in NOT_RUN:
                ids[finding.verdict, finding.message][outcome.id] = None
    return [
        f"  {verdict:<13}{why} ({' '.join(cited)})"
        for (verdict, why), cited in sorted(ids.items(), key=lambda pair: pair[0][0])
    ]


def _faults(outcome: Outcome) -> list[str]:
    findings = outcome.deciding
    lines = []
    for finding in findings[:_FAULTS_SHOWN]:
        lines += [f"{finding.verdict.upper()} {outcome.id} ({outcome.level}): {finding.case}"]
        lines += [f"  {finding.message}", *(f"    {line}" for line in _abridged(finding))]
    if len(findings) > _FAULTS_SHOWN:
        lines.append(f"  and {len(findings) - _FAULTS_SHOWN} more, which --json lists")
    return lines


def _abridged(finding: Finding) -> tuple[str, ...]:
    lines, half = finding.exchange, _LINES_SHOWN // 2
    if len(lines) <= _LINES_SHOWN:
        return lines
    return (*lines[:half], f"(lines left out: {len(lines) - _LINES_SHOWN})", *lines[-half:])
