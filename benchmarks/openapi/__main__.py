"""Measure Agora's OpenAPI client beside FastMCP's `from_openapi`."""

import argparse
import os
import textwrap
from pathlib import Path

from benchmarks import report
from benchmarks.lineup import FASTMCP
from benchmarks.openapi import cold_start, controls, coverage, documents
from benchmarks.processes import HOST

COLUMNS = ["Specification", "Operations", "FastMCP loads", "Agora loads", "Accepted"]


def report_coverage(paths: list[Path], targets: report.Targets) -> None:
    print(f"The judge refused all {controls.check()} requests that were wrong on purpose.\n")
    counts = {}
    for path in paths:
        document = documents.read(path)
        verdicts = coverage.call_all(path, document)
        for route, (outcome, detail) in verdicts.items():
            if outcome != "accepted":
                print(f"- {path.name}, {route}: {outcome}. {textwrap.shorten(detail, 300)}")
        outcomes = [verdict.outcome for verdict in verdicts.values()]
        counts[path.name] = [
            len(outcomes),
            loaded_by_fastmcp(document),
            len(outcomes) - outcomes.count("not loaded"),
            outcomes.count("accepted"),
        ]
    counts["All"] = [sum(column) for column in zip(*counts.values(), strict=True)]
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in counts.items()]
    print(f"\n{report.table(COLUMNS, rows)}\n")

    total, theirs, ours, accepted = counts["All"]
    targets.add("Operations that FastMCP loads", 100 * theirs / total, unit="%")
    targets.add("Operations that Agora loads", 100 * ours / total, unit="%")
    targets.add("Agora's requests that are accepted", 100 * accepted / total, least=99, unit="%")


def loaded_by_fastmcp(document: dict) -> int:
    with coverage.as_json_file(document) as path, cold_start.standing_in_for_stripe() as url:
        return cold_start.run_job(FASTMCP, "fastmcp_count", path, url)["loaded"]


def report_cold_start(path: Path, targets: report.Targets) -> None:
    with coverage.as_json_file(documents.read(path)) as copy:
        ours, theirs = cold_start.measure(copy)
    targets.add("Start to first result, Agora", ours["seconds"], unit=" s")
    targets.add("Start to first result, FastMCP", theirs["seconds"], unit=" s")
    targets.add("FastMCP's from_openapi alone", theirs["load_seconds"], unit=" s")
    targets.add("Agora over FastMCP", ours["seconds"] / theirs["seconds"])
    targets.add("Agora over from_openapi alone", ours["seconds"] / theirs["load_seconds"], most=0.2)
    targets.add("Peak memory, Agora", ours["megabytes"], most=200, unit=" MB")
    targets.add("Peak memory, FastMCP", theirs["megabytes"], unit=" MB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.openapi", description=__doc__)
    parser.add_argument("specs", nargs="*", type=Path, metavar="SPEC", help="a JSON or YAML file")
    parser.add_argument("--stripe", type=Path, metavar="PATH", help="time a cold start on this")
    options = parser.parse_args()
    if not (options.specs or options.stripe):
        parser.error("give at least one specification")
    os.environ["no_proxy"] = HOST

    targets = report.Targets()
    if options.specs:
        report_coverage(options.specs, targets)
    if options.stripe:
        report_cold_start(options.stripe, targets)
    targets.finish()


if __name__ == "__main__":
    main()
