"""The receiver's model, which has the tasks as its tools and a budget for each caller."""

import time
from dataclasses import replace
from typing import Any

from agora import _json
from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._learning.bindings.binding import key_of
from agora._learning.learner import Learner
from agora._learning.routines.writing import as_text
from agora._learning.shortlist import shortlist
from agora._limits import Limits
from agora._models.base import Message, system, user
from agora._models.loop import ToolLoop, nonempty
from agora._models.text import quoted, read_code
from agora._models.tool import Tool
from agora._models.usage import Usage
from agora._receiver.handler import TaskHandler
from agora._receiver.language.toolbox import Toolbox
from agora._receiver.masking import masked
from agora._receiver.registry import TaskRegistry
from agora._receiver.responder import IncomingMessage
from agora._schema.json_schema.shapes import Shapes
from agora._store.opening import LazyStore

SECONDS = 280  # a little under a sender's default timeout
MAX_TOOLS = 64
_HOUR = 3600

REPEATED = "This same call has just run, so it was not run again. Give your answer now."


def _without_repeats(
    toolbox: Toolbox, tasks: list[TaskHandler], messages: list[Message]
) -> list[Tool]:
    """Return the tasks as tools that do not repeat their last call in a later turn.

    A model that asks for that is stuck, and would book, pay or send once in every turn it has left.
    """
    ran_in_turn = 0

    def guarded(tool: Tool) -> Tool:
        def run(**arguments: Any) -> Any:
            nonlocal ran_in_turn
            turn = sum(each["role"] == "assistant" for each in messages)
            before = len(toolbox.ran)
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


class ReceiverModel:
    """Puts callers' messages to the model, and charges each caller for the tokens."""

    def __init__(
        self,
        name: str,
        instructions: str,
        registry: TaskRegistry,
        learner: Learner,
        store: LazyStore,
        limits: Limits,
    ) -> None:
        self._name = name
        self._instructions = instructions
        self._registry = registry
        self._learner = learner
        self._store = store
        self._limits = limits

    def reply(
        self,
        topic: str,
        prompt: str,
        message: IncomingMessage,
        toolbox: Toolbox | None,
        document: str = "",
    ) -> str:
        """Return the model's reply to a message. Only if no task has run may it refuse.

        Args:
            topic: What the cost is listed under in `Receiver.usage`.
            prompt: The system prompt, to which the owner's instructions are added.
            toolbox: None if the model may run nothing.
            document: The prose protocol that the reply must follow, if there is one.
        """
        text = self.bounded(as_text(message.body))
        if document and not message.transcript:
            text = f"{quoted('protocol', document)}\n{quoted('request', text)}"
        messages = [self.system(prompt), *message.transcript, user(text)]
        said = " ".join(m["content"] for m in reversed(messages) if m["role"] == "user")
        tools = _without_repeats(toolbox, self._tasks_for(said), messages) if toolbox else []
        try:
            reply = self.session(topic, message.context.caller).ask(
                "answer" if toolbox else "negotiation", messages, nonempty, tools=tools
            )
        except AgoraError as error:
            raise self.for_caller(error, ran=bool(toolbox and toolbox.ran)) from None
        message.transcript[:] = messages[1:]
        return read_code(reply).strip() if document and reply.startswith("```") else reply

    def system(self, prompt: str) -> Message:
        """Return the system message: a prompt, and then the owner's instructions."""
        return system(f"{prompt}\n\n{self._instructions}".strip())

    def bounded(self, text: str) -> str:
        """Return a caller's text, or refuse it if it is too long to show to the model."""
        if len(text) > (limit := self._limits.max_message_chars):
            raise NotExecutedError(
                f"The text is over {limit:,} characters (Limits.max_message_chars).",
                code=ErrorCode.TOO_LARGE,
                status=413,
            )
        return text

    def _tasks_for(self, text: str) -> list[TaskHandler]:
        """Return the tasks that are most like a text, as many as the model can be given."""
        return shortlist(
            self._registry.tasks().values(),
            lambda task: f"{task.contract.task_id} {task.contract.description}",
            text,
            MAX_TOOLS,
        )

    def describe_tasks(self, text: str) -> str:
        """Describe, for a prompt, the tasks that are most like a text."""
        lines = []
        for contract in (task.contract for task in self._tasks_for(text)):
            takes = Shapes(contract.input_schema)
            gives = Shapes(contract.output_schema)
            lines.append(
                f"{contract.task_id}: {' '.join(contract.description.split())}\n"
                f"  arguments {takes.describe(takes.root, 3)}\n"
                f"  result {gives.describe(gives.root, 3)} {gives.description(gives.root)}"
            )
        return quoted("tasks", "\n".join(lines))

    def session(self, topic: str, caller: str | None) -> ToolLoop:
        """Return a session with the model that counts against the caller's hourly budget."""
        store = self._store.get()
        key = key_of(self._name, caller, int(time.time() // _HOUR))
        session = self._learner.session(topic, caller, time.monotonic() + SECONDS)

        def allow() -> None:
            if (store.get("spend", key) or 0) >= self._limits.max_caller_tokens_per_hour:
                raise NotExecutedError(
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
        """Return what the caller may see of the error being handled.

        A provider's message is masked, since it may name keys and accounts.

        Args:
            ran: Whether a task has run, after which no error may be a refusal.
        """
        if isinstance(error, NotExecutedError) and not ran:
            return error
        if error.code == ErrorCode.STORE_ERROR:
            return error  # which the task service masks
        if error.code in (ErrorCode.BUDGET_EXCEEDED, ErrorCode.TIMED_OUT):
            return AgoraError(error.message, code=error.code)
        return masked("The receiver's model", ErrorCode(error.code))
