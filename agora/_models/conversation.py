"""A talk in turns, with a model or with a peer."""

from abc import ABC, abstractmethod
from typing import Any, Self


class Conversation(ABC):
    """Call it with a message to get the reply. Use it in a `with` block, or `close` it."""

    @abstractmethod
    def __call__(self, message: Any, print_output: bool = False) -> Any:
        """Send a message and return the reply, printing it too if asked."""

    def close(self) -> None:  # noqa: B027
        """Release what the conversation holds."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
