"""What a handler can know about the call that it is serving."""

from agora._schema.signature import Injected


class Context(Injected):
    """Given to any parameter annotated with this type. Build one yourself in a unit test.

    Attributes:
        caller: The name that the receiver's `auth` gave the caller, or None without `auth`.
    """

    def __init__(self, *, caller: str | None = None) -> None:
        self.caller = caller

    def __repr__(self) -> str:
        return f"Context(caller={self.caller!r})"
