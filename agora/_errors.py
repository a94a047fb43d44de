"""The error tree and its stable codes."""

from enum import StrEnum
from typing import TYPE_CHECKING, Any


class ErrorCode(StrEnum):
    """The codes that Agora itself uses. Each compares equal to its string."""

    INVALID_SCHEMA = "invalid_schema"
    INVALID_SETTING = "invalid_setting"
    INVALID_TARGET = "invalid_target"
    INVALID_INPUT = "invalid_input"
    INVALID_OUTPUT = "invalid_output"
    INVALID_REQUEST = "invalid_request"
    INVALID_REPLY = "invalid_reply"
    INVALID_DOCUMENT = "invalid_document"
    TASK_FAILED = "task_failed"
    NO_MATCHING_TASK = "no_matching_task"
    UNSUPPORTED_PROTOCOL = "unsupported_protocol"
    NO_MODEL = "no_model"
    NOT_FOUND = "not_found"
    UNAUTHORIZED = "unauthorized"
    FORBIDDEN = "forbidden"
    TLS_FAILED = "tls_failed"
    TOO_LARGE = "too_large"
    OVERLOADED = "overloaded"
    UNAVAILABLE = "unavailable"
    OUTCOME_UNKNOWN = "outcome_unknown"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    CONFLICT = "conflict"
    CONVERSATION_EXPIRED = "conversation_expired"
    MODEL_ERROR = "model_error"
    BUDGET_EXCEEDED = "budget_exceeded"
    APPROVAL_DENIED = "approval_denied"
    APPROVAL_REQUIRED = "approval_required"
    UNANSWERED = "unanswered"
    UNKNOWN_RECIPIENT = "unknown_recipient"
    UNHANDLED_MESSAGE = "unhandled_message"
    FACTORY_FAILED = "factory_failed"
    DEADLOCK = "deadlock"
    STORE_ERROR = "store_error"
    INTERNAL = "internal"


class AgoraError(Exception):
    """The root of every error that Agora raises.

    Attributes:
        code: A stable string: an `ErrorCode`, or a code that a task chose.
        message: What went wrong, for a person.
        details: JSON data about the cause, or None.
        retryable: True when nothing ran and the same call may succeed later. On a `TaskError`
            it is the task's own advice, on which Agora never acts.
        status: The HTTP status that caused the error, or that the task gave it.
    """

    code: str = ErrorCode.INTERNAL
    status: int | None = None
    # A subclass may have a constructor of its own that does not call this one.
    message = ""
    retryable = False
    if not TYPE_CHECKING:  # an annotation here would give every declared error's details a type
        details = None

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        details: Any = None,
        retryable: bool = False,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message = str(message)
        self.code = code or self.code
        self.details = details
        self.retryable = retryable
        self.status = self.status if status is None else status


class SchemaError(AgoraError):
    """A task's definition cannot be turned into a schema."""

    code: str = ErrorCode.INVALID_SCHEMA


class TaskError(AgoraError):
    """A task ran and failed. Raised in a task, it reaches the caller with all its attributes.

    To declare an error for `raises=`, subclass this and give the subclass a `code`. It may also
    set a `status`, and annotate `details` with a type.
    """

    code: str = ErrorCode.TASK_FAILED


class UnansweredError(TaskError):
    """Nobody answered a question before its timeout, and it has no default."""

    code: str = ErrorCode.UNANSWERED


class OutcomeUnknownError(AgoraError):
    """The request left and no answer came back, so the task may or may not have run."""

    code: str = ErrorCode.OUTCOME_UNKNOWN


class NotExecutedError(AgoraError):
    """The receiver turned the request away, or never got it: nothing ran.

    Only this class permits a retry or a fall to a lower rung. A code alone does not, because a
    task may raise any code after it has done half of its work.
    """


def setting_error(message: str) -> AgoraError:
    return AgoraError(message, code=ErrorCode.INVALID_SETTING)


def printable(text: object, limit: int = 500) -> str:
    """Make a peer's text safe for one line of a message, a log or a terminal."""
    whole = str(text)
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in whole[:limit])
    return shown + "…" if len(whole) > limit else shown
