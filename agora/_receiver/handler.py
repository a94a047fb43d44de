"""Running a user's function: the one path that every call takes, however it arrived."""

import contextlib
import inspect
import logging
import secrets
from collections.abc import Callable
from functools import cached_property
from typing import Any

from agora import _json, _threads
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._receiver.context import Context
from agora._schema.contract import Contract
from agora._schema.signature import Signature
from agora._wire.document import Offer
from agora._wire.typed_task import task_document

log = logging.getLogger("agora.receiver")


def masked(what: str, code: ErrorCode = ErrorCode.TASK_FAILED) -> TaskError:
    """Log the exception being handled, and make the error that the caller sees in its place."""
    reference = secrets.token_hex(6)
    log.exception("%s failed (reference %s).", what, reference)
    return TaskError(
        f"{what} failed. The receiver's log has the cause, under reference {reference}.",
        code=code,
        details={"reference": reference},
    )


def run_user_code(what: str, work: Callable[[], Any]) -> Any:
    """Return what `work` returns, awaited if need be. Only a TaskError escapes unmasked."""
    try:
        value = work()
        return _threads.wait_for(value) if inspect.isawaitable(value) else value
    except TaskError as error:
        details = None
        with contextlib.suppress(_json.BadValue):  # the message matters more than odd details
            details = _json.loads(_json.dumps(error.details))
        message = error.message.encode(errors="replace").decode()
        raise TaskError(message, code=str(error.code), details=details) from error
    except KeyboardInterrupt:
        raise
    except BaseException:
        raise masked(what) from None


class TaskHandler:
    def __init__(self, signature: Signature, contract: Contract) -> None:
        self.contract = contract
        self._signature = signature
        self._label = f"Task {contract.task_id}"
        self._positional = [
            p for p in signature.python.parameters.values() if p.kind is p.POSITIONAL_ONLY
        ]

    @cached_property
    def document(self) -> str:
        contract = self.contract
        offer = Offer(contract.task_id, contract.input_schema, contract.output_schema)
        return task_document(contract.description, offer)

    def invoke(self, data: Any, context: Context) -> bytes:
        """Check the arguments, run the function, and return its checked result as JSON."""
        try:
            arguments = self.contract.decode_arguments(data)
            if self._signature.context:
                arguments[self._signature.context] = context
            first = [arguments.pop(p.name, p.default) for p in self._positional]
            value = run_user_code(
                self._label, lambda: self._signature.function(*first, **arguments)
            )
            return self._encode(value)
        except AgoraError:
            raise
        except Exception:  # from one of the user's validators
            raise masked(self._label) from None

    def _encode(self, value: Any) -> bytes:
        try:
            return self.contract.encode_result(value)
        except AgoraError as error:
            log.error("%s", error.message)
            raise
