"""Reading A2A's objects from JSON data in any dialect. Every function may raise BadValue.

Unknown fields are ignored. A part or a state of an unknown kind is not, since the result would then
be wrong with nothing to show for it.
"""

import contextlib
from typing import Any, TypeVar

from agora._errors import printable
from agora._json import BadValue
from agora._schema.files import UNKNOWN_TYPE, File, from_base64
from agora._schema.notes import as_object
from agora._wire.a2a.objects import (
    Artifact,
    ArtifactUpdate,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
    Update,
)

T = TypeVar("T")

MAX_ID_CHARS = 256

_KINDS = {str: "text", list: "a list", dict: "an object", bool: "true or false", int: "an integer"}


def optional(fields: dict[str, Any], name: str, kind: type[T]) -> T | None:
    """Return a field of that type, or None if it is missing or null."""
    value = fields.get(name)
    if value is not None and type(value) is not kind:
        raise BadValue.at((name,), f"must be {_KINDS[kind]}")
    return value


def required(fields: dict[str, Any], name: str, kind: type[T]) -> T:
    value = optional(fields, name, kind)
    if value is None:
        raise BadValue.at((name,), "is required")
    return value


def optional_id(fields: dict[str, Any], name: str) -> str | None:
    """Return an id that can be stored and shown, or None if it is missing or empty."""
    value = optional(fields, name, str) or ""
    if len(value) > MAX_ID_CHARS or not value.isprintable():
        raise BadValue.at((name,), f"must be at most {MAX_ID_CHARS} printable characters")
    return value or None


def required_id(fields: dict[str, Any], name: str) -> str:
    value = optional_id(fields, name)
    if value is None:
        raise BadValue.at((name,), "is required")
    return value


def read_update(data: Any) -> Update:
    """Read the result of a send, or one event of a stream."""
    fields = as_object(data)
    # Version 0.3 over JSON-RPC names the kind in a field. The others put the object under its name.
    for wrapper, kind, read in (
        ("task", "task", read_task),
        ("message", "message", read_message),
        ("statusUpdate", "status-update", _read_status_update),
        ("artifactUpdate", "artifact-update", _read_artifact_update),
    ):
        if fields.get("kind") == kind:
            return read(fields)
        if wrapper in fields:
            return read(required(fields, wrapper, dict))
    raise BadValue.at((), "it is no task, message or update")


def read_task(data: Any) -> Task:
    fields = as_object(data)
    return Task(
        required_id(fields, "id"),
        optional_id(fields, "contextId"),
        _read_status(required(fields, "status", dict)),
        [_read_artifact(each) for each in optional(fields, "artifacts", list) or ()],
    )


def read_message(data: Any) -> Message:
    fields = as_object(data)
    parts = optional(fields, "parts", list) or optional(fields, "content", list) or ()
    return Message(
        optional_id(fields, "messageId") or "",
        [_read_part(part) for part in parts],
        is_from_user=fields.get("role") in ("user", "ROLE_USER"),
        context_id=optional_id(fields, "contextId"),
        task_id=optional_id(fields, "taskId"),
        metadata=optional(fields, "metadata", dict) or {},
    )


def read_state(name: str) -> State:
    plain = name.removeprefix("TASK_STATE_").lower().replace("_", "-")
    try:
        return State(plain.replace("cancelled", "canceled"))
    except ValueError:
        raise BadValue.at((), f"{printable(name, 40)!r} is no state of a task") from None


def _read_status(fields: dict[str, Any]) -> Status:
    message = optional(fields, "message", dict)
    return Status(
        read_state(required(fields, "state", str)),
        read_message(message) if message else None,
        optional(fields, "timestamp", str),
    )


def _read_status_update(fields: dict[str, Any]) -> StatusUpdate:
    status = _read_status(required(fields, "status", dict))
    return StatusUpdate(required_id(fields, "taskId"), optional_id(fields, "contextId"), status)


def _read_artifact_update(fields: dict[str, Any]) -> ArtifactUpdate:
    return ArtifactUpdate(
        required_id(fields, "taskId"),
        optional_id(fields, "contextId"),
        _read_artifact(required(fields, "artifact", dict)),
        appends=bool(optional(fields, "append", bool)),
    )


def _read_artifact(data: Any) -> Artifact:
    fields = as_object(data)
    parts = [_read_part(part) for part in optional(fields, "parts", list) or ()]
    return Artifact(required_id(fields, "artifactId"), parts, optional(fields, "name", str))


def _read_part(data: Any) -> Part:
    fields = as_object(data)
    if "text" in fields:
        return required(fields, "text", str)
    if "data" in fields:
        return fields["data"]
    if "file" in fields:
        return _read_file(required(fields, "file", dict))
    return _read_file(fields)


def _read_file(fields: dict[str, Any]) -> File:
    def text_under(*names: str) -> str | None:
        return next((optional(fields, name, str) for name in names if name in fields), None)

    encoded = text_under("raw", "bytes", "fileWithBytes")
    url = text_under("url", "uri", "fileWithUri")
    if encoded is None and url is None:
        raise BadValue.at(("parts",), "a part must have text, data or a file")
    try:
        content = None if encoded is None else from_base64(encoded)
    except ValueError:
        raise BadValue.at(("parts",), "a file's content must be base64") from None
    if content and "fileWithBytes" in fields:
        # The official Python SDK encodes this field twice, though the specification says once.
        with contextlib.suppress(ValueError):
            content = from_base64(content.decode("ascii"))
    media_type = text_under("mediaType", "mimeType") or UNKNOWN_TYPE
    return File(content, media_type, name=text_under("filename", "name"), url=url)
