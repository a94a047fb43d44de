"""An agent's tools, as tasks: each is checked and run like any other."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from agora._agents import skills
from agora._agents.skills import Skill
from agora._errors import AgoraError, ErrorCode, SchemaError, TaskError
from agora._limits import Limits
from agora._models.tool import Tool
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._schema.contract import Overrides, build_contract
from agora._schema.signature import MISSING, read_signature
from agora._sender.stub import BoundTask, RemoteTask

_MAX_BYTES = Limits().max_reply_bytes


def as_task(tool: Any) -> TaskHandler:
    if isinstance(tool, RemoteTask):
        raise SchemaError(f"Say where the tool {tool.__name__} runs: pass {tool.__name__}.at(url).")
    if not callable(tool) and hasattr(tool, "tools"):
        raise SchemaError("For an MCP server's tools, pass tools=server.tools().")
    if isinstance(tool, BoundTask):
        definition = tool.__wrapped__._definition
        signature = replace(definition.signature, function=_reporting(tool), context=None)
        return TaskHandler(signature, definition.contract, _MAX_BYTES)
    name, overrides = None, Overrides()
    if isinstance(tool, Tool):
        name, overrides = (
            tool.name,
            Overrides(tool.description, tool.args_schema, tool.return_schema),
        )
        tool = tool.func
    signature = read_signature(tool)
    if signature.result.type is MISSING:  # a model reads any JSON
        signature = replace(signature, result=replace(signature.result, type=Any))
    return TaskHandler(signature, build_contract(signature, overrides, name), _MAX_BYTES)


def _reporting(task: BoundTask[..., Any]) -> Callable[..., Any]:
    """The model must know whether the call may have run, and which kind of error it was."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return task.__wrapped__._call_now(args, kwargs, task._options)
        except AgoraError as error:
            raise TaskError(f"{error.code}: {error.message}", code=error.code) from None

    return call


def skill_loader(chosen: Mapping[str, Skill]) -> Callable[..., str]:
    def load_skill(name: str, file: str | None = None) -> str:
        """Read a skill's instructions, or a file in the skill that they mention.

        Args:
            name: The skill's name.
            file: Leave it out to get the instructions.
        """
        if name not in chosen:
            raise TaskError(f"Your skills are: {', '.join(chosen)}.", code=ErrorCode.NOT_FOUND)
        return skills.load(chosen[name], file)

    return load_skill


def plan(steps: list[str], ctx: Context, done: int = 0) -> str:
    """Show the user your plan. Call it again when the plan changes or a step is finished.

    Args:
        steps: All the steps, in order.
        done: How many of them are finished.
    """
    ctx.emit("plan", steps=steps, done=done)
    return "Shown."
