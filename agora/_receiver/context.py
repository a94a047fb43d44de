"""What a handler can know about the call or run that it is serving, and do within it."""

import functools
import hashlib
import math
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Self, TypeVar

from agora import _clock, _loops
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._receiver.context_arguments import check_step, misuse, read_asking, read_moment
from agora._receiver.hooks import Hooks
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.pending import Pending
from agora._receiver.step_function import StepFunction, current_step_key
from agora._runs.client import messages
from agora._runs.state.change import timed_out
from agora._runs.state.record import new_id
from agora._runs.state.states import RESERVED_KINDS
from agora._runs.values import AgentId, Receipt, TopicId, is_name
from agora._runs.worker import questions, timers
from agora._runs.worker.execution import (
    Execution,
    bounded_json,
    current,
    wait_in_thread,
    work_in_thread,
)
from agora._runs.worker.journal import on_first_try
from agora._runs.worker.retrying import StepPolicy
from agora._runs.worker.steps import name_step, step
from agora._schema.functions.injection import Injected
from agora._wire.runs import RunOptions

T = TypeVar("T")

#: How long a plain call may sleep if its caller states no timeout.
PLAIN_SLEEP_SECONDS = 300

#: Given a caller's name, returns the client that sends messages on its behalf.
MessageClients = Callable[[str | None], messages.MessageClient]


class Context(Injected):
    """Given to any parameter annotated with this type. Build one yourself in a unit test.

    In a plain call nothing is recorded: events go nowhere, and a step just runs. In an `async def`
    handler, await `ask`, `sleep`, `step`, `run_process` and `send_message`.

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
            if _clock.now() > (self.deadline or math.inf):
                self._execution.stop.request(timed_out())
            return self._execution.stop.poll()
        return self.deadline is not None and _clock.now() > self.deadline

    def emit(self, kind: str, /, **data: Any) -> None:
        """Add an event to the run. Its data is sent as JSON."""
        if not is_name(kind) or kind in RESERVED_KINDS:
            raise misuse(f"An event's kind must be a name of your own, not {kind!r}.")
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

    def ask(
        self,
        prompt: str,
        options: Sequence[str] | None = None,
        *,
        timeout: timedelta | float | None = None,
        default: str | None = None,
        approvers: Sequence[str] | None = None,
    ) -> Any:
        """Put a question to whoever controls the run, and return the option that they choose.

        Args:
            options: Without them, the answer is any text.
            timeout: How long the question stays open, as a timedelta or in seconds.
            default: What to return after the timeout. It need not be an option.
            approvers: The callers who may answer, in place of the run's owner.

        Raises:
            UnansweredError: The timeout has passed, and there is no default.
        """
        asking = read_asking(prompt, options, timeout, default, approvers)
        execution = self._run_that_can_ask(asking)
        return self._blocking("ask", lambda: questions.ask(execution, asking))

    def _run_that_can_ask(self, asking: questions.Asking) -> Execution:
        """Return the run, or raise if nobody could answer the question."""
        if self._execution is None:
            raise TaskError(questions.UNATTENDED, code=ErrorCode.CONFLICT)
        if asking.approvers and not self._hooks[0].names_callers:
            raise misuse("A question with approvers needs a Receiver with auth=, to name callers.")
        return self._execution

    def sleep(self, until: timedelta | float | datetime, /, *, name: str = "timer") -> Any:
        """Wait for a timedelta or some seconds, or until a datetime that has a time zone.

        A resumed run wakes at the time that was first set, and at once if that has passed.

        Args:
            name: How a resumed run finds that time. Sleeps that overlap each need their own.
        """
        moment = read_moment(until)
        if not is_name(name):
            raise misuse(f"A sleep's name is a short string, not {name!r}.")
        execution = self._execution
        if execution is None:
            return self._blocking("sleep", lambda: self._pause_until(moment))
        entry = execution.journal.name(f"sleep {name}", _thread_or_task())
        return self._blocking("sleep", lambda: timers.sleep(execution, entry, moment))

    def _pause_until(self, moment: float) -> None:
        """Sleep in a plain call, unless its caller will have stopped waiting by then."""
        if moment > (self.deadline or _clock.now() + PLAIN_SLEEP_SECONDS):
            raise TaskError(
                "This task would wait for longer than its call may take. Start it as a run.",
                code=ErrorCode.TIMED_OUT,
            )
        while seconds := _clock.pause_towards(moment):
            time.sleep(seconds)

    def step(
        self, name: str, function: Callable[[], Any], *, repeatable: bool = False, retries: int = 0
    ) -> Any:
        """Call `function` and return its result; in a resumed run, return what it gave before.

        The result comes back as the function's annotated type, or else as JSON data.

        Args:
            name: How a resumed run finds the result. In a loop, put the item in it.
            repeatable: Whether it may run again when nobody knows how far it got: after the process
                stopped in the middle of it, or after an `OutcomeUnknownError`.
            retries: How many more times to try it if it raises, with pauses that double from a
                second. A `TaskError` with a code of its own is final, unless it is `retryable`.
        """
        check_step(name, function, retries)
        execution = self._execution
        entry = name_step(execution, name, _thread_or_task()) if execution else new_id()
        key = hashlib.sha256(f"{self.run_id} {on_first_try(entry)}".encode()).hexdigest()[:32]
        work = StepFunction(name, function, key)

        def run() -> Any:
            if execution is None:
                return work.decode(self._retry(work, StepPolicy(repeatable, retries)))
            return work.decode(
                step(execution, name, work, repeatable=repeatable, retries=retries, name=entry)
            )

        return self._blocking("step", run, only_waits=False)

    @property
    def step_key(self) -> str:
        """Inside a step, a key that is the same on every try of it, and differs for any other.

        Hand it to an outside service as an idempotency key.
        """
        return current_step_key()

    def _retry(self, work: Callable[[], Any], policy: StepPolicy) -> Any:
        """Do a step of a plain call, which has no journal."""
        failures = 0
        earlier = sys.exception()
        while True:
            try:
                return work()
            except Exception as error:
                failures += 1
                pause = policy.pause_after(error, failures, earlier)
                if pause is None:
                    raise
                self._pause_until(_clock.now() + pause)

    def patched(self, name: str) -> bool:
        """Return whether to take the new side of a change to a durable handler.

        It is False in a run that had passed this point before the change, and True in any other.
        A run gets the same answer for a name every time that it asks.
        """
        if not is_name(name):
            raise misuse(f"patched takes a short name for the change, not {name!r}.")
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
            in_thread = wait_in_thread if only_waits else work_in_thread
            return Pending(f"ctx.{method}", in_thread(within_run))
        return self._within_run(work)

    def __repr__(self) -> str:
        return f"Context(caller={self.caller!r})"


def _thread_or_task() -> object:
    """Return the current thread or, in an async handler, the current asyncio task."""
    if not _loops.on_task_loop():
        return threading.current_thread()
    import asyncio

    return asyncio.current_task()
