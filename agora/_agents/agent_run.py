"""One run of an agent: the tool loop, made durable and held to a budget and a tool policy.

`AgentRun` extends the `ToolLoop` that every use of a model goes through. It adds five things.

Durability. Each model turn and each tool call is a step, whose result is recorded. A resumed run
goes through the loop again from the start and gets those results back, so it rebuilds the same
messages without asking the model or running a tool. These are the steps:

| Label | Records | If the process stops inside it |
| --- | --- | --- |
| `clock` | When the run began, if it has `max_seconds` | It runs again |
| `turn` | The model's reply, and what it cost | It runs again |
| `TOOL HASH` | A tool's result or error | The run fails, unless the tool is `repeatable` |

A toolformer calls tools during its turn, so those steps lie inside the `turn` step. If that turn
runs again and makes other calls, the run diverges.

A budget. Before a turn, the reply is capped at the tokens that are left. After it, the turn's tool
calls are charged all at once, and those that do not fit are not run. See `budget.py`.

A policy, which says what tools are offered and which calls need approval. See `tool_calls.py`.

A bound on what the model is sent. See `shortening.py`.

Events and steering. The model's text and each tool call become events, and steering texts join the
messages before the next turn.
"""

import functools
import math
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Self

from typing_extensions import TypedDict

from agora import _clock
from agora._agents.budget import BudgetTracker, budget_exceeded, current_budget
from agora._agents.profile import AgentProfile
from agora._agents.shortening import shorten, with_note
from agora._agents.team import RunnableAgent
from agora._agents.text_events import TextEvents
from agora._agents.tool_calls import AgentTools, call_in_parallel
from agora._agents.tools import permission
from agora._agents.transcript import Transcript
from agora._models.base import (
    FailedTurn,
    Message,
    ModelReply,
    ModelRequest,
    ToolCall,
    estimate_prompt,
    system,
    user,
)
from agora._models.loop import Invocation, ToolLoop, nonempty
from agora._models.text import read_output, without_reasoning
from agora._models.usage import Usage
from agora._receiver.context import Context
from agora._runs.client.messages import codec_for
from agora._runs.worker.execution import Execution
from agora._runs.worker.steps import step
from agora._threads import threads

SKILLS = "You have these skills. Before you use one, read it with load_skill."

TURN_SECONDS = 600
MAX_REPLY_TOKENS = 8192
#: The budget bounds an agent's turns, so the loop's own bound is put out of reach.
_UNLIMITED_TURNS = 10**9


