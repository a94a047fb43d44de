"""An agent that another receiver serves."""

from typing import Any

from agora._agents.team import RunnableAgent, run_options_for, start_agent
from agora._errors import AgoraError, SchemaError, printable
from agora._runs.client.handle import RunHandle
from agora._runs.values import is_name
from agora._schema.contract import Overrides, written_contract
from agora._schema.json_schema.shapes import record
from agora._sender.call import SendOptions
from agora._sender.resolve import TargetSetting
from agora._sender.sender import Sender
from agora._targets.credentials import check_token
from agora._wire.runs import RunOptions

_DISCOVERY_SECONDS = 5
_MAX_DESCRIPTION_CHARS = 500


class RemoteAgent:
    """A served agent, as a teammate or to run yourself.

    Args:
        url: Its receiver.
        name: Its name there, and in a team.
        does: What it is for. Default: what its receiver says.
        token: A bearer token for that receiver.
        sender: One whose headers, certificates and timeout to use.
    """

    def __init__(
        self,
        url: TargetSetting,
        name: str,
        *,
        does: str | None = None,
        token: str | None = None,
        sender: Sender | None = None,
    ) -> None:
        if not (is_name(name) and name.strip()):
            raise SchemaError(f"An agent's name is printable text, not {name!r}.")
        self.name = name
        self._does = does
        self._calling = (sender or Sender(store=":memory:"))._calling
        self._options = SendOptions(url, token=None if token is None else check_token(token))
        self._calling.router(self._options)  # so that a bad URL fails now
        takes = record({"prompt": {"type": "string"}})
        self._contract = written_contract(name, Overrides(does or "", takes, {}))

    def run(
        self,
        prompt: str,
        *,
        session_id: str | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
    ) -> RunHandle[Any]:
        """Start a run, as `Agent.run` does. Its output is JSON data."""
        return start_agent(self, prompt, run_options_for(session_id, timeout, idempotency_key))

    def __repr__(self) -> str:
        return f"RemoteAgent({self._options.target!r}, {self.name!r})"

    def _start(self, prompt: str, run_options: RunOptions) -> RunHandle[Any]:
        arguments = self._contract.encode_arguments({"prompt": prompt})
        call, router = self._calling.new_call(self._contract, arguments, self._options)
        runs = self._calling.runs(self._options)
        return router.start(call, runs, run_options, self._calling.timeout)

    def _describe(self) -> str:
        if self._does is not None:
            return " ".join(self._does.split())
        try:
            router, context = self._calling.connect(self._options)
            tasks = router.catalogs.get(context.renewed(_DISCOVERY_SECONDS)).named(self.name)
        except AgoraError:
            return "(cannot be reached just now)"
        description = tasks[0].description if tasks else ""
        return printable(" ".join(description.split()), _MAX_DESCRIPTION_CHARS)

    def _team(self) -> dict[str, RunnableAgent]:
        return {}
