"""The tool loop, through which every use of a model goes.

A *turn* is one request to the model and its reply. `ToolLoop.ask` takes turns until it has an
answer that its caller accepts. After each turn, one of three things happens:

- The reply calls tools. They are run, their results join the messages, and the loop goes on.
- The reply is an answer, and the caller's `read` function accepts it. The loop returns.
- The reply cannot be used: `read` refuses it, or a tool call is malformed. The model is told why,
  and the loop goes on. After `MAX_CORRECTIONS` such corrections in a row, it gives up.

So the model only proposes, and `read` decides. The loop also holds the deadline, bounds the number
of turns, and reports what each turn cost, even one that failed.

The messages are in the form of OpenAI's chat completions, whatever the model. Servers refuse a
history in which a tool call has no result, so even a call that did not run is given one.

An agent needs more, such as a record of each turn. It overrides `turn`, `call_tools`,
`new_messages` and `parse_answer`, and leaves `ask` as it is.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from agora import _json, _tracing
from agora._errors import AgoraError, ErrorCode, printable
from agora._json import BadValue
from agora._models.base import (
    FailedTurn,
    Message,
    Model,
    ModelReply,
    ModelRequest,
    Purpose,
    ToolCall,
    UnusableReply,
    assistant,
    model_error,
    usage_of,
    user,
)
from agora._models.text import read_json, without_reasoning
from agora._models.tool import Tool
from agora._models.usage import Usage

T = TypeVar("T")

MAX_TURNS = 16
MAX_CORRECTIONS = 2
MAX_REPLY_TOKENS = 4096
MAX_TOOL_RESULT_CHARS = 100_000

CORRECTION = "That cannot be used: {why}. Reply again, corrected."


class Invocation(NamedTuple):
    """A tool call that is ready to run: the tool exists, and its arguments are a JSON object."""

    tool: Tool
    arguments: dict[str, Any]


@dataclass
class ToolLoop:
    """A model, with the limits under which one call or run may use it.

    Attributes:
        deadline: When its time is up, by the monotonic clock.
        spent: Called with the purpose and the cost of every turn.
        allow: Called before every turn. It raises to prevent the turn, as when a quota is used up.
        max_turns: The most turns that one `ask` may take.
        max_reply_tokens: The cap on a reply, for a model that has no setting of its own.
        unlisted_tools: Tools that the model is not offered, but may call if it knows their names.
    """

    model: Model
    deadline: float
    spent: Callable[[str, Usage], None]
    allow: Callable[[], None] = lambda: None
    max_turns: int = MAX_TURNS
    max_reply_tokens: int = MAX_REPLY_TOKENS
    unlisted_tools: Sequence[Tool] = ()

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

        Args:
            read: Gets the answer's text, or its JSON if there is a `schema`, and returns the
                result. It raises `BadValue` to have the model try again.
        """
        faults_in_a_row = 0
        for _ in range(self.max_turns):
            messages += self.new_messages()
            request = ModelRequest(
                purpose=purpose,
                messages=list(messages),
                tools=tools,
                output_schema=schema,
                max_tokens=self.model._reply_token_setting or self.max_reply_tokens,
            )
            reply = self.turn(request)
            text = without_reasoning(reply.text)
            try:
                if reply.tool_calls:
                    self._answer_tool_calls(replace(reply, text=text), tools, messages)
                    faults_in_a_row = 0
                    continue
                messages.append({**reply.provider_data, **assistant(text)})
                if late_messages := self.new_messages():
                    messages += late_messages  # The answer was written without them.
                    continue
                return read(text if schema is None else self.parse_answer(text, schema))
            except BadValue as fault:
                faults_in_a_row += 1
                if faults_in_a_row > MAX_CORRECTIONS:
                    raise UnusableReply(f"The model's reply is not usable: {fault}.") from None
                if not reply.tool_calls:  # A bad call's result already says what was wrong.
                    messages.append(user(CORRECTION.format(why=fault)))
        raise AgoraError(
            f"The model did not finish within {self.max_turns} turns.",
            code=ErrorCode.BUDGET_EXCEEDED,
        )

    def new_messages(self) -> list[Message]:
        """Return the messages that have come from outside since this was last called."""
        return []

    def parse_answer(self, text: str, schema: Mapping[str, Any]) -> Any:
        """Find the JSON in an answer that was asked to fit `schema`."""
        return read_json(text)

    def call_tools(self, calls: Sequence[Invocation]) -> list[Any]:
        """Run one turn's tool calls, and return their results in the same order."""
        return [call_tool(tool, arguments) for tool, arguments in calls]

    def turn(self, request: ModelRequest) -> ModelReply:
        """Ask the model once, giving it the time that is left."""
        self.allow()
        seconds_left = self.deadline - time.monotonic()
        if seconds_left <= 0:
            raise AgoraError(
                f"Time ran out before the model's {request.purpose}.", code=ErrorCode.TIMED_OUT
            )
        name = str(getattr(self.model, "name", type(self.model).__name__))
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": name,
            "agora.purpose": request.purpose,
        }
        with _tracing.span(f"chat {name}", "client", attributes):
            return self._complete(replace(request, timeout=seconds_left))

    def _complete(self, request: ModelRequest) -> ModelReply:
        """Call the model, and report what that cost. A turn that fails may be billed too."""
        streamed: list[str] = []
        usage = None
        try:
            reply = _checked(self.model.complete(_copying_text(request, streamed)))
            usage = usage_of(request, reply)
            return reply
        except FailedTurn as error:
            usage = error.usage
            raise
        except AgoraError:
            raise
        except Exception as error:
            raise model_error(
                f"The model failed: {type(error).__name__}: {printable(error)}"
            ) from error
        finally:
            if usage is None:
                usage = usage_of(request, ModelReply("".join(streamed)))
            _tracing.note(
                {
                    "gen_ai.usage.input_tokens": usage.input_tokens,
                    "gen_ai.usage.output_tokens": usage.output_tokens,
                }
            )
            self.spent(request.purpose, usage)

    def _answer_tool_calls(
        self, reply: ModelReply, tools: Sequence[Tool], messages: list[Message]
    ) -> None:
        """Run a reply's tool calls, and append the reply and their results to `messages`.

        If any call was malformed, the others still run, and then the first fault is raised.
        """
        by_name = {tool.name: tool for tool in [*self.unlisted_tools, *tools]}
        # Each of these is keyed by the id of the call.
        entries: dict[str, Any] = {}
        runnable: dict[str, Invocation] = {}
        faults: dict[str, BadValue] = {}
        for number, call in enumerate(reply.tool_calls, len(messages) + 1):
            call_id = call.id
            if not call_id or call_id in entries:
                call_id = f"call{number:05}"  # Mistral demands nine letters and digits.
            arguments: dict[str, Any] = {}
            try:
                arguments = _parse_arguments(call)
                if call.name not in by_name:
                    offered = ", ".join(tool.name for tool in tools)
                    raise BadValue.at((), f"there is no such tool; use one of {offered}")
                runnable[call_id] = Invocation(by_name[call.name], arguments)
            except BadValue as fault:
                faults[call_id] = fault
            entries[call_id] = {
                **call.provider_data,
                "id": call_id,
                "type": "function",
                "function": {"name": call.name, "arguments": _json.text_of(arguments)},
            }
        messages.append(
            {
                **reply.provider_data,
                "role": "assistant",
                "content": reply.text or None,
                "tool_calls": list(entries.values()),
            }
        )

        results = dict(zip(runnable, self.call_tools(list(runnable.values())), strict=True))
        for call_id, reason in faults.items():
            results[call_id] = {"error": f"The tool did not run: {reason}."}
        for call_id in entries:
            content = _json.text_of(results[call_id])
            content = truncated(content) or content
            messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
        if faults:
            raise next(iter(faults.values()))


