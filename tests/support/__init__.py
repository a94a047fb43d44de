import contextlib
import hashlib
from pathlib import Path

import pytest
import requests
import yaml

import agora

ROOT = Path(__file__).parents[2]


@contextlib.contextmanager
def fails(code, match=None, kind=agora.AgoraError):
    with pytest.raises(kind, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def sha1(text):
    return hashlib.sha1(text.encode()).hexdigest()


def metadata(document):
    """Read a document as a strict peer would, with an ordinary YAML parser."""
    return yaml.safe_load(document.split("\n---\n")[0])


def hash_for(url, task_id, **options):
    listing = requests.get(f"{url}/wellknown", **options).json()
    return next(h for h, (text,) in listing.items() if metadata(text)["name"] == task_id)


def post_task(url, task_id, body):
    """Call a task as a peer in another language would, and return the reply's body."""
    reply = requests.post(url, json={"protocolHash": hash_for(url, task_id), "body": body})
    assert (reply.status_code, reply.json()["status"]) == (200, "success"), reply.text
    return reply.json()["body"]
