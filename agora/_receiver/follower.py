"""Answering under a caller's protocol: by the model at first, then by a proven routine."""

import contextlib
from dataclasses import replace
from typing import Any

from agora import _json
from agora._errors import AgoraError, TaskError
from agora._learning import routines
from agora._learning.bindings import Binding
from agora._learning.documents import read_prose
from agora._learning.learner import Learner
from agora._learning.progress import changing_progress, read_progress
from agora._learning.sandbox import RoutineFailed, plain, run_routine
from agora._learning.trial import Exchange
from agora._models.text import quoted
from agora._receiver.registry import Registry
from agora._receiver.toolbox import Toolbox
from agora._receiver.turn import Turn
from agora._receiver.voice import PROTOCOL, Voice
from agora._wire import envelope


class Follower:
    def __init__(
        self, binding: Binding, registry: Registry, voice: Voice, learner: Learner
    ) -> None:
        self._binding, self._registry, self._voice, self._learner = (
            binding,
            registry,
            voice,
            learner,
        )

    def answer(self, turn: Turn) -> bytes:
        learner, document = self._learner, self._binding.document or ""
        # A routine has no memory, so only a protocol of one round gets one.
        learning = self._binding.routine is None and not read_prose(document).multiround
        if learning:
            self._consider_routine(turn)
        text, toolbox, first = (
            routines.as_text(turn.body),
            Toolbox(turn.context),
            not turn.transcript,
        )
        reply = None if self._binding.routine is None else self._by_routine(text, toolbox)
        rung = "protocol" if reply is None else "routine"
        if reply is None:
            if learner.model is None:
                raise envelope.unsupported("Its routine failed, and the receiver has no model.")
            reply = self._voice.speak(self._binding.task, PROTOCOL, turn, toolbox, document)
            with (
                contextlib.suppress(AgoraError),
                changing_progress(learner.store, self._binding.id) as progress,
            ):
                progress.calls += 1
                if first:
                    progress.record(Exchange(text, toolbox.ran, reply))
        learner.meter.called(self._binding.task, turn.context.caller, rung)
        if not isinstance(turn.body, str):  # an object is answered as an object
            with contextlib.suppress(_json.BadValue):
                if isinstance(data := _json.loads(reply), dict):
                    return _json.dumps(data)
        return _json.dumps(reply)

    def _by_routine(self, text: str, toolbox: Toolbox) -> str | None:
        """None if the routine failed before any task ran, so that the model may take over."""
        binding = self._binding
        errors: list[str] = []

        def call(name: Any, arguments: Any) -> Any:
            task = self._registry.task(name) if name in binding.calls else None
            if task is None:
                raise RoutineFailed("it called a task that it was not tested with")
            before = len(toolbox.ran)
            outcome = toolbox.call(task, plain(arguments))
            if "error" in outcome:
                errors[:] = [outcome["error"]] if len(toolbox.ran) > before else []
                raise RuntimeError(outcome["error"])
            errors.clear()
            return outcome["result"]

        try:
            reply = run_routine(binding.routine or "", text, "call", call)
            if not isinstance(reply, str):
                raise RoutineFailed("it did not return text")
        except RoutineFailed as failure:
            if errors:  # the task's own failure, which the routine passed on
                raise TaskError(errors[0]) from None
            self._learner.retire(binding, failure)
            if toolbox.ran:
                raise TaskError(
                    "A task ran, and the receiver then failed to write its reply."
                ) from None
            return None
        return reply

    def _consider_routine(self, turn: Turn) -> None:
        learner, key = self._learner, self._binding.id
        if not routines.is_due(read_progress(learner.store, key), learner.settings):
            return
        with learner.attempt(key, f"Writing a routine for the protocol {key}") as mine:
            progress = read_progress(learner.store, key)
            self._binding = learner.bindings.get(key) or self._binding
            if mine and self._binding.routine is None and not progress.waiting:
                document = self._binding.document or ""
                code = routines.write_routine(
                    self._voice.session(self._binding.task, turn.context.caller),
                    routines.RECEIVER_JOB,
                    f"{quoted('protocol', document)}\n{self._voice.describe_tasks(document)}",
                    "call",
                    progress.exchanges,
                )
                used = {made[0][0] for _, calls, _ in progress.exchanges for made in calls}
                routine = replace(
                    self._binding, rung="routine", routine=code, calls=tuple(sorted(used))
                )
                self._binding = learner.adopt(routine)
