"""An agent that another receiver, or an A2A server, serves."""

from collections.abc import Sequence
from typing import Any

from agora._agents.team import RunnableAgent, run_options_for, start_agent
from agora._errors import AgoraError, SchemaError, printable
from agora._runs.client.handle import RunHandle
from agora._runs.values import is_name
from agora._schema.contract import Overrides, build_contract, written_contract
from agora._schema.files import File, with_files
from agora._schema.functions.signature import read_signature
from agora._schema.json_schema.shapes import record
from agora._sender.call import SendOptions
from agora._sender.resolve import TargetSetting
from agora._sender.sender import Sender
from agora._targets.credentials import check_token
from agora._wire.runs import RunOptions

_DISCOVERY_SECONDS = 5
_MAX_DESCRIPTION_CHARS = 500


class RemoteAgent:
    """An agent on an Agora receiver or an A2A server, as a teammate or to run yourself.

    Args:
        url: Where it is served.
        name: Its name in a team. On an Agora receiver, that must be its name there too.
        does: What it is for. Default: what its receiver or its card says.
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
        token = None if token is None else check_token(token)
        self._options = SendOptions(url, token=token, to_agent=True)
        self._calling.router(self._options)  # so that a bad URL fails now
        takes = record({"prompt": {"type": "string"}})
        self._contract = written_contract(name, Overrides(does or "", takes, {}))

    def run(
        self,
        prompt: str,
        *,
        images: Sequence[File] = (),
        session_id: str | None = None,
        timeout: float | None = None,
        idempotency_key: str | None = None,
    ) -> RunHandle[Any]:
        """Start a run, as `Agent.run` does. Its output is JSON data, with a `File` for a file."""
        run_options = run_options_for(session_id, timeout, idempotency_key)
        return start_agent(self, prompt, run_options, images=images)

    def __repr__(self) -> str:
        return f"RemoteAgent({self._options.target!r}, {self.name!r})"

    def _start(
        self, prompt: str, images: Sequence[File], run_options: RunOptions
    ) -> RunHandle[Any]:
        contract = self._contract
        arguments: dict[str, Any] = {"prompt": prompt}
        if images:
            contract = build_contract(read_signature(_with_images), Overrides(), self.name)
            arguments["images"] = list(images)
        options = self._options._replace(idempotency_key=run_options.key)
        call, router = self._calling.new_call(
            contract, contract.encode_arguments(arguments), options
        )
        runs = self._calling.runs(options)
        run = router.start(call, runs, run_options, self._calling.timeout)
        decode = run._decode
        run._decode = lambda output: with_files(decode(output))
        return run

    def _describe(self) -> str:
        if self._does is not None:
            return " ".join(self._does.split())
        try:
            router, context = self._calling.connect(self._options)
            catalog = router.catalogs.get(context.renewed(_DISCOVERY_SECONDS))
        except AgoraError:
            return "(cannot be reached just now)"
        tasks = [catalog.agent] if catalog.agent else catalog.named(self.name)
        description = tasks[0].description if tasks else ""
        return printable(" ".join(description.split()), _MAX_DESCRIPTION_CHARS)

    def _team(self) -> dict[str, RunnableAgent]:
        return {}


def _with_images(prompt: str, images: list[File]) -> Any:
    """Ask an agent that has vision."""
