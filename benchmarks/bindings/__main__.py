"""Learn a binding for each case, call by it, and count right, refused and silently wrong.

Every binding is approved unseen, so a wrong one is stopped only by a check.
"""

import argparse
import contextlib
import logging
import sys
from collections import Counter
from pathlib import Path

from benchmarks.report import table


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, help="the folder that keeps the model's answers")
    parser.add_argument("--model", help="a live model; without one, new prompts are written out")
    parser.add_argument("--sgd", type=Path, help="the services of Schema-Guided Dialogue")
    parser.add_argument(
        "--every",
        action="append",
        default=[],
        metavar="SET=N",
        help="take only every Nth case of a set",
    )
    parser.add_argument("--only", default="", help="take only the cases with this in their name")
    parser.add_argument("--skip", action="append", default=[], help="leave out a set of cases")
    parser.add_argument(
        "--questions",
        action="append",
        help="a second opinion to score: none, default, or questions with commas between them",
    )
    parser.add_argument("--source", help="a folder that holds another release's agora package")
    return parser.parse_args()


def main():
    options = read_options()
    if options.source:
        sys.path.insert(0, options.source)
    logging.disable(logging.ERROR)
    from benchmarks.bindings import cases, scoring, sgd

    sets = dict(cases.SETS)
    if options.sgd:
        sets["SGD"] = sgd.load(options.sgd)
    for name, _, step in (each.partition("=") for each in options.every):
        sets[name] = sets[name][:: int(step)]
    totals = {}
    with contextlib.ExitStack() as stack:
        scorer = scoring.Scorer(options.answers, options.model, stack)
        for name in (name for name in sets if name not in options.skip):
            for case in (case for case in sets[name] if options.only in case.name):
                for questions in options.questions or ["default"]:
                    verdict, seen, cost = scorer.score(case, questions)
                    totals.setdefault((questions, name), Counter()).update({verdict: 1, **cost})
                    print(f"{verdict:8}{questions} {case.name}: {seen[:300]}", flush=True)

    columns = ["right", "refused", "wrong", "waiting", "model calls", "tokens"]
    rows = [
        [*key, *(f"{count[each]:,}" for each in columns)] for key, count in sorted(totals.items())
    ]
    print("\n" + table(["Second opinion", "Cases", *map(str.capitalize, columns)], rows))


main()
