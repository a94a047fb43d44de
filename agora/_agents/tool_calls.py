"""The tools that one run of an agent offers its model, and what happens in a call of one.

A denied tool is never offered. A call that needs approval first asks a question. Then the call runs
as a step, between a `tool_started` event and a `tool_result` event.

A turn's tool calls run in parallel, so their order cannot tell them apart. That is why each step's
label has a hash of the call's arguments.
"""

import functools
import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import Any, NamedTuple

from agora import _json
from agora._agents import delegation, tool_search
from agora._agents.delegation import DelegationTool
from agora._agents.images import images_message, take_files
from agora._agents.profile import AgentProfile
from agora._agents.team import RunnableAgent
from agora._agents.text_events import MAX_EVENT_CHARS
from agora._agents.tool_search import ToolSearch
from agora._agents.tools import permission
from agora._errors import AgoraError, printable
from agora._models.base import Message
from agora._models.loop import MAX_TOOL_RESULT_CHARS, Invocation, call_tool
from agora._models.tool import Tool
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._runs.worker import questions
from agora._runs.worker.execution import Execution, Incomplete
from agora._runs.worker.steps import step
from agora._threads import threads

MAX_PARALLEL_CALLS = 32
#: The most of one argument in a question's prompt, or of a tool's result in an event.
_MAX_SHOWN_CHARS = 2000
_MAX_QUESTION_CHARS = 50_000
_BUILT_IN = (delegation.TOOL_NAME, "load_skill", "plan")

#: Runs a tool as a step, given the step's label and the arguments. It returns a dict that has
#: either a `result`, perhaps with `images`, or an `error`.
_ToolStep = Callable[[str, dict[str, Any]], dict[str, Any]]


class OfferedTools(NamedTuple):
    """The tools that the model is shown, and those that it must search for."""

    listed: list[Tool]
    searched: list[Tool]


