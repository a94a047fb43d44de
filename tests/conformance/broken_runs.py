"""Faults of a receiver's runs, each with the requirement that it breaks."""

import dataclasses
import re
import secrets

from tests.conformance.tampering import (
    OTHER_TOKEN,
    TOKEN,
    Faulty,
    instead,
    omit,
    on_listing,
    on_reply,
    on_request,
    refusal,
    restatus,
    success,
)
from tests.support import sha1

QUEUED = success({"id": "r1", "status": "queued", "sequence": 1})


def on_run(when, change):
    return on_reply(
        lambda r: "sequence" in r.body and when(r.body), lambda r: r.but(body=change(r.body))
    )


def on_stream(pattern, replacement):
    return on_reply(
        lambda r: "text/event-stream" in r.headers.values(),
        lambda r: dataclasses.replace(r, raw=re.sub(pattern, replacement, r.raw)),
    )


def as_caller(token):
    return lambda sent: sent.header("Authorization", f"Bearer {token}")


def on_control(kind, change):
    return on_request(lambda s: s.data.get("kind") == kind, change)


def ignores_query(name):
    return on_request(lambda s: f"{name}=" in s.query, lambda s: dataclasses.replace(s, query=""))


def ignores_header(name, path=""):
    return on_request(lambda s: path in ("", s.path), lambda s: s.header(name, None))


def code_of(run):
    return run.get("error", {}).get("code")


def undeclared(listing):
    texts = [re.sub(r"extensions:.*\n", "", text) for (text,) in listing.values()]
    return {sha1(text): [text] for text in texts}


def one_key_for_all(sent):
    return sent.but(recipient={**sent.data["recipient"], "key": sent.data["recipient"]["key"][:24]})


RUN_FAULTS: list[tuple[str, str, Faulty]] = [
    ("RUN-1", "declares nothing", on_listing(undeclared)),
    (
        "RUN-2",
        "declares runs and has none",
        instead(lambda s: s.path.startswith("/runs"), refusal(404, "not_found")),
    ),
    ("RUN-2", "gives no sequence", on_run(lambda run: True, lambda run: omit(run, "sequence"))),
    ("RUN-3", "queues bad arguments", on_reply(lambda r: r.status == 400, lambda r: QUEUED)),
    (
        "RUN-4",
        "changes a run that has ended",
        on_run(lambda run: run["ended"], lambda run: {**run, "task": secrets.token_hex()}),
    ),
    (
        "RUN-5",
        "drops the code",
        on_run(code_of, lambda run: {**run, "error": {**run["error"], "code": "task_failed"}}),
    ),
    (
        "RUN-6",
        "lists the oldest first",
        on_reply(lambda r: "runs" in r.body, lambda r: r.but(body={"runs": r.body["runs"][::-1]})),
    ),
    *(("RUN-6", f"ignores {name}", ignores_query(name)) for name in ("status", "limit", "before")),
    (
        "RUN-7",
        "shares runs",
        on_request(
            lambda s: OTHER_TOKEN in s.headers.get("Authorization", ""),
            lambda s: s.header("Authorization", f"Bearer {TOKEN}"),
        ),
    ),
    (
        "RUN-8",
        "calls a timeout a failure",
        on_run(lambda run: run["status"] == "timed_out", lambda run: {**run, "status": "failed"}),
    ),
    ("RUN-9", "skips an event", on_stream(rb"id: 2\n.*\n\n", b"")),
    ("RUN-9", "gives an id that is not the sequence", on_stream(rb"id: 2\n", b"id: two\n")),
    ("RUN-10", "completes twice", on_stream(rb'"kind":"started"', b'"kind":"completed"')),
    ("RUN-11", "replays from the start", ignores_header("Last-Event-Id")),
    (
        "ASK-1",
        "lists one caller's questions to all",
        on_request(lambda s: s.path == "/questions", as_caller(OTHER_TOKEN)),
    ),
    ("ASK-2", "lets the owner approve", on_control("answer", as_caller(OTHER_TOKEN))),
    (
        "ASK-3",
        "tells an approver about the run",
        on_reply(lambda r: list(r.body) == ["id"], lambda r: r.but(body={**r.body, "task": "t"})),
    ),
    ("ASK-4", "does not say who answered", on_stream(rb'"by"', b'"from"')),
    ("ASK-5", "passes a default off as an answer", on_stream(rb',"timedOut":true', b"")),
    ("RUN-14", "announces no question", on_stream(rb"approval_requested", b"asked")),
    (
        "RUN-15",
        "takes any option",
        on_request(lambda s: s.data.get("option") == "perhaps", lambda s: s.but(option="yes")),
    ),
    ("RUN-16", "loses the text", on_control("steer", lambda s: s.but(text=""))),
    ("RUN-17", "steers twice", on_control("steer", lambda s: s.but(id=secrets.token_hex()))),
    (
        "RUN-18",
        "calls a cancel a failure",
        on_run(lambda run: run["status"] == "cancelled", lambda run: {**run, "status": "failed"}),
    ),
    *(
        ("RUN-19", f"ignores the key at {path}", ignores_header("Idempotency-Key", path))
        for path in ("/", "/runs", "/messages", "/topics")
    ),
    ("RUN-20", "answers a clash with 400", restatus(409, 400)),
    ("RUN-22", "ignores the timeout", ignores_header("Agora-Timeout")),
    ("RUN-23", "shares state", on_request(lambda s: "recipient" in s.data, one_key_for_all)),
    (
        "RUN-24",
        "refuses the message",
        on_reply(lambda r: code_of(r.body) == "unhandled_message", lambda r: refusal(404, "gone")),
    ),
    (
        "RUN-25",
        "ignores ancestors",
        on_request(lambda s: "ancestors" in s.data, lambda s: s.but(ancestors=[], wait=0)),
    ),
    (
        "RUN-26",
        "gives no receipt",
        on_reply(lambda r: "receipts" in r.body, lambda r: r.but(body={"receipts": []})),
    ),
    (
        "AUTH-2",
        "lets anyone read events",
        on_request(
            lambda s: s.path.endswith("/events"),
            lambda s: s.header("Authorization", f"Bearer {TOKEN}"),
        ),
    ),
]
