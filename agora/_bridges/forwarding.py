"""The `TaskService` of tasks that are served somewhere else.

It lets the server of one protocol stand in front of a target that speaks another, as
`agora mcp URL` does. Each request is passed on with its caller's credentials.
"""

from collections.abc import Mapping
from typing import Any

from agora import _json
from agora._errors import AgoraError
from agora._limits import Limits
from agora._receiver.interface import CallOptions, Requester
from agora._runs.client.interface import RunClient
from agora._targets.context import CallContext
from agora._targets.interface import Target
from agora._wire.task_spec import TaskSpec

#: For how long the target may take over a request, unless that is a call with its own timeout.
_REQUEST_SECONDS = 30
#: The HTTP statuses by which a target turns a caller away.
_DENIED = (401, 403, 429)


class ForwardingService:
    """Passes each request on to a target. `TaskService` describes its methods.

    Args:
        headers: Sent with every request, besides its caller's credentials.
    """

    def __init__(
        self, target: Target, limits: Limits, headers: Mapping[str, str], ca_file: str | None
    ) -> None:
        self._headers = headers
        self._ca_file = ca_file
        self._target = target
        self._limits = limits

    def authenticate(self, headers: Mapping[str, str]) -> Requester:
        """Have the target check the credentials, by a small request that runs nothing."""
        # No other header is passed on, since the target may trust one that only its proxy sets.
        credentials = {name.title(): value for name, value in self._headers.items()}
        if "Authorization" in headers:
            credentials["Authorization"] = headers["Authorization"]
        caller = Requester(None, credentials)
        try:
            self.runs(caller).latest(status=None, limit=1)
        except AgoraError as error:
            if error.status in _DENIED:
                raise
            # The target has no runs, or cannot read them. Its catalog is all that is left to ask.
            self.tasks(caller)
        return caller

    def tasks(self, caller: Requester) -> list[TaskSpec]:
        catalog = self._target.discover(self._context(caller))
        catalog.require_exists(self._target.label)
        return list(catalog.tasks.values())

    def call(
        self, task: TaskSpec, arguments: Any, caller: Requester, options: CallOptions
    ) -> bytes:
        context = self._context(caller, options.timeout or _REQUEST_SECONDS)
        result = self._target.call(task, _json.dumps(arguments), context, options.idempotency_key)
        return _json.dumps(result)

    def runs(self, caller: Requester) -> RunClient:
        return self._target.runs(self._context(caller), _REQUEST_SECONDS)

    def _context(self, caller: Requester, timeout: float = _REQUEST_SECONDS) -> CallContext:
        return CallContext(caller.headers, timeout, self._limits, self._ca_file)
