"""Describing tasks as MCP tools, and writing their results as tools' results."""

import logging
import re
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from mcp import types

from agora import _json
from agora._bridges.mcp import hiding, wrapping
from agora._errors import AgoraError
from agora._schema.codecs.raw import tidy
from agora._schema.json_schema.walk import Schema
from agora._wire.task_spec import TaskSpec

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._-]")
_MAX_NAME_CHARS = 128
_MAX_SUFFIX_CHARS = 8

log = logging.getLogger("agora.mcp")


class ServedTool(NamedTuple):
    """A task, and the tool that stands for it."""

    task: TaskSpec
    definition: types.Tool
    #: Whether its result goes inside `{"result": ...}`, since MCP allows only objects.
    is_wrapped: bool

    def result(self, value: Any) -> types.CallToolResult:
        """Write the task's result as structured content, and as text for clients that need it."""
        text = value if isinstance(value, str) else _json.text_of(value)
        return types.CallToolResult(
            content=[types.TextContent(type="text", text=text)],
            structured_content={wrapping.KEY: value} if self.is_wrapped else value,
        )


def tools_by_name(tasks: Iterable[TaskSpec]) -> dict[str, ServedTool]:
    """Give each task a name that MCP allows. One whose schemas cannot be read is left out."""
    tools: dict[str, ServedTool] = {}
    # The ids that MCP allows come first, so that no other task's changed id can take their names.
    for task in sorted(tasks, key=lambda task: _allowed_name(task.id) != task.id):
        name = _unused_name(_allowed_name(task.id), tools)
        try:
            tools[name] = _as_tool(name, task)
        except AgoraError as error:
            log.warning("Left out the task %s: %s", name, error)
    return tools


def _allowed_name(task_id: str) -> str:
    return _NOT_IN_A_NAME.sub("_", task_id)[:_MAX_NAME_CHARS] or "_"


def _unused_name(wanted: str, taken: Container[str]) -> str:
    """Return `wanted` or, if that is taken, the first free one of `wanted_2`, `wanted_3`..."""
    stem = wanted[: _MAX_NAME_CHARS - _MAX_SUFFIX_CHARS]
    name = wanted
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def _as_tool(name: str, task: TaskSpec) -> ServedTool:
    """Describe a task as a tool. Raises AgoraError if its schemas cannot be read."""
    if isinstance(task.schemas.input_schema, dict):
        # Unlike `task.input_schema`, this keeps the patterns. They tell the client's model what
        # to write, and nothing here runs them.
        input_schema = tidy(task.schemas.input_schema, "input_schema")
    else:
        input_schema = task.input_schema
    if task.notes.input_dialect:
        input_schema = {"$schema": task.notes.input_dialect, **input_schema}
    promised = task.promised_output_schema
    is_wrapped = promised.get("type") != "object"
    output_schema = wrapping.wrap(promised) if is_wrapped else wrapping.as_it_is(promised)
    definition = types.Tool(
        name=name,
        description=task.description or None,
        input_schema=_as_object(input_schema),
        output_schema=hiding.hide(_as_object(output_schema)),
        annotations=task.notes.effect and types.ToolAnnotations(read_only_hint=task.only_reads),
    )
    return ServedTool(task, definition, is_wrapped)


def _as_object(schema: Schema) -> Schema:
    """Rewrite what MCP forbids: a list of types at the root, and true or false as a field."""
    fields = {}
    for name, field in schema.get("properties", {}).items():
        if isinstance(field, dict):
            fields[name] = field
        else:
            fields[name] = {} if field else {"not": {}}
    return {**schema, "type": "object", "properties": fields}
