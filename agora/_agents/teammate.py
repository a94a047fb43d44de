"""A teammate at work: the verbs of delegation, for a script and for the `task` tool alike."""

import contextlib
from typing import Any, Protocol, Self

from agora._agents.budget import Account, current_account
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, printable
from agora._runs.children import Child
from agora._runs.execution import Execution, current
from agora._runs.handle import RunHandle
from agora._runs.states import RESERVED_KINDS
from agora._runs.values import Event, RunResult, is_name
from agora._wire.runs import Terms

CLOSE_SECONDS = 10


class Member(Protocol):
    """An agent, here or elsewhere, that can be set to work."""

    @property
    def name(self) -> str: ...

    def _describe(self) -> str: ...

    def _start(self, prompt: str, terms: Terms) -> RunHandle[Any]: ...

    def _team(self) -> "dict[str, Member]": ...


def find(team: dict[str, Member], name: object) -> Member:
    if not isinstance(name, str) or name not in team:
        raise AgoraError(
            f"There is no teammate {printable(name, 80)!r}. "
            f"The team is: {', '.join(sorted(team)) or 'empty'}.",
            code=ErrorCode.UNKNOWN_RECIPIENT,
        )
    return team[name]


class Teammate:
    """One teammate with a transcript of its own, for one thread to direct.

    Within a handler or an agent's tool, its runs are children of that run, and share its budget.
    """

    def __init__(self, member: Member) -> None:
        self.name = member.name
        self._member = member
        self._inbox: list[str] = []
        self._taken: list[str] = []
        self._run: RunHandle[Any] | None = None
        self._result: RunResult[Any] | None = None
        self._session: str | None = None
        self._account: Account | None = None
        self._parent: Execution | None = None
        self._below: list[Teammate] = []
        self._closed = False
        #: What its latest run cost its parent.
        self._cost: dict[str, int] = {}

    def spawn(self, name: str) -> "Teammate":
        """A member of this teammate's own team."""
        self._below.append(Teammate(find(self._member._team(), name)))
        return self._below[-1]

    def post(self, text: str) -> None:
        """Queue input, without waking the teammate."""
        self._require(not self._closed, "is closed")
        self._inbox.append(text)

    def wake(self) -> RunHandle[Any]:
        """Start a run on all the queued input. While one is going, that run is returned."""
        return self._wake(parts=2)  # keeping half, for a second teammate or the agent itself

    def wait(self, timeout: float | None = None) -> RunResult[Any]:
        """The result of the latest run. A timeout leaves it going."""
        self._require(self._run is not None, "has not been woken")
        if self._result is None and (run := self._run) is not None:
            self._result = result = run.result(timeout)
            self._session = result.session_id
            self._settle(run._view.get("usage") or {})
            self._emit("child_ended", run=run.id, agent=self.name, status=result.status)
        assert self._result is not None
        return self._result

    def interrupt(self) -> None:
        """End the run that is going. Its input goes back to the front of the queue."""
        if self._run is not None and self._result is None:
            self._run.controller().cancel()
            if self.wait().status == "cancelled":
                self._inbox[:0] = self._taken

    def close(self) -> None:
        """Close the teammates spawned from this one, and then end its own run."""
        self._closed = True
        for teammate in self._below:
            teammate.close()
        if self._run is not None and self._result is None:
            # A parent that is stopping cancels its children itself, or hands them on.
            with contextlib.suppress(AgoraError):
                if not (self._parent and self._parent.stop):
                    self._run.controller().cancel()
                    self.wait(CLOSE_SECONDS)
            if not (self._parent and self._parent.stop):
                self._settle(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wake(self, parts: int) -> RunHandle[Any]:
        self._require(not self._closed, "is closed")
        if self._run is not None and self._result is None:
            if self._run._read(0).get("ended") is None:
                return self._run
            self.wait()
        self._require(bool(self._inbox), "has no input: post some first")
        self._parent, account, share = current.get(), current_account.get(), None
        if account is not None:
            account.take("max_children")
            share, self._account = account.reserve(self, parts), account
        try:
            terms = Terms(session_id=self._session, budget=share)
            run = self._member._start("\n\n".join(self._inbox), terms)
        except AgoraError as error:
            self._settle(None if isinstance(error, OutcomeUnknownError) else {})
            raise
        self._run, self._result, self._taken, self._inbox = run, None, self._inbox, []
        if isinstance(run, Child):
            run.on_event = self._relay
            if not run.resumed:
                run.heard = 0
                self._emit("child_started", run=run.id, agent=self.name)
        return run

    def _relay(self, event: Event) -> None:
        if event.kind == "usage":
            if self._account is not None:
                self._account.hear(self, event.data)
        elif self._run and is_name(event.kind) and event.kind not in RESERVED_KINDS:
            self._emit(event.kind, **{"run": self._run.id, "agent": self.name, **event.data})

    def _emit(self, kind: str, /, **data: Any) -> None:
        if self._parent is not None and not self._parent.finished:
            self._parent.emit(kind, data)

    def _settle(self, usage: dict[str, Any] | None) -> None:
        account, self._account = self._account, None
        if account is not None:
            self._cost = account.settle(self, usage)
            account.report()

    def _require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise AgoraError(f"The teammate {self.name} {otherwise}.", code=ErrorCode.CONFLICT)
