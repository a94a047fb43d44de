"""Deciding what a caller may see of a failure.

A `TaskError` is what a function means its caller to see. Any other exception may hold secrets, so
it is *masked*: the log gets it, and the caller gets only a reference to that entry.
"""

import contextlib
import logging
import secrets
import threading
from collections.abc import Iterator

from agora._errors import AgoraError, ErrorCode, TaskError
from agora._json import BadValue
from agora._runs.worker.execution import Incomplete
from agora._runs.worker.step_errors import ReplayedError
from agora._runs.worker.stop_signal import Suspended
from agora._schema.declared_errors import DeclaredErrors
from agora._wire.errors import error_fields, read_advice

log = logging.getLogger("agora.receiver")


class BadResult(AgoraError):
    """A task ran, and its result cannot be sent. The message is ours, so it is not masked."""

    code: str = ErrorCode.INVALID_OUTPUT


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


def as_caller_sees(error: BaseException, what: str, declared: DeclaredErrors) -> AgoraError:
    """Return what to raise in place of the exception being handled, which came from user code.

    Args:
        what: Names that code.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and isinstance(error, KeyboardInterrupt):
        raise error
    is_in_group = isinstance(error, BaseExceptionGroup) and error.subgroup(Suspended) is not None
    if is_in_group or isinstance(error, Suspended):
        raise Suspended
    if isinstance(error, BadResult):
        return error
    if isinstance(error, ReplayedError) or not isinstance(error, TaskError):
        return masked(what)
    try:
        details = declared.encode_details(error)
    except BadValue as misfit:
        log.exception("%s raised %s with details that do not fit.", what, error.code)
        return BadResult(f"{what} failed with {error.code}, whose details are invalid: {misfit}.")
    fields = error_fields(
        TaskError(
            error.message or error.code,
            code=error.code,
            details=details,
            retryable=error.retryable,
            status=error.status,
        )
    )
    kind = Incomplete if isinstance(error, Incomplete) else TaskError
    return kind(
        fields["message"], code=fields["code"], details=fields["details"], **read_advice(fields)
    )
