"""An agent's tools: the policy over them, and how each becomes a task.

A tool is wrapped in a `TaskHandler`, so its arguments and result are checked, and its exceptions
masked, exactly as for a served task. The two built-in tools, `load_skill` and `plan`, are here too.
Their docstrings are what the model reads.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from agora._agents import skills
from agora._agents.skills import Skill
from agora._errors import AgoraError, ErrorCode, SchemaError, TaskError
from agora._limits import Limits
from agora._models.tool import Tool
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._runs.values import is_name_list
from agora._schema.contract import Overrides, build_contract
from agora._schema.functions.signature import MISSING, read_signature
from agora._sender.stub import BoundTask, RemoteTask

#: The settings of a `ToolPolicy` that name tools.
TOOL_LISTS = ("allow", "deny", "ask", "repeatable")

_MAX_RESULT_BYTES = Limits().max_reply_bytes


@dataclass(frozen=True, kw_only=True)
class ToolPolicy:
    """Which tools an agent may use, as lists of their names.

    `deny` outranks `ask`, which outranks `allow`. The lists may also name the built-in tools
    `task`, `load_skill` and `plan`. Nothing that happens in a run can change the policy.

    Attributes:
        allow: If it is given, any tool that is in none of these three lists is denied.
        deny: Tools that are never shown to the model, and never run.
        ask: Tools whose every call waits for `approve` or `deny` from whoever controls the run.
        repeatable: Tools that may run again if the process stopped in the middle of a call. With
            any other tool, the resumed run fails with `outcome_unknown`.
        approvers: The callers who may approve a call, in place of the run's owner.
    """

    allow: Collection[str] | None = None
    deny: Collection[str] = ()
    ask: Collection[str] = ()
    repeatable: Collection[str] = ()
    approvers: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.approvers is not None:
            if not (is_name_list(self.approvers) and self.ask):
                raise SchemaError("ToolPolicy.approvers is a list of callers' names, for `ask`.")
            object.__setattr__(self, "approvers", tuple(self.approvers))
        for setting in TOOL_LISTS:
            names = getattr(self, setting)
            if names is None and setting == "allow":
                continue
            is_list = isinstance(names, Collection) and not isinstance(names, str)
            if not (is_list and all(isinstance(name, str) for name in names)):
                raise SchemaError(f"ToolPolicy.{setting} must be a list of tools' names.")
            object.__setattr__(self, setting, tuple(names))


def permission(policy: ToolPolicy, tool: str) -> Literal["allow", "deny", "ask"]:
    """Return what a policy says about the tool with that name."""
    if tool in policy.deny:
        return "deny"
    if tool in policy.ask:
        return "ask"
    if policy.allow is None or tool in policy.allow:
        return "allow"
    return "deny"


def as_task(tool: Any) -> TaskHandler:
    """Make a task of a function, a `Tool`, or a sender's task that is bound to a target."""
    if isinstance(tool, RemoteTask):
        if not tool._has_default_target:
            name = tool.__name__
            raise SchemaError(f"Say where the tool {name} runs: pass {name}.at(url).")
        tool = tool.at()
    if not callable(tool) and hasattr(tool, "tools"):
        raise SchemaError("For the tools of an MCP server or an API, pass tools=server.tools().")
    if isinstance(tool, BoundTask):
        definition = tool.__wrapped__._definition
        function = _reporting_errors(tool)
        signature = replace(definition.signature, function=function, context=None, providers={})
        return TaskHandler(signature, definition.contract, _MAX_RESULT_BYTES)
    if isinstance(tool, Tool):
        overrides = Overrides(tool.description, tool.args_schema, tool.return_schema)
        return _function_task(tool.func, overrides, tool.name)
    return _function_task(tool, Overrides(), None)


def _function_task(
    function: Callable[..., Any], overrides: Overrides, name: str | None
) -> TaskHandler:
    signature = read_signature(function)
    if signature.result.type is MISSING:  # A model can read any JSON, so no type is needed.
        signature = replace(signature, result=replace(signature.result, type=Any))
    return TaskHandler(signature, build_contract(signature, overrides, name), _MAX_RESULT_BYTES)


def _reporting_errors(task: BoundTask[..., Any]) -> Callable[..., Any]:
    """Wrap a remote task so that the model sees its errors, which would otherwise be masked.

    The error's code tells the model whether the call may have run.
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return task.__wrapped__._call_now(args, kwargs, task._options)
        except AgoraError as error:
            raise TaskError(f"{error.code}: {error.message}", code=error.code) from None

    return call


def skill_loader(chosen: Mapping[str, Skill]) -> Callable[..., str]:
    """Make the `load_skill` tool, which can read these skills and no others."""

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
