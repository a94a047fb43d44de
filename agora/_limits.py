"""The sizes, counts and waits that an owner can change."""

from dataclasses import dataclass, fields

from agora._errors import setting_error

MIB = 1024 * 1024


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds for a `Receiver` or a `Sender`. Each end reads the ones that concern it.

    Attributes:
        max_request_bytes: The largest request that is sent or accepted.
        max_reply_bytes: The largest reply that is sent or accepted, discovery included.
        max_concurrent_calls: Requests that a receiver works on at once; more get `overloaded`.
        max_caller_calls: How many of those one caller that `auth` names may have. Default: all.
        drain_seconds: How long a stopping server waits for the calls in progress.
        max_caller_tokens_per_hour: What one caller can make a receiver's model spend.
        max_message_chars: The longest message, or caller's protocol, that a model is shown.
        max_conversations: Open conversations for each caller.
        max_conversation_turns: Messages from the caller in one conversation.
        conversation_seconds: How long a conversation stays open after its latest message.
        max_protocols: Protocols that one caller can have a receiver consider and keep.
        max_routine_calls: The calls that a routine may make for one call of its task.
        max_open_runs: Runs that are queued, running or waiting; more get `overloaded`.
        max_suspended_runs: The same for suspended runs, which do not count as open.
        max_caller_runs: How many of both one caller that `auth` names may have. Default: all.
        max_mailbox: Unfinished messages for one address, or runs in one session.
        max_instances: Instances of addressed tasks that one process holds.
        max_run_seconds: The deadline of a run that is given none, and the latest allowed.
        max_run_events: Events that one run may emit.
        run_retention_seconds: How long a finished run, and its idempotency key, is kept.
        session_seconds: How long an agent's session is kept after its latest run.
        max_streams: Requests that the built-in server, or `asgi`, holds open to watch runs.
            More must poll.
        max_wsgi_streams: The same under any other WSGI server, whose threads are few.
    """

    max_request_bytes: int = 8 * MIB
    max_reply_bytes: int = 32 * MIB
    max_concurrent_calls: int = 256
    max_caller_calls: int | None = None
    drain_seconds: float = 120
    max_caller_tokens_per_hour: int = 2_000_000
    max_message_chars: int = 64_000
    max_conversations: int = 1000
    max_conversation_turns: int = 50
    conversation_seconds: float = 600
    max_protocols: int = 100
    max_routine_calls: int = 500
    max_open_runs: int = 10_000
    max_suspended_runs: int = 1_000_000
    max_caller_runs: int | None = None
    max_mailbox: int = 1000
    max_instances: int = 10_000
    max_run_seconds: float = 30 * 24 * 3600
    max_run_events: int = 1_000_000
    run_retention_seconds: float = 24 * 3600
    session_seconds: float = 30 * 24 * 3600
    max_streams: int = 256
    max_wsgi_streams: int = 4

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                require_positive(f"Limits.{field.name}", value)


def require_positive(name: str, value: object) -> None:
    """Raise the error for a bad setting unless `value` is a finite number above zero."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e18:
        raise setting_error(f"{name} must be a finite number above zero, not {value!r}.")


def require_count(name: str, value: object) -> None:
    """Raise the error for a bad setting unless `value` is a whole number above zero."""
    if isinstance(value, bool) or not isinstance(value, int) or value < 1:
        raise setting_error(f"{name} must be 1 or more, not {value!r}.")
