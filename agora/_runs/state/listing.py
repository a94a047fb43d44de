"""Listing runs and questions, within a bound on the listing's size."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from agora import _json
from agora._runs.state.controls import has_expired
from agora._runs.state.record import Run, RunSnapshot, relayed_from
from agora._runs.state.table import RunTable

#: The most that a listing shows of an error, or of one question.
MAX_PART_BYTES = 16 * 1024
_SHORTENED_CHARS = 2000


def summaries(runs: Iterable[Run], max_bytes: int) -> list[RunSnapshot]:
    """Show as many of the runs as fit, with no outputs and with long parts shortened."""
    snapshots: list[RunSnapshot] = []
    for run in runs:
        snapshot = run.snapshot(with_output=False)
        snapshot["requests"] = [_short_question(request) for request in snapshot["requests"]]
        if "error" in snapshot:
            snapshot["error"] = _short_error(snapshot["error"])
        max_bytes -= len(_json.dumps(snapshot)) + 1
        if max_bytes < 0 and snapshots:
            break
        snapshots.append(snapshot)
    return snapshots


def questions_for(table: RunTable, name: str, limit: int, max_bytes: int) -> list[dict[str, Any]]:
    """Show as many as fit of the questions that a caller may answer, whole and oldest run first."""
    shown: list[dict[str, Any]] = []
    for question in itertools.islice(_open_to(table, name), limit):
        max_bytes -= len(_json.dumps(question)) + 1
        if max_bytes < 0 and shown:
            break
        shown.append(question)
    return shown


def _open_to(table: RunTable, name: str) -> Iterator[dict[str, Any]]:
    for run in table.waiting_for(name):
        for question in run.questions:
            if name not in run.answerers(question) or has_expired(question.get("expires")):
                continue
            child_id = relayed_from(question)
            question.pop("child", None)
            child = None if child_id is None else table.get(child_id)
            is_listed_under_child = child is not None and child.caller == name
            if not is_listed_under_child:
                yield {**question, "run": run.id}


def _short_question(request: dict[str, Any]) -> dict[str, Any]:
    if len(_json.dumps(request)) <= MAX_PART_BYTES:
        return request
    kept = ("id", "options", "approvers", "expires")
    short = {name: request[name] for name in kept if name in request}
    return {**short, "prompt": _cut(request["prompt"])}


def _short_error(error: dict[str, Any]) -> dict[str, Any]:
    if len(_json.dumps(error)) <= MAX_PART_BYTES:
        return error
    return {**error, "message": _cut(error["message"]), "details": None}


def _cut(text: str) -> str:
    return text if len(text) <= _SHORTENED_CHARS else text[:_SHORTENED_CHARS] + "…"
