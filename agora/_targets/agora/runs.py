"""A receiver's runs, over the wire."""

import contextlib
import math
from collections.abc import Generator
from typing import Any
from urllib.parse import urlencode

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError, printable
from agora._runs.client.messages import ENDING_SECONDS
from agora._runs.state.record import RunSnapshot, new_id
from agora._runs.values import AgentId, Event, TopicId
from agora._schema.codecs import unset
from agora._targets.agora.client import AgoraClient
from agora._targets.context import CallContext
from agora._targets.interface import no_runs
from agora._wire import runs as wire
from agora._wire.event_stream import read_events
from agora._wire.runs import Control, RunOptions
from agora._wire.task_spec import TaskSpec

_REPLY_SECONDS = 30


class RemoteRuns:
    """The `RunClient` of an Agora receiver. Each request has a deadline of its own."""

    def __init__(self, client: AgoraClient, context: CallContext, timeout: float) -> None:
        self._client = client
        self._context = context
        self._label = client.label
        self._timeout = timeout
        self.retry_seconds = timeout if context.retry_seconds is None else context.retry_seconds

    def start(
        self, task: TaskSpec, arguments: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        task.check_callable()
        reply = self._post("/runs", {"protocolHash": task.spelling}, arguments, run_options, wait)
        return wire.check_reply(wire.RunReply, reply, self._label)

    def send(
        self, to: AgentId, kind: str, body: bytes, run_options: RunOptions, wait: float
    ) -> RunSnapshot:
        reply = self._post(
            "/messages", {"recipient": vars(to), "type": kind}, body, run_options, wait
        )
        return wire.check_reply(wire.RunReply, reply, self._label)

    def publish(self, to: TopicId, kind: str, body: bytes, run_options: RunOptions) -> list[Any]:
        reply = self._post("/topics", {"topic": vars(to), "type": kind}, body, run_options, 0)
        return list(wire.check_reply(wire.ReceiptsReply, reply, self._label)["receipts"])

    def latest(self, *, status: str | None, limit: int) -> list[RunSnapshot]:
        query = {"status": status, "limit": limit} if status else {"limit": limit}
        try:
            body = self._get(f"/runs?{urlencode(query)}")
        except NotExecutedError as refusal:
            raise self._explained(refusal) from None
        return list(wire.check_reply(wire.ListReply, body, self._label)["runs"])

    def questions(self, limit: int) -> list[dict[str, Any]]:
        try:
            body = self._get(f"/questions?limit={limit}")
        except NotExecutedError as refusal:
            if refusal.status not in (404, 405):
                raise
            raise NotExecutedError(
                f"{self._label} does not list questions.", code=ErrorCode.UNSUPPORTED_PROTOCOL
            ) from None
        return list(wire.check_reply(wire.QuestionsReply, body, self._label)["questions"])

    def find(self, run_id: str) -> RunSnapshot:
        if not (isinstance(run_id, str) and wire.is_run_id(run_id)):
            raise AgoraError(f"{printable(run_id, 80)!r} is no run's id.", code=ErrorCode.NOT_FOUND)
        try:
            return self.read(run_id)
        except NotExecutedError as refusal:
            if refusal.status == 404:
                # This raises a better error if the receiver has no runs at all.
                self.latest(status=None, limit=1)
            raise

    def read(self, run_id: str, wait: float = 0, timeout: float = math.inf) -> RunSnapshot:
        body = self._get(f"/runs/{run_id}?wait={wait:.3f}", wait, timeout)
        return wire.check_reply(wire.RunReply, body, self._label)

    def events(self, run_id: str, after: int) -> Generator[Event | None, None, bool]:
        headers = {"Accept": "text/event-stream", "Last-Event-ID": str(after)}
        context = self._context.renewed(_REPLY_SECONDS)
        reply = self._client.get(context, f"/runs/{run_id}/events", **headers)
        if reply.status == 204:
            return True
        try:
            if reply.stream is None:
                raise ValueError("it is not an event stream")
            with contextlib.closing(reply.stream):
                for text in read_events(reply.stream, context.limits.max_reply_bytes):
                    yield None if text is None else self._event(_json.loads(text))
        except (ValueError, _json.BadValue) as error:
            raise AgoraError(
                f"The events from {self._label} cannot be read: {error}.",
                code=ErrorCode.INVALID_REPLY,
            ) from None
        return False

    def control(self, run_id: str, control: Control) -> None:
        context = self._context.renewed(self._timeout)
        message = wire.write_control(control)
        self._client.post(context, message, f"/runs/{run_id}/controls", repeatable=True)

    def _event(self, data: Any) -> Event:
        fields = wire.check_reply(wire.EventReply, data, self._label)
        return Event(fields["sequence"], fields["kind"], fields["data"], fields["time"])

    def _get(self, path: str, wait: float = 0, timeout: float = math.inf) -> Any:
        seconds = min(wait + min(self._timeout, _REPLY_SECONDS), timeout)
        reply = self._client.get(self._context.renewed(seconds), path)
        return self._client.read_reply(reply).body

    def _post(
        self, path: str, fields: dict[str, Any], body: bytes, run_options: RunOptions, wait: float
    ) -> Any:
        """Send a request that starts runs, and return the body of its reply."""
        head = _json.dumps({**fields, **run_options.fields(), **unset.beside(body), "wait": wait})
        message = b'%b,"body":%b}' % (head[:-1], body)
        # With a key of our own, a lost reply can be asked for again.
        key = run_options.key or new_id()
        seconds = self._timeout
        if wait:  # the caller is waiting for the result, and no longer than the run may take
            seconds = min(max(seconds, wait), run_options.timeout or math.inf) + ENDING_SECONDS
        try:
            return self._client.post(self._context.renewed(seconds), message, path, key=key).body
        except NotExecutedError as refusal:
            raise self._explained(refusal) from None

    def _explained(self, refusal: NotExecutedError) -> AgoraError:
        return no_runs(self._label) if refusal.status in (404, 405) else refusal
