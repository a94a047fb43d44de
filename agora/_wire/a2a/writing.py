"""Writing A2A's objects as JSON data in one dialect."""

import base64
from typing import Any

from agora import _json
from agora._schema.files import File
from agora._wire.a2a.objects import (
    Artifact,
    ArtifactUpdate,
    Dialect,
    Message,
    Part,
    State,
    Status,
    StatusUpdate,
    Task,
    Update,
)


def write_update(update: Update, dialect: Dialect) -> dict[str, Any]:
    """Write the result of a send, or one event of a stream."""
    match update:
        case Task():
            wrapper = "task"
            fields = write_task(update, dialect)
        case Message():
            wrapper = "message"
            fields = write_message(update, dialect)
        case StatusUpdate():
            wrapper = "statusUpdate"
            fields = _write_status_update(update, dialect)
        case ArtifactUpdate():
            wrapper = "artifactUpdate"
            fields = _write_artifact_update(update, dialect)
    return fields if dialect is Dialect.V03_RPC else {wrapper: fields}


def write_task(task: Task, dialect: Dialect) -> dict[str, Any]:
    return _present(
        kind=_kind("task", dialect),
        id=task.id,
        contextId=task.context_id,
        status=_write_status(task.status, dialect),
        artifacts=[_write_artifact(artifact, dialect) for artifact in task.artifacts] or None,
    )


def write_message(message: Message, dialect: Dialect) -> dict[str, Any]:
    role = "user" if message.is_from_user else "agent"
    parts_field = "content" if dialect is Dialect.V03_REST else "parts"
    return _present(
        kind=_kind("message", dialect),
        messageId=message.id,
        role=role if dialect is Dialect.V03_RPC else f"ROLE_{role.upper()}",
        contextId=message.context_id,
        taskId=message.task_id,
        metadata=message.metadata or None,
        **{parts_field: [_write_part(part, dialect) for part in message.parts]},
    )


def _write_status_update(update: StatusUpdate, dialect: Dialect) -> dict[str, Any]:
    return _present(
        kind=_kind("status-update", dialect),
        taskId=update.task_id,
        contextId=update.context_id,
        status=_write_status(update.status, dialect),
        final=None if dialect is Dialect.V1 else update.is_last,
    )


def _write_artifact_update(update: ArtifactUpdate, dialect: Dialect) -> dict[str, Any]:
    return _present(
        kind=_kind("artifact-update", dialect),
        taskId=update.task_id,
        contextId=update.context_id,
        artifact=_write_artifact(update.artifact, dialect),
        append=update.appends,
        lastChunk=update.is_last_chunk,
    )


def _write_status(status: Status, dialect: Dialect) -> dict[str, Any]:
    return _present(
        state=_write_state(status.state, dialect),
        message=status.message and write_message(status.message, dialect),
        timestamp=status.timestamp,
    )


def _write_state(state: State, dialect: Dialect) -> str:
    return state.value if dialect is Dialect.V03_RPC else f"TASK_STATE_{state.name}"


def _write_artifact(artifact: Artifact, dialect: Dialect) -> dict[str, Any]:
    parts = [_write_part(part, dialect) for part in artifact.parts]
    return _present(artifactId=artifact.id, name=artifact.name, parts=parts)


def _write_part(part: Part, dialect: Dialect) -> dict[str, Any]:
    if isinstance(part, File):
        return _write_file(part, dialect)
    if isinstance(part, str):
        return _present(kind=_kind("text", dialect), text=part)
    if dialect is Dialect.V1:
        return {"data": part}
    if not isinstance(part, dict):  # version 0.3 has no other kind of data
        return _write_part(_json.text_of(part), dialect)
    if dialect is Dialect.V03_REST:
        return {"data": {"data": part}}
    return {"kind": "data", "data": part}


def _write_file(file: File, dialect: Dialect) -> dict[str, Any]:
    content = None if file.data is None else base64.b64encode(file.data).decode()
    url = file.url if content is None else None
    if dialect is Dialect.V1:
        return _present(raw=content, url=url, mediaType=file.media_type, filename=file.name)
    if dialect is Dialect.V03_REST:
        twice = content and base64.b64encode(content.encode()).decode()  # see `reading.py`
        fields = _present(fileWithBytes=twice, fileWithUri=url, mimeType=file.media_type)
        return {"file": {**fields, **_present(name=file.name)}}
    fields = _present(bytes=content, uri=url, mimeType=file.media_type, name=file.name)
    return {"kind": "file", "file": fields}


def _kind(name: str, dialect: Dialect) -> str | None:
    return name if dialect is Dialect.V03_RPC else None


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
