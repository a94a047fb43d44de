"""The cumulative cost of each scenario, as a picture."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.cost.replay import Outcome, Scenario
from benchmarks.cost.trace import Trace


def plot(path: Path, trace: Trace, outcomes: dict[Scenario, Outcome]) -> None:
    figure = Figure(figsize=(8, 4.5), dpi=90, layout="constrained")
    axes = figure.subplots()
    for scenario, outcome in sorted(outcomes.items(), key=lambda item: -item[1].total.tokens):
        axes.plot(
            [0, *(usage.tokens / 1000 for usage in outcome.spent)],
            label=f"{scenario.title}: {outcome.total.model_calls:,} model calls",
        )
    axes.set(
        title=f"Cumulative cost with a scripted model, not a hosted model's bill ({trace.title})",
        xlabel="Queries",
        ylabel="Thousands of estimated tokens, both ends",
        xlim=(0, len(trace.queries)),
    )
    axes.title.set_fontsize(11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path)
