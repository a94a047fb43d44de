"""Recording the exception that a step raised, and raising its like on a replay.

A handler may catch a step's exception and go on. Its replay must then take the same way, so the
replayed exception has to match the same `except` clause, and show the same text and attributes.

The record names the exception's class and each of its bases. A replay looks for them among the
exception classes that are already loaded, and takes the most specific. It never imports a module
or calls a constructor, so a record cannot make code run.
"""

import contextlib
import functools
import json
from typing import Any, cast

from agora import _json
from agora._errors import ErrorCode, TaskError
from agora._runs.worker.execution import Incomplete
from agora._wire.errors import error_fields

#: The most that is kept of an exception's text, and of each of its arguments and attributes.
MAX_PART_CHARS = 64_000
_MAX_GROUP = 100
#: `OSError` keeps these outside its `__dict__`.
_SLOTS = ("errno", "strerror", "filename", "filename2")
#: The attributes for which `TaskError` has a default.
_DEFAULTS = ("message", "code", "details", "retryable", "status")


class ReplayedError(TaskError):
    """The replay of an exception that was no `TaskError`. Its class also extends the original's.

    Its text is the original's, and so it is not for the task's caller.
    """

    _description: dict[str, Any]

    def __str__(self) -> str:
        return str(self._description["text"])


def record_error(error: Exception, summary: str) -> dict[str, Any]:
    """Make the journal's entry for an exception. `summary` stands for one that is no TaskError."""
    fields = error_fields(TaskError(summary))
    if isinstance(error, TaskError) and not isinstance(error, ReplayedError):
        fields = error_fields(error)
    return {
        "error": fields,
        "incomplete": isinstance(error, Incomplete),
        "exception": _describe(error),
    }


def replay_error(entry: dict[str, Any]) -> Exception:
    """Make an exception like the one that `record_error` was given."""
    fields = entry["error"]
    if "exception" in entry:
        return _rebuild(entry["exception"], fields)
    kind = Incomplete if entry.get("incomplete") else TaskError  # an earlier release wrote it
    return kind(fields["message"], code=fields["code"], details=fields["details"])


def _describe(error: Exception) -> dict[str, Any]:
    if isinstance(error, ReplayedError):
        return error._description
    attributes = dict(vars(error))
    if isinstance(error, OSError):
        attributes.update({name: getattr(error, name) for name in _SLOTS})
    description = {
        "classes": [_full_name(kind) for kind in type(error).__mro__],
        "text": _text_of(error),
        "args": [each if _is_plain(each) else _text_of(each) for each in error.args],
        "attributes": {name: value for name, value in attributes.items() if _is_plain(value)},
    }
    if isinstance(error, ExceptionGroup):
        description["group"] = [_describe(each) for each in error.exceptions[:_MAX_GROUP]]
    return description


def _full_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _text_of(value: object) -> str:
    try:
        text = str(value)
    except Exception:
        text = type(value).__name__
    return text[:MAX_PART_CHARS].encode(errors="replace").decode()


def _is_plain(value: object) -> bool:
    """Whether a value is JSON data, and small and shallow enough to keep."""
    try:
        text = json.dumps(value, allow_nan=False)
        _json.loads(f"{'[' * 20}{text}{']' * 20}")
    except (TypeError, ValueError, RecursionError, _json.BadValue):
        return False
    return len(text) <= MAX_PART_CHARS


def _rebuild(description: dict[str, Any], fields: dict[str, Any]) -> Exception:
    error = _blank_error(description, fields)
    attributes = {
        "message": fields["message"],
        "code": fields["code"] or ErrorCode.TASK_FAILED,
        "details": fields["details"],
        "retryable": False,
        "status": None,
        **description["attributes"],
        "args": tuple(description["args"]),
    }
    if isinstance(error, ReplayedError):
        attributes["_description"] = description
    for name, value in attributes.items():
        with contextlib.suppress(AttributeError, TypeError):  # the class works it out itself
            BaseException.__setattr__(error, name, value)
    return error


def _blank_error(description: dict[str, Any], fields: dict[str, Any]) -> Exception:
    """Make an instance of the most specific recorded class that is loaded and can be extended."""
    arguments: tuple[Any, ...] = ()
    if "group" in description:
        members = [_rebuild(each, fields) for each in description["group"]]
        arguments = (description["args"][0], members)
    loaded = _loaded_exceptions()
    for name in description["classes"]:
        if name in loaded:
            with contextlib.suppress(TypeError):  # some classes written in C are final
                kind: Any = _as_task_error(cast("type", loaded[name]))
                built_in = next(base for base in kind.__mro__ if base.__module__ == "builtins")
                error: Exception = built_in.__new__(kind, *arguments)
                return error
    return ReplayedError.__new__(ReplayedError)


def _loaded_exceptions() -> dict[str, type[Exception]]:
    """Find every exception class in the process. Of two with one name, the newer wins."""
    found: dict[str, type[Exception]] = {}
    classes = [Exception]
    seen = set()
    for kind in classes:
        if kind not in seen and not issubclass(kind, ReplayedError):
            seen.add(kind)
            found[_full_name(kind)] = kind
            classes += type.__subclasses__(kind)
    return found


@functools.lru_cache(maxsize=256)
def _as_task_error(kind: type[Exception]) -> type[Exception]:
    """Return a class that both `except kind` and `except TaskError` catch."""
    if issubclass(kind, TaskError):
        return kind
    # `TaskError` comes first among the bases, so its defaults would hide these of the original.
    own = {name: getattr(kind, name) for name in _DEFAULTS if hasattr(kind, name)}
    return type(kind.__name__, (ReplayedError, kind), {"__module__": kind.__module__, **own})
