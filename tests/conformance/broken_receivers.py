"""Faults of a receiver, each with the requirement that it breaks."""

import base64
import contextlib
import dataclasses
import json
import secrets
import time
import urllib.request

from tests.conformance.broken_extensions import EXTENSION_FAULTS
from tests.conformance.broken_runs import RUN_FAULTS
from tests.conformance.tampering import (
    OTHER_TOKEN,
    TOKEN,
    UNSUPPORTED,
    Faulty,
    Message,
    also_listing,
    answer,
    instead,
    omit,
    on_error,
    on_listing,
    on_reply,
    on_request,
    refusal,
    restatus,
    success,
)
from tests.support import sha1

HEAD = 'name: "extra"\ndescription: "More."\nmultiround: false\n'


def task_head(input_schema):
    schema = json.dumps(input_schema)
    return f'{HEAD}task:\n  id: "extra"\n  input_schema: {schema}\n  output_schema: {{}}\n'


def in_base64(text):
    return base64.b64encode(bytes.fromhex(sha1(text))).decode()


def sources_of(sent):
    sources = sent.data.get("protocolSources")
    return [s for s in sources if isinstance(s, str)] if isinstance(sources, list) else []


def fetches_urls(sent, ask):
    for source in sources_of(sent):
        if source.startswith("http://127.0.0.1:"):
            with contextlib.suppress(OSError):
                urllib.request.urlopen(source, timeout=5).close()
    return ask(sent)


def trusts_sources(when):
    def fault(sent, ask):
        reply = ask(sent)
        named = sent.data.get("protocolHash")
        texts = [text for text in sources_of(sent) if text.startswith("---")]
        refused = reply.data.get("error") == UNSUPPORTED["error"]
        taken = refused and any(when(text, named) for text in texts)
        return success("OK") if taken else reply

    return fault


def replaces_documents():
    replaced = {}

    def fault(sent, ask):
        if sources_of(sent) and (reply := ask(sent)).data.get("status") == "success":
            replaced[sent.data["protocolHash"]] = sources_of(sent)
            return reply
        return on_listing(lambda listing: {**listing, **replaced})(sent, ask)

    return fault


def short_ids():
    real = {}

    def fault(sent, ask):
        short = sent.path.removeprefix("/conversations/")
        if short in real:
            sent = dataclasses.replace(sent, path=f"/conversations/{real[short]}")
        reply = ask(sent)
        if "conversationId" not in reply.data:
            return reply
        real[short := str(len(real))] = reply.data["conversationId"]
        return reply.but(conversationId=short)

    return fault


def dies_of_depth():
    dead = []

    def fault(sent, ask):
        reply = refusal(500, "internal") if dead else ask(sent)
        dead.extend([True] * (b"[[[[" in sent.content))
        return reply

    return fault


def leaks_the_exception(sent, ask):
    reply = ask(sent)
    if "secret" not in sent.body or not reply.error:
        return reply
    return reply.but(body={"error": {**reply.error, "details": [sent.body["secret"]]}})


def converts(kind, convert):
    return on_request(
        lambda sent: type(sent.body.get("a")) is kind and "b" in sent.body,
        lambda sent: sent.but(body={**sent.body, "a": convert(sent.body["a"])}),
    )


def as_first_caller(when):
    return on_request(when, lambda sent: sent.header("Authorization", f"Bearer {TOKEN}"))


def has_conversation(reply):
    return "conversationId" in reply.data


def is_unsupported(reply):
    return reply.data == UNSUPPORTED


def hash_of(sent):
    return str(sent.data.get("protocolHash"))


INVALID = success({"error": {"code": "invalid_input", "message": "No."}})
MALFORMED = refusal(400, "invalid_request")

