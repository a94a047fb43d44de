"""What a handler can know about the call that it is serving."""

from typing import Any

from agora._schema.signature import Injected


class Context(Injected):
    """Given to any parameter annotated with this type. Build one yourself in a unit test.

    Attributes:
        caller: The name that the receiver's `auth` gave the caller, or None without `auth`.
        conversation: JSON data that is kept from one round of a conversation to the next.
    """

    def __init__(
        self, *, caller: str | None = None, conversation: dict[str, Any] | None = None
    ) -> None:
        self.caller = caller
        self.conversation = {} if conversation is None else conversation

    def __repr__(self) -> str:
        return f"Context(caller={self.caller!r})"
