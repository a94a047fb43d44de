"""A small sender with one fault: python broken_sender.py FAULT BASE_URL TASK_ID ARGUMENTS

It imports little, since the kit starts it many times.
"""

import hashlib
import json
import os
import socket
import sys
import time

FAULT, BASE, TASK_ID, ARGUMENTS = sys.argv[1:]


class Failed(Exception):
    pass


def request(url, data=None):
    authority, _, path = url.removeprefix("http://").partition("/")
    body = (
        b""
        if data is None
        else json.dumps(data, ensure_ascii=False).encode(
            "utf-16" if FAULT == "sends UTF-16" else "utf-8"
        )
    )
    kind = "text/plain" if FAULT == "posts plain text" else "application/json"
    head = f"{'POST' if body else 'GET'} /{path} HTTP/1.0\r\nContent-Type: {kind}\r\n"
    if "AGORA_TOKEN" in os.environ and (body or FAULT != "discovers with no token"):
        head += f"Authorization: Bearer {os.environ['AGORA_TOKEN']}\r\n"
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", int(authority.partition(":")[2])))
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        head, _, text = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    start, *lines = head.split("\r\n")
    headers = dict(line.split(": ", 1) for line in lines)
    if "Location" in headers and FAULT == "follows redirects":
        return request(headers["Location"], data)
    try:
        return int(start.split()[1]), headers, json.loads(text)
    except (ValueError, IndexError):
        return 0, headers, {}


def read_task(digest, sources):
    for text in sources:
        hashed = text.strip() + "\n" if FAULT == "tidies before hashing" else text
        if hashlib.sha1(hashed.encode()).hexdigest() == digest or FAULT == "checks no hash":
            lines = text.removeprefix("" if FAULT == "keeps the mark" else "\ufeff").splitlines()
            opens = lines[0].startswith("--- #" if FAULT == "reads one form" else "---")
            if not opens and not lines[0].startswith("name:"):
                raise ValueError
            head = lines[opens : lines.index("---", opens)]
            pairs = (line.strip().partition(": ") for line in head if line.startswith(" "))
            if task := {key: json.loads(value) for key, _, value in pairs}:
                return task
    return {}


def discover():
    for digest, sources in request(f"{BASE}/wellknown")[2].items():
        try:
            task = read_task(digest, sources)
        except (ValueError, TypeError, AttributeError):
            if FAULT == "gives up on a bad entry":
                raise Failed from None
            continue
        if task.get("id") == TASK_ID or FAULT == "takes the first task":
            return digest, task
    raise Failed


def post(digest):
    if FAULT == "spells in base64":
        import base64

        digest = base64.b64encode(bytes.fromhex(digest)).decode()
    sources = None if FAULT == "sends null sources" else []
    return request(
        BASE, {"protocolHash": digest, "protocolSources": sources, "body": json.loads(ARGUMENTS)}
    )


def call():
    digest, task = discover()
    for _ in range(10**9 if FAULT == "never gives up" else 3):
        status, headers, reply = post(digest)
        if reply.get("error") == "Unsupported protocol" and FAULT != "never discovers again":
            digest, task = discover()
        elif status in (429, 503) and reply.get("code") == "overloaded":
            time.sleep(0 if FAULT == "does not pause" else int(headers["Retry-After"]))
        elif not (status == 500 and FAULT == "repeats after a 500"):
            break
    if status != 200 and FAULT != "ignores the HTTP status":
        raise Failed
    if reply.get("status") != "success" or (len(reply) > 2 and FAULT == "refuses unknown fields"):
        raise Failed
    body = reply["body"]
    if "error" in body and "errors" in task and FAULT == "knows only declared errors":
        raise Failed
    if "result" in body:
        if not body["result"] and FAULT == "tests the result's truth":
            raise Failed
        fits = not task["output_schema"] or type(body["result"]) is int
        if not fits and FAULT != "checks no result":
            raise Failed
    return body


try:
    print(json.dumps(call()))
except Failed:
    print(json.dumps({"error": {"code": "failed", "message": "It failed."}}))
