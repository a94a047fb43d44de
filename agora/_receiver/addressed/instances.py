"""The instances of addressed tasks, and their saved state.

An instance is *bound* if the owner made it and gave it an address. Any other is made by its type's
factory when its first message comes. If its class declares a state, that state is read from the
store before each message and saved with the result. Such an instance can be dropped to make room,
and made again later. An instance with no declared state has all that it knows in memory, so it
is kept.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agora import _json
from agora._errors import ErrorCode, SchemaError, TaskError
from agora._limits import Limits
from agora._receiver.addressed.task import Method, Task
from agora._receiver.context import Context
from agora._receiver.handler import TaskHandler
from agora._receiver.masking import as_caller_sees, log
from agora._runs.client.messages import codec_for
from agora._runs.values import AgentId, check_name
from agora._runs.worker.execution import Execution
from agora._schema.codecs import unset
from agora._schema.declared_errors import DeclaredErrors

STATE = "state"
MAX_STATE_BYTES = 16 * 1024 * 1024


@dataclass
class _Entry:
    """One address, with its instance once that has been made."""

    instance: Task | None = None
    #: Its state as JSON data before any message.
    initial: Any = None
    #: The store keeps messages apart, but a handler may outlive its run's deadline.
    lock: threading.Lock = field(default_factory=threading.Lock)
    #: How many messages are using it. It is not dropped while any is.
    users: int = 0


class InstanceRegistry:
    """Holds the addressed tasks of one receiver, and delivers each message to its instance."""

    def __init__(self, receiver: str, limits: Limits) -> None:
        self._receiver = receiver
        self._limits = limits
        self._types: dict[str, tuple[type[Task], Callable[[AgentId], Task]]] = {}
        self._bound: dict[AgentId, _Entry] = {}
        #: Made on demand: those whose state is saved, least recently used first; and the others.
        self._droppable: OrderedDict[AgentId, _Entry] = OrderedDict()
        self._kept: dict[AgentId, _Entry] = {}
        self._lock = threading.Lock()

    def register(self, name: str, cls: type[Task], factory: Callable[[AgentId], Task]) -> None:
        check_name("An addressed task's name", name)
        with self._lock:
            if name in self._types:
                raise SchemaError(f"This receiver already has an addressed task {name!r}.")
            self._types[name] = _with_handlers(cls), factory

    def bind(self, agent_id: AgentId, instance: Task) -> None:
        if not (isinstance(agent_id, AgentId) and isinstance(instance, Task)):
            raise SchemaError("bind takes an agora.AgentId and an instance of an agora.Task.")
        _with_handlers(type(instance))
        agent_id = AgentId(agent_id.type, agent_id.key)  # a subclass would equal no address
        with self._lock:
            if any(agent_id in entries for entries in (self._bound, self._droppable, self._kept)):
                raise SchemaError(f"{agent_id} already has an instance.")
            if any(entry.instance is instance for entry in self._bound.values()):
                raise SchemaError(f"That instance already has the address {instance.id}.")
            self._bound[agent_id] = _Entry(instance, _prepare(instance, agent_id))

    def reset_locks(self) -> None:
        """Free every instance in a forked child, which lacks the threads that held them."""
        self._lock = threading.Lock()
        for entries in (self._bound, self._droppable, self._kept):
            for entry in entries.values():
                entry.lock = threading.Lock()
                entry.users = 0

    def types(self) -> set[str]:
        """Return the agent types that a subscription can reach."""
        with self._lock:
            return {*self._types, *(agent_id.type for agent_id in self._bound)}

    def is_bound(self, agent_id: AgentId) -> bool:
        return agent_id in self._bound

    def handles(self, agent_id: AgentId, kind: str) -> bool:
        """Say whether this process has a handler for that kind of message to that address."""
        try:
            self.method(agent_id, kind)
        except TaskError:
            return False
        return True

    def method(self, agent_id: AgentId, kind: str) -> Method:
        """Return a message's handler, or raise the error that is to be the message's result."""
        cls = self._class_of(agent_id)
        if (method := cls._methods.get(kind)) is None:
            raise TaskError(
                f"{agent_id.type} has no handler for {kind}. It takes {', '.join(cls._methods)}.",
                code=ErrorCode.UNHANDLED_MESSAGE,
            )
        return method

    def deliver(self, execution: Execution, message: Any, context: Context) -> bytes:
        """Run the handler of a message on its instance, and return the result as JSON."""
        agent_id = AgentId(**execution.details["recipient"])
        method = self.method(agent_id, execution.details["type"])
        handler = TaskHandler(method.signature, method.contract, self._limits.max_reply_bytes)
        entry = self._enter(agent_id)
        try:
            while entry.lock.locked():
                execution.stop.check()
                time.sleep(0.02)
            with entry.lock:
                instance = self._make(agent_id, entry) if entry.instance is None else entry.instance
                message = unset.mark(message, execution.details.get("unset"))
                data = unset.MarkedObject({method.signature.parameters[0].name: message})
                if instance._state_type is None:
                    return handler.invoke(data, context, instance)
                return self._with_state(
                    execution, entry, instance, lambda: handler.invoke(data, context, instance)
                )
        finally:
            with self._lock:
                entry.users -= 1
                if entry.instance is None and not entry.users:
                    self._kept.pop(agent_id, None)

    def _with_state(
        self, execution: Execution, entry: _Entry, instance: Any, invoke: Callable[[], bytes]
    ) -> bytes:
        """Load the instance's state, invoke the handler, and have the new state saved.

        The state is always read from the store, since another process may have taken the last
        message. If the handler fails, the state is put back as it was.
        """
        store = execution.ledger.table.store
        codec = codec_for(instance._state_type)
        key = _json.text_of([self._receiver, instance.id.type, instance.id.key])
        saved = execution.retrying(lambda: store.get(STATE, key))
        before = entry.initial if saved is None else saved
        try:
            instance.state = codec.decode(before)
        except _json.BadValue as error:
            log.error("The saved state of %s does not fit its model: %s", instance.id, error)
            raise TaskError(
                f"The saved state of {instance.id} does not fit its model. It was left as it is.",
                code=ErrorCode.STORE_ERROR,
            ) from None
        try:
            result = invoke()
            after = _state_of(instance)
            if execution.stop.was_seen:
                execution.stop.check()
        except BaseException:
            instance.state = codec.decode(before)
            raise
        if after != saved:
            execution.with_result.append(lambda: store.put(STATE, key, after))
        return result

    def _class_of(self, agent_id: AgentId) -> type[Task]:
        if (entry := self._bound.get(agent_id)) and entry.instance is not None:
            return type(entry.instance)
        if agent_id.type not in self._types:
            raise TaskError(f"There is no recipient {agent_id}.", code=ErrorCode.UNKNOWN_RECIPIENT)
        return self._types[agent_id.type][0]

    def _enter(self, agent_id: AgentId) -> _Entry:
        """Return the entry of an address, made if need be, and count one more user of it."""
        with self._lock:
            if (entry := self._bound.get(agent_id)) is None:
                entries = self._droppable if self._class_of(agent_id)._state_type else self._kept
                if (entry := entries.pop(agent_id, None)) is None:
                    self._make_room()
                    entry = _Entry()
                entries[agent_id] = entry  # last in order, as the most recently used
            entry.users += 1
            return entry

    def _make_room(self) -> None:
        if len(self._droppable) + len(self._kept) < self._limits.max_instances:
            return
        idle = next((key for key, entry in self._droppable.items() if not entry.users), None)
        if idle is None:
            raise TaskError(
                f"The receiver holds {self._limits.max_instances:,} instances that it cannot drop "
                "(Limits.max_instances). The message was not handled.",
                code=ErrorCode.OVERLOADED,
            )
        del self._droppable[idle]

    def _make(self, agent_id: AgentId, entry: _Entry) -> Task:
        cls, factory = self._types[agent_id.type]

        try:
            made = factory(agent_id)
            if not isinstance(made, cls):
                raise TypeError(f"The factory must return a {cls.__name__}.")
            entry.initial = _prepare(made, agent_id)
        except BaseException as error:
            seen = as_caller_sees(error, f"Making {agent_id}", DeclaredErrors())
            raise TaskError(
                seen.message, code=ErrorCode.FACTORY_FAILED, details=seen.details
            ) from None
        entry.instance = made
        return made


def _with_handlers(cls: type[Task]) -> type[Task]:
    if not cls._methods:
        raise SchemaError(f"{cls.__name__} has no method marked @agora.on_message.")
    return cls


def _prepare(instance: Any, agent_id: AgentId) -> Any:
    """Give a new instance its id and its own first state, and return that state as JSON data."""
    instance.id = agent_id
    if instance._state_type is None:
        return None
    if not hasattr(instance, "state"):
        instance.state = instance._state_type()
    initial = _state_of(instance)
    instance.state = codec_for(instance._state_type).decode(initial)  # not the class's own copy
    return initial


def _state_of(instance: Any) -> Any:
    try:
        text = codec_for(instance._state_type).encode(instance.state)
        if len(text) > MAX_STATE_BYTES:
            raise _json.BadValue.at((), f"it is over {MAX_STATE_BYTES:,} bytes")
        return _json.loads(text)
    except _json.BadValue as error:
        raise TaskError(
            f"The state of {instance.id} cannot be saved: {error}.", code=ErrorCode.INVALID_OUTPUT
        ) from None
