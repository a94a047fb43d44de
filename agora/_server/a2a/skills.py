"""Choosing the task that a message is for, and its arguments.

A2A has no way to name a skill, or to pass arguments. So the first of these that fits is taken:

- A message whose metadata has a `skill` is a prompt for that task.
- One whose only part is `{"skill": ID, "arguments": {...}}`, as data or as text, calls that task.
- Any other is a prompt for the receiver's first agent, or for its only task if that takes one text.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from agora import _json
from agora._errors import printable
from agora._receiver.handler import TaskHandler
from agora._schema.files import IMAGE_TYPES, File
from agora._schema.notes import as_object
from agora._server.a2a.errors import RpcError
from agora._wire.a2a.objects import Message, RpcCode

_SKILLS_SHOWN = 20


def choose_call(message: Message, tasks: Mapping[str, TaskHandler]) -> tuple[TaskHandler, Any]:
    """Return the task that a message is for, and its arguments as JSON data."""
    if "skill" in message.metadata:
        task: TaskHandler | None = _named(message.metadata["skill"], tasks)
    elif call := _call_in(message):
        return _named(call["skill"], tasks), call.get("arguments", {})
    else:
        task = default_skill(list(tasks.values()))
    argument = task and text_argument(task)
    if task is None or not argument:
        raise _needs_skill("No skill takes this message as it is.", tasks)
    files = [part for part in message.parts if isinstance(part, File)]
    arguments: dict[str, Any] = {argument: text_of(message, allow_images=takes_images(task))}
    if files:
        arguments["images"] = _json.plain_copy(files)
    return task, arguments


def text_of(message: Message, *, allow_images: bool = False) -> str:
    """Return a message's text, with its data as JSON. A file that would be lost is refused."""
    lines = []
    for part in message.parts:
        if not isinstance(part, File):
            lines.append(part if isinstance(part, str) else _json.text_of(part))
        elif part.data is None:
            raise RpcError(RpcCode.CONTENT_TYPE_NOT_SUPPORTED, "A file's URL is never fetched.")
        elif not (allow_images and part.media_type in IMAGE_TYPES):
            why = f"This skill takes no file of the type {printable(part.media_type, 80)}."
            raise RpcError(RpcCode.CONTENT_TYPE_NOT_SUPPORTED, why)
    return "\n".join(lines)


def default_skill(tasks: Sequence[TaskHandler]) -> TaskHandler | None:
    """Return the task that gets a prompt which names no skill."""
    if len(tasks) == 1 and text_argument(tasks[0]):
        return tasks[0]
    return next((task for task in tasks if task.is_agent), None)


def text_argument(task: TaskHandler) -> str | None:
    """Return the name of a task's one required argument, if that is plain text."""
    schema = task.contract.input_schema
    required = schema.get("required", [])
    if len(required) != 1:
        return None
    field = as_object(schema.get("properties", {}).get(required[0]))
    return required[0] if field.get("type") == "string" and "format" not in field else None


def takes_images(task: TaskHandler) -> bool:
    return task.is_agent and "images" in task.contract.input_schema["properties"]


def _call_in(message: Message) -> dict[str, Any] | None:
    if len(message.parts) != 1:
        return None
    (part,) = message.parts
    try:
        fields = as_object(_json.loads(part) if isinstance(part, str) else part)
    except _json.BadValue:
        return None
    if "skill" not in fields or fields.keys() - {"skill", "arguments"}:
        return None
    if not isinstance(part, str) and _has_rounded_number(fields):
        why = (
            "A number in the data is so large that it may have lost digits. Send the call as text."
        )
        raise RpcError(RpcCode.INVALID_PARAMS, why)
    return fields


def _has_rounded_number(value: Any) -> bool:
    """Say whether data has a float that may be an integer, as the official SDK rounds them."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return any(map(_has_rounded_number, value))
    return isinstance(value, float) and abs(value) >= 2**53


def _named(skill: object, tasks: Mapping[str, TaskHandler]) -> TaskHandler:
    if not isinstance(skill, str) or skill not in tasks:
        raise _needs_skill(f"There is no skill {printable(skill, 80)!r}.", tasks)
    return tasks[skill]


def _needs_skill(why: str, tasks: Mapping[str, TaskHandler]) -> RpcError:
    ids = ", ".join(list(tasks)[:_SKILLS_SHOWN]) or "none"
    return RpcError(
        RpcCode.INVALID_PARAMS,
        f'{why} Send {{"skill": ID, "arguments": {{...}}}}. The skills include: {ids}.',
    )
