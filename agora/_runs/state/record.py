"""A run as the store holds it, and as the wire shows it."""

import os
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from agora import _json
from agora._errors import AgoraError
from agora._runs.state.details import RunDetails
from agora._runs.state.states import Status
from agora._schema.codecs import unset

#: A run as JSON, in the form that the specification gives.
RunSnapshot = dict[str, Any]


def new_id() -> str:
    """Make an unguessable id. It begins with the time, so the store's index grows at one end."""
    return f"{int(time.time() * 1000):012x}{os.urandom(10).hex()}"


def relayed_from(question: dict[str, Any]) -> str | None:
    """Return the id of the child run from which a question was relayed, if it was."""
    child_id: str | None = question.get("child", question.get("run"))  # 0.1.0 wrote only `run`.
    return child_id


@dataclass(slots=True)
class Run:
    """One row of the table `runs`.

    The fields are its columns, in order. Only `details` and those from `status` on ever change.
    """

    #: Its place in the order of acceptance.
    serial: int
    id: str
    receiver: str
    #: Empty without auth.
    caller: str
    task: str
    #: Runs with one address go one at a time, in order.
    address: str | None
    parent: str | None
    #: Its idempotency key.
    key: str | None
    #: A hash of the task and input, to tell a repeat of the key from a clash.
    digest: str | None
    durable: int
    #: A `RunDetails`, as JSON.
    details: str
    created: float
    deadline: float
    status: Status = "queued"
    #: The process that answers for it.
    worker: str = ""
    #: For an engine that keeps a queue outside this table.
    job: int | None = None
    #: The fence: only the execution that holds this token may write.
    attempt: str | None = None
    #: How many times its process died while it was running.
    crashes: int = 0
    #: The number of its latest event.
    sequence: int = 0
    #: How many controls have been applied to it.
    controls: int = 0
    cancelling: int = 0
    #: A JSON array of the questions that are open.
    requests: str = "[]"
    usage: str = "{}"
    output: str | None = None
    error: str | None = None
    ended: float | None = None
    #: While it is suspended, the time at which it must wake. Otherwise 0.
    wakes: float = 0

    @property
    def is_held(self) -> bool:
        """Whether a worker is executing it."""
        return self.status in ("running", "waiting") and not self.wakes

    @property
    def questions(self) -> list[dict[str, Any]]:
        """The questions that are open."""
        return list(_json.loads(self.requests))

    def answerers(self, question: dict[str, Any]) -> list[str]:
        """Return the names of those who may answer one of its questions."""
        return list(question.get("approvers") or [self.caller])

    def is_held_by(self, attempt: str) -> bool:
        """Whether the attempt with that token may still write to it."""
        return self.attempt == attempt and self.ended is None

    def read_details(self) -> RunDetails:
        details: RunDetails = _json.loads(self.details)
        return details

    @property
    def divergence(self) -> dict[str, str] | None:
        """Where this attempt has departed from the run's record, if it waits for that reason."""
        if self.status != "waiting":
            return None
        divergence = self.read_details().get("divergence")
        if divergence is None or divergence.pop("attempt") != self.attempt:
            return None
        return divergence

    def set_divergence(self, divergence: dict[str, str] | None) -> None:
        details = self.read_details()
        details.pop("divergence", None)
        if divergence is not None and self.attempt is not None:
            details["divergence"] = {**divergence, "attempt": self.attempt}
        self.details = _json.text_of(details)

    def set_output(self, output: bytes) -> None:
        """Keep the output, with the marks that say which of its fields are unset."""
        self.output = output.decode()
        if outline := unset.outline_of(output):
            details = self.read_details()
            details["outputUnset"] = outline
            self.details = _json.text_of(details)

    def marked_output(self) -> bytes | None:
        """Return the output as it was given to `set_output`."""
        if self.output is None:
            return None
        return unset.marked_text(self.output.encode(), self.read_details().get("outputUnset"))

    def snapshot(self, *, with_output: bool = True) -> RunSnapshot:
        """Return the run as its caller sees it."""
        details = self.read_details()
        snapshot = {
            "id": self.id,
            "task": self.task,
            "status": self.status,
            "sequence": self.sequence,
            "requests": _json.loads(self.requests),
            "usage": _json.loads(self.usage),
            "created": self.created,
            "deadline": self.deadline,
            "ended": self.ended,
            "parent": self.parent,
            "recipient": details.get("recipient"),
            "sessionId": details.get("sessionId"),
        }
        if divergence := self.divergence:
            snapshot["divergence"] = divergence
        if self.error is not None:
            snapshot["error"] = _json.loads(self.error)
        elif self.output is not None and with_output:
            snapshot["output"] = _json.loads(self.output)
            if "outputUnset" in details:
                snapshot["unset"] = details["outputUnset"]
        return snapshot


class Ending(NamedTuple):
    """How a run ends: its final status, and its output or its error."""

    status: Status
    output: bytes | None = None
    error: AgoraError | None = None
