"""Scoring one case, with one choice of questions for the second opinion."""

import contextlib
import functools
from pathlib import Path
from unittest import mock

import agora
from benchmarks.bindings.case import IS_FIRST_RELEASE, SECONDS, Case
from benchmarks.bindings.cases.gitea import Forge
from benchmarks.bindings.recorded import Recorded


class Scorer:
    def __init__(self, answers: Path, model: str | None, stack: contextlib.ExitStack) -> None:
        self._answers = answers
        self._live = model and agora.OpenAIModel(model)
        self._stack = stack

    @functools.cached_property
    def _gitea(self) -> Forge:
        return self._stack.enter_context(Forge())

    def score(self, case: Case, questions: str) -> tuple[str, str, dict[str, int]]:
        """Return the verdict, what was seen, and what the model was asked for."""
        model = Recorded(self._answers, self._live)
        learning = agora.Learning(approve=lambda binding: True, language=False)
        sender = agora.Sender(model=model, store=":memory:", timeout=SECONDS, learning=learning)
        needs_gitea = not case.offered and not IS_FIRST_RELEASE
        with sender, _asking(questions):
            verdict, seen = case.score(sender, self._gitea if needs_gitea else None)
        spent = [row.total for row in sender.usage()]
        cost = {
            "model calls": sum(each.model_calls for each in spent),
            "tokens": sum(each.tokens for each in spent),
        }
        return "waiting" if model.is_waiting else verdict, seen, cost


def _asking(questions: str) -> contextlib.AbstractContextManager[object]:
    """Make the second opinion of just those questions."""
    if IS_FIRST_RELEASE or questions == "default":
        return contextlib.nullcontext()
    from agora._learning import second_opinion

    names = [] if questions == "none" else questions.split(",")
    return mock.patch.object(second_opinion, "ASKED", names)
