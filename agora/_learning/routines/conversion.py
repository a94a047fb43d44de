"""A routine that calls typed tasks, written by the model and proved before any real call."""

from collections.abc import Iterator
from dataclasses import replace

from agora._json import BadValue
from agora._learning.candidates import abridged
from agora._learning.checks.verdict import Verdict, run_checks
from agora._learning.checks.wiring import Wiring
from agora._learning.draft import Draft, OnRefusal
from agora._learning.routines import awkward
from agora._learning.routines.argument_coverage import ArgumentCoverage
from agora._learning.routines.experiments import Experiment, wiring_of
from agora._learning.routines.host import has_steps
from agora._learning.routines.trial import Exchange
from agora._learning.routines.worked_examples import invent_examples, write_example
from agora._learning.routines.writing import CONVERSION_JOB, STEPS_JOB, write_routine
from agora._models.loop import ToolLoop
from agora._models.text import quoted
from agora._schema.comparing.leaves import Outline


def write_conversion(
    session: ToolLoop, ours: Outline, draft: Draft, on_refusal: OnRefusal, samples: str = ""
) -> Draft:
    """Have the model invent examples, and then write a routine that reproduces them.

    Returns the draft with that routine, which has passed every check.

    Args:
        samples: What the tasks have really returned, if any of them was tried.
    """
    parts = {
        "wanted": str(ours),
        "offered": "\n".join(str(abridged(task, ours)) for task in draft.tasks),
        "steps" if draft.has_steps else "differs": draft.routine_job,
        "samples": samples,
    }
    material = "\n".join(quoted(tag, text) for tag, text in parts.items() if text)
    examples = invent_examples(session, ours, draft, material)
    longest = max(examples, key=lambda example: len(example.calls))
    finished = replace(
        draft,
        arguments=ArgumentCoverage(ours.inputs).by(example.input for example in examples),
        example=write_example(longest, draft.has_steps),
    )

    def check(code: str) -> None:
        if has_steps(code) != draft.has_steps:
            raise BadValue.at((), f"it must use {'call' if draft.has_steps else 'send'} alone")
        finished.routine = code
        finished.wiring, finished.verdict = check_routine(code, examples, ours, draft.tasks)
        if finished.verdict.failed:
            on_refusal(replace(finished))
            raise BadValue.at((), finished.verdict.reasons)

    job, function = (STEPS_JOB, "call") if draft.has_steps else (CONVERSION_JOB, "send")
    write_routine(session, job, material, function, examples, rounded=True, check=check)
    return finished


def check_routine(
    code: str, examples: list[Exchange], ours: Outline, tasks: list[Outline]
) -> tuple[Wiring, Verdict]:
    """Put a routine to the checks that need no model, by experiments on its examples."""
    experiments = [Experiment(code, example, ours, tasks) for example in examples]
    wiring = wiring_of(experiments, tasks)
    verdict = run_checks(wiring)
    verdict.record("trials", next(_trial_faults(code, examples, experiments), None))
    return wiring, verdict


def _trial_faults(
    code: str, examples: list[Exchange], experiments: list[Experiment]
) -> Iterator[str]:
    for example, experiment in zip(examples, experiments, strict=True):
        yield from awkward.find_faults(experiment)
        if experiment.has_steps and (fault := awkward.paging_fault(code, example)):
            yield fault
