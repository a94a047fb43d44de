"""The one loop in which a model takes turns, calls tools, and is corrected."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from agora import _json, _tracing
from agora._errors import AgoraError, ErrorCode, printable
from agora._json import BadValue
from agora._models.base import (
    Message,
    Model,
    ModelReply,
    ModelRequest,
    Purpose,
    ToolCall,
    UnusableReply,
    assistant,
    model_error,
    user,
)
from agora._models.text import read_json, without_reasoning
from agora._models.tool import Tool
from agora._models.usage import Usage

T = TypeVar("T")
Job = tuple[Tool, dict[str, Any]]

MAX_TURNS = 16
MAX_CORRECTIONS = 2
MAX_TOOL_RESULT_CHARS = 100_000
CHARS_PER_TOKEN = 3.5

CORRECTION = "That cannot be used: {why}. Reply again, corrected."


@dataclass
class Session:
    """A model at work for one call: within its deadline, and on its account.

    An agent overrides `turn`, `call_all` and `news`; the loop stays this one.
    """

    model: Model
    deadline: float
    #: Told the purpose and cost of every turn.
    spent: Callable[[str, Usage], None]
    #: Raises if the account has run out.
    allow: Callable[[], None] = lambda: None
    max_turns: int = MAX_TURNS

    def ask(
        self,
        purpose: Purpose,
        messages: list[Message],
        read: Callable[[Any], T],
        *,
        schema: Mapping[str, Any] | None = None,
        tools: Sequence[Tool] = (),
    ) -> T:
        """Take turns, appending them to `messages`, until `read` accepts an answer.

        `read` gets the answer's text, or its JSON if there is a `schema`. It raises BadValue to
        have the model try again.
        """
        faults = 0
        for _ in range(self.max_turns):
            messages += self.news()
            reply = self.turn(
                ModelRequest(
                    purpose=purpose, messages=list(messages), tools=tools, output_schema=schema
                )
            )
            text = without_reasoning(reply.text)
            try:
                if reply.tool_calls:
                    _run_tools(text, reply.tool_calls, tools, messages, self.call_all)
                    faults = 0
                    continue
                messages.append(assistant(text))
                if not (late := self.news()):
                    return read(text if schema is None else read_json(text))
                messages += late
            except BadValue as fault:
                faults += 1
                if faults > MAX_CORRECTIONS:
                    raise UnusableReply(f"The model's {purpose} is not usable: {fault}.") from None
                if not reply.tool_calls:
                    messages.append(user(CORRECTION.format(why=fault)))
        raise AgoraError(
            f"The model did not finish within {self.max_turns} turns.",
            code=ErrorCode.BUDGET_EXCEEDED,
        )

    def news(self) -> list[Message]:
        """What the model must hear before it goes on."""
        return []

    def call_all(self, calls: Sequence[Job]) -> list[Any]:
        return [call_tool(*call) for call in calls]

    def turn(self, request: ModelRequest) -> ModelReply:
        self.allow()
        if (left := self.deadline - time.monotonic()) <= 0:
            raise AgoraError(
                f"Time ran out before the model's {request.purpose}.", code=ErrorCode.TIMED_OUT
            )
        request = replace(request, timeout=left)
        name = str(getattr(self.model, "name", type(self.model).__name__))
        about = {"gen_ai.operation.name": "chat", "gen_ai.request.model": name}
        with _tracing.span(f"chat {name}", "client", {**about, "agora.purpose": request.purpose}):
            return self._complete(request)

    def _complete(self, request: ModelRequest) -> ModelReply:
        reply = ModelReply()
        try:
            reply = _checked(self.model.complete(request))
        except AgoraError:
            raise
        except Exception as error:
            raise model_error(
                f"The model failed: {type(error).__name__}: {printable(error)}"
            ) from error
        finally:  # a failed turn may be billed too
            usage = _usage(request, reply)
            counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
            _tracing.note({f"gen_ai.usage.{name}": count for name, count in counts.items()})
            self.spent(request.purpose, usage)
        return reply


def call_tool(tool: Tool, arguments: dict[str, Any]) -> Any:
    about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
    with _tracing.span(f"execute_tool {tool.name}", "internal", about):
        return tool.func(**arguments)


def cut_off(result: str) -> str | None:
    """The start of a tool's result, if the whole is too long for a model."""
    if len(result) <= MAX_TOOL_RESULT_CHARS:
        return None
    return result[:MAX_TOOL_RESULT_CHARS] + " [cut off: the result is longer]"


def nonempty(text: str) -> str:
    if not text:
        raise BadValue.at((), "the reply is empty")
    return text


def _checked(reply: object) -> ModelReply:
    if not isinstance(reply, ModelReply):
        raise model_error(
            f"The model's complete must return an agora.ModelReply, not a {type(reply).__name__}."
        )
    return reply


def _usage(request: ModelRequest, reply: ModelReply) -> Usage:
    if reply.input_tokens is not None and reply.output_tokens is not None:
        return Usage(1, reply.input_tokens, reply.output_tokens)
    received = reply.text + "".join(f"{c.name}{c.arguments}" for c in reply.tool_calls)
    tokens_out = math.ceil(len(received) / CHARS_PER_TOKEN)
    return Usage(1, estimate_prompt(request), tokens_out, estimated=True)


def estimate_prompt(request: ModelRequest) -> int:
    tools = [(tool.name, tool.description, tool.args_schema) for tool in request.tools]
    return math.ceil(len(str([request.messages, tools, request.output_schema])) / CHARS_PER_TOKEN)


def _run_tools(
    text: str,
    calls: Sequence[ToolCall],
    tools: Sequence[Tool],
    messages: list[Message],
    call_all: Callable[[Sequence[Job]], list[Any]],
) -> None:
    """Answer every call, so that the history stays valid, then raise the first fault if any."""
    by_name = {tool.name: tool for tool in tools}
    written: dict[str, Any] = {}
    jobs: dict[str, Job] = {}
    faults: dict[str, BadValue] = {}
    for place, call in enumerate(calls, len(messages) + 1):
        call_id = call.id if call.id and call.id not in written else f"call{place:05}"
        arguments: dict[str, Any] = {}
        try:
            arguments = _arguments(call)
            if call.name not in by_name:
                raise BadValue.at((), f"there is no such tool; use one of {', '.join(by_name)}")
            jobs[call_id] = by_name[call.name], arguments
        except BadValue as fault:
            faults[call_id] = fault
        function = {"name": call.name, "arguments": _json.text_of(arguments)}
        written[call_id] = {"id": call_id, "type": "function", "function": function}
    messages.append(
        {"role": "assistant", "content": text or None, "tool_calls": [*written.values()]}
    )
    outcomes = dict(zip(jobs, call_all(list(jobs.values())), strict=True))
    for call_id in written:
        refusal = {"error": f"The tool did not run: {faults.get(call_id)}."}
        content = _json.text_of(outcomes.get(call_id, refusal))
        content = cut_off(content) or content
        messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
    if faults:
        raise next(iter(faults.values()))


def _arguments(call: ToolCall) -> dict[str, Any]:
    given = call.arguments
    try:
        data = _json.loads(given if isinstance(given, str) else _json.dumps(dict(given)))
        _json.require_finite(data)
    except BadValue:
        data = None
    if not isinstance(data, dict):
        raise BadValue.at((), "its arguments must be one JSON object")
    return data
