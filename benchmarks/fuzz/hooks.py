"""Steers half of the requests to real tasks, conversations and runs, which chance never finds."""

import itertools
import os
import re

import requests
import schemathesis

URL = os.environ["FUZZED_URL"]
LISTING = requests.get(f"{URL}/wellknown", timeout=5).json()
COUNTER = next(digest for digest, (text,) in LISTING.items() if "conformance.counter" in text)
ASK = next(digest for digest, (text,) in LISTING.items() if "conformance.ask" in text)
ECHO = next(digest for digest, (text,) in LISTING.items() if "conformance.echo" in text)

is_run_id = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch
steered = itertools.cycle([True, False])
hashes = itertools.cycle([*LISTING, "negotiation"])
fitting = itertools.cycle([True, True, False])
seconds = itertools.cycle([0.01, 0.1])


def start_asking(timeout):
    start = {"protocolHash": ASK, "body": {"question": "Go?"}, "timeout": timeout, "wait": 0.01}
    return requests.post(f"{URL}/runs", json=start, timeout=5).json()["body"]


def steer_start(body):
    if isinstance(body.get("protocolHash"), str) and "body" in body:
        if next(fitting):
            body.update(protocolHash=ECHO, body={"value": body["body"]})
        else:
            body["protocolHash"] = next(hashes)


def steer_message(body, field, name):
    """Replaces only what is valid, so that a request that should be refused still should."""
    address = body.get(field)
    if isinstance(address, dict) and is_name(address.get("type")) and is_name(body.get("type")):
        address["type"], body["type"] = name, "Add"
        if "body" in body and next(fitting):
            body["body"] = {"amount": 1, "ask": False}


def is_name(value):
    return isinstance(value, str) and 0 < len(value) <= 256


def steer_to_run(case, body):
    run = start_asking(next(seconds))
    case.path_parameters["run"] = run["id"]
    if run["requests"] and isinstance(body.get("request"), str):
        body["request"] = run["requests"][0]["id"]
        if isinstance(body.get("option"), str) and next(fitting):
            body["option"] = "yes"


@schemathesis.hook
def before_call(context, case, kwargs):
    if not next(steered):
        return
    body = case.body if isinstance(case.body, dict) else {}
    if case.path == "/" and isinstance(body.get("protocolHash"), str):
        body["protocolHash"] = next(hashes)
    elif case.path == "/runs":
        steer_start(body)
    elif case.path == "/messages":
        steer_message(body, "recipient", "conformance.tally")
    elif case.path == "/topics":
        steer_message(body, "topic", "conformance.news")
    elif is_run_id(str((case.path_parameters or {}).get("run", ""))):
        steer_to_run(case, body)
    elif (case.path_parameters or {}).get("id"):
        opening = {"protocolHash": COUNTER, "multiround": True, "body": ""}
        case.path_parameters["id"] = requests.post(URL, json=opening, timeout=5).json()[
            "conversationId"
        ]
