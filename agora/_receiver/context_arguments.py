"""Checking what a handler passes to the methods of its `Context`."""

from datetime import datetime
from typing import Any

from agora import _clock
from agora._errors import ErrorCode, TaskError
from agora._runs.values import MAX_NAMES, is_name, is_name_list
from agora._runs.worker.questions import Asking
from agora._runs.worker.retrying import MAX_RETRIES


def misuse(message: str) -> TaskError:
    """Return the error for a mistake in a handler's own code."""
    return TaskError(message, code=ErrorCode.INVALID_OUTPUT)


def read_asking(prompt: Any, options: Any, timeout: Any, default: Any, approvers: Any) -> Asking:
    """Check the arguments of `ask`."""
    if not (isinstance(prompt, str) and (options is None or is_name_list(options))):
        raise misuse(f"ask takes a prompt and a list of 1 to {MAX_NAMES} short strings.")
    if approvers is not None and not is_name_list(approvers):
        raise misuse(f"approvers must be a list of 1 to {MAX_NAMES} callers' names.")
    seconds = _clock.seconds_in(timeout)
    if seconds is None and timeout is not None:
        raise misuse(f"A question's timeout is a timedelta or seconds, not {timeout!r}.")
    if default is not None and not (is_name(default) and timeout is not None):
        raise misuse("A question's default is a short string, and needs a timeout.")
    return Asking(prompt, list(options or ()), seconds, default, list(approvers or ()))


def read_moment(until: Any) -> float:
    """Return the time at which a sleep that begins now will end, in Unix seconds."""
    if isinstance(until, datetime):
        if until.utcoffset() is None:
            raise misuse("sleep needs a datetime with a time zone, as from datetime.now(UTC).")
        return until.timestamp()
    seconds = _clock.seconds_in(until)
    if seconds is None:
        raise misuse(f"sleep takes a timedelta, seconds or a datetime, not {until!r}.")
    return _clock.now() + seconds


def check_step(name: Any, function: Any, retries: Any) -> None:
    """Check the arguments of `step`."""
    if not is_name(name) or not callable(function):
        raise misuse("step takes a name, and a function of no arguments.")
    if type(retries) is not int or not 0 <= retries <= MAX_RETRIES:
        raise misuse(f"retries is a whole number from 0 to {MAX_RETRIES:,}, not {retries!r}.")
