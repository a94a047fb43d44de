"""What a handler can know about the call or run that it is serving, and do within it."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeVar

from agora import _json, _loops, _threads
from agora._errors import AgoraError, ErrorCode, SchemaError, TaskError
from agora._receiver.hooks import Hooks
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.pending import Pending
from agora._runs.client import messages
from agora._runs.state.ledger import timed_out
from agora._runs.state.states import RESERVED_KINDS
from agora._runs.values import AgentId, Receipt, TopicId, is_name
from agora._runs.worker import questions
from agora._runs.worker.execution import Execution, bounded_json, current, wait_in_thread
from agora._runs.worker.steps import MAX_RESULT_BYTES, name_step, step
from agora._schema.codecs import unset
from agora._schema.functions.injection import Injected
from agora._schema.functions.signature import MISSING, read_signature
from agora._wire.bounds import RUN_DEPTH, require_readable
from agora._wire.runs import RunOptions

T = TypeVar("T")

MAX_OPTIONS = 100

#: Given a caller's name, returns the client that sends messages on its behalf.
MessageClients = Callable[[str | None], messages.MessageClient]


class Context(Injected):
    """Given to any parameter annotated with this type. Build one yourself in a unit test.

    In a plain call nothing is recorded: events go nowhere, and a step just runs. In an `async def`
    handler, await `ask`, `step`, `run_process` and `send_message`.

    Attributes:
        caller: The name that the receiver's `auth` gave the caller, or None without `auth`.
        claims: What else `auth` found out, if it returned a `Caller`. A run keeps those with which
            it was started.
        conversation: JSON data that is kept from one round of a conversation to the next.
        run_id: None in a plain call.
        deadline: When the caller stops waiting, or the run times out, in Unix seconds.
    """

    run_id: str | None = None
    deadline: float | None = None
    _execution: Execution | None = None
    _message_clients: MessageClients | None = None
    _hooks: Sequence[Hooks] = ()
    _pipe: ItemPipe | None = None

    def __init__(
        self,
        *,
        caller: str | None = None,
        conversation: dict[str, Any] | None = None,
        claims: Mapping[str, Any] | None = None,
    ) -> None:
        self.caller = caller
        self.claims: Mapping[str, Any] = dict(claims or {})
        self.conversation = {} if conversation is None else conversation

    def _served_by(self, hooks: Hooks, clients: MessageClients) -> Self:
        """Join this context to a receiver, and return it."""
        self._hooks = (hooks,)
        self._message_clients = clients
        return self

    @classmethod
    def _for_run(cls, execution: Execution) -> Self:
        context = cls(caller=execution.run.caller or None, claims=execution.details.get("claims"))
        context._execution = execution
        context.run_id = execution.run_id
        context.deadline = execution.details.get("patience", execution.run.deadline)
        return context

    @property
    def cancelled(self) -> bool:
        """True once the handler should end: it was cancelled, or its deadline has passed.

        For a stream, it is True once the caller has closed that.

        A run whose handler has seen True ends as cancelled or timed out, whatever it returns.
        """
        if self._pipe is not None:
            return self._pipe.is_closed
        if self._execution is not None:
            if time.time() > (self.deadline or math.inf):
                self._execution.stop.request(timed_out())
            return self._execution.stop.poll()
        return self.deadline is not None and time.time() > self.deadline

    def emit(self, kind: str, /, **data: Any) -> None:
        """Add an event to the run. Its data is sent as JSON."""
        if not is_name(kind) or kind in RESERVED_KINDS:
            raise _misuse(f"An event's kind must be a name of your own, not {kind!r}.")
        if self._execution is not None:
            self._execution.emit(kind, data)
        else:
            bounded_json(f"The event {kind!r}", data)

    def progress(self, done: float, total: float | None = None) -> None:
        """Add a `progress` event to the run."""
        self.emit("progress", done=done, total=total)

    def steering(self) -> list[str]:
        """Return the texts that have come from `controller.steer` since this was last called."""
        return [] if self._execution is None else self._execution.steering()

    def ask(self, prompt: str, options: Sequence[str]) -> Any:
        """Put a question to whoever controls the run, and return the option that they choose."""
        listed = list(options) if isinstance(options, list | tuple) else []
        has_options = 0 < len(listed) <= MAX_OPTIONS and all(map(is_name, listed))
        if not (isinstance(prompt, str) and has_options):
            raise _misuse(f"ask takes a prompt and a list of 1 to {MAX_OPTIONS} short strings.")
        if (execution := self._execution) is None:
            raise TaskError(questions.UNATTENDED, code=ErrorCode.CONFLICT)
        return self._blocking("ask", lambda: questions.ask(execution, prompt, listed))

    def step(self, name: str, function: Callable[[], Any], *, repeatable: bool = False) -> Any:
        """Call `function` and return its result; in a resumed run, return what it gave before.

        The result comes back as the function's annotated type, or else as JSON data.

        Args:
            name: How a resumed run finds the result. In a loop, put the item in it.
            repeatable: Whether it may run again if the process stopped in the middle of it.
                If not, the run then fails with `outcome_unknown`.
        """
        if not is_name(name) or not callable(function):
            raise _misuse("step takes a name, and a function of no arguments.")
        execution = self._execution
        kind = MISSING
        with contextlib.suppress(SchemaError):  # a built-in has no signature to read
            kind = read_signature(function).result.type
        entry = name_step(execution, name, _thread_or_task()) if execution else ""
        codec = messages.codec_for(Any if kind is MISSING else kind)

        def work() -> Any:
            value = function()
            value = _loops.wait_for(value) if hasattr(value, "__await__") else value
            try:
                text = codec.encode(value)
                require_readable(text, depth=RUN_DEPTH)
            except _json.BadValue as error:
                raise _misuse(f"The result of the step {name!r} cannot be kept: {error}.") from None
            if len(text) > MAX_RESULT_BYTES:
                why = f"The result of the step {name!r} is over {MAX_RESULT_BYTES:,} bytes."
                raise TaskError(why, code=ErrorCode.TOO_LARGE)
            return unset.loads(unset.fitted(text))

        def run() -> Any:
            if execution is None:
                return codec.decode(work())
            return codec.decode(step(execution, name, work, repeatable=repeatable, name=entry))

        return self._blocking("step", run, only_waits=False)

    def patched(self, name: str) -> bool:
        """Return whether to take the new side of a change to a durable handler.

        It is False in a run that had passed this point before the change, and True in any other.
        A run gets the same answer for a name every time that it asks.
        """
        if not is_name(name):
            raise _misuse(f"patched takes a short name for the change, not {name!r}.")
        return self._execution is None or self._execution.journal.is_patched(name)

    def run_process(self, command: Sequence[str], **options: Any) -> Any:
        """Run a program, emitting what it prints as `process_output`. A cancel kills it.

        Returns a `subprocess.CompletedProcess`, whose `stdout` has the end of both its streams.

        Args:
            **options: For `subprocess.Popen`, such as `cwd` and `env`.
        """
        from agora._receiver.process import run_process

        execution = self._execution

        def run() -> Any:
            when_stopped = execution.stop.add_callback if execution else lambda _: None
            done = run_process(
                command, options, lambda text: self.emit("process_output", text=text), when_stopped
            )
            if execution is not None:
                execution.stop.check()
            return done

        return self._blocking("run_process", run, only_waits=False)

    def send_message(
        self,
        message: Any,
        recipient: AgentId,
        *,
        output_type: Any = None,
        timeout: float | None = None,
    ) -> Any:
        """Send to an addressed task of this receiver, as this caller. Returns its `RunResult`."""
        client = self._message_client()
        run_options = RunOptions(timeout=timeout, claims=self.claims)
        return self._blocking(
            "send_message",
            lambda: messages.send(client, message, recipient, run_options, output_type, None),
        )

    def publish_message(self, message: Any, topic: TopicId) -> list[Receipt]:
        """Queue a message for each of a topic's subscribers, without waiting for any."""
        client = self._message_client()
        run_options = RunOptions(claims=self.claims)
        return self._within_run(lambda: messages.publish(client, message, topic, run_options))

    def _message_client(self) -> messages.MessageClient:
        if self._message_clients is None:
            raise AgoraError(
                "This Context has no receiver to send through.", code=ErrorCode.INVALID_SETTING
            )
        return self._message_clients(self.caller)

    def _within_run(self, work: Callable[[], T]) -> T:
        """Do work as part of this run, even on a thread that the handler started itself."""
        token = current.set(self._execution or current.get())
        try:
            return work()
        finally:
            current.reset(token)

    def _blocking(self, method: str, work: Callable[[], Any], only_waits: bool = True) -> Any:
        """Do blocking work at once or, in an async handler, return something to await for it.

        Args:
            only_waits: False if the work runs the user's code, and so keeps the run's slot.
        """
        if _loops.on_task_loop():
            within_run = functools.partial(self._within_run, work)
            if only_waits:
                return Pending(f"ctx.{method}", wait_in_thread(within_run))
            is_accepted_work = self._execution is not None
            return Pending(
                f"ctx.{method}", _threads.in_thread(within_run, may_wait=is_accepted_work)
            )
        return self._within_run(work)

    def __repr__(self) -> str:
        return f"Context(caller={self.caller!r})"


def _thread_or_task() -> object:
    """Return the current thread or, in an async handler, the current asyncio task."""
    if not _loops.on_task_loop():
        return threading.current_thread()
    import asyncio

    return asyncio.current_task()


def _misuse(message: str) -> TaskError:
    return TaskError(message, code=ErrorCode.INVALID_OUTPUT)
