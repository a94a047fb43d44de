"""The route of a prompt to a target that is itself one agent, as an A2A agent is."""

from dataclasses import dataclass
from typing import Any

from agora._errors import AgoraError, ErrorCode
from agora._sender.call import Call
from agora._sender.routes.base import TypedRoute
from agora._wire.task_spec import TaskSpec


@dataclass
class AgentRoute(TypedRoute):
    """Passes the prompt and the output on as they are."""

    task: TaskSpec
    rung = "language"

    def prepare(self, call: Call) -> bytes:
        if call.options.idempotency_key is not None:
            raise AgoraError(
                f"{call.target.label} is an A2A agent, which has no idempotency keys. Nothing ran.",
                code=ErrorCode.UNSUPPORTED_PROTOCOL,
            )
        return call.arguments

    def finish(self, call: Call, reply: Any) -> Any:
        return reply
