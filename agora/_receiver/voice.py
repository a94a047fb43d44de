"""The receiver's model: answering in words, with its tasks as tools, within each caller's means."""

import time
from dataclasses import replace
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, Refusal
from agora._learning.bindings import key_of
from agora._learning.learner import Learner
from agora._learning.routines import as_text
from agora._learning.shortlist import shortlist
from agora._limits import Limits
from agora._models.base import Message, system, user
from agora._models.loop import Session, nonempty
from agora._models.text import quoted, read_code
from agora._models.tool import Tool
from agora._models.usage import Usage
from agora._receiver.handler import TaskHandler, masked
from agora._receiver.registry import Registry
from agora._receiver.toolbox import Toolbox
from agora._receiver.turn import Turn
from agora._schema.shapes import Shapes

SECONDS = 280  # a little under a sender's default timeout
MAX_TOOLS = 64
_HOUR = 3600

LANGUAGE = """\
You answer requests for a service. Use its tools to get facts and to act; never make up a result. \
Then answer in one or two plain sentences that state each value asked for, with its unit. If no \
tool can do what is asked, say so."""

NEGOTIATION = """\
A client wants to agree on a protocol with your service, so that simple programs can talk for both \
of you. The service can do only what the tasks below can do. If a proposal can be met with them, \
begin your answer with AGREED. Otherwise say briefly what must change, or propose JSON fields \
yourself. Run nothing now.

{tasks}"""

REPEATED = "This same call has just run, so it was not run again. Give your answer now."


def _without_repeats(
    toolbox: Toolbox, tasks: list[TaskHandler], messages: list[Message]
) -> list[Tool]:
    """The tasks as tools. A model that repeats its last call in a later turn is stuck, and
    would otherwise book, pay or send once in every turn that it has left.
    """
    ran_in_turn = 0

    def guarded(tool: Tool) -> Tool:
        def run(**arguments: Any) -> Any:
            nonlocal ran_in_turn
            turn, before = sum(m["role"] == "assistant" for m in messages), len(toolbox.ran)
            if toolbox.ran and turn != ran_in_turn:
                call, outcome = toolbox.ran[-1]
                if _json.identity(call) == _json.identity([tool.name, arguments]):
                    return {**outcome, "note": REPEATED}
            answer = tool.func(**arguments)
            if len(toolbox.ran) > before:
                ran_in_turn = turn
            return answer

        return Tool(tool.name, tool.description, tool.args_schema, tool.return_schema, run)

    return [guarded(toolbox.tool(task)) for task in tasks]


class Voice:
    def __init__(
        self, name: str, instructions: str, registry: Registry, learner: Learner, limits: Limits
    ) -> None:
        self._name, self._instructions = name, instructions
        self._registry, self._learner, self._limits = registry, learner, limits

    def speak(
        self, topic: str, prompt: str, turn: Turn, toolbox: Toolbox | None, document: str = ""
    ) -> str:
        """The model's reply to a turn. Raises Refusal only if no task has run."""
        text = self.bounded(as_text(turn.body))
        if document and not turn.transcript:
            text = f"{quoted('protocol', document)}\n{quoted('request', text)}"
        messages = [self.system(prompt), *turn.transcript, user(text)]
        said = " ".join(m["content"] for m in reversed(messages) if m["role"] == "user")
        tools = _without_repeats(toolbox, self.tasks_for(said), messages) if toolbox else []
        try:
            reply = self.session(topic, turn.context.caller).ask(
                "answer" if toolbox else "negotiation", messages, nonempty, tools=tools
            )
        except AgoraError as error:
            raise self.for_caller(error, ran=bool(toolbox and toolbox.ran)) from None
        turn.transcript[:] = messages[1:]
        return read_code(reply).strip() if document and reply.startswith("```") else reply

    def system(self, prompt: str) -> Message:
        return system(f"{prompt}\n\n{self._instructions}".strip())

    def bounded(self, text: str) -> str:
        if len(text) > (limit := self._limits.max_message_chars):
            raise Refusal(
                f"The text is over {limit:,} characters (Limits.max_message_chars).",
                code=ErrorCode.TOO_LARGE,
                status=413,
            )
        return text

    def tasks_for(self, text: str) -> list[TaskHandler]:
        return shortlist(
            self._registry.tasks().values(),
            lambda task: f"{task.contract.task_id} {task.contract.description}",
            text,
            MAX_TOOLS,
        )

    def describe_tasks(self, text: str) -> str:
        lines = []
        for contract in (task.contract for task in self.tasks_for(text)):
            takes, gives = Shapes(contract.input_schema), Shapes(contract.output_schema)
            lines.append(
                f"{contract.task_id}: {' '.join(contract.description.split())}\n"
                f"  arguments {takes.describe(takes.root, 3)}\n"
                f"  result {gives.describe(gives.root, 3)} {gives.description(gives.root)}"
            )
        return quoted("tasks", "\n".join(lines))

    def session(self, topic: str, caller: str | None) -> Session:
        store, key = self._learner.store, key_of(self._name, caller, int(time.time() // _HOUR))
        session = self._learner.session(topic, caller, time.monotonic() + SECONDS)

        def allow() -> None:
            if (store.get("spend", key) or 0) >= self._limits.max_caller_tokens_per_hour:
                raise Refusal(
                    "This hour's share of the model is used (Limits.max_caller_tokens_per_hour).",
                    code=ErrorCode.BUDGET_EXCEEDED,
                    status=429,
                )

        def spent(purpose: str, usage: Usage) -> None:
            session.spent(purpose, usage)
            with store.transaction(key):
                total = (store.get("spend", key) or 0) + usage.tokens
                store.put("spend", key, total, expires=time.time() + _HOUR)

        return replace(session, allow=allow, spent=spent)

    @staticmethod
    def for_caller(error: AgoraError, *, ran: bool) -> AgoraError:
        """Call it while handling `error`. A provider's message may name keys and accounts."""
        if isinstance(error, Refusal) and not ran:
            return error
        if error.code in (ErrorCode.BUDGET_EXCEEDED, ErrorCode.TIMED_OUT):
            return AgoraError(error.message, code=error.code)
        return masked("The receiver's model", ErrorCode(error.code))


class Language:
    def __init__(self, voice: Voice, learner: Learner) -> None:
        self._voice, self._meter = voice, learner.meter

    def answer(self, turn: Turn) -> bytes:
        self._meter.called("(language)", turn.context.caller, "language")
        return _json.dumps(self._voice.speak("(language)", LANGUAGE, turn, Toolbox(turn.context)))


class Negotiation:
    def __init__(self, voice: Voice, learner: Learner) -> None:
        self._voice, self._meter = voice, learner.meter

    def answer(self, turn: Turn) -> bytes:
        self._meter.called("(negotiation)", turn.context.caller, "language")
        said = " ".join([*(m["content"] or "" for m in turn.transcript), as_text(turn.body)])
        prompt = NEGOTIATION.format(tasks=self._voice.describe_tasks(said))
        return _json.dumps(self._voice.speak("(negotiation)", prompt, turn, None))
