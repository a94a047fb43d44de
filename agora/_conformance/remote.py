"""A receiver under test: sends it a step's request, exactly as the step says."""

import http.client
import ipaddress
import json
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from agora._conformance.documents import describe_listing
from agora._conformance.messages import (
    CannotRun,
    Seen,
    events_in,
    message,
    misnumbered,
    streamed,
    transcribe,
)
from agora._conformance.patterns import Missing, fill
from agora._conformance.raw_client import RawClient
from agora._conformance.scripted import Scripted
from agora._conformance.suite import Send, Step
from agora._limits import MIB
from agora._retries import pause_before_retry
from agora._targets.http.transport import asks_for_slash
from agora._targets.urls import base_url

MAX_REPLY_BYTES = 32 * MIB
MAX_SILENCES = 3
_BROKEN = (OSError, http.client.HTTPException, ValueError)
_KNOCK = Send(value={"protocolHash": "0" * 40, "protocolSources": [], "body": "x"})
_DISCOVER = Send(method="GET", path="/wellknown")


class Remote:
    """`elsewhere` is another origin, where a receiver on this machine can be seen to fetch."""

    def __init__(
        self,
        url: str,
        tokens: Mapping[str, str],
        timeout: float,
        ca_file: str | None,
        elsewhere: Scripted,
    ) -> None:
        self.url = base_url(url)
        self._slash = url.strip().endswith("/")
        self._client = RawClient(self.url, ca_file)
        self._tokens = {**tokens, "wrong": "not-the-token"}
        self._timeout = timeout
        self._elsewhere = elsewhere
        self._silences = 0

    @property
    def variables(self) -> dict[str, Any]:
        parts = urlsplit(self.url)
        return {
            "scheme": parts.scheme,
            "local": _is_local(parts.hostname or ""),
            "elsewhere": self._elsewhere.url,
            "tokens": list(self._tokens),
        }

    def knock(self) -> None:
        """Raise `CannotRun` if the receiver is down, is elsewhere, or will not let us in."""
        for token in [name for name in ("own", "other") if name in self._tokens] or ["own"]:
            reply = self._try(_KNOCK, token)
            if not self._slash and asks_for_slash(
                self.url, reply["status"], reply.get("headers", {})
            ):
                self._slash = True
                reply = self._try(_KNOCK, token)
            option = "--token" if token == "own" else "--other-token"
            if reply["status"] is None:
                raise CannotRun(
                    f"{self.url} gives no answer ({reply['trouble']}).{reply['advice']}"
                )
            if reply["status"] in (401, 403):
                raise CannotRun(
                    f"{self.url} answers HTTP {reply['status']}; check {option}. "
                    f"It said: {reply['text']}"
                )
            self._require_receiver(reply, token)

    def _try(self, send: Send, token: str) -> dict[str, Any]:
        return self.perform(Step(send=send.model_copy(update={"token": token})), {}).subject

    def _require_receiver(self, reply: dict[str, Any], token: str) -> None:
        """Raise `CannotRun` unless the peer shows some sign of the protocol."""
        status = reply["status"]
        if not (300 <= status < 400 or status in (404, 405, 501)):
            return
        if "Unsupported protocol" in reply["text"]:
            return
        listing = self._try(_DISCOVER, token)
        if listing["status"] == 200 and isinstance(listing.get("json"), dict):
            return
        where = reply["headers"].get("location")
        raise CannotRun(
            f"{self.url} answers a POST with HTTP {status}{f', to {where},' if where else ''} and "
            "has no /wellknown. Give the receiver's base URL, with any prefix that it is under."
        )

    def perform(self, step: Step, variables: Mapping[str, Any]) -> Seen:
        assert step.send is not None
        if self._silences >= MAX_SILENCES:
            raise CannotRun(f"{self.url} has stopped answering.")
        attempt = 0
        deadline = time.monotonic() + self._timeout
        while _is_busy((seen := self._send(step.send, variables)).subject) and step.send.retry:
            attempt += 1
            if not pause_before_retry(attempt, seen.subject["headers"], deadline):
                raise CannotRun(f"{self.url} is too busy (HTTP {seen.subject['status']}).")
        self._silences = self._silences + 1 if seen.subject["status"] is None else 0
        return seen

    def _send(self, send: Send, variables: Mapping[str, Any]) -> Seen:
        path = fill(send.path, variables, lambda text: quote(text, safe="", errors="replace"))
        slash = self._slash if send.trailing_slash is None else send.trailing_slash
        target = self._client.prefix + (path or "/" * slash) or "/"
        body = _body(send, variables)
        events = fill(send.events, variables)
        if not isinstance(events, int | None):
            raise Missing("a number of events is missing")
        headers = self._headers(send, variables, body)
        framing = {"User-Agent": "agora-check", **self._client.headers}
        if body or send.method == "POST":
            framing["Content-Length"] = str(len(body))
        lines = "".join(f"{name}: {value}\r\n" for name, value in {**framing, **headers}.items())
        request = f"{send.method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1") + body
        transcript = transcribe(">", f"{send.method} {target}", headers.items(), body)
        subject: dict[str, Any] = {"request": {"method": send.method, "path": path}}
        fetched = len(self._elsewhere.requests)
        try:
            status, fields, content = self._exchange(request, events)
        except _BROKEN as error:
            trouble = str(error) or type(error).__name__
            subject.update(status=None, trouble=trouble, advice=self._client.advice(error))
            return Seen(subject, [*transcript, f"< (no reply: {trouble})"])
        subject.update(message(fields, content), status=status)
        subject["elsewhere"] = [sent["route"] for sent in self._elsewhere.requests[fetched:]]
        if _is_stream(subject["headers"].get("content-type", "")):
            subject["events"] = events_in(subject["text"])[:events]
            subject["streamed"] = streamed(subject["events"])
            subject["misnumbered"] = misnumbered(subject["events"])
        if path == "/wellknown" and status == 200 and isinstance(subject.get("json"), dict):
            subject.update(describe_listing(subject["json"]))
        return Seen(subject, transcript + transcribe("<", str(status), fields, content))

    def _headers(self, send: Send, variables: Mapping[str, Any], body: bytes) -> dict[str, str]:
        token = self._tokens.get(send.token)
        chosen = {
            "Authorization": token and f"Bearer {token}",
            "Content-Type": "application/json" if body or send.method == "POST" else None,
            **{name.title(): value for name, value in fill(send.headers, variables).items()},
        }
        headers = {name: str(value) for name, value in chosen.items() if value is not None}
        for name, value in headers.items():
            if not (value.isascii() and value.isprintable()):
                raise Missing(f"a value that can stand in {name} is missing")
        return headers

    def _exchange(
        self, request: bytes, events: int | None
    ) -> tuple[int, list[tuple[str, str]], bytes]:
        with self._client.exchange(request, self._timeout) as reply:
            return reply.status, reply.getheaders(), _content(reply, events)


