"""A2A's operations on one caller's runs."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode
from agora._json import BadValue
from agora._receiver.interface import Requester
from agora._receiver.receiver import Receiver
from agora._runs.state.record import RunSnapshot
from agora._runs.state.states import FINAL
from agora._runs.values import Event
from agora._server.a2a import tasks
from agora._server.a2a.errors import RpcError
from agora._server.a2a.skills import choose_call, text_of
from agora._wire.a2a.objects import (
    ArtifactUpdate,
    Message,
    RpcCode,
    StatusUpdate,
    Task,
    Update,
    Updates,
)
from agora._wire.a2a.reading import optional, read_message, read_state, required, required_id
from agora._wire.exchange import Streams
from agora._wire.runs import MAX_LISTED, MAX_STEERING_CHARS, Control, RunOptions

#: How many of a caller's newest runs a listing looks through.
MAX_SEARCHED = 10 * MAX_LISTED
MAX_PAGE = 100
_DEFAULT_PAGE = 50
#: How long a cancel waits for the run to end, so that its reply can say that it has.
_CANCEL_SECONDS = 5


class Methods:
    """Answers one request. Each method takes its `params`, and may raise BadValue about them.

    Args:
        streams: Says for how long a request may wait for a run.
    """

    def __init__(self, receiver: Receiver, caller: Requester, streams: Streams) -> None:
        self._service = receiver._service
        self._tasks = receiver._registry.tasks
        self._caller = caller
        self._max_reply_bytes = receiver._limits.max_reply_bytes
        self._runs = self._service.runs(caller, streams)

    def send(self, params: dict[str, Any]) -> Task:
        """Take a message. Unless told not to, wait until its task ends or asks."""
        settings = optional(params, "configuration", dict) or {}
        if settings.get("returnImmediately") is True or settings.get("blocking") is False:
            return tasks.task_of(self._take(params))
        with self._admitted():
            run = self._take(params)
            with contextlib.suppress(AgoraError):  # The run is accepted, whatever the store does.
                for _ in self._follow(run, until_asked=True):
                    pass
                run = self._runs.read(run["id"])
            return tasks.task_of(run)

    def stream(self, params: dict[str, Any]) -> Updates:
        """Take a message, and yield its task and then the updates, until it ends or asks."""
        with self._admitted():
            yield from self._follow(self._take(params), until_asked=True)

    def subscribe(self, params: dict[str, Any]) -> Updates:
        with self._admitted():
            run = self._runs.read(required_id(params, "id"))
            if run["status"] in FINAL:
                raise RpcError(RpcCode.UNSUPPORTED_OPERATION, "The task has ended.")
            yield from self._follow(run, until_asked=False)

    def get(self, params: dict[str, Any]) -> Task:
        _count(params, "historyLength")
        return tasks.task_of(self._runs.read(required_id(params, "id")))

    def cancel(self, params: dict[str, Any]) -> Task:
        run = self._runs.read(required_id(params, "id"))
        if run["status"] in FINAL:
            raise RpcError(RpcCode.TASK_NOT_CANCELABLE, "The task has ended.")
        self._runs.control(run["id"], Control("a2a cancel", "cancel"))
        return tasks.task_of(self._runs.read(run["id"], _CANCEL_SECONDS))

    def list_tasks(self, params: dict[str, Any]) -> tuple[list[Task], str, int]:
        """Return a page of the caller's tasks, the token of the next, and how many match in all."""
        _count(params, "historyLength")
        size = _count(params, "pageSize")
        if size is not None and not 1 <= size <= MAX_PAGE:
            raise BadValue.at(("pageSize",), f"must be from 1 to {MAX_PAGE}")
        runs = sorted(self._matching(params), key=tasks.changed_at, reverse=True)
        ids = [run["id"] for run in runs]
        token = optional(params, "pageToken", str)
        if token and token not in ids:
            raise BadValue.at(("pageToken",), "is not from this listing, or is out of date")
        start = ids.index(token) + 1 if token else 0
        page = runs[start : start + (size or _DEFAULT_PAGE)]
        if optional(params, "includeArtifacts", bool):
            page = self._with_outputs(page)
        next_token = page[-1]["id"] if start + len(page) < len(runs) else ""
        return [tasks.task_of(run) for run in page], next_token, len(runs)

    def _with_outputs(self, page: list[RunSnapshot]) -> list[RunSnapshot]:
        """Read as many of a page's runs whole as fit in a reply, and at least one."""
        room = self._max_reply_bytes
        whole: list[RunSnapshot] = []
        for summary in page:
            run = self._runs.read(summary["id"])
            room -= len(_json.dumps(run))
            if room < 0 and whole:
                break
            whole.append(run)
        return whole

    def _matching(self, params: dict[str, Any]) -> Iterator[RunSnapshot]:
        context_id = optional(params, "contextId", str)
        state_name = optional(params, "status", str)
        state = None if state_name in (None, "TASK_STATE_UNSPECIFIED") else read_state(state_name)
        since = _moment(params, "statusTimestampAfter")
        for run in self._newest_runs():
            is_in_context = not context_id or tasks.context_of(run) == context_id
            is_in_state = state is None or tasks.status_of(run).state is state
            if is_in_context and is_in_state and tasks.changed_at(run) >= since:
                yield run

    def _newest_runs(self) -> list[RunSnapshot]:
        """List the runs that the caller started itself, without their outputs."""
        runs: list[RunSnapshot] = []
        page = self._runs.latest(status=None, limit=MAX_LISTED)
        while page and len(runs) < MAX_SEARCHED:
            runs += page
            page = self._runs.latest(status=None, limit=MAX_LISTED, before=page[-1]["id"])
        return [run for run in runs if run["parent"] is None]

    def _admitted(self) -> contextlib.AbstractContextManager[None]:
        """Count the request as a call, since its client will not ask again if it is cut short."""
        return self._service.admitted(self._caller, "A2A")

    def _take(self, params: dict[str, Any]) -> RunSnapshot:
        """Start a run for a message, or pass it to the run that it names. Return that run."""
        fields = required(params, "message", dict)
        required_id(fields, "messageId")
        message = read_message(fields)
        if not (message.parts and message.is_from_user):
            raise BadValue.at(("message",), "must have a user's role, and at least one part")
        settings = optional(params, "configuration", dict) or {}
        if settings.get("taskPushNotificationConfig") or settings.get("pushNotificationConfig"):
            raise no_push_notifications()
        if message.task_id is not None:
            return self._continue(self._runs.read(message.task_id), message)
        task, arguments = choose_call(message, self._tasks())
        run_options = RunOptions(session_id=message.context_id)
        return self._runs.start(task.spec, _json.dumps(arguments), run_options, 0)

    def _continue(self, run: RunSnapshot, message: Message) -> RunSnapshot:
        """Pass a message to a run: as the answer to its question, or else as steering."""
        if message.context_id not in (None, tasks.context_of(run)):
            raise BadValue.at(("message", "contextId"), "is not the context of that task")
        if run["status"] in FINAL:
            why = "The task has ended. To go on, send a message with only its contextId."
            raise RpcError(RpcCode.UNSUPPORTED_OPERATION, why)
        text = text_of(message)
        if len(text) > MAX_STEERING_CHARS:
            raise BadValue.at(("message",), f"is over {MAX_STEERING_CHARS:,} characters")
        # With the message's id as the control's, a repeat cannot answer the next question.
        control = Control(f"a2a {message.id}", "steer", text=text)
        task = self._tasks().get(run["task"])
        if question := tasks.own_question(run):
            option = _option_meant(text, question["options"])
            if option is None:
                return run  # which still asks, and lists the options
            control = Control(control.id, "answer", request=question["id"], option=option)
        elif task is None or not task.is_agent:
            raise AgoraError("The task is not waiting for input.", code=ErrorCode.CONFLICT)
        return self._runs.apply(run["id"], control)

    def _follow(self, run: RunSnapshot, *, until_asked: bool) -> Updates:
        """Yield a run as a task, and then its updates, for as long as the request may wait."""
        task = tasks.task_of(run)
        yield task
        if until_asked and task.status.state.is_interrupted:
            yield StatusUpdate(task.id, task.context_id, task.status, is_last=True)
            return
        translator = tasks.EventTranslator(run)
        with contextlib.closing(self._runs.event_rows(task.id, run["sequence"])) as rows:
            for row in rows:
                if row is None:
                    yield None
                    continue
                sequence, kind, data, moment = row
                if kind in FINAL:
                    yield from self._ending(task.id)
                elif kind in ("approval_requested", "approval_resolved"):
                    status = tasks.status_of(self._runs.read(task.id))
                    is_last = until_asked and status.state.is_interrupted
                    if not status.state.is_final:
                        yield StatusUpdate(task.id, task.context_id, status, is_last)
                    if is_last:
                        return
                elif update := translator.update_for(
                    Event(sequence, kind, _json.loads(data), moment)
                ):
                    yield update

    def _ending(self, run_id: str) -> Iterator[Update]:
        task = tasks.task_of(self._runs.read(run_id))
        for artifact in task.artifacts:
            yield ArtifactUpdate(task.id, task.context_id, artifact, is_last_chunk=True)
        yield StatusUpdate(task.id, task.context_id, task.status, is_last=True)


def no_push_notifications() -> RpcError:
    return RpcError(RpcCode.PUSH_NOTIFICATION_NOT_SUPPORTED, "There are no push notifications.")


def _option_meant(text: str, options: list[str]) -> str | None:
    """Return the option that a text is, whatever its case. Nothing looser is an approval."""
    if not options or text in options:
        return text or None
    alike = [option for option in options if option.casefold() == text.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def _count(params: dict[str, Any], name: str) -> int | None:
    count = optional(params, name, int)
    if count is not None and count < 0:
        raise BadValue.at((name,), "must be zero or more")
    return count


def _moment(params: dict[str, Any], name: str) -> float:
    text = optional(params, name, str)
    try:
        return datetime.fromisoformat(text).timestamp() if text else 0
    except (ValueError, OverflowError):
        raise BadValue.at((name,), "must be a time in ISO 8601") from None