#: The id that must catch it, what is wrong, and the fault.
FAULTS: list[tuple[str, str, Faulty]] = [
    ("EX-3", "calls a failure an error", on_reply(is_unsupported, lambda r: r.but(status="error"))),
    ("EX-4", "gives a number as body", on_reply(has_conversation, lambda r: r.but(body=1))),
    ("EX-5", "gives a failure a body", on_reply(is_unsupported, lambda r: r.but(body=""))),
    ("EX-6", "answers 422", restatus(400, 422)),
    (
        "EX-6",
        "reads text as a boolean",
        on_request(lambda s: s.data.get("multiround") == "true", lambda s: s.but(multiround=True)),
    ),
    ("EX-7", "refuses unknown fields", instead(lambda s: "unknown" in s.data, MALFORMED)),
    ("EX-8", "words it otherwise", on_reply(is_unsupported, lambda r: r.but(error="Unknown hash"))),
    ("EX-8", "calls a bad hash malformed", instead(lambda s: " " in hash_of(s), MALFORMED)),
    (
        "EX-9",
        "needs sources",
        instead(lambda s: s.path == "/" and "protocolSources" not in s.data, MALFORMED),
    ),
    ("EX-10", "refuses null", instead(lambda s: s.data.get("multiround", 0) is None, MALFORMED)),
    (
        "EX-11",
        "answers on any path",
        instead(lambda s: s.path.startswith("/conformance"), answer(UNSUPPORTED)),
    ),
    (
        "EX-13",
        "labels JSON as HTML",
        on_reply(is_unsupported, lambda r: r.header("Content-Type", "text/html")),
    ),
    (
        "EX-14",
        "takes any content type",
        on_request(lambda s: True, lambda s: s.header("Content-Type", "application/json")),
    ),
    (
        "EX-14",
        "needs no content type",
        on_request(
            lambda s: not s.headers.get("Content-Type"),
            lambda s: s.header("Content-Type", "application/json"),
        ),
    ),
    (
        "EX-15",
        "makes bad arguments a failure",
        on_reply(lambda r: r.error.get("code") == "invalid_input", lambda r: refusal(200, "bad")),
    ),
    (
        "DOC-1",
        "hashes CRLF as LF",
        also_listing(HEAD.replace("\n", "\r\n"), key=lambda text: sha1(text.replace("\r", ""))),
    ),
    ("DOC-2", "lists base64", also_listing(HEAD, key=in_base64)),
    (
        "DOC-3",
        "minds the case",
        instead(lambda s: hash_of(s).isupper(), answer(UNSUPPORTED)),
    ),
    ("DOC-4", "quotes multiround", also_listing(HEAD.replace("false", '"false"'))),
    ("DOC-4", "has no description", also_listing('name: "extra"\nmultiround: false\n')),
    ("DOC-6", "opens with no comment", also_listing(HEAD, opening="---\n")),
    ("DOC-6", "has hyphens in a value", also_listing(HEAD.replace("More.", "a --- b"))),
    ("DOC-7", "writes bare YAML", also_listing(HEAD.replace('"', ""))),
    ("DOC-7", "escapes an emoji", also_listing(HEAD.replace('"More."', json.dumps("🙂")))),
    ("DOC-8", "trusts a source", trusts_sources(lambda text, named: sha1(text) != named)),
    ("DOC-9", "fetches a URL", fetches_urls),
    ("DOC-10", "keeps the sender's text", replaces_documents()),
    (
        "CONV-1",
        "gives no expiry",
        on_reply(has_conversation, lambda r: r.without("conversationExpires")),
    ),
    (
        "CONV-1",
        "counts milliseconds",
        on_reply(has_conversation, lambda r: r.but(conversationExpires=time.time() * 1000)),
    ),
    ("CONV-2", "numbers conversations", short_ids()),
    (
        "CONV-3",
        "forgets the state",
        on_reply(lambda r: r.data.get("body") == "3", lambda r: r.but(body="1")),
    ),
    (
        "CONV-5",
        "ignores another hash",
        on_request(lambda s: s.is_follow_up, lambda s: s.without("protocolHash")),
    ),
    (
        "CONV-6",
        "refuses any hash",
        instead(lambda s: s.is_follow_up and "protocolHash" in s.data, MALFORMED),
    ),
    (
        "CONV-6",
        "compares spellings",
        instead(lambda s: s.is_follow_up and hash_of(s).endswith("="), MALFORMED),
    ),
    (
        "CONV-7",
        "gives an unknown id a failure",
        on_reply(lambda r: "no such" in str(r.data.get("error")), lambda r: refusal(200, "gone")),
    ),
    (
        "CONV-8",
        "answers after the expiry",
        on_reply(has_conversation, lambda r: r.but(conversationExpires=time.time())),
    ),
    (
        "CONV-9",
        "only says that it ended",
        instead(lambda s: s.method == "DELETE", answer({"status": "success"})),
    ),
    ("DISC-1", "lists no source", also_listing(HEAD, sources=lambda text: [])),
    ("DISC-1", "lists bare text", also_listing(HEAD, sources=lambda text: text)),
    ("DISC-2", "lists what it lacks", also_listing(task_head({"required": ["a"]}))),
    ("DISC-3", "lists a URL first", also_listing(HEAD, sources=lambda t: ["https://a.invalid", t])),
    ("TASK-1", "publishes no schema", also_listing(task_head({"type": "whole number"}))),
    (
        "TASK-1",
        "refers outside",
        also_listing(task_head({"items": {"$ref": "https://a.invalid/schema"}})),
    ),
    ("TASK-1", "refers to nothing", also_listing(task_head({"$ref": "#/$defs/Lost"}))),
    (
        "TASK-3",
        "drops a null result",
        on_reply(lambda r: r.body == {"result": None}, lambda r: r.but(body={})),
    ),
    (
        "TASK-3",
        "gives false as 0",
        on_reply(lambda r: r.body.get("result") is False, lambda r: r.but(body={"result": 0})),
    ),
    (
        "TASK-4",
        "gives no message",
        on_error("invalid_input", lambda e: {"error": omit(e, "message")}),
    ),
    ("TASK-5", "converts text", converts(str, int)),
    ("TASK-5", "converts booleans", converts(bool, int)),
    ("TASK-6", "refuses 2.0", instead(lambda s: type(s.body.get("a")) is float, INVALID)),
    (
        "TASK-7",
        "answers text with an object",
        on_reply(
            lambda r: str(r.data.get("body")).startswith('{"'),
            lambda r: r.but(body=json.loads(r.data["body"])),
        ),
    ),
    (
        "TASK-8",
        "drops the code",
        on_error("no_funds", lambda e: {"error": {**e, "code": "task_failed"}}),
    ),
    ("TASK-9", "leaks the exception", leaks_the_exception),
    ("TASK-10", "sends a bad result", on_error("invalid_output", lambda e: {"result": "oops"})),
    ("TASK-11", "omits ran", on_error("no_funds", lambda e: {"error": omit(e, "ran")})),
    (
        "TASK-12",
        "stamps its documents",
        lambda sent, ask: also_listing(task_head({"title": secrets.token_hex()}))(sent, ask),
    ),
    ("TASK-16", "takes on a task", trusts_sources(lambda text, named: sha1(text) == named)),
    (
        "NEG-1",
        "negotiates with no conversation",
        instead(lambda s: hash_of(s) == "negotiation", success("Hello")),
    ),
    (
        "NEG-1",
        "negotiates with no expiry",
        instead(
            lambda s: hash_of(s) == "negotiation", success("Hello").but(conversationId="a" * 16)
        ),
    ),
    ("AUTH-2", "lets anyone discover", as_first_caller(lambda s: s.path == "/wellknown")),
    (
        "AUTH-2",
        "takes any token",
        as_first_caller(lambda s: OTHER_TOKEN not in s.headers.get("Authorization", OTHER_TOKEN)),
    ),
    (
        "AUTH-3",
        "names no scheme",
        on_reply(lambda r: r.status == 401, lambda r: r.header("www-authenticate", None)),
    ),
    (
        "AUTH-5",
        "shares conversations",
        as_first_caller(lambda s: OTHER_TOKEN in s.headers.get("Authorization", "")),
    ),
    (
        "ERR-1",
        "answers 404 in HTML",
        on_reply(lambda r: r.status == 404, lambda r: Message({}, 404, raw=b"<p>")),
    ),
    ("ERR-2", "gives no code", on_reply(is_unsupported, lambda r: r.without("code"))),
    (
        "ERR-3",
        "turns a task's code into a 503",
        on_reply(
            lambda r: r.error.get("code") == "overloaded", lambda r: refusal(503, "overloaded")
        ),
    ),
    (
        "ERR-4",
        "overflows its stack",
        instead(lambda s: b"[[[[" in s.content, refusal(500, "internal")),
    ),
    ("ERR-4", "stops serving", dies_of_depth()),
    *RUN_FAULTS,
    *EXTENSION_FAULTS,
]
