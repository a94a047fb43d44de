"""One message to the receiver, and what answers it."""

from dataclasses import dataclass
from typing import Any, Protocol

from agora._receiver.context import Context


@dataclass
class Turn:
    body: str | dict[str, Any]
    context: Context
    #: What the model has said and been told in earlier rounds. A responder may add to it.
    transcript: list[Any]


class Responder(Protocol):
    def answer(self, turn: Turn) -> bytes:
        """The reply's body, as JSON."""
