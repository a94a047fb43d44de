"""An agent as a durable task of one receiver.

The task takes a `prompt`, and `images` if the agent has vision. It returns the agent's output. Even
a plain call of it starts a run and waits for that, since only a run has a journal, events and a
session.

Each local teammate is a task of the same receiver, named by its path, such as `lead/researcher`.
Those tasks are *unlisted*: the receiver can run and resume them, but no caller can reach them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agora import _json, _tracing
from agora._agents.agent_run import AgentRun
from agora._agents.images import prompt_message
from agora._agents.profile import AgentProfile
from agora._agents.team import RunnableAgent
from agora._agents.transcript import SESSION, Transcript
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._receiver.hooks import Origin
from agora._receiver.masking import masked
from agora._receiver.receiver import Receiver
from agora._receiver.responder import IncomingMessage
from agora._receiver.service import LocalTaskService
from agora._runs.client.children import launch
from agora._runs.client.handle import RunHandle
from agora._runs.client.local import LocalRunAccess
from agora._runs.state.admission import RunRequest
from agora._runs.state.record import RunSnapshot, new_id
from agora._runs.worker.execution import current
from agora._schema.contract import Overrides, build_contract
from agora._schema.files import File
from agora._schema.functions.signature import read_signature
from agora._wire.runs import RunOptions


class AgentTask(TaskHandler):
    """The task that runs one agent on one receiver. It is also a `RunnableAgent`.

    Args:
        path: For a teammate, the task id of the agent that it works for, and a slash.
    """

    is_agent = True

    def __init__(
        self, profile: AgentProfile, receiver: Receiver, origin: Origin, path: str = ""
    ) -> None:
        signature = read_signature(self._run_with_images if profile.vision else self._run)
        signature = replace(signature, result=replace(signature.result, type=profile.output_type))
        task_id = (path or origin.prefix) + profile.name
        contract = build_contract(signature, Overrides(profile.does), task_id)
        max_bytes = receiver._limits.max_reply_bytes
        super().__init__(signature, contract, max_bytes, durable=True, origin=origin)
        self.name = profile.name
        self._profile = profile
        self._registry = receiver._registry
        self._runs = receiver._runs
        self._is_teammate = bool(path)
        self._teammates: dict[str, RunnableAgent] = {}
        for member in profile.team:
            if isinstance(member, AgentProfile):
                member = AgentTask(member, receiver, origin, f"{contract.task_id}/")
            self._teammates[member.name] = member

    def register_teammates(self) -> None:
        """Add the tasks of the local teammates, at every depth, to the receiver as unlisted."""
        for teammate in self._teammates.values():
            if isinstance(teammate, AgentTask):
                self._registry.unlisted[teammate.contract.task_id] = teammate
                teammate.register_teammates()

    def amend(self, order: RunRequest) -> None:
        """Put a new run into its session, by giving it the session's address."""
        session_id = order.run_options.session_id
        if session_id:
            order.details["sessionId"] = session_id
        else:
            # A retry with the same idempotency key must match `details`, but need not `extras`.
            session_id = new_id()
            order.extras["sessionId"] = session_id
        order.address = _json.text_of([SESSION, order.caller or "", order.task, session_id])
        if self._is_teammate:
            order.details["unlisted"] = True

    def _describe(self) -> str:
        return " ".join(self._profile.does.split())

    def _team(self) -> dict[str, RunnableAgent]:
        return self._teammates

    def _start(
        self, prompt: str, images: Sequence[File], run_options: RunOptions
    ) -> RunHandle[Any]:
        # Only the owner may see what a model's provider said, which can name keys and accounts.
        # A run that the program starts itself is the owner's, and a child is its parent's caller's.
        caller = None
        for_owner = True
        parent = current.get()
        if parent is not None:
            run_options = run_options._replace(claims=parent.details.get("claims", {}))
            caller = parent.run.caller or None
            for_owner = parent.details.get("forOwner", False)

        arguments: dict[str, Any] = {"prompt": prompt}
        content = str(prompt).encode(errors="replace")
        if images:
            arguments["images"] = _json.plain_copy(images)
            content += _json.dumps(images)

        def begin(run_options: RunOptions, wait: float) -> RunSnapshot:
            run = self._runs.start(self, arguments, caller, run_options, forOwner=for_owner)
            return run.snapshot()

        source = LocalRunAccess(self._runs.runtime(), caller)
        task = self.contract
        # `wait` marks the run as awaited. So if it joins its parent's session, where it would
        # queue behind that parent for ever, it is refused.
        return launch(source, task.task_id, content, begin, run_options, task.decode_result, wait=1)

    def _run(self, prompt: str, ctx: Context) -> Any:
        return self._run_with_images(prompt, ctx)

    def _run_with_images(self, prompt: str, ctx: Context, images: list[File] | None = None) -> Any:
        message = prompt_message(prompt, images or ())
        execution = ctx._execution
        assert execution is not None
        included = [hooks for _, hooks in self.origin.inclusions]
        ctx._hooks = (*ctx._hooks[:1], *included)  # so that they hold for its tools
        transcript = Transcript(execution)
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": self.name}
        try:
            with (
                _tracing.span(f"invoke_agent {self.name}", "internal", attributes),
                AgentRun(self._profile, self._teammates, ctx) as run,
            ):
                output, new_messages = run.answer(message, transcript)
        except TaskError:
            raise
        except AgoraError as error:
            if execution.stop.was_seen or execution.details.get("forOwner"):
                raise TaskError(error.message, code=error.code) from None
            raise masked("The agent's model", ErrorCode(error.code)) from None
        transcript.extend(new_messages)
        return output


class AgentResponder:
    """Answers plain language with an agent. Each conversation is one session."""

    def __init__(self, task: AgentTask, service: LocalTaskService) -> None:
        self._task = task
        self._service = service

    def answer(self, message: IncomingMessage) -> bytes:
        """Return the agent's output as a JSON string, even if it is of another type."""
        prompt = message.body
        if not isinstance(prompt, str):
            prompt = _json.text_of(prompt)
        run_options = RunOptions(
            session_id=message.context.conversation.setdefault(SESSION, new_id())
        )
        output = self._service.invoke(self._task, {"prompt": prompt}, message.context, run_options)
        if output.startswith(b'"'):
            return output
        return _json.dumps(output.decode())


def serve(profile: AgentProfile, receiver: Receiver, origin: Origin) -> AgentTask:
    """Add an agent to a receiver. If the receiver has no model, its first agent answers prose."""
    task = AgentTask(profile, receiver, origin)
    receiver._registry.add_handler(task)  # This comes first, since it may refuse the task's id.
    task.register_teammates()
    if receiver._responders.agent is None:
        receiver._responders.agent = AgentResponder(task, receiver._service)
    return task
