"""Starting an agent, here or on another receiver, and directing a teammate.

Every run of an agent begins in `start_agent`. If the caller is itself a run, the new one is its
child (see `_runs`), and the child's events are copied to the parent. If the caller is an agent,
the child also gets a share of its budget (see `budget.py`).

`Teammate` keeps one session with such an agent. A program gets one from `Agent.spawn`, and the
model's `task` tool uses one for each delegation, so both follow the same rules.
"""

import contextlib
import hashlib
from collections.abc import Sequence
from typing import Any, Protocol, Self

from agora._agents.budget import current_budget
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, printable
from agora._limits import require_positive
from agora._runs.client.child import Child
from agora._runs.client.handle import RunHandle
from agora._runs.state.record import RunSnapshot
from agora._runs.state.states import FINAL, RESERVED_KINDS
from agora._runs.values import Event, RunResult, check_name, is_name
from agora._runs.worker.execution import active
from agora._schema.files import File
from agora._threads import threads
from agora._wire.runs import RunOptions, check_key

#: How long `Teammate.close` waits for a cancelled run to end.
CLOSE_SECONDS = 10


class RunnableAgent(Protocol):
    """An agent that has a receiver to run on: either an `AgentTask` or a `RemoteAgent`.

    The methods are private because `RemoteAgent` is a public class.
    """

    @property
    def name(self) -> str: ...

    def _describe(self) -> str:
        """Say in one line what it is for, for the model that may delegate to it."""

    def _start(
        self, prompt: str, images: Sequence[File], run_options: RunOptions
    ) -> RunHandle[Any]:
        """Start a run. Only `start_agent` calls this."""

    def _team(self) -> "dict[str, RunnableAgent]":
        """Return its own teammates by name, as far as they are known here."""


def find_teammate(team: dict[str, RunnableAgent], name: object) -> RunnableAgent:
    """Look up a name, which may be any value that a model wrote."""
    if not isinstance(name, str) or name not in team:
        raise AgoraError(
            f"There is no teammate {printable(name, 80)!r}. "
            f"The team is: {', '.join(sorted(team)) or 'empty'}.",
            code=ErrorCode.UNKNOWN_RECIPIENT,
        )
    return team[name]


def run_options_for(session_id: str | None, timeout: float | None, key: str | None) -> RunOptions:
    """Check the options of an agent's `run` method, and return them as those of a run."""
    if timeout is not None:
        require_positive("timeout", timeout)
    run_options = RunOptions(check_key(key), timeout)
    if session_id is not None:
        run_options = run_options._replace(session_id=check_name("A session id", session_id))
    return run_options


def start_agent(
    agent: RunnableAgent,
    prompt: str,
    run_options: RunOptions,
    *,
    images: Sequence[File] = (),
    by_model: bool = False,
) -> RunHandle[Any]:
    """Start a run of an agent, as a child of the current run if there is one.

    Args:
        by_model: Whether a model asked for it, through the `task` tool.
    """
    if not (isinstance(images, list | tuple) and all(isinstance(each, File) for each in images)):
        raise AgoraError("images must be a list of agora.File.", code=ErrorCode.INVALID_INPUT)
    parent = active()
    if parent is None:
        return agent._start(prompt, images, run_options)

    budget = current_budget.get()
    # A name from the journal is the same in every attempt, so a resumed run finds its share again.
    share_key = hashlib.sha256(parent.journal.name("share").encode()).hexdigest()[:16]
    if budget is not None:
        run_options = run_options._replace(budget=budget.reserve(share_key, by_model=by_model))
    try:
        run = agent._start(prompt, images, run_options)
    except AgoraError as error:
        if budget is not None and not parent.stop.reason:
            may_have_run = isinstance(error, OutcomeUnknownError)
            budget.settle(share_key, None if may_have_run else {})
        raise
    assert isinstance(run, Child)
    origin = {"run": run.id, "agent": agent.name}

    def on_event(event: Event) -> None:
        if event.kind == "usage":
            if budget is not None:
                budget.update_child_usage(share_key, event.data)
        elif is_name(event.kind) and event.kind not in RESERVED_KINDS:
            parent.emit(event.kind, {**origin, **event.data})

    def on_end(snapshot: RunSnapshot | None) -> None:
        usage = None
        status = "unknown"
        if snapshot is not None:
            usage = snapshot.get("usage") or {}
            status = snapshot["status"]
        if budget is not None:
            budget.settle(share_key, usage)
        parent.emit("child_ended", {**origin, "status": status})

    if not run.resumed:
        parent.emit("child_started", origin)
    if budget is not None:
        budget.running_children[share_key] = run.cancel
    run.supervise(on_event, on_end)
    return run


class Teammate:
    """One teammate with a session of its own, for one thread to direct.

    Within a handler or an agent's tool, its runs are children of that run, and share its budget.
    """

    def __init__(self, member: RunnableAgent, *, by_model: bool = False) -> None:
        self.name = member.name
        self._agent = member
        self._by_model = by_model
        self._queued_input: list[str] = []
        self._latest_input: list[str] = []
        self._latest_run: RunHandle[Any] | None = None
        self._spawned: list[Teammate] = []
        self._is_closed = False

    def spawn(self, name: str) -> "Teammate":
        """Return a member of this teammate's own team. It is closed when this one is."""
        self._require_open()
        teammate = Teammate(find_teammate(self._agent._team(), name))
        self._spawned.append(teammate)
        return teammate

    def post(self, text: str) -> None:
        """Queue input, without waking the teammate."""
        self._require_open()
        self._queued_input.append(text)

    def wake(self) -> RunHandle[Any]:
        """Start a run on all the queued input. While one is going, that run is returned."""
        self._require_open()
        session_id = None
        if self._latest_run is not None:
            if self._latest_run.status not in FINAL:
                return self._latest_run
            session_id = self._latest_run._snapshot.get("sessionId")
        if not self._queued_input:
            raise self._conflict("has no input: post some first")
        prompt = "\n\n".join(self._queued_input)
        run_options = RunOptions(session_id=session_id)
        self._latest_run = start_agent(self._agent, prompt, run_options, by_model=self._by_model)
        self._latest_input = self._queued_input
        self._queued_input = []
        return self._latest_run

    def wait(self, timeout: float | None = None) -> RunResult[Any]:
        """Return the result of the latest run. A timeout leaves the run going."""
        if self._latest_run is None:
            raise self._conflict("has not been woken")
        return self._latest_run.result(timeout)

    def interrupt(self) -> None:
        """End the run that is going. Its input goes back to the front of the queue."""
        run = self._latest_run
        if run is not None and run.status not in FINAL:
            run.controller().cancel()
            if self.wait().status == "cancelled":
                self._queued_input = self._latest_input + self._queued_input

    def close(self) -> None:
        """Close the teammates spawned from this one, and then end its own run."""
        self._is_closed = True
        for teammate in self._spawned:
            teammate.close()
        run = self._latest_run
        if run is None or run._snapshot["status"] in FINAL:
            return
        parent = active()
        if parent is not None and parent.stop.reason is not None:
            return  # A parent that is stopping cancels its children itself, or hands them on.
        # The cancel is sent from another thread, since a receiver that is down would block this
        # one for minutes.
        threads().submit(run.controller().cancel, may_wait=True)
        with contextlib.suppress(AgoraError):
            self.wait(CLOSE_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if self._is_closed:
            raise self._conflict("is closed")

    def _conflict(self, state: str) -> AgoraError:
        return AgoraError(f"The teammate {self.name} {state}.", code=ErrorCode.CONFLICT)
