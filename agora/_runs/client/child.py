"""A child run, as its parent's handler holds it.

While the parent waits for a child, a thread of the child's own reads its events. That thread
*relays* the child's questions: it shows each on the parent under a new id, and passes the answer
back down. So whoever controls the top run can answer for a whole tree, across receivers. A question
with approvers is theirs alone, and is not relayed.

A parent that suspends has no such thread. Each time that it wakes, it looks at the child once and
does the same relaying. A child in the parent's own store wakes it by changing. For any other, the
parent wakes by a timer, less often the longer the child has run.
"""

import contextlib
import contextvars
import functools
import hashlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

from agora import _clock
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._runs.client.handle import GRACE_SECONDS, RunHandle
from agora._runs.client.interface import RunAccess
from agora._runs.client.reconnecting import follow, retry_receiver
from agora._runs.state.record import RunSnapshot, relayed_from
from agora._runs.state.states import FINAL
from agora._runs.values import Event
from agora._runs.worker.execution import Execution, active
from agora._runs.worker.questions import open_request
from agora._runs.worker.suspension import Wakeup
from agora._threads import threads
from agora._wire.runs import Control

T = TypeVar("T")

#: The bounds on the time between two looks at a child in another store.
MIN_POLL_SECONDS = 0.25
MAX_POLL_SECONDS = 300
_LOOK_SECONDS = 5


