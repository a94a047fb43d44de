"""An agent that speaks A2A as a sender's target, and as an agent's tool."""

from collections.abc import Callable, Mapping
from typing import Any

from agora._errors import AgoraError, TaskError
from agora._models.reduce import safe_names
from agora._sender.call import SendOptions
from agora._sender.remote_server import BaseRemoteServer
from agora._targets.a2a.target import A2aTarget
from agora._targets.credentials import Credentials, check_token
from agora._targets.interface import ConversationProtocol
from agora._targets.urls import base_url

__all__ = ["RemoteServer"]


class RemoteServer(BaseRemoteServer):
    """An A2A agent. Pass it wherever a sender or a `RemoteAgent` takes a target.

    A plain URL finds an agent by itself. Use this class to give one agent its own credentials, or
    to get it as a tool. Its card is fetched on first use. It serves any number of threads.

    Args:
        url: The agent's URL, or that of its card.
        token: A bearer token.
        headers: Sent with every request.
        name: Names it in errors, and as a tool. Default: its URL, and the name on its card.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        headers: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> None:
        location = base_url(url)
        credentials = Credentials(None if token is None else check_token(token), headers)
        label = name or location
        super().__init__(label, A2aTarget(label, location, credentials.headers("", None)))
        self._tool_name = name

    def tools(self) -> list[Callable[..., Any]]:
        """Return one tool, for `Agent(tools=...)`, which sends the agent a prompt."""
        options = SendOptions(self)
        calling = self._sender._calling
        agent = self._target.discover(calling.connect(options)[1]).agent
        assert agent is not None

        def ask(prompt: str) -> Any:
            rules = ConversationProtocol()
            try:
                return self._target.conversation(lambda: calling.connect(options)[1], rules)(prompt)
            except AgoraError as error:  # so that the model is told why
                raise TaskError(f"{error.code}: {error.message}", code=error.code) from None

        name = self._tool_name or agent.id
        ask.__name__ = safe_names([name])[name]
        ask.__doc__ = " ".join(agent.description.split())
        return [ask]

    def __repr__(self) -> str:
        return f"<agora A2A agent {self.name}>"
