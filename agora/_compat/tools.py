"""From an entry of `tools=` to a task."""

from collections.abc import Callable

from agora._models.tool import Tool, ToolLike
from agora._schema.contract import Overrides, open_slots
from agora._schema.signature import read_signature


def serve_tool(register: Callable[..., object], tool: ToolLike) -> None:
    if not isinstance(tool, Tool):
        register(tool)
        return
    register(
        tool.func,
        task_id=tool.name,
        description=tool.description,
        input_schema=tool.args_schema,
        output_schema=tool.return_schema or {},
    )


def with_open_types(tool: ToolLike) -> ToolLike:
    """agora-protocol serves a function that leaves types out, where a `Receiver` refuses it."""
    if isinstance(tool, Tool) or not open_slots(read_signature(tool), Overrides()):
        return tool
    return Tool.from_function(tool)
