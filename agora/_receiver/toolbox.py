"""The receiver's tasks as a model or a routine may use them, for one message of one caller."""

from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._models.tool import Tool
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler

MAX_CALLS = 32


class Toolbox:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._attempts = 0
        #: Each call whose task ran, as an exchange records it.
        self.ran: list[Any] = []

    def call(self, task: TaskHandler, arguments: Any) -> dict[str, Any]:
        """`{"result": ...}`, or `{"error": ...}` with words that the caller may see."""
        self._attempts += 1
        if self._attempts > MAX_CALLS:
            raise AgoraError(
                f"One message may cause at most {MAX_CALLS} task calls.",
                code=ErrorCode.BUDGET_EXCEEDED,
            )
        outcome: dict[str, Any]
        try:
            outcome = {"result": _json.loads(task.invoke(_copy(arguments), self._context))}
        except AgoraError as error:
            outcome = {"error": error.message}
            if not isinstance(error, TaskError) and error.code != ErrorCode.INVALID_OUTPUT:
                return outcome
        self.ran.append(([task.contract.task_id, arguments], outcome))
        return outcome

    def tool(self, task: TaskHandler) -> Tool:
        contract = task.contract

        def run(**arguments: Any) -> Any:
            outcome = self.call(task, arguments)
            return outcome.get("result", outcome)

        result = contract.output_schema.get("description")
        description = (
            f"{contract.description} Returns: {result}" if result else contract.description
        )
        return Tool(
            contract.task_id, description, contract.input_schema, contract.output_schema, run
        )


def _copy(data: Any) -> Any:
    """A task may change its arguments, and the record must keep what was sent."""
    try:
        return _json.loads(_json.dumps(data))
    except _json.BadValue as error:
        raise AgoraError(f"Invalid arguments: {error}.", code=ErrorCode.INVALID_INPUT) from None