class Child(RunHandle[T]):
    """The handle of a child run.

    Args:
        name: Its entry in the parent's journal.
        resumed: Whether an earlier attempt of the parent started it.
    """

    def __init__(
        self,
        parent: Execution,
        name: str,
        access: RunAccess,
        snapshot: RunSnapshot,
        decode: Callable[[Any], T],
        resumed: bool = False,
    ) -> None:
        super().__init__(access, snapshot, decode)
        self.resumed = resumed
        self._parent = parent
        self._name = name
        self._on_event: Callable[[Event], None] | None = None
        self._on_end: Callable[[RunSnapshot | None], None] | None = None
        self._is_following = False
        #: The ids, on the parent, of this child's questions that are shown there.
        self._relayed: set[str] = set()
        #: What kept the following thread from seeing the child's end.
        self._failure: Exception | None = None
        if not self._has_ended:
            parent.stop.add_callback(self.cancel)

    def supervise(
        self, on_event: Callable[[Event], None], on_end: Callable[[RunSnapshot | None], None]
    ) -> None:
        """Follow it from now on, waited for or not. `on_end` gets None if contact is lost."""
        self._on_event = on_event
        self._on_end = on_end
        self._begin_following()

    def cancel(self) -> None:
        """Cancel it, unless it has ended or another attempt of the parent will need it."""
        if not self._has_ended and not self._parent.is_handed_over:
            with contextlib.suppress(AgoraError):  # then its deadline ends it
                self.controller().cancel()

    def _wait(self, seconds: float, grace: float = GRACE_SECONDS) -> bool:
        parent = self._parent
        is_settled = self._has_ended and not self._is_following
        if is_settled or active() is not parent:
            return super()._wait(seconds, grace)
        if seconds == math.inf and not self._is_following and parent.may_suspend:
            self._suspend_unless_ended()
            if self._has_ended:
                return self._keep_end()
        if not self._has_ended:
            self._begin_following()
        timeout = None if seconds == math.inf else max(seconds, 0)
        with parent.waiting():
            if not parent.stop.wait_until(lambda: not self._is_following or self._failure, timeout):
                return False
        if self._failure is not None:
            raise self._failure
        return self._keep_end()

    def _keep_end(self) -> bool:
        self._parent.journal.keep(self._name, self._snapshot)
        self._parent.stop.remove_callback(self.cancel)
        return True

    def _suspend_unless_ended(self) -> None:
        """Look at the child once, and relay its questions and their answers."""
        parent = self._parent
        parent.stop.check()
        controls = parent.inbox.count
        # This is read first, so that any later change shows as one.
        stored = parent.retrying(lambda: parent.ledger.table.get(self.id))
        try:
            # One try, since the parent holds its slot meanwhile.
            snapshot = self._catch_up(lambda: self._access.read(self.id, 0, _LOOK_SECONDS))
        except AgoraError as error:
            if isinstance(error, TaskError):
                raise
            if not error.retryable:
                raise self._lost(error) from None
            snapshot = {**self._snapshot, "requests": []}  # look again after the outage
        if snapshot["status"] in FINAL:
            self._snapshot = snapshot
            return
        for question in snapshot.get("requests") or ():
            relayed_id = self._show(question)
            if relayed_id and (option := parent.inbox.answers.get(relayed_id)):
                self._pass_answer(question["id"], relayed_id, option)
        if self._failure is not None:
            raise self._failure
        if stored is not None and stored.parent == parent.run_id:
            parent.suspend_if_possible(Wakeup(math.inf, controls, stored))
        else:
            parent.suspend_if_possible(Wakeup(self._next_look(), controls))

    def _next_look(self) -> float:
        now = _clock.now()
        created = self._snapshot.get("created")
        age = now - (created if isinstance(created, int | float) else self._parent.run.created)
        return now + min(max(age / 4, MIN_POLL_SECONDS), MAX_POLL_SECONDS)

    def _lost(self, error: AgoraError) -> TaskError:
        why = f"Contact with the run {self.id} was lost, and it may have run: {error}"
        return TaskError(why, code=ErrorCode.OUTCOME_UNKNOWN)

    def _begin_following(self) -> None:
        with self._parent.stop.changed:
            if not self._is_following:
                self._is_following = True
                self._failure = None
                threads().run_soon(contextvars.copy_context().run, self._follow)

    def _follow(self) -> None:
        """Follow the child to its end, and then wake the parent, whatever went wrong."""
        try:
            self._follow_to_end()
        except Exception as error:
            self._failure = error
            if isinstance(error, AgoraError) and not isinstance(error, TaskError):
                self._failure = self._lost(error)
            if self._parent.stop.reason is None:
                with contextlib.suppress(AgoraError):
                    self._end(None)
        finally:
            self._is_following = False
            self._parent.stop.notify()

    def _catch_up(self, read: Callable[[], RunSnapshot]) -> RunSnapshot:
        """Read the child, and withdraw what an earlier attempt relayed and is no longer open."""
        shown = self._parent.run.questions
        self._relayed = {each["id"] for each in shown if relayed_from(each) == self.id}
        snapshot = read()
        still_open = {self._relayed_id(each["id"]) for each in snapshot.get("requests") or ()}
        for relayed_id in self._relayed - still_open:
            self._withdraw(relayed_id)
        return snapshot

    def _follow_to_end(self) -> None:
        if self.resumed and self._has_ended:  # the journal has its end, which its target may not
            self._end(self._snapshot)
            return
        snapshot = self._catch_up(self._read_afresh)
        if snapshot["status"] not in FINAL or self._on_event is not None:
            if not self._read_events(snapshot):
                return
            snapshot = self._read_afresh()
        if snapshot["status"] not in FINAL:
            raise AgoraError("A run's events ended before it did.", code=ErrorCode.INVALID_REPLY)
        self._snapshot = snapshot
        self._end(snapshot)

    def _read_events(self, before: RunSnapshot) -> bool:
        """Read up to the child's last event. Return False if the parent stops first.

        Args:
            before: The child as it stood just now. Only a supervisor needs its earlier events.
        """
        stop = self._parent.stop
        open_questions = before.get("requests") or ()
        after = 0
        if self._on_event is None or self.resumed:
            after = before["sequence"]
            for question in open_questions:
                self._relay(question)
        with contextlib.closing(follow(self._access, self.id, after)) as events:
            for event in events:
                if stop.reason is not None or stop.is_finished:
                    return False
                if event is None:
                    continue
                if event.kind == "approval_resolved":
                    self._withdraw(self._relayed_id(event.data.get("id")))
                elif event.kind == "approval_requested":
                    if event.sequence > before["sequence"] or event.data in open_questions:
                        self._relay(event.data)
                elif self._on_event is not None:
                    self._on_event(event)
        return True

    def _end(self, snapshot: RunSnapshot | None) -> None:
        """Withdraw its questions from the parent, and tell the supervisor, once."""
        for relayed_id in list(self._relayed):
            self._withdraw(relayed_id)
        on_end = self._on_end
        self._on_end = None
        self._on_event = None
        if on_end is not None:
            on_end(snapshot)

    def _read_afresh(self) -> RunSnapshot:
        return retry_receiver(self._access, lambda: self._access.read(self.id))

    def _relayed_id(self, question_id: object) -> str:
        """Make the id under which a question of this child is shown on the parent."""
        return hashlib.sha256(f"{self.id} {question_id}".encode()).hexdigest()[:24]

    def _relay(self, question: dict[str, Any]) -> None:
        if relayed_id := self._show(question):
            pass_down = functools.partial(self._pass_answer, question["id"], relayed_id)
            self._parent.inbox.when_answered(relayed_id, pass_down)

    def _show(self, question: dict[str, Any]) -> str | None:
        """Show a question on the parent, and return its id there. None if it has approvers."""
        if "approvers" in question:
            return None
        relayed_id = self._relayed_id(question["id"])
        self._relayed.add(relayed_id)
        # `run` is the one that asks, which may be further down than this child.
        open_request(self._parent, {"run": self.id, **question, "id": relayed_id, "child": self.id})
        return relayed_id

    def _pass_answer(self, question_id: str, relayed_id: str, option: str) -> None:
        """Pass an answer down, once. An A2A agent cannot tell a repeat from a new message."""
        journal = self._parent.journal
        if journal.passed.get(relayed_id):
            return
        is_repeat = relayed_id in journal.passed
        control = Control(relayed_id, "answer", "", question_id, option, may_have_applied=is_repeat)
        try:
            journal.note_passing(relayed_id, is_done=False)
            retry_receiver(self._access, lambda: self._access.control(self.id, control))
            journal.note_passing(relayed_id, is_done=True)
        except AgoraError as error:
            # A conflict only means that the child has ended, or was answered directly.
            if error.code != ErrorCode.CONFLICT:
                self._failure = error
                self._parent.stop.notify()

    def _withdraw(self, relayed_id: str) -> None:
        if relayed_id in self._relayed and relayed_id not in self._parent.inbox.answers:
            self._parent.write(lambda change: change.close_request(relayed_id, None))
        self._relayed.discard(relayed_id)
