"""Replay a trace through real senders and receivers, and count what a scripted model is asked."""

import argparse
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.cost import generated
from benchmarks.cost.replay import Outcome, Scenario, replay
from benchmarks.cost.trace import Trace, load, tasks_beside

AGREED = Scenario("Ids agree", renamed=False)
OWN_STORES = Scenario("Mapped, a store for each sender")
SHARED_STORE = Scenario("Mapped, one shared store", shared_store=True)
NEGOTIATED = Scenario("Negotiated, a store for each sender", maps=False)
NEGOTIATED_SHARED = Scenario("Negotiated, one shared store", maps=False, shared_store=True)
LANGUAGE = Scenario("Language alone", language_only=True)
SCENARIOS = (AGREED, OWN_STORES, SHARED_STORE, NEGOTIATED, NEGOTIATED_SHARED, LANGUAGE)

PAPER_SAVING = 4.7
WRONG_SHOWN = 3


def targets(trace: Trace) -> dict[Scenario, int]:
    """The most model calls: one for each thing that a store has to learn."""
    return {
        AGREED: 0,
        OWN_STORES: len(trace.distinct("sender", "receiver", "task")),
        SHARED_STORE: len(trace.distinct("receiver", "task")),
    }


def render(trace: Trace, outcomes: dict[Scenario, Outcome], met: dict[Scenario, bool]) -> str:
    language, most = outcomes[LANGUAGE].total, targets(trace)

    def saving(scenario: Scenario, measure: str) -> str:
        spent = getattr(outcomes[scenario].total, measure)
        return f"{getattr(language, measure) / spent:,.1f}x" if spent else ""

    def counts(counter) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counter.most_common())

    costs = report.table(
        [
            *("Scenario", "Model calls", "Prompt tokens", "Reply tokens"),
            *("Call ratio", "Token ratio", "Wrong", "Target", ""),
        ],
        [
            [
                scenario.title,
                f"{outcome.total.model_calls:,}",
                f"{outcome.total.input_tokens:,}",
                f"{outcome.total.output_tokens:,}",
                saving(scenario, "model_calls"),
                saving(scenario, "tokens"),
                str(len(outcome.wrong)),
                str(most.get(scenario, "")),
                report.verdict(met.get(scenario)),
            ]
            for scenario, outcome in outcomes.items()
        ],
    )
    details = report.table(
        ["Scenario", "Queries by the sender's rung", "Model calls by purpose"],
        [[s.title, counts(o.rungs), counts(o.purposes)] for s, o in outcomes.items()],
    )
    return (
        f"{len(trace.queries):,} queries from {len(trace.distinct('sender'))} senders to "
        f"{len(trace.distinct('receiver'))} receivers ({trace.title}).\n\n{costs}\n\n{details}\n\n"
        f"Ratios are language alone over the scenario. For the negotiated path that is "
        f"{saving(NEGOTIATED, 'tokens')} in tokens; the paper reports {PAPER_SAVING}x in "
        "money on its trace, with hosted models.\n"
        "The model is scripted and tokens are estimated from length: "
        "these counts are not a hosted model's bill."
    )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cost", description=__doc__)
    parser.add_argument("--trace", type=Path, help="JSON Lines of sender, receiver, task and data")
    parser.add_argument(
        "--tasks", type=Path, help="the tasks' schemas; default: X-tasks.json beside X-trace.jsonl"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the generated trace")
    parser.add_argument("--queries", type=int, default=generated.QUERIES, help="to generate")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the cumulative cost")
    options = parser.parse_args(arguments)
    if options.queries < 1 or (options.tasks and not options.trace):
        parser.error("--queries must be at least 1, and --tasks goes with --trace")
    try:
        trace = (
            load(options.trace, options.tasks or tasks_beside(options.trace))
            if options.trace
            else generated.generate(options.seed, options.queries)
        )
    except (OSError, ValueError) as error:
        parser.error(str(error))

    outcomes = {}
    for scenario in SCENARIOS:
        print(scenario.title, file=sys.stderr)
        outcomes[scenario] = replay(trace, scenario)
        for fault in outcomes[scenario].wrong[:WRONG_SHOWN]:
            print(f"  {fault}", file=sys.stderr)
    met = {s: outcomes[s].total.model_calls <= most for s, most in targets(trace).items()}
    print(render(trace, outcomes, met))
    if options.plot:
        from benchmarks.cost.plot import plot

        plot(options.plot, trace, outcomes)
    return int(not all(met.values()) or any(outcome.wrong for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