def call_tool(tool: Tool, arguments: dict[str, Any]) -> Any:
    """Call a tool's function, within a tracing span."""
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
    with _tracing.span(f"execute_tool {tool.name}", "internal", attributes):
        return tool.func(**arguments)


def truncated(result: str) -> str | None:
    """Return the start of a tool's result that is too long for a model, or None if it fits."""
    if len(result) <= MAX_TOOL_RESULT_CHARS:
        return None
    return result[:MAX_TOOL_RESULT_CHARS] + " [cut off: the result is longer]"


def nonempty(text: str) -> str:
    """Accept any answer that has text. This is a `read` function for `ToolLoop.ask`."""
    if not text:
        raise BadValue.at((), "the reply is empty")
    return text


def _copying_text(request: ModelRequest, pieces: list[str]) -> ModelRequest:
    """Return the same request, whose streamed text is also appended to `pieces`."""
    show = request.on_text
    if show is None:
        return request

    def on_text(text: str) -> None:
        pieces.append(text)
        show(text)

    return replace(request, on_text=on_text)


def _checked(reply: object) -> ModelReply:
    """Check what `complete` returned, since the model may be a class of the user's own."""
    if not isinstance(reply, ModelReply):
        raise model_error(
            f"The model's complete must return an agora.ModelReply, not a {type(reply).__name__}."
        )
    try:
        _json.dumps(dict(reply.provider_data))
        _json.dumps([dict(call.provider_data) for call in reply.tool_calls])
    except (BadValue, TypeError, ValueError):
        raise model_error("The provider_data in a model's reply must be a dict of JSON.") from None
    return reply


def _parse_arguments(call: ToolCall) -> dict[str, Any]:
    """Return a call's arguments as JSON data, whether the model gave text or a dict."""
    try:
        if isinstance(call.arguments, str):
            data = _json.loads(call.arguments)
        else:
            data = _json.loads(_json.dumps(dict(call.arguments)))
        _json.require_finite(data)
    except BadValue:
        data = None
    if not isinstance(data, dict):
        raise BadValue.at((), "its arguments must be one JSON object")
    return data
