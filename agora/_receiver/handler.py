"""A user's function as a task.

`TaskHandler.invoke` is the only way by which one is called: for a plain call, a run, a message or a
model's tool. So middleware and providers hold alike for all of those.
"""

from functools import cached_property
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode
from agora._receiver.context import Context
from agora._receiver.dependencies import read_providers
from agora._receiver.hooks import OWN, Level, Origin
from agora._receiver.invocation import Invocation
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.masking import BadResult, as_caller_sees, log, masked
from agora._runs.state.admission import RunRequest
from agora._runs.worker.execution import Execution
from agora._schema.codecs import unset
from agora._schema.contract import Contract
from agora._schema.functions.signature import Signature
from agora._wire import typed_task
from agora._wire.bounds import RUN_DEPTH, require_readable, require_room
from agora._wire.document import Document, Offer, read_document
from agora._wire.task_spec import TaskSpec


class TaskHandler:
    """A function with its contract. It takes arguments as JSON data, and returns JSON text.

    Attributes:
        durable: Whether a run of it resumes after a crash.
        suspends: Whether a run of it gives up its thread while it waits.
        is_agent: Whether it is an agent. Even a plain call of one must be made as a run.
        origin: The receivers that it was included from.
    """

    is_agent = False

    def __init__(
        self,
        signature: Signature,
        contract: Contract,
        max_reply_bytes: int,
        durable: bool = False,
        origin: Origin = OWN,
        suspends: bool = False,
    ) -> None:
        self._max_reply_bytes = max_reply_bytes
        self.durable = durable
        self.suspends = suspends
        self.contract = contract
        self.signature = signature
        self.providers = read_providers(signature)
        self.origin = origin
        self._label = f"Task {contract.task_id}"

    @cached_property
    def document(self) -> Document:
        """The protocol document under whose hash the task is served."""
        contract = self.contract
        schemas = (contract.input_schema, contract.output_schema)
        offer = Offer(contract.task_id, *schemas, contract.errors.to_json())
        return read_document(typed_task.task_document(contract.description, offer))

    @cached_property
    def spec(self) -> TaskSpec:
        """The task as its callers see it."""
        return TaskSpec(
            id=self.contract.task_id,
            description=self.contract.description,
            schemas=self.contract,
            version=self.document.hash,
            supports_runs=True,
            notes=self.contract.notes,
            errors=self.contract.errors.to_json(),
        )

    def amend(self, request: RunRequest) -> None:
        """Add to the request for a new run whatever this task needs in order to execute it."""
        if session_id := request.run_options.session_id:
            request.extras["sessionId"] = session_id
        if self.suspends:
            request.extras["suspends"] = True
        if self.contract.notes.base64_once:
            request.extras["base64Once"] = True

    def stored_arguments(self, execution: Execution, data: Any) -> Any:
        """Return a run's arguments, converted if release 0.1.0 stored bytes encoded twice."""
        if self.contract.notes.base64_once and "base64Once" not in execution.details:
            return self.contract.arguments_from_first_release(data, self.signature)
        return data

    def check(self, data: Any) -> dict[str, Any]:
        """Return the arguments as the function's own types, or raise `invalid_input`."""
        try:
            return self.contract.decode_arguments(data)
        except AgoraError:
            raise
        except Exception:  # from one of the user's validators
            raise masked(self._label) from None

    def invoke(
        self, data: Any, context: Context, *instance: object, pipe: ItemPipe | None = None
    ) -> bytes:
        """Check the arguments, run the function, and return its checked result as JSON.

        Args:
            instance: The `self`, if the function is a method of an addressed task.
            pipe: For a stream, takes the items as they are made. The result then has none.
        """
        arguments = self.check(data)
        task_id = self.contract.task_id
        levels = [Level(hooks, task_id) for hooks in context._hooks]
        levels += self.origin.levels(task_id)
        invocation = Invocation(self, levels, context, instance, pipe)
        try:
            return invocation.run(task_id, arguments)
        except BaseException as error:
            raise as_caller_sees(error, self._label, self.contract.errors) from None

    def encode(self, value: Any) -> bytes:
        """Check a result, and return it as JSON text. Raises BadResult."""
        try:
            result = self.contract.encode_result(value)
            require_readable(result, depth=RUN_DEPTH)
        except AgoraError as error:
            log.error("%s", error.message)
            raise BadResult(error.message, code=error.code, details=error.details) from None
        except _json.TooComplex as error:
            raise BadResult(
                f"The task ran, but its result cannot be sent: with its envelope, {error}."
            ) from None
        self.require_room(len(result))
        return unset.fitted(result, self._max_reply_bytes)

    def require_room(self, size: int) -> None:
        """Raise BadResult if a result of that many bytes cannot be sent."""
        try:
            require_room(size, self._max_reply_bytes)
        except AgoraError as error:
            raise BadResult(error.message, code=error.code) from None


def read_arguments(body: Any) -> Any:
    """Return arguments as JSON data, whether they came as data or as text."""
    try:
        return _json.loads(body) if isinstance(body, str | bytes) else body
    except _json.BadValue as error:
        raise AgoraError(f"Invalid arguments: {error}.", code=ErrorCode.INVALID_INPUT) from None
