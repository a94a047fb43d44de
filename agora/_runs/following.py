"""What whoever shows a run's events to a person must check first."""

from typing import Any

from agora._runs.handle import RunHandle
from agora._runs.values import Event


def is_amount(value: Any) -> bool:
    """A progress event's figures are a peer's, and may be anything."""
    return isinstance(value, int | float) and 0 <= value < 1e18


def is_open_question(run: RunHandle[Any], event: Event) -> bool:
    """Events are replayed, so a question may have been answered long ago."""
    return any(each["id"] == event.data.get("id") for each in run._read(0).get("requests", ()))
