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
from typing import Any

from agora import _json
from agora._agents import delegation
from agora._agents.delegation import DelegationTool
from agora._agents.profile import AgentProfile
from agora._agents.team import RunnableAgent
from agora._agents.text_events import MAX_EVENT_CHARS
from agora._agents.tools import permission
from agora._errors import AgoraError, printable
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

#: Runs a tool as a step, given the step's label and the arguments. It returns a dict that has
#: either a `result` or an `error`.
_ToolStep = Callable[[str, dict[str, Any]], dict[str, Any]]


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

    def offered(self) -> list[Tool]:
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
            tools.append(
                self._tool(delegation.TOOL_NAME, description, schema, self._delegation.call)
            )
        return [tool for tool in tools if permission(self._profile.policy, tool.name) != "deny"]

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
        outcome = run(label, arguments)
        self._execution.emit("tool_result", {"tool": name, **_clipped(outcome)}, once=label)
        return outcome.get("result", outcome)

    def _run_task(self, task: TaskHandler, label: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Run one of the agent's own tools as a step."""

        def invoke() -> dict[str, Any]:
            own_copy = _json.loads(_json.dumps(arguments))
            try:
                text = task.invoke(own_copy, self._context).decode()
            except AgoraError as error:
                if self._execution.stop.was_seen or isinstance(error, Incomplete):
                    raise  # The run itself is ending, so this is not for the model to handle.
                return {"error": error.message}
            if len(text) > MAX_TOOL_RESULT_CHARS:
                # The loop cuts a long result, so there is no use in recording more of it.
                return {"result": text[: MAX_TOOL_RESULT_CHARS + 1]}
            return {"result": _json.loads(text)}

        repeatable = task.contract.task_id in self._profile.policy.repeatable
        outcome: dict[str, Any] = step(self._execution, label, invoke, repeatable=repeatable)
        return outcome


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
