"""What the public `RemoteServer` classes of the foreign protocols share."""

import logging
from collections.abc import Callable
from typing import Any, Self

from agora._errors import AgoraError, printable
from agora._sender.call import SendOptions
from agora._sender.sender import Sender
from agora._targets.interface import Target

log = logging.getLogger("agora.sender")


class BaseRemoteServer:
    """Owns a target, which any sender may call and only this object closes.

    Attributes:
        name: Names the server in errors and in stored bindings.
    """

    def __init__(self, name: str, target: Target) -> None:
        self.name = name
        self._target = target
        #: Makes the calls of `tools`.
        self._sender = Sender(store=":memory:")

    def tools(self) -> list[Callable[..., Any]]:
        """Return its tasks as they are now, for `Agent(tools=...)`. Each takes JSON keywords."""
        router, context = self._sender._calling.connect(SendOptions(self))
        tools: list[Callable[..., Any]] = []
        for task in router.catalogs.get(context, newer_than=context.started).tasks.values():
            try:
                define = self._sender.task(
                    task_id=task.id,
                    description=task.description,
                    input_schema=task.input_schema,
                    output_schema=task.promised_output_schema,
                    effect=task.notes.effect,
                )
                tools.append(define(_any_tool).at(self))
            except AgoraError as error:
                log.warning("Left out the tool %s: %s", printable(task.id), error)
        return tools

    def close(self) -> None:
        """Disconnect, and end the server's program if there is one. A later call starts again."""
        self._target.close()
        self._sender.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _any_tool(**arguments: Any) -> Any:
    """The signature of a tool whose schemas are written. A stub's body never runs."""
