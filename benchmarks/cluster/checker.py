"""Reads what happened, afterwards, and names each promise that was broken."""

from collections import Counter
from dataclasses import dataclass, field

FINAL = {"completed", "failed", "cancelled", "timed_out", "incomplete"}


@dataclass
class History:
    #: By name, the run id that was accepted.
    jobs: dict[str, str] = field(default_factory=dict)
    #: By address, the number and run id of each message, in the order accepted.
    messages: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    #: The runs that were seen to be cancelled while the faults went on.
    cancelled: set[str] = field(default_factory=set)
    #: When each worker was killed or frozen, by process id.
    faults: dict[int, float] = field(default_factory=dict)
    # Read afterwards. A run that is lost, or has not ended, has no result.
    results: dict[str, object] = field(default_factory=dict)
    events: dict[str, list] = field(default_factory=dict)
    states: dict[str, list[int]] = field(default_factory=dict)
    effects: list[str] = field(default_factory=list)

    @property
    def accepted(self) -> list[str]:
        return [*self.jobs.values(), *(run for each in self.messages.values() for _, run in each)]


def violations(history: History) -> dict[str, int]:
    results, effects = history.results, Counter(history.effects)
    completed = {run for run, result in results.items() if result.status == "completed"}

    def has_one_ending(run):
        kinds = [event.kind for event in history.events[run]]
        return sum(kind in FINAL for kind in kinds) == 1 and kinds[-1] == results[run].status

    def revived(run):
        kinds = [event.kind for event in history.events[run]]
        after = kinds[kinds.index("cancel_requested") :] if "cancel_requested" in kinds else []
        return "started" in after or (run in history.cancelled and kinds[-1] != "cancelled")

    def in_order(address, sent):
        done = [(number, run) for number, run in sent if run in completed]
        places = [results[run].output for _, run in done]
        return history.states[address] == [n for n, _ in done] and places == [
            *range(1, len(done) + 1)
        ]

    return {
        "Accepted runs that are lost or hang": sum(run not in results for run in history.accepted),
        "Runs with two results, or an event after the last": sum(
            not has_one_ending(run) for run in results
        ),
        "Runs with a gap in their events": sum(
            [event.sequence for event in events] != [*range(1, len(events) + 1)]
            for events in history.events.values()
        ),
        "Steps that ran twice": sum(count > 1 for count in effects.values()),
        "Completed runs that lack a step": sum(
            run in completed and not all(effects[f"{name}.{n}"] for n in range(3))
            for name, run in history.jobs.items()
        ),
        "Addresses out of order": sum(not in_order(*pair) for pair in history.messages.items()),
        "Cancelled runs that revived": sum(map(revived, results)),
    }


def takeovers(history: History) -> list[float]:
    """For each run that was taken over: the seconds from its worker's fault."""
    seconds = []
    for events in history.events.values():
        pid = None
        for event in events:
            pid = event.data.get("pid", pid)
            unknown = event.data.get("error", {}).get("code") == "outcome_unknown"
            if (event.kind == "resumed" or unknown) and pid in history.faults:
                seconds.append(event.time - history.faults[pid])
                pid = None
    return seconds
