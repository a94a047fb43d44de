"""Steers half of the requests to real tasks and conversations, which chance never finds."""

import itertools
import os

import requests
import schemathesis

URL = os.environ["FUZZED_URL"]
LISTING = requests.get(f"{URL}/wellknown", timeout=5).json()
COUNTER = next(digest for digest, (text,) in LISTING.items() if "conformance.counter" in text)

steered = itertools.cycle([True, False])
hashes = itertools.cycle([*LISTING, "negotiation"])


@schemathesis.hook
def before_call(context, case, kwargs):
    if not next(steered):
        return
    body = case.body if isinstance(case.body, dict) else {}
    if case.path == "/" and isinstance(body.get("protocolHash"), str):
        body["protocolHash"] = next(hashes)
    elif (case.path_parameters or {}).get("id"):
        opening = {"protocolHash": COUNTER, "multiround": True, "body": ""}
        case.path_parameters["id"] = requests.post(URL, json=opening, timeout=5).json()[
            "conversationId"
        ]
