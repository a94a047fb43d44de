"""Taking one binding from the model's first answer through every check.

1. The model is shown the likeliest tasks, and proposes a mapping, or the job of a routine.
2. If a chosen task does not declare its result, a sample of that is taken, and it proposes again.
3. It writes the routine, if one is needed.
4. The binding is tried on the user's examples.
5. The model is asked for a second opinion.

The checks that need no model run inside steps 1 to 3, so that the model can correct itself.
"""

from dataclasses import replace

from agora._errors import printable
from agora._json import BadValue
from agora._learning import second_opinion
from agora._learning.bindings.binding import Binding
from agora._learning.bindings.drift import facts_relied_on
from agora._learning.candidates import find_candidates
from agora._learning.draft import Draft
from agora._learning.matching import Match, find_match
from agora._learning.routines.conversion import write_conversion
from agora._schema.comparing.leaves import Outline
from agora._sender.call import Call
from agora._sender.learning import examples, sampling
from agora._sender.routes.fitting import make_route, version_of
from agora._targets.catalog import Catalog
from agora._wire.task_spec import TaskSpec


class Study:
    """One attempt to learn a binding for a call.

    Attributes:
        refused: The last proposal that could run, and that a check refused.
        routine_job: What the model was asked to write a routine for, if it came to that.
    """

    def __init__(self, call: Call, catalog: Catalog) -> None:
        self._call = call
        self._catalog = catalog
        self._session = call.session()
        #: By id: every task that the model has been shown.
        self._shown: dict[str, TaskSpec] = {}
        #: The tasks from which it made its present choice.
        self._offers: list[Outline] = []
        self._samples = ""
        self.refused: Binding | None = None
        self.routine_job = ""

    def learn(self) -> Binding | None:
        """Return a binding that has passed every check, or None if no task does the job.

        Raises:
            UnusableReply: The model gave no answer that passes.
            BadValue: Its answer was refused by one of the later checks.
        """
        draft = self._choose()
        draft = draft and self._with_result_shapes(draft)
        if draft is None:
            return None
        if draft.plan is None:
            tasks = printable(", ".join(task.id for task in draft.tasks))
            self.routine_job = f"Converting for {tasks} ({draft.routine_job})"
            outline = self._call.outline
            draft = write_conversion(self._session, outline, draft, self._keep, self._samples)
        self._try_examples(draft)
        if self._wants_second_opinion(draft):
            asks_all = self._call.learner.settings.confirm is True
            second_opinion.confirm(
                self._session, self._call.outline, draft, self._offers, asks_all=asks_all
            )
        if draft.verdict.failed:
            self._keep(draft)
            raise BadValue.at((), draft.verdict.reasons)
        return self._as_binding(draft)

    def _choose(self) -> Draft | None:
        """Ask the model to choose. If it sees only some of the tasks, it may search once more."""
        match = self._match_among(self._candidates(""))
        if match.draft is None and match.search:
            match = self._match_among(self._candidates(match.search))
        return match.draft

    def _candidates(self, more_words: str) -> list[TaskSpec]:
        unseen = [task for task in self._catalog.tasks.values() if task.id not in self._shown]
        room = self._call.context.limits.max_message_chars
        return find_candidates(self._call.outline, unseen, room, more_words)

    def _match_among(self, tasks: list[TaskSpec]) -> Match:
        if not tasks:
            return Match(None)
        total = 0 if self._shown else len(self._catalog.tasks)
        self._shown.update((task.id, task) for task in tasks)
        self._offers = [task.outline for task in tasks]
        return find_match(self._session, self._call.outline, self._offers, self._keep, total=total)

    def _with_result_shapes(self, draft: Draft) -> Draft | None:
        """Return the draft, or a new one if the shape of an undeclared result could be learnt."""
        seen = sampling.sample_results(self._call, self._session, draft, self._tasks_of(draft))
        self._samples = seen.text
        if seen.outlines != draft.tasks:
            self._offers = seen.outlines
            ours = self._call.outline
            match = find_match(self._session, ours, seen.outlines, self._keep, samples=seen.text)
            return match.draft
        if reason := sampling.guessed_field(draft):
            draft.verdict.record("result", reason)
        return draft

    def _try_examples(self, draft: Draft) -> None:
        tasks = self._tasks_of(draft)
        route = make_route(self._call, self._as_binding(draft), tasks)
        if examples.can_be_tried(self._call, tasks) and not draft.verdict.failed:
            draft.verdict.record("examples", examples.find_fault(self._call, route))

    def _wants_second_opinion(self, draft: Draft) -> bool:
        """Follow the setting. By default, ask unless real results have borne the binding out."""
        setting = self._call.learner.settings.confirm
        if setting is not None:
            return setting
        return self._session.model._confirms and "examples" not in draft.verdict.passed

    def _keep(self, draft: Draft) -> None:
        self.refused = self._as_binding(draft)

    def _tasks_of(self, draft: Draft) -> list[TaskSpec]:
        return [self._shown[task.id] for task in draft.tasks]

    def _as_binding(self, draft: Draft) -> Binding:
        call = self._call
        tasks = self._tasks_of(draft)
        writes = "write" in (call.contract.effect, *(task.notes.effect for task in tasks))
        has_untried_examples = call.contract.examples and not examples.can_be_tried(call, tasks)
        binding = Binding(
            task=call.task_id,
            target=call.target.label,
            rung="mapped" if draft.routine is None else "routine",
            fingerprint=call.contract.fingerprint,
            protocol=version_of(tasks),
            mapping=draft.plan,
            routine=draft.routine,
            arguments=tuple(sorted(draft.arguments)),
            calls=tuple(task.id for task in tasks),
            example=draft.example,
            checks=("types", *draft.verdict.passed),
            failed_checks=dict(draft.verdict.failed),
            approval="pending" if writes or has_untried_examples or draft.verdict.failed else None,
        )
        facts = {task.id: facts_relied_on(binding, call.outline, task.outline) for task in tasks}
        return replace(binding, relies_on=facts)