def _content(reply: http.client.HTTPResponse, events: int | None) -> bytes:
    content = bytearray()
    counting = events is not None and _is_stream(reply.getheader("content-type", ""))
    while piece := reply.read1(MIB):
        content += piece
        if len(content) > MAX_REPLY_BYTES:
            raise ValueError(f"it is over {MAX_REPLY_BYTES:,} bytes")
        if counting and len(events_in(content.decode(errors="replace"))) >= (events or 0):
            return bytes(content)
    if reply.length:
        raise ValueError("it was cut short")
    return bytes(content)


def _body(send: Send, variables: Mapping[str, Any]) -> bytes:
    if send.raw is not None:
        return _bytes(fill(send.raw, variables))
    if "value" not in send.model_fields_set:
        return b""
    text = json.dumps(fill(send.value, variables), ensure_ascii=False)
    return text.encode(errors="backslashreplace")  # which spells a lone surrogate as JSON does


def _bytes(part: str | list[Any] | dict[str, Any]) -> bytes:
    if isinstance(part, list):
        return b"".join(map(_bytes, part))
    if isinstance(part, str):
        return part.encode(errors="backslashreplace")
    if "hex" in part:
        return bytes.fromhex(part["hex"])
    return _bytes(part["repeat"]) * int(part["times"])


def _is_stream(content_type: str) -> bool:
    return content_type.lower().startswith("text/event-stream")


def _is_busy(reply: dict[str, Any]) -> bool:
    code = reply["json"].get("code") if isinstance(reply.get("json"), dict) else None
    refused = reply["status"] == 503 and code in ("overloaded", "unavailable")
    return bool(refused or reply["status"] == 429)


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
