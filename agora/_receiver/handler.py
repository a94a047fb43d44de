"""Running a user's function.

`TaskHandler.invoke` is the only place where one is called: for a plain call, a run, a message or a
model's tool. So whatever must surround each execution of a task belongs there.

A `TaskError` is what a function means its caller to see. Any other exception may hold secrets, so
it is *masked*: the log gets it, and the caller gets only a reference to that entry.
"""

import contextlib
import inspect
import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from agora import _json, _threads
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._receiver.context import Context
from agora._receiver.pending import all_awaited
from agora._runs.state.admission import RunRequest
from agora._runs.worker.execution import Execution, Incomplete, current
from agora._runs.worker.step_errors import ReplayedError
from agora._schema.codecs import unset
from agora._schema.contract import Contract
from agora._schema.functions.signature import Signature
from agora._wire import typed_task
from agora._wire.bounds import RUN_DEPTH, require_readable, require_room
from agora._wire.document import Document, Offer, read_document
from agora._wire.errors import error_fields, read_advice
from agora._wire.task_spec import TaskSpec

log = logging.getLogger("agora.receiver")


class ReceiverFault(TaskError):
    """A masked failure of the receiver or its store, as opposed to a failure of a task."""


def masked(
    what: str, code: ErrorCode = ErrorCode.TASK_FAILED, kind: type[TaskError] = TaskError
) -> TaskError:
    """Log the exception being handled, and make the error that the caller sees in its place."""
    reference = secrets.token_hex(6)
    log.exception("%s failed (reference %s).", what, reference)
    return kind(
        f"{what} failed. The receiver's log has the cause, under reference {reference}.",
        code=code,
        details={"reference": reference},
    )


@contextlib.contextmanager
def masking_faults() -> Iterator[None]:
    """Turn a bug, or an error of the store, whose message names a file, into a `ReceiverFault`."""
    try:
        yield
    except AgoraError as error:
        if error.code != ErrorCode.STORE_ERROR or isinstance(error, TaskError):
            raise
        raise masked("The receiver's store", ErrorCode.STORE_ERROR, ReceiverFault) from None
    except Exception:
        raise masked("The receiver", ErrorCode.INTERNAL, ReceiverFault) from None


def run_user_code(what: str, work: Callable[[], Any]) -> Any:
    """Return what `work` returns, awaited if need be. Only a TaskError escapes unmasked."""
    try:
        value = work()
        if not inspect.isawaitable(value):
            return value
        with all_awaited():
            return _awaited(value)
    except ReplayedError:
        raise masked(what) from None
    except TaskError as error:
        fields = error_fields(error)
        kind = Incomplete if isinstance(error, Incomplete) else TaskError
        raise kind(
            fields["message"], code=fields["code"], details=fields["details"], **read_advice(fields)
        ) from error
    except BaseException as error:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and isinstance(error, KeyboardInterrupt):
            raise
        raise masked(what) from None


def _awaited(value: Any) -> Any:
    """Wait for a coroutine. Unlike a thread, it is cancelled with its run."""
    if (execution := current.get()) is None:
        return _threads.wait_for(value)
    try:
        return _threads.wait_for(value, execution.stop.add_callback)
    except _threads.CoroutineCancelled:
        execution.stop.check()
        raise


class TaskHandler:
    """A function with its contract. It takes arguments as JSON data, and returns JSON text.

    Attributes:
        durable: Whether a run of it resumes after a crash.
        needs_run: Whether even a plain call of it must be made as a run.
    """

    needs_run = False

    def __init__(
        self, signature: Signature, contract: Contract, max_reply_bytes: int, durable: bool = False
    ) -> None:
        self._max_reply_bytes = max_reply_bytes
        self.durable = durable
        self.contract = contract
        self._signature = signature
        self._label = f"Task {contract.task_id}"
        self._positional_only = [
            p for p in signature.python.parameters.values() if p.kind is p.POSITIONAL_ONLY
        ]

    @cached_property
    def document(self) -> Document:
        """The protocol document under whose hash the task is served."""
        contract = self.contract
        offer = Offer(contract.task_id, contract.input_schema, contract.output_schema)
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
        )

    def amend(self, request: RunRequest) -> None:
        """Add to the request for a new run whatever this task needs in order to execute it."""
        if self.contract.notes.base64_once:
            request.extras["base64Once"] = True

    def stored_arguments(self, execution: Execution, data: Any) -> Any:
        """Return a run's arguments, converted if release 0.1.0 stored bytes encoded twice."""
        if self.contract.notes.base64_once and "base64Once" not in execution.details:
            return self.contract.arguments_from_first_release(data, self._signature)
        return data

    def check(self, data: Any) -> dict[str, Any]:
        """Return the arguments as the function's own types, or raise `invalid_input`."""
        try:
            return self.contract.decode_arguments(data)
        except AgoraError:
            raise
        except Exception:  # from one of the user's validators
            raise masked(self._label) from None

    def invoke(self, data: Any, context: Context, *instance: object) -> bytes:
        """Check the arguments, run the function, and return its checked result as JSON.

        Args:
            instance: The `self`, if the function is a method of an addressed task.
        """
        arguments = self.check(data)
        if self._signature.context:
            arguments[self._signature.context] = context
        positional = [arguments.pop(each.name, each.default) for each in self._positional_only]
        function = self._signature.function
        value = run_user_code(self._label, lambda: function(*instance, *positional, **arguments))
        try:
            result = self._encode(value)
        except AgoraError:
            raise
        except Exception:
            raise masked(self._label) from None
        require_room(len(result), self._max_reply_bytes)
        return result

    def _encode(self, value: Any) -> bytes:
        try:
            result = self.contract.encode_result(value)
            require_readable(result, depth=RUN_DEPTH)
        except AgoraError as error:
            log.error("%s", error.message)
            raise
        except _json.TooComplex as error:
            raise AgoraError(
                f"The task ran, but its result cannot be sent: with its envelope, {error}.",
                code=ErrorCode.INVALID_OUTPUT,
            ) from None
        return unset.fitted(result, self._max_reply_bytes)


def read_arguments(body: Any) -> Any:
    """Return arguments as JSON data, whether they came as data or as text."""
    try:
        return _json.loads(body) if isinstance(body, str | bytes) else body
    except _json.BadValue as error:
        raise AgoraError(f"Invalid arguments: {error}.", code=ErrorCode.INVALID_INPUT) from None
