"""Putting a fault between a sound receiver and the network.

A fault takes a request and a function that asks the sound receiver, and returns the reply.
"""

import contextlib
import dataclasses
import json
from collections.abc import Callable
from typing import Any

from werkzeug import Request, Response
from werkzeug.test import EnvironBuilder

import agora
from tests.support import sha1

TOKEN, OTHER_TOKEN = "first/secret+token", "second-secret-token"
CALLERS = {TOKEN: "first", OTHER_TOKEN: "second"}
UNSUPPORTED = {"status": "failure", "error": "Unsupported protocol", "code": "unsupported_protocol"}


@dataclasses.dataclass
class Message:
    """A request or a reply. `data` is its JSON object if it has one, and else is empty."""

    data: dict[str, Any]
    status: int = 200
    headers: dict[str, str] = dataclasses.field(default_factory=dict)
    method: str = ""
    path: str = ""
    raw: bytes | None = None
    query: str = ""

    def but(self, **fields):
        return dataclasses.replace(self, data={**self.data, **fields}, raw=None)

    def without(self, name):
        return dataclasses.replace(self, data=omit(self.data, name), raw=None)

    def header(self, name, value):
        headers = {**omit(self.headers, name), **({name: value} if value else {})}
        return dataclasses.replace(self, headers=headers)

    @property
    def content(self):
        return json.dumps(self.data).encode() if self.raw is None else self.raw

    @property
    def body(self):
        return self.data["body"] if isinstance(self.data.get("body"), dict) else {}

    @property
    def error(self):
        return self.body.get("error", {})

    @property
    def is_follow_up(self):
        return self.method == "POST" and self.path.startswith("/conversations/")


Faulty = Callable[[Message, Callable[[Message], Message]], Message]


def omit(mapping, name):
    return {key: value for key, value in mapping.items() if key != name}


def _object(raw):
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(raw), dict):
            return data
    return {}


def _events_until(reply, sequence):
    """A fault takes a whole reply, so close the stream of an unfinished run, as RUN-12 allows."""
    content = b""
    with contextlib.closing(reply):
        for chunk in reply.iter_encoded():
            content += chunk
            if chunk.startswith(b"id: %d\n" % sequence):
                break
    return content


def with_fault(receiver, fault):
    server = agora.ReceiverServer(receiver)
    sound = server.app.wsgi_app

    def ask(sent):
        built = EnvironBuilder(method=sent.method, headers=sent.headers, data=sent.content)
        environ = {**built.get_environ(), "PATH_INFO": sent.path, "QUERY_STRING": sent.query}
        reply = Response.from_app(sound, environ)
        if reply.mimetype == "text/event-stream" and sent.method == "GET":
            run = ask(dataclasses.replace(sent, path=sent.path.removesuffix("/events"))).body
            reply.data = _events_until(reply, run["sequence"])
        headers = omit(dict(reply.headers), "Content-Length")
        return Message(_object(reply.data), reply.status_code, headers, raw=reply.data)

    @Request.application
    def faulty(request):
        raw, headers = request.get_data(), omit(dict(request.headers), "Content-Length")
        sent = Message(_object(raw), 0, headers, request.method, request.environ["PATH_INFO"], raw)
        reply = fault(dataclasses.replace(sent, query=request.query_string.decode()), ask)
        return Response(reply.content, reply.status, reply.headers)

    server.app.wsgi_app = faulty
    return server


def on_request(when, change):
    return lambda sent, ask: ask(change(sent) if when(sent) else sent)


def on_reply(when, change):
    def fault(sent, ask):
        reply = ask(sent)
        return change(reply) if when(reply) else reply

    return fault


def instead(when, reply):
    return lambda sent, ask: reply if when(sent) else ask(sent)


def on_listing(change):
    def fault(sent, ask):
        reply = ask(sent)
        listed = sent.path == "/wellknown" and reply.status == 200
        return Message(change(reply.data), headers=reply.headers) if listed else reply

    return fault


def answer(data, status=200):
    return Message(data, status, {"Content-Type": "application/json"})


def refusal(status, code):
    return answer({"status": "failure", "error": "No.", "code": code}, status)


def success(body):
    return answer({"status": "success", "body": body})


def restatus(old, new):
    return on_reply(lambda r: r.status == old, lambda r: dataclasses.replace(r, status=new))


def on_error(code, change):
    return on_reply(lambda r: r.error.get("code") == code, lambda r: r.but(body=change(r.error)))


def also_listing(head, opening="--- # agora\n", key=sha1, sources=lambda text: [text]):
    text = f"{opening}{head}---\nProse.\n"
    return on_listing(lambda listing: {**listing, key(text): sources(text)})