class AgentRun(ToolLoop):
    """The tool loop of one attempt at an agent's run. Call `answer` inside a `with` block."""

    def __init__(
        self, profile: AgentProfile, team: dict[str, RunnableAgent], context: Context
    ) -> None:
        super().__init__(
            profile.model,
            deadline=0,  # Each turn sets its own.
            spent=self._charge_turn,
            max_turns=_UNLIMITED_TURNS,
            max_reply_tokens=MAX_REPLY_TOKENS,
        )
        assert context._execution is not None
        self._execution: Execution = context._execution
        self._profile = profile
        self._budget = BudgetTracker(profile.budget, self._execution)
        self._tools = AgentTools(profile, team, context, self._charge_toolformer_call)
        self._latest_cost = Usage()
        #: How many of the latest turn's tool calls the budget had room for.
        self._granted_calls = 0
        self._is_in_turn = False
        #: The index of this run's prompt among the messages.
        self._first_new = 0
        #: How many messages the latest turn's request left out, and how many it cleared.
        self._left_out = (0, 0)
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        current_budget.set(self._budget)
        max_seconds = self._budget.limits["max_seconds"]
        if math.isfinite(max_seconds):
            began = step(self._execution, "clock", _clock.now, repeatable=True)
            self._budget.deadline = began + max_seconds
            threads().run_soon(self._halt_when_time_is_up)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._ended.set()
        # A tool may have started a child and not waited for it.
        for cancel in list(self._budget.running_children.values()):
            threads().run_soon(cancel)
        if error_type is not None:
            # If the run has been stopped, that is the cause to report, and not its symptom, such
            # as a model that timed out. Asking `should_stop` makes the run end as stopped.
            if self._budget.seconds_left() <= 0:
                self._execution.stop.request(budget_exceeded("max_seconds"))
            self._execution.stop.poll()

    def _halt_when_time_is_up(self) -> None:
        seconds = min(max(self._budget.seconds_left(), 0), threading.TIMEOUT_MAX)
        if not self._ended.wait(seconds):
            self._execution.stop.request(budget_exceeded("max_seconds"))

    def answer(self, prompt: Message, transcript: Transcript) -> tuple[Any, list[Message]]:
        """Work on a prompt until there is an output. Return it, and the messages of this run."""
        opening = self._system_messages()
        if transcript.unread_runs:
            opening = with_note(opening)
            left_out = {"dropped": 0, "cleared": 0, "unread": transcript.unread_runs}
            self._execution.emit("shortened", left_out, once="unread")
        messages = [*opening, *transcript.messages]
        self._first_new = len(messages)
        messages.append(prompt)
        output = self._ask_for_output(messages)
        return output, messages[self._first_new :]

    def _system_messages(self) -> list[Message]:
        """Write the system prompt: the instructions, and the skills if they can be read."""
        profile = self._profile
        parts = []
        if profile.instructions:
            parts.append(profile.instructions)
        if profile.skills and permission(profile.policy, "load_skill") != "deny":
            lines = [f"- {skill.name}: {skill.description}" for skill in profile.skills.values()]
            parts.append("\n".join([SKILLS, *lines]))
        if not parts:
            return []
        return [system("\n\n".join(parts))]

    def _ask_for_output(self, messages: list[Message]) -> Any:
        output_type = self._profile.output_type
        tools, self.unlisted_tools = self._tools.offered()
        if output_type is str:
            return self.ask("agent", messages, nonempty, tools=tools)
        codec = codec_for(output_type, published=True)
        if codec.schema.get("properties"):
            return self.ask("agent", messages, codec.decode, schema=codec.schema, tools=tools)
        # Servers can constrain a reply only to an object, so any other type is put inside one.
        codec = codec_for(_object_holding(output_type), published=True)
        return self.ask("agent", messages, codec.decode, schema=codec.schema, tools=tools)["result"]

    def new_messages(self) -> list[Message]:
        steering = [user(text) for text in self._execution.steering()]
        return [*self._tools.image_messages(), *steering]

    def parse_answer(self, text: str, schema: Mapping[str, Any]) -> Any:
        return read_output(text, schema)

    def turn(self, request: ModelRequest) -> ModelReply:
        """Ask the model as a step, or return the reply that an earlier attempt got."""
        record = step(self._execution, "turn", lambda: self._ask_model(request), repeatable=True)
        self._latest_cost = Usage(**record["cost"])
        self._granted_calls = record["granted"]
        self._budget.prompt_tokens = self._latest_cost.input_tokens
        return _reply_from(record)

    def _ask_model(self, request: ModelRequest) -> dict[str, Any]:
        """Take a turn within what is left of the budget, and return the turn's record."""
        request = self._shortened(request)
        cap = self._reply_cap(request)
        run_seconds_left = self._execution.run.deadline - _clock.now()
        seconds = min(TURN_SECONDS, self._budget.seconds_left(), run_seconds_left)
        self.deadline = time.monotonic() + seconds
        text_events = TextEvents(self._execution, is_shown=request.output_schema is None)
        self._is_in_turn = True
        try:
            reply = super().turn(replace(request, max_tokens=cap, on_text=text_events.add))
            # The calls are charged before any starts. Otherwise a delegation could reserve, for its
            # child, what another call of this turn needs.
            granted = self._budget.take("max_tool_calls", len(reply.tool_calls))
            # All of a turn's text comes before its `usage` event, by which readers see it end.
            text_events.finish(without_reasoning(reply.text))
        except FailedTurn as error:
            budget_set_the_cap = cap < request.max_tokens
            if budget_set_the_cap and error.reached_cap == cap:
                raise budget_exceeded("max_tokens") from None
            raise
        finally:
            self._is_in_turn = False
            if not self._execution.is_lost:
                self._budget.report()
        return {**_record_of(reply), "granted": granted, "cost": asdict(self._latest_cost)}

    def _shortened(self, request: ModelRequest) -> ModelRequest:
        """Fit a request into the model's context, and emit an event if that takes out more."""
        tool_tokens = estimate_prompt(replace(request, messages=()))
        messages, dropped, cleared = shorten(
            request.messages, self._first_new, self._profile.max_context_tokens, tool_tokens
        )
        if (dropped, cleared) != self._left_out:
            self._left_out = (dropped, cleared)
            self._execution.emit("shortened", {"dropped": dropped, "cleared": cleared})
        return replace(request, messages=messages)

    def _reply_cap(self, request: ModelRequest) -> int:
        """Return how many tokens the reply may have. Raises if the budget allows no turn."""
        if self._budget.left("max_turns") < 1:
            raise budget_exceeded("max_turns")
        # Unless it is shortened, this turn's prompt holds the last one's, so it costs no less.
        prompt_tokens = self._latest_cost.input_tokens
        if not prompt_tokens or any(self._left_out):
            prompt_tokens = estimate_prompt(request)
        room = self._budget.left("max_tokens") - prompt_tokens
        if room < 1:
            raise budget_exceeded("max_tokens")
        return int(min(request.max_tokens, room))

    def _charge_turn(self, purpose: str, usage: Usage) -> None:
        self._latest_cost = usage
        self._budget.charge(asdict(usage))

    def _charge_toolformer_call(self) -> None:
        """Charge a call that a toolformer makes during its turn. Others are charged in advance."""
        if self._is_in_turn and not self._budget.take("max_tool_calls", 1):
            raise budget_exceeded("max_tool_calls")

    def call_tools(self, calls: Sequence[Invocation]) -> list[Any]:
        """Run the calls that the budget had room for. If there were others, the run then ends."""
        granted = calls[: self._granted_calls]
        self._budget.children_to_start = self._tools.count_new_children(granted)
        outcomes = call_in_parallel(granted)
        if len(granted) < len(calls):
            raise budget_exceeded("max_tool_calls")
        return outcomes


@functools.cache
def _object_holding(output_type: Any) -> Any:
    return TypedDict("Answer", {"result": output_type})  # type: ignore[operator]


def _record_of(reply: ModelReply) -> dict[str, Any]:
    """Write a reply as the journal keeps it.

    Each of `calls` has exactly three items, because earlier releases read it so. What the provider
    wants back goes under keys of its own, which their records lack.
    """
    calls = []
    for call in reply.tool_calls:
        arguments = call.arguments
        if not isinstance(arguments, str):
            arguments = dict(arguments)
        calls.append([call.name, arguments, call.id])
    return {
        "text": reply.text,
        "calls": calls,
        "provider_data": dict(reply.provider_data),
        "call_provider_data": [dict(call.provider_data) for call in reply.tool_calls],
    }


def _reply_from(record: dict[str, Any]) -> ModelReply:
    """Read a reply back from the journal."""
    call_data = record.get("call_provider_data") or [{} for _ in record["calls"]]
    calls = [
        ToolCall(*call, provider_data=data)
        for call, data in zip(record["calls"], call_data, strict=True)
    ]
    return ModelReply(record["text"], calls, provider_data=record.get("provider_data", {}))
