"""Checks on a run's events, for code that shows them to a person."""

from typing import Any

from agora._runs.client.handle import RunHandle
from agora._runs.values import Event


def is_amount(value: Any) -> bool:
    """Whether a progress event's figure can be shown. It is a peer's, and may be anything."""
    return isinstance(value, int | float) and 0 <= value < 1e18


def is_open_question(run: RunHandle[Any], event: Event) -> bool:
    """Whether an event's question still waits for the run's owner, and not for approvers."""
    if "approvers" in event.data:
        return False
    questions = run._read(0).get("requests", ())
    return any(question["id"] == event.data.get("id") for question in questions)
