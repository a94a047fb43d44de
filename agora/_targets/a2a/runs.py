"""An A2A agent's tasks as runs."""

import math
import threading
from collections.abc import Callable, Generator
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._runs.state.reading import HEARTBEAT_SECONDS
from agora._runs.state.record import RunSnapshot, new_id
from agora._runs.values import AgentId, Event, TopicId, is_name
from agora._schema.files import with_files
from agora._targets.a2a.client import A2aClient
from agora._targets.a2a.following import Follower
from agora._targets.context import CallContext
from agora._wire.a2a.objects import Message
from agora._wire.errors import InterruptedTaskError
from agora._wire.runs import Control, RunOptions
from agora._wire.task_spec import TaskSpec


class A2aRuns:
    """The `RunClient` of an A2A agent.

    Args:
        connect: Returns the agent's client. It may have to fetch the card.
    """

    def __init__(
        self, connect: Callable[[CallContext], A2aClient], context: CallContext, timeout: float
    ) -> None:
        self._connect = connect
        self._context = context
        self._timeout = timeout
        self.retry_seconds = timeout if context.retry_seconds is None else context.retry_seconds
        self._followers: dict[str, Follower] = {}
        self._answering = threading.Lock()
        #: For the id of each answer that has left, whether it is known to have arrived.
        self._answers: dict[str, bool] = {}

    def start(
        self, task: TaskSpec, arguments: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        if run_options.may_have_started:
            raise _not_repeated(f"The message to {printable(task.id)}")
        timeout = run_options.timeout or math.inf
        context = self._context.renewed(min(self._timeout, timeout))
        client = self._connect(context)
        fields = _json.loads(arguments)
        # To a receiver, the name is that of one of its agents. The command line gives the card's.
        names_skill = client.card.is_agora and task.id != client.card.name
        message = Message(
            new_id(),
            [fields["prompt"], *with_files(fields.get("images", []))],
            is_from_user=True,
            context_id=run_options.session_id,
            metadata={"skill": task.id} if names_skill else {},
        )
        follower = Follower(client, context, timeout=timeout)
        snapshot = follower.send(message, context)
        self._followers[snapshot["id"]] = follower
        return snapshot

    def find(self, run_id: str) -> RunSnapshot:
        if not is_name(run_id):
            raise AgoraError(
                f"{printable(run_id, 80)!r} is no task's id.", code=ErrorCode.NOT_FOUND
            )
        return self.read(run_id)

    def read(self, run_id: str, wait: float = 0, timeout: float = math.inf) -> RunSnapshot:
        return self._follower(run_id).read(wait, lambda mirror: mirror.has_ended, timeout)

    def events(self, run_id: str, after: int) -> Generator[Event | None, None, bool]:
        follower = self._follower(run_id)
        while True:
            events, has_ended = follower.events(after, HEARTBEAT_SECONDS)
            yield from events
            if has_ended:
                return True
            after += len(events)
            yield None

    def control(self, run_id: str, control: Control) -> None:
        if control.kind == "cancel":
            self._follower(run_id).cancel()
        elif control.kind == "answer":
            self._answer(run_id, control)
        else:
            raise _lacks(f"way to {control.kind} a task")

    def send(
        self, to: AgentId, kind: str, body: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        raise _lacks("addresses")

    def publish(self, to: TopicId, kind: str, body: bytes, run_options: RunOptions) -> list[Any]:
        raise _lacks("topics")

    def latest(self, *, status: str | None, limit: int) -> list[RunSnapshot]:
        raise _lacks("list of runs that Agora reads")

    def questions(self, limit: int) -> list[dict[str, Any]]:
        raise _lacks("list of questions")

    def _answer(self, run_id: str, control: Control) -> None:
        """Send an answer, but only to the question that it is for. A2A itself cannot tell."""
        with self._answering:
            if self._answers.get(control.id):
                return
            questions = {each["id"]: each for each in self.read(run_id)["requests"]}
            if control.request not in questions:
                why = f"The run has no open request {printable(control.request, 80)!r}."
                raise NotExecutedError(why, code=ErrorCode.CONFLICT)
            options = questions[control.request]["options"]
            if not control.option or (options and control.option not in options):
                why = f"Answer with {printable(' or '.join(options)) or 'some text'}."
                raise NotExecutedError(why, code=ErrorCode.INVALID_INPUT)
            if control.may_have_applied or control.id in self._answers:
                raise _not_repeated("That answer")
            self._answers[control.id] = False
            try:
                self._follower(run_id).answer(control.option, self._context.renewed(self._timeout))
            except NotExecutedError:
                del self._answers[control.id]
                raise
            self._answers[control.id] = True

    def _follower(self, run_id: str) -> Follower:
        if run_id not in self._followers:
            client = self._connect(self._context.renewed(self._timeout))
            self._followers.setdefault(run_id, Follower(client, self._context, run_id))
        return self._followers[run_id]


def _lacks(what: str) -> AgoraError:
    return AgoraError(f"An A2A agent has no {what}.", code=ErrorCode.UNSUPPORTED_PROTOCOL)


def _not_repeated(what: str) -> AgoraError:
    return InterruptedTaskError(
        f"{what} may have been sent already. An A2A agent may not know a repeat, so it was not "
        "sent again.",
        code=ErrorCode.OUTCOME_UNKNOWN,
    )
