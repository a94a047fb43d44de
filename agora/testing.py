"""A model for tests, which says what you tell it to. It tests your code, and not a real model."""

import threading
from collections import deque
from typing import Any, get_args

from agora import _json
from agora._errors import setting_error
from agora._models.base import Model, ModelReply, ModelRequest, Purpose, ToolCall, model_error

__all__ = ["ScriptedModel"]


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
