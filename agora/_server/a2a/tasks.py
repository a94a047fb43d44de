"""A run as an A2A task, and its events as updates to that task."""

from datetime import UTC, datetime
from typing import Any

from agora._runs.state.record import RunSnapshot
from agora._runs.state.states import RESERVED_KINDS
from agora._runs.values import Event
from agora._schema.files import File, with_files
from agora._wire.a2a.objects import (
    Artifact,
    ArtifactUpdate,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
)

#: The id of a task's one artifact.
OUTPUT = "output"

_STATES = {
    "queued": State.SUBMITTED,
    "completed": State.COMPLETED,
    "cancelled": State.CANCELED,
    "failed": State.FAILED,
    "timed_out": State.FAILED,
    "incomplete": State.FAILED,
}
_UNSHOWN_KINDS = RESERVED_KINDS | {"usage", "suspended", "text_delta"}


def task_of(run: RunSnapshot) -> Task:
    """Return a run as a task. Its output, if the snapshot has one, is its artifact."""
    artifacts = []
    if run.get("output") is not None:
        artifacts.append(Artifact(OUTPUT, _parts_of(run["output"])))
    return Task(run["id"], context_of(run), status_of(run), artifacts)


def context_of(run: RunSnapshot) -> str:
    return str(run["sessionId"] or run["id"])


def changed_at(run: RunSnapshot) -> float:
    """Return when a run ended, or else when it began. Its row has no other times."""
    return float(run["ended"] or run["created"])


def own_question(run: RunSnapshot) -> dict[str, Any] | None:
    """Return the first open question that the run's caller may answer."""
    return next((each for each in run["requests"] if "approvers" not in each), None)


def status_of(run: RunSnapshot) -> Status:
    state = _STATES.get(run["status"], State.WORKING)
    message = None
    if "error" in run:
        message = _message(run, "error", [run["error"]["message"]], error=run["error"])
    elif question := own_question(run):
        state = State.INPUT_REQUIRED
        parts = [question["prompt"]]
        if question["options"]:
            parts.append(f"Answer with one of: {', '.join(question['options'])}")
        message = _message(run, question["id"], parts, options=question["options"])
    elif run["requests"]:
        waited_for = run["requests"][0]
        text = f"Waiting for an answer from {', '.join(waited_for['approvers'])}."
        message = _message(run, waited_for["id"], [text])
    return Status(state, message, _timestamp(changed_at(run)))


class EventTranslator:
    """Turns the events of one stream into updates, apart from its questions and its end."""

    def __init__(self, run: RunSnapshot) -> None:
        self._run = run
        self._has_text = False

    def update_for(self, event: Event) -> StatusUpdate | ArtifactUpdate | None:
        run = self._run
        text = event.data.get("text")
        if event.kind == "text_delta" and "run" not in event.data and isinstance(text, str):
            # The run's output will replace these pieces.
            appends = self._has_text
            self._has_text = True
            return ArtifactUpdate(run["id"], context_of(run), Artifact(OUTPUT, [text]), appends)
        message = None
        if event.kind not in _UNSHOWN_KINDS:
            message = _message(run, str(event.sequence), [{**event.data, "event": event.kind}])
        elif event.kind != "started":
            return None
        status = Status(State.WORKING, message, _timestamp(event.time))
        return StatusUpdate(run["id"], context_of(run), status)


def _parts_of(output: Any) -> list[Part]:
    value = with_files(output)
    has_files = isinstance(value, list) and any(isinstance(item, File) for item in value)
    return list(value) if has_files else [value]


def _message(run: RunSnapshot, name: str, parts: list[Part], **metadata: Any) -> Message:
    """Make a message whose id is the same whenever it is made."""
    return Message(f"{run['id']}-{name}", parts, False, context_of(run), run["id"], metadata)


def _timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
