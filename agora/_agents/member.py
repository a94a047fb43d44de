"""Setting an agent to work, here or elsewhere: the one way in which any child agent starts."""

import hashlib
from typing import Any, Protocol

from agora._agents.account import current_account
from agora._errors import AgoraError, ErrorCode, OutcomeUnknownError, printable
from agora._limits import require_positive
from agora._runs.children import Child
from agora._runs.execution import active
from agora._runs.handle import RunHandle
from agora._runs.record import View
from agora._runs.states import RESERVED_KINDS
from agora._runs.values import Event, check_name, is_name
from agora._sender.runs import terms_of
from agora._sender.stub import Options
from agora._wire.runs import Terms


class Member(Protocol):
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


def terms_for(session_id: str | None, timeout: float | None, key: str | None) -> Terms:
    if timeout is not None:
        require_positive("timeout", timeout)
    terms = terms_of(Options("", timeout, idempotency_key=key))
    return terms._replace(
        session_id=None if session_id is None else check_name("A session id", session_id)
    )


def set_to_work(
    member: Member, prompt: str, terms: Terms, *, by_model: bool = False
) -> RunHandle[Any]:
    """Within a run, its events are relayed; within an agent's, it also shares the budget."""
    if (parent := active()) is None:
        return member._start(prompt, terms)
    account = current_account.get()
    key = hashlib.sha256(parent.journal.name("share").encode()).hexdigest()[:16]
    if account is not None:
        terms = terms._replace(budget=account.reserve(key, by_model=by_model))
    try:
        run = member._start(prompt, terms)
    except AgoraError as error:
        if account is not None and not parent.stop:
            account.settle(key, None if isinstance(error, OutcomeUnknownError) else {})
        raise
    assert isinstance(run, Child)
    about = {"run": run.id, "agent": member.name}

    def relay(event: Event) -> None:
        if event.kind == "usage" and account is not None:
            account.hear(key, event.data)
        elif is_name(event.kind) and event.kind not in (*RESERVED_KINDS, "usage"):
            parent.emit(event.kind, {**about, **event.data})

    def end(view: View | None) -> None:
        if account is not None:
            account.settle(key, view and (view.get("usage") or {}))
        parent.emit("child_ended", {**about, "status": view["status"] if view else "unknown"})

    if not run.resumed:
        parent.emit("child_started", about)
    if account is not None:
        account.at_work[key] = run.cancel
    run.supervise(relay, end)
    return run
