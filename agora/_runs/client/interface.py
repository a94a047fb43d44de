"""One caller's way to one receiver's runs, whether that is in this process or behind a URL."""

import math
from collections.abc import Generator
from typing import Any, Protocol

from agora._runs.state.record import RunSnapshot
from agora._runs.values import AgentId, Event, TopicId
from agora._wire.runs import Control, RunOptions
from agora._wire.task_spec import TaskSpec


class RunAccess(Protocol):
    """Reads and controls runs that have been started. It is all that a `RunHandle` needs."""

    #: For how many seconds of retryable errors in a row a handle goes on trying.
    retry_seconds: float

    def read(self, run_id: str, wait: float = 0, timeout: float = math.inf) -> RunSnapshot:
        """Return the run once it has ended, or after at most about `wait` seconds.

        Raise if the receiver has not answered after `timeout` seconds.
        """

    def events(self, run_id: str, after: int) -> Generator[Event | None, None, bool]:
        """Yield the events after that number, and None every few seconds while there are none.

        The generator returns True if no more will come, and False if it should be asked again.
        """

    def control(self, run_id: str, control: Control) -> None:
        """Cancel or steer a run, answer its question, or accept a change of its code."""


class RunClient(RunAccess, Protocol):
    """Also starts and finds runs. Each `wait` is the most seconds to wait for the new run's end."""

    def start(
        self, task: TaskSpec, arguments: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        """Start a run of a typed task."""

    def send(
        self, to: AgentId, kind: str, body: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        """Send a message to an addressed task, and return the run that handles it."""

    def publish(self, to: TopicId, kind: str, body: bytes, run_options: RunOptions) -> list[Any]:
        """Send a message to each subscriber of a topic, and return their receipts as JSON."""

    def find(self, run_id: str) -> RunSnapshot:
        """Return a run by an id that a user typed, or raise an error that says why not."""

    def latest(self, *, status: str | None, limit: int) -> list[RunSnapshot]:
        """List the caller's runs, newest first."""

    def questions(self, limit: int) -> list[dict[str, Any]]:
        """List the open questions that the caller may answer, each with the id of its `run`."""
