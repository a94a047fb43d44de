"""A server's tools as typed tasks, and their results as tasks' results."""

import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

from mcp import types

from agora._bridges.mcp import error_results, hiding, wrapping
from agora._errors import AgoraError, ErrorCode, TaskError, printable
from agora._json import BadValue
from agora._schema.codecs.raw import tidy
from agora._schema.effect import Effect
from agora._schema.notes import Notes
from agora._wire.document import Offer
from agora._wire.hashes import hash_of
from agora._wire.metadata import write_value
from agora._wire.task_spec import TaskSpec

log = logging.getLogger("agora.mcp")


class ListedTool(NamedTuple):
    """A tool, as a task and with what is needed to read its results."""

    spec: TaskSpec
    has_output_schema: bool
    is_wrapped: bool

    def value_of(self, result: types.CallToolResult) -> Any:
        """Return the value in a tool's result, or raise the error that it holds instead."""
        if result.is_error:
            raise error_results.read(result)
        data = result.structured_content
        if self.is_wrapped and isinstance(data, dict) and wrapping.KEY in data:
            return data[wrapping.KEY]
        if data is not None and not self.is_wrapped:
            return data
        if self.has_output_schema:
            if self.is_wrapped or "structured_content" not in result.model_fields_set:
                name = printable(self.spec.id)
                raise TaskError(
                    f"{name} ran, but gave no result that fits its output schema.",
                    code=ErrorCode.INVALID_OUTPUT,
                )
            return None
        texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
        if len(texts) == len(result.content):
            return "\n".join(texts) if texts else None
        return [b.model_dump(mode="json", by_alias=True, exclude_none=True) for b in result.content]


def by_hash(tools: Iterable[types.Tool]) -> dict[str, ListedTool]:
    """Return tools by their versions. One that cannot be read is logged and left out."""
    found = {}
    for tool in tools:
        try:
            listed = _read(tool)
            found[listed.spec.version] = listed
        except (AgoraError, BadValue, UnicodeError) as error:
            log.warning("Left out the tool %s: %s", printable(tool.name), printable(error))
    return found


def _read(tool: types.Tool) -> ListedTool:
    output = tidy(hiding.restore(tool.output_schema or {}), "output_schema")
    is_fastmcp = not {"fastmcp", "_fastmcp"}.isdisjoint(tool.meta or ())
    inner = wrapping.unwrap(output, marks_wrappers=is_fastmcp)
    offer = Offer(tool.name, tool.input_schema, output if inner is None else inner)
    spec = TaskSpec(
        id=tool.name,
        description=tool.description or "",
        schemas=offer,
        version=_version_of(offer, tool.description or ""),
        notes=Notes(effect=_effect_of(tool.annotations)),
    )
    return ListedTool(spec, tool.output_schema is not None, inner is not None)


def _effect_of(hints: types.ToolAnnotations | None) -> Effect | None:
    if hints is None:
        return None
    if hints.read_only_hint:
        return "read"
    return "write" if hints.read_only_hint is False or hints.destructive_hint else None


def _version_of(offer: Offer, description: str) -> str:
    """Hash all that a tool says of itself. Stored bindings name this, so no byte may change."""
    task = {
        "id": offer.id,
        "input_schema": offer.input_schema,
        "output_schema": offer.output_schema,
    }
    lines = [
        f"name: {write_value(offer.id)}",
        f"description: {write_value(description)}",
        "multiround: false",
        f"task: {write_value(task)}",
        "---",
        "A tool of an MCP server.",
    ]
    return hash_of("\n".join(lines))