class AgentTools:
    """The tools of one attempt at an agent's run. They may be called from several threads at once.

    Args:
        before_call: Called before every tool call. It raises to prevent the call.
    """

    def __init__(
        self,
        profile: AgentProfile,
        team: dict[str, RunnableAgent],
        context: Context,
        before_call: Callable[[], None],
    ) -> None:
        assert context._execution is not None
        self._execution: Execution = context._execution
        self._profile = profile
        self._team = team
        self._context = context
        self._before_call = before_call
        self._delegation = DelegationTool(team, self._execution)
        #: The data URLs of the images that the model has yet to be shown, by their labels.
        self._images: dict[str, str] = {}

    def offered(self) -> OfferedTools:
        """Make the tools for the model: the agent's own, and `task` for a team, unless denied."""
        tools = []
        for task in self._profile.tools:
            contract = task.contract
            run = functools.partial(self._run_task, task)
            tools.append(
                self._tool(contract.task_id, contract.description, contract.input_schema, run)
            )
        if self._team:
            description = self._delegation.description()
            schema = self._delegation.schema()
            tools.append(self._tool(delegation.TOOL_NAME, description, schema, self._delegate))
        allowed = [tool for tool in tools if permission(self._profile.policy, tool.name) != "deny"]
        return self._behind_search(allowed)

    def image_messages(self) -> list[Message]:
        """Return a message with the images that tools have given since this was last called."""
        images = self._images
        self._images = {}
        return [images_message(images)] if images else []

    def _behind_search(self, tools: list[Tool]) -> OfferedTools:
        """If there are too many tools to show, put all but the built-in ones behind a search."""
        searched = [tool for tool in tools if tool.name not in _BUILT_IN]
        if len(searched) <= self._profile.max_tools:
            return OfferedTools(tools, [])
        search = ToolSearch(searched)
        listed = [
            self._tool(tool_search.FIND, search.description, tool_search.FIND_SCHEMA, search.find),
            Tool(
                tool_search.USE, tool_search.USE_DESCRIPTION, tool_search.USE_SCHEMA, {}, search.use
            ),
            *(tool for tool in tools if tool.name in _BUILT_IN),
        ]
        return OfferedTools(listed, searched)

    def _tool(self, name: str, description: str, schema: dict[str, Any], run: _ToolStep) -> Tool:
        def func(**arguments: Any) -> Any:
            return self._call_tool(name, arguments, run)

        return Tool(name, description, schema, {}, func)

    def count_new_children(self, calls: Sequence[Invocation]) -> int:
        """Count the child runs that these calls would start."""
        delegations = [call.arguments for call in calls if call.tool.name == delegation.TOOL_NAME]
        return self._delegation.count_new_children(delegations)

    def _call_tool(self, name: str, arguments: dict[str, Any], run: _ToolStep) -> Any:
        """Make one call of any tool, with its approval and events. Return what the model reads."""
        self._before_call()
        text = _json.text_of(arguments)
        label = f"{name} {hashlib.sha256(text.encode()).hexdigest()[:32]}"
        call = {"tool": name, "arguments": arguments if len(text) < MAX_EVENT_CHARS else None}

        if permission(self._profile.policy, name) == "ask":
            summary = printable(_json.text_of(_clipped(arguments)), _MAX_QUESTION_CHARS)
            agent = self._profile.name
            prompt = f"May {agent} call {name} with {summary}?"
            asking = questions.Asking(
                prompt,
                ["approve", "deny"],
                approvers=self._profile.policy.approvers or (),
                about=label,
                more={"agent": agent, **call},
            )
            if questions.ask(self._context._run_that_can_ask(asking), asking) != "approve":
                return {"error": "The user denied this call. It did not run."}

        self._execution.emit("tool_started", call, once=label)
        outcome = dict(run(label, arguments))
        self._images.update(outcome.pop("images", {}))
        self._execution.emit("tool_result", {"tool": name, **_clipped(outcome)}, once=label)
        return outcome.get("result", outcome)

    def _run_task(self, task: TaskHandler, label: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Run one of the agent's own tools as a step."""

        def invoke() -> dict[str, Any]:
            own_copy = _json.loads(_json.dumps(arguments))
            try:
                result = task.invoke(own_copy, self._context)
            except AgoraError as error:
                if self._execution.stop.was_seen or isinstance(error, Incomplete):
                    raise  # The run itself is ending, so this is not for the model to handle.
                return {"error": error.message}
            return self._outcome_of(_json.loads(result))

        repeatable = task.contract.task_id in self._profile.policy.repeatable
        outcome: dict[str, Any] = step(self._execution, label, invoke, repeatable=repeatable)
        return outcome

    def _delegate(self, label: str, arguments: dict[str, Any]) -> dict[str, Any]:
        outcome = self._delegation.call(label, arguments)
        return outcome if "error" in outcome else self._outcome_of(outcome["result"])

    def _outcome_of(self, result: Any) -> dict[str, Any]:
        """Take the images out of a result, and keep no more of the rest than the model will get."""
        result, images = take_files(result, has_vision=self._profile.vision)
        text = _json.text_of(result)
        if len(text) > MAX_TOOL_RESULT_CHARS:
            result = text[: MAX_TOOL_RESULT_CHARS + 1]
        return {"result": result, "images": images} if images else {"result": result}


def call_in_parallel(calls: Sequence[Invocation]) -> list[Any]:
    """Run tool calls in batches. If one raises, the rest of its batch still finishes first."""
    if len(calls) == 1:
        return [call_tool(*calls[0])]
    outcomes = []
    for start in range(0, len(calls), MAX_PARALLEL_CALLS):
        futures = [
            threads().submit(functools.partial(call_tool, tool, arguments), may_wait=True)
            for tool, arguments in calls[start : start + MAX_PARALLEL_CALLS]
        ]
        wait(futures)
        outcomes += [future.result() for future in futures]
    return outcomes


def _clipped(values: dict[str, Any]) -> dict[str, Any]:
    """Replace each long value by the start of its JSON, for a person to read."""
    clipped = dict(values)
    for name, value in values.items():
        text = _json.text_of(value)
        if len(text) > _MAX_SHOWN_CHARS:
            clipped[name] = text[:_MAX_SHOWN_CHARS] + "…"
    return clipped
