"""Our copy of one remote task, and the run that it amounts to. It does no I/O.

A2A's updates have no numbers, and a poll gives the whole task again. So each update is applied to
the copy, and the run's events are made from what has changed. Their numbers mean something only
within one copy.
"""

import itertools
import time
from typing import Any

from agora import _json
from agora._errors import ErrorCode
from agora._runs.state.record import RunSnapshot, new_id
from agora._runs.state.states import Status as RunStatus
from agora._runs.values import Event, is_name_list
from agora._runs.worker.replay import short_hash
from agora._schema.notes import as_object
from agora._wire.a2a.objects import (
    Artifact,
    ArtifactUpdate,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
    Update,
)

#: The most text in one event or one question. A run's output is never cut.
MAX_EVENT_CHARS = 50_000
#: The one answer to an agent that waits for its user to sign in somewhere.
CONTINUE = "continue"


class Mirror:
    """One task. Only one thread may use it at a time.

    Attributes:
        id: The task's id. It is None until the agent has answered.
        events: The run's events so far.
        question: The question that is open, if the task waits for a message.
    """

    def __init__(self, task_id: str | None = None) -> None:
        self.id = task_id
        self.context_id: str | None = None
        self.events: list[Event] = []
        self.question: dict[str, Any] | None = None
        self._status: Status | None = None
        #: The status that asked the question which was last answered, until the task moves on.
        self._answered: Status | None = None
        self._artifacts: dict[str, list[Part]] = {}
        self._parts_shown: dict[str, int] = {}
        self._ids_answered: set[str] = set()
        #: The run's `status`, with its `output` or its `error`, once it has ended.
        self._ending: dict[str, Any] | None = None

    @property
    def has_ended(self) -> bool:
        return self._ending is not None

    @property
    def is_working(self) -> bool:
        return not self.has_ended and self.question is None

    def snapshot(self) -> RunSnapshot:
        """Return the run as it stands."""
        return {
            "id": self.id,
            "status": "waiting" if self.question else "running",
            "sequence": len(self.events),
            "requests": [self.question] if self.question else [],
            "sessionId": self.context_id,
            **(self._ending or {}),
        }

    def apply(self, update: Update) -> None:
        """Take in what the agent has said."""
        if self.has_ended:
            return
        if not self.events:
            self._emit("started")
        self.context_id = update.context_id or self.context_id
        match update:
            case Message():  # an answer that needed no task
                self.id = self.id or new_id()
                self._complete(update)
            case Task():
                self.id = self.id or update.id
                self._apply_task(update)
            case StatusUpdate():
                self.id = self.id or update.task_id
                self._answered = None
                self._apply_status(update.status)
            case ArtifactUpdate():
                self.id = self.id or update.task_id
                self._apply_artifact(update.artifact, appends=update.appends)

    def note_answer(self, option: str) -> None:
        """Close the open question, since its answer has been sent."""
        self._answered = self._status
        if self.question is not None:
            self._ids_answered.add(self.question["id"])
        self._close_question(option)

    def fail(self, status: RunStatus, error: dict[str, Any]) -> None:
        """End the run with that status and error, unless it has ended."""
        if not self.has_ended:
            self._end({"status": status, "error": error})

    def _apply_task(self, task: Task) -> None:
        for artifact in task.artifacts:
            self._apply_artifact(artifact, appends=False)
        if not self._is_outdated(task.status):
            self._answered = None
            self._apply_status(task.status)

    def _is_outdated(self, status: Status) -> bool:
        """Say whether a task still shows the question that we have answered, as it may briefly."""
        asked = self._answered
        if asked is None or (status.state, status.timestamp) != (asked.state, asked.timestamp):
            return False
        return status.message is None or status.message == asked.message

    def _apply_status(self, status: Status) -> None:
        before = self._status
        self._status = status
        message = status.message
        if status.state.is_interrupted:
            self._ask(status)
            return
        self._close_question(None)
        is_new = before is None or before.message != message
        if message and is_new and not message.is_from_user:
            self._emit("status", **_shown(message))
        if status.state is State.COMPLETED:
            self._complete(message)
        elif status.state is State.CANCELED:
            self.fail("cancelled", {"code": ErrorCode.CANCELLED, "message": "It was cancelled."})
        elif status.state.is_final:
            self.fail("failed", _error_of(status))

    def _apply_artifact(self, artifact: Artifact, *, appends: bool) -> None:
        parts = self._artifacts.setdefault(artifact.id, [])
        if not appends:
            parts.clear()
        parts += artifact.parts
        shown = self._parts_shown.get(artifact.id, 0)
        for part in parts[shown:]:
            if isinstance(part, str):
                for start in range(0, len(part), MAX_EVENT_CHARS):
                    self._emit("text_delta", text=part[start : start + MAX_EVENT_CHARS])
            else:
                self._emit("artifact", name=(artifact.name or artifact.id)[:MAX_EVENT_CHARS])
        self._parts_shown[artifact.id] = max(shown, len(parts))

    def _ask(self, status: Status) -> None:
        message = status.message or Message("", [])
        prompt = "\n".join(map(_as_text, message.parts))[:MAX_EVENT_CHARS]
        question_id = short_hash([message.id, prompt] if message.parts else status.timestamp)
        while question_id in self._ids_answered:  # It is asked again, in the very same message.
            question_id = short_hash(question_id)
        if self.question and self.question["id"] == question_id:
            return
        self._close_question(None)
        self.question = {"id": question_id, "prompt": prompt or "It needs input.", "options": []}
        if is_name_list(message.metadata.get("options")):  # as a receiver of ours lists them
            self.question["options"] = message.metadata["options"]
        if status.state is State.AUTH_REQUIRED:
            # Free text would invite a password, which would then be stored with the run.
            self.question.update(prompt=prompt or "It needs authorization.", options=[CONTINUE])
        self._emit("approval_requested", **self.question)

    def _close_question(self, option: str | None) -> None:
        if self.question is not None:
            self._emit("approval_resolved", id=self.question["id"], option=option)
            self.question = None

    def _complete(self, message: Message | None) -> None:
        """End with the artifacts as the output, or else with the message that says it is done."""
        pieces = [piece for parts in self._artifacts.values() for piece in _joined(parts, "")]
        if not pieces and message is not None:
            pieces = _joined(message.parts, "\n")
        pieces = _joined(pieces, "\n\n")
        output = pieces[0] if len(pieces) == 1 else pieces or None
        self._end({"status": "completed", "output": _json.plain_copy(output)})

    def _end(self, ending: dict[str, Any]) -> None:
        self._close_question(None)
        self._ending = ending
        self._emit(ending["status"])

    def _emit(self, kind: str, /, **data: Any) -> None:
        self.events.append(Event(len(self.events) + 1, kind, data, time.time()))


def _joined(parts: list[Part], separator: str) -> list[Part]:
    """Make one text of each row of texts."""
    joined: list[Part] = []
    for is_text, row in itertools.groupby(parts, lambda part: isinstance(part, str)):
        items = list(row)
        joined += [separator.join(items)] if is_text else items
    return joined


def _as_text(part: Part) -> str:
    return part if isinstance(part, str) else _json.text_of(part)


def _shown(message: Message) -> dict[str, Any]:
    """Return the data of a status's event: its text, and its other parts if they are small."""
    data: dict[str, Any] = {"text": message.text[:MAX_EVENT_CHARS]}
    others = _json.dumps([part for part in message.parts if not isinstance(part, str)])
    if others != b"[]" and len(others) <= MAX_EVENT_CHARS:
        data["parts"] = _json.loads(others)
    return data


def _error_of(status: Status) -> dict[str, Any]:
    message = status.message or Message("", [])
    what = "The agent failed" if status.state is State.FAILED else "The agent rejected the task"
    # A receiver of ours puts its whole error in the metadata.
    return {
        "code": ErrorCode.TASK_FAILED,
        "message": f"{what}: {message.text}" if message.text else f"{what}.",
        **as_object(message.metadata.get("error")),
    }
