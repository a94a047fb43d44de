"""Requests in English, each with several tasks on offer and one labelled call."""

import itertools
import json

import agora
from benchmarks.live.cases import SECONDS


def load(path, count):
    with open(path, encoding="utf-8") as lines:
        return [_case(json.loads(line)) for line in itertools.islice(lines, count)]


def _case(labelled):
    def run(model):
        receiver, calls = agora.Receiver(model=model, store=":memory:"), []
        for task_id, fields in labelled["tasks"].items():
            receiver(task_id=task_id, **fields)(_recorder(task_id, calls))
        try:
            agora.Sender(timeout=SECONDS).conversation(receiver)(labelled["request"])
        except agora.AgoraError:
            if not calls:
                raise
        if not calls:
            return "refused", "no task ran"
        return "right" if len(calls) == 1 and _agrees(calls[0], labelled) else "wrong", calls

    run.__name__ = labelled["id"]
    return run


def _recorder(task_id, calls):
    def task(**arguments):
        calls.append((task_id, arguments))
        return "Done; the result has been sent to the user."

    return task


def _agrees(call, labelled):
    """The labelled task with each labelled argument, in any case, and perhaps optional ones."""
    task_id, arguments = call
    return task_id == labelled["task"] and all(
        _folded(arguments.get(name)) == _folded(value)
        for name, value in labelled["arguments"].items()
    )


def _folded(value):
    if isinstance(value, list):
        return [_folded(item) for item in value]
    return value.casefold() if isinstance(value, str) else value
