"""One scenario: the trace through real senders and receivers, over HTTP on loopback."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import agora
from benchmarks.cost import glossary, script, world
from benchmarks.cost.trace import Query, Trace


@dataclass(frozen=True)
class Scenario:
    title: str
    renamed: bool = True
    shared_store: bool = False
    maps: bool = True
    language_only: bool = False


@dataclass
class Outcome:
    #: What both ends together had spent after each query.
    spent: list[agora.Usage] = field(default_factory=list)
    #: The queries that each of the senders' rungs carried.
    rungs: Counter = field(default_factory=Counter)
    purposes: Counter = field(default_factory=Counter)
    wrong: list[str] = field(default_factory=list)

    @property
    def total(self) -> agora.Usage:
        return self.spent[-1]


def replay(trace: Trace, scenario: Scenario) -> Outcome:
    rename = glossary.ours if scenario.renamed else str
    schemas = {
        name: agora.TaskSchema(
            task["description"],
            glossary.rename_schema(task["input_schema"], rename),
            glossary.rename_schema(task["output_schema"], rename),
        )
        for name, task in trace.tasks.items()
    }
    models = script.sender_model(maps=scenario.maps), script.receiver_model()
    outcome, ran = Outcome(), []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agora-benchmark-")))
        store = folder / "shared.db" if scenario.shared_store else ":memory:"
        senders = {
            name: stack.enter_context(agora.Sender(model=models[0], store=store))
            for (name,) in trace.distinct("sender")
        }
        receivers = _receivers(trace, models[1], ran)
        urls = {
            name: stack.enter_context(agora.ReceiverServer(receiver).start(port=0)).url
            for name, receiver in receivers.items()
        }
        accounts = {}
        for number, query in enumerate(trace.queries, 1):
            sender, url, task = senders[query.sender], urls[query.receiver], rename(query.task)
            data = glossary.rename_keys(query.data, rename)
            right = world.answer(query, trace.tasks[query.task]["output_schema"])
            ran.clear()
            try:
                got = sender.execute_task(
                    task, schemas[query.task], data, url, force_no_protocol=scenario.language_only
                )
            except agora.AgoraError as error:
                got = error
            if got != glossary.rename_keys(right, rename) or ran != [query._replace(sender="")]:
                outcome.wrong.append(f"Query {number}, {query}, ran {ran} and gave {got!r}")
            for party in (sender, receivers[query.receiver]):
                accounts[party] = sum((row.total for row in party.usage()), agora.Usage())
            outcome.spent.append(sum(accounts.values(), agora.Usage()))
            outcome.rungs.update(r.rung for r in sender.usage() if (r.task, r.peer) == (task, url))
    outcome.purposes.update(request.purpose for model in models for request in model.requests)
    if outcome.purposes.total() != outcome.total.model_calls:
        outcome.wrong.append(
            f"The models took {outcome.purposes.total()} turns, "
            f"and usage() reports {outcome.total.model_calls}"
        )
    return outcome


def _receivers(trace: Trace, model: agora.Model, ran: list[Query]) -> dict[str, agora.Receiver]:
    """Each serves the tasks that the trace asks of it, and notes every run in `ran`."""
    receivers = {
        name: agora.Receiver(name=name, model=model, store=":memory:")
        for (name,) in trace.distinct("receiver")
    }

    def serve(name: str, task: str) -> None:
        @receivers[name](task_id=task, **trace.tasks[task])
        def run(**data):
            ran.append(query := Query("", name, task, data))
            return world.answer(query, trace.tasks[task]["output_schema"])

    for name, task in trace.distinct("receiver", "task"):
        serve(name, task)
    return receivers
