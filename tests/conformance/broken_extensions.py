"""Faults in declared errors, streams and batches, each with the requirement that it breaks."""

from tests.conformance.broken_runs import on_stream
from tests.conformance.tampering import Faulty, on_listing, on_reply, on_request, restatus
from tests.support import sha1


def without_codes(listing):
    texts = [text.replace('errors: [{"code"', 'errors: [{"name"') for (text,) in listing.values()]
    return {sha1(text): [text] for text in texts}


def without_keys(sent):
    return sent.but(batch=[{"body": call["body"]} for call in sent.data["batch"]])


def on_replies(change):
    return on_reply(
        lambda r: "replies" in r.body, lambda r: r.but(body={"replies": change(r.body["replies"])})
    )


EXTENSION_FAULTS: list[tuple[str, str, Faulty]] = [
    ("DECL-1", "declares no code", on_listing(without_codes)),
    (
        "DECL-2",
        "sends other details",
        on_reply(
            lambda r: r.error.get("code") == "stopped",
            lambda r: r.but(body={"error": {**r.error, "details": "two"}}),
        ),
    ),
    (
        "STREAM-1",
        "streams unasked",
        on_request(lambda s: s.method == "POST", lambda s: s.header("Accept", "text/event-stream")),
    ),
    ("STREAM-2", "drops an item", on_stream(rb'data: {"result":\[1\]}\n\n', b"")),
    ("STREAM-2", "just stops", on_stream(rb'data: {"end":true}\n\n', b"")),
    ("STREAM-3", "calls a failure the end", on_stream(rb'{"error".*', b'{"end":true}')),
    ("BATCH-1", "answers out of order", on_replies(lambda replies: replies[::-1])),
    (
        "BATCH-1",
        "leaves out failures",
        on_replies(lambda replies: [each for each in replies if "result" in each]),
    ),
    ("BATCH-2", "calls a malformed batch unprocessable", restatus(400, 422)),
    ("BATCH-3", "ignores keys", on_request(lambda s: "batch" in s.data, without_keys)),
]
