"""For your tests: a model that says what you tell it to, and a clock that you can advance."""

import os
import threading
from collections import deque
from datetime import timedelta
from pathlib import Path
from typing import Any, Self, get_args

from agora import _clock, _json
from agora._errors import setting_error
from agora._models.base import Model, ModelReply, ModelRequest, Purpose, ToolCall, model_error

__all__ = ["Clock", "ScriptedModel"]


class Clock:
    """Within its `with` block, lets a test advance the time of every run in this process.

    Timers, the timeouts of questions, deadlines and the pruning of finished runs all follow it.
    It also goes on ticking. `time.time` and `datetime.now` are not changed.

    Args:
        file: Where to keep how far it has advanced. Clocks with one file move together, in any
            process, so a test can advance the time of a server that it has started.
    """

    def __init__(self, file: str | os.PathLike[str] | None = None) -> None:
        self._file = None if file is None else Path(file).absolute()
        self._seconds = 0.0

    def advance(self, duration: timedelta | float) -> None:
        """Move forward by a timedelta or by seconds. What falls due happens in the background."""
        seconds = _clock.seconds_in(duration)
        if seconds is None or seconds < 0:
            raise setting_error(f"A clock advances by a timedelta or by seconds, not {duration!r}.")
        if self._file is None and _clock.lead != self._lead:
            raise setting_error("Enter the clock first: with agora.testing.Clock() as clock.")
        self._seconds = self._lead() + seconds
        if self._file is not None:
            draft = self._file.with_name(f"{self._file.name}.new")
            draft.write_text(repr(self._seconds))
            draft.replace(self._file)  # so that no reader sees half of it

    def _lead(self) -> float:
        if self._file is not None and self._file.exists():
            return float(self._file.read_text())
        return self._seconds

    def __enter__(self) -> Self:
        if _clock.lead is not None:
            raise setting_error("Another Clock is in use in this process.")
        _clock.lead = self._lead
        return self

    def __exit__(self, *_: object) -> None:
        _clock.lead = None


class ScriptedModel(Model):
    """Gives scripted replies in order, or by the request's purpose.

    A reply is text, a dict (sent as JSON), a `ToolCall` or a tuple of them, a `ModelReply`, an
    exception to raise, or a function from the `ModelRequest` to one of those. It is asked for a
    second opinion on a binding only if it has a script for `confirmation`.

    Args:
        *replies: Each is used once, for requests whose purpose has no script of its own.
        **by_purpose: A list of replies, each used once; or one reply, used every time.

    Attributes:
        requests: Every request so far.
    """

    def __init__(self, *replies: Any, **by_purpose: Any) -> None:
        if any(isinstance(reply, list) for reply in replies):
            raise setting_error("Give each reply as an argument, or a list under a purpose's name.")
        if unknown := by_purpose.keys() - get_args(Purpose):
            raise setting_error(
                f"There is no purpose {min(unknown)!r}. Use one of: {', '.join(get_args(Purpose))}."
            )
        self.requests: list[ModelRequest] = []
        self._replies = deque(replies)
        self._by_purpose = {
            purpose: deque(script) if isinstance(script, list) else script
            for purpose, script in by_purpose.items()
        }
        self._confirms = "confirmation" in by_purpose
        self._lock = threading.Lock()

    def complete(self, request: ModelRequest) -> ModelReply:
        """Record the request, and give the next reply of its script."""
        with self._lock:
            self.requests.append(request)
            reply = self._by_purpose.get(request.purpose, self._replies)
            if isinstance(reply, deque):
                if not reply:
                    raise model_error(f"The script has no reply left for {request.purpose!r}.")
                reply = reply.popleft()
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, ModelReply):
            return reply
        if isinstance(reply, ToolCall):
            return ModelReply(tool_calls=[reply])
        if isinstance(reply, tuple):
            return ModelReply(tool_calls=reply)
        return ModelReply(reply if isinstance(reply, str) else _json.text_of(reply))
