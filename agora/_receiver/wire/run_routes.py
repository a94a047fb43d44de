"""The routes of the runs extension. Each reads its request and calls the caller's run client."""

import contextlib
from collections.abc import Generator
from typing import Any, TypeVar, get_args
from urllib.parse import parse_qsl

from agora import _json
from agora._errors import AgoraError
from agora._receiver.interface import Requester
from agora._receiver.registry import TaskRegistry
from agora._receiver.runs.client import ServedRunClient
from agora._receiver.service import LocalTaskService
from agora._receiver.wire.typed_calls import check_sender
from agora._runs.state.record import RunSnapshot
from agora._runs.state.states import Status
from agora._runs.values import AgentId, TopicId
from agora._schema.codecs import unset
from agora._wire import envelope
from agora._wire import runs as wire
from agora._wire.event_stream import HEADERS, HEARTBEAT, write_event
from agora._wire.exchange import HttpReply, HttpRequest
from agora._wire.hashes import canonical

Address = TypeVar("Address", AgentId, TopicId)

ROUTES = {
    "/runs": ["GET", "POST"],
    "/runs/<run>": ["GET"],
    "/runs/<run>/events": ["GET"],
    "/runs/<run>/controls": ["POST"],
    "/messages": ["POST"],
    "/topics": ["POST"],
}
#: This route is apart from the others, since an app's own route of that name comes first.
QUESTIONS = "/questions"
PREFIXES = ("/runs", "/messages", "/topics", QUESTIONS)


def respond(
    request: HttpRequest, caller: Requester, service: LocalTaskService, registry: TaskRegistry
) -> HttpReply:
    """Answer a request for one of `ROUTES`."""

    def runs() -> ServedRunClient:
        # This starts the runtime, so a request is read first.
        return service.runs(caller, request.streams)

    path, _, query_text = request.path.partition("?")
    query = dict(parse_qsl(query_text))
    match path.split("/")[1:]:
        case ["runs"] if request.method == "POST":
            body, fields, run_options = wire.read_start(
                wire.StartRequest, request.body, request.headers
            )
            task = registry.require(canonical(fields["protocolHash"])).spec
            check_sender(task, request.headers)
            arguments = body.encode() if isinstance(body, str) else _json.dumps(body)
            return _success(runs().start(task, arguments, run_options, fields.get("wait") or 0))
        case ["runs"]:
            return _success({"runs": _list(runs(), query)})
        case ["runs", run_id]:
            wait = wire.read_number("wait", query.get("wait"))
            return _success(runs().read(run_id, wait or 0))
        case ["runs", run_id, "events"]:
            return _events(
                runs(), run_id, request.headers.get("Last-Event-ID") or query.get("after")
            )
        case ["runs", run_id, "controls"]:
            control = wire.read_control(request.body)
            return _success(runs().apply(run_id, control))
        case ["questions"]:
            return _success({"questions": runs().questions(_read_limit(query))})
        case ["messages"]:
            message, fields, run_options = _read_message(wire.MessageRequest, request)
            recipient = _read_address(AgentId, fields["recipient"])
            wait = fields.get("wait") or 0
            return _success(runs().send(recipient, fields["type"], message, run_options, wait))
        case _:
            message, fields, run_options = _read_message(wire.TopicRequest, request)
            topic = _read_address(TopicId, fields["topic"])
            return _success(
                {"receipts": runs().publish(topic, fields["type"], message, run_options)}
            )


def _list(runs: ServedRunClient, query: dict[str, str]) -> list[RunSnapshot]:
    status = query.get("status")
    if status not in (None, *get_args(Status)):
        raise envelope.malformed(f"status must be one of {', '.join(get_args(Status))}.")
    return runs.latest(status=status, limit=_read_limit(query), before=query.get("before"))


def _read_limit(query: dict[str, str]) -> int:
    return int(wire.read_number("limit", query.get("limit", "100")) or 0)


def _events(runs: ServedRunClient, run_id: str, last_seen: str | None) -> HttpReply:
    last = runs.last_event(run_id)
    after = int(wire.read_number("Last-Event-ID", last_seen) or 0)
    if last is not None and after >= last:
        return HttpReply(204, b"")  # which tells a browser, too, not to reconnect

    def stream() -> Generator[bytes, None, None]:
        with contextlib.closing(runs.event_rows(run_id, after)) as rows:
            for row in rows:
                yield HEARTBEAT if row is None else write_event(*row)

    return HttpReply(200, b"", HEADERS, stream())


def _read_message(
    form: type, request: HttpRequest
) -> tuple[bytes, dict[str, Any], wire.RunOptions]:
    """Return a message as JSON text that keeps its unset fields, its other fields and options."""
    body, fields, run_options = wire.read_start(form, request.body, request.headers)
    return unset.marked_text(_json.dumps(body), unset.outline_of(body)), fields, run_options


def _read_address(kind: type[Address], fields: dict[str, str]) -> Address:
    try:
        return kind(**fields)
    except AgoraError as error:
        raise envelope.malformed(error.message) from None


def _success(body: Any) -> HttpReply:
    return envelope.success(_json.dumps(body))
