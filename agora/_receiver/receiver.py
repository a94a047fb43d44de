"""`Receiver`, the public face of the serving end. It builds the other parts, and joins them.

A request in the Agora protocol goes from `_respond` to the `Dispatcher`, which reads it, then to
the `LocalTaskService`, which admits it, and then to the `TaskHandler`, which runs the function.
"""

import functools
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, Unpack, overload

from agora._compat.options import TaskOptions, choose_parser
from agora._compat.storage import StoragePath, import_protocols, store_beside
from agora._compat.tools import serve_tool, with_open_types
from agora._errors import AgoraError, ErrorCode, SchemaError, TaskError, setting_error
from agora._learning.definition import Definition, ParserSetting, check_parser
from agora._learning.learner import Learner
from agora._learning.settings import Learning
from agora._limits import Limits
from agora._loops import running_loop
from agora._models.choosing import ModelSetting
from agora._models.tool import ToolLike
from agora._models.usage import TaskUsage
from agora._receiver.addressed.instances import InstanceRegistry
from agora._receiver.addressed.messages import MessageRouter
from agora._receiver.addressed.task import Task
from agora._receiver.auth import Auth, Authenticator
from agora._receiver.capacity import CallsInProgress
from agora._receiver.exiting import drain_at_exit
from agora._receiver.hooks import OWN, Hooks, Middleware, Origin, Provider
from agora._receiver.inclusion import Inclusions, not_includable
from agora._receiver.language.foreign_protocols import ForeignProtocols
from agora._receiver.language.receiver_model import ReceiverModel
from agora._receiver.language.responders import ModelResponders
from agora._receiver.lifespan import Lifespan, LifespanFunction
from agora._receiver.registry import TaskRegistry
from agora._receiver.responder import ProtocolHandler
from agora._receiver.runs.lifecycle import Lifecycle
from agora._receiver.runs.service import RunService
from agora._receiver.service import LocalTaskService
from agora._receiver.wire.conversations import Conversations
from agora._receiver.wire.dispatch import Dispatcher
from agora._runs.runtime import Runtime
from agora._runs.values import AgentId
from agora._schema.contract import Overrides, check_task_id
from agora._schema.effect import Effect
from agora._schema.functions.signature import read_signature
from agora._store.opening import LazyStore, StoreSetting
from agora._wire.document import not_a_document, read_document
from agora._wire.exchange import HttpReply, HttpRequest

F = TypeVar("F", bound=Callable[..., Any])
M = TypeVar("M", bound=Middleware)


class ServedOptions(TaskOptions, total=False):
    """The keywords of `@receiver(...)`."""

    durable: bool
    suspend: bool


class Servable(Protocol):
    """What `Receiver.add` takes: an `Agent`, which is defined in a layer above this one."""

    def _serve_on(self, receiver: "Receiver", origin: Origin) -> None: ...


def _refuse_request(first: object) -> None:
    """Explain the mistake if a web server took the receiver, which is callable, for an app."""
    if isinstance(first, Mapping) and ("wsgi.version" in first or "asgi" in first):
        raise setting_error(
            "A Receiver is not a web app. Write app = agora.ReceiverServer(receiver).app, and give "
            "that to a WSGI server, as in: gunicorn module:app. For an ASGI server, take .asgi."
        )


class Receiver:
    """A set of tasks. Decorate functions with it, then serve it with `ReceiverServer`.

    Args:
        name: Shown in messages. Receivers that share a store are told apart by it.
        tools: Functions or `Tool`s to serve, as if each had been decorated.
        model: Answers plain language and prose protocols, with the tasks as its tools.
        instructions: What that model should know about the service.
        parser: Fills in missing types for every task: True for `model`, or a
            `TaskSchemaGenerator`.
        store: Where runs, conversations and learnt protocols are kept, as for a `Sender`.
        learning: Thresholds, the approval callback, and whether to take on callers' protocols.
        auth: `{bearer token: caller name}`, or a function from a request's headers to a caller's
            name, a `Caller`, or None. It may be async. Without it, anyone who can reach the
            receiver may call.
        lifespan: A function, sync or async, that yields once. What comes before the `yield` runs
            before the first call, and the rest at shutdown. `Depends(lifespan)` gives a task
            what it yielded.
        limits: Sizes and counts beyond which requests are refused.
        max_concurrent_runs: How many runs execute at once in this process; more are queued.
        accept_only: With a PostgreSQL store, leave runs to other processes, such as `agora worker`.

    Attributes:
        overrides: For tests, a replacement for each provider: `overrides[open_db] = fake_db`.
    """

    def __init__(
        self,
        *,
        name: str = "receiver",
        tools: Iterable[ToolLike] = (),
        model: ModelSetting | None = None,
        instructions: str = "",
        parser: ParserSetting = None,
        store: StoreSetting = None,
        learning: Learning | None = None,
        auth: Auth | None = None,
        lifespan: LifespanFunction | None = None,
        limits: Limits | None = None,
        max_concurrent_runs: int = 64,
        accept_only: bool = False,
    ) -> None:
        self.name = name
        self._limits = limits or Limits()
        self._auth = None if auth is None else Authenticator(auth)
        self._registry = TaskRegistry(self._limits)
        self._store = LazyStore(store)
        self._learner = Learner(model, self._store, learning)
        check_parser(parser)
        self._parser = parser

        self._hooks = Hooks(names_callers=auth is not None)
        self._lifespan = Lifespan(self._hooks, lambda: drain_at_exit(self))
        if lifespan is not None:
            self._lifespan.add(lifespan)
        self._inclusions = Inclusions(self, self._registry, self._hooks, self._lifespan)

        self._instances = InstanceRegistry(name, self._limits)
        self._messages = MessageRouter(self._instances, self._runtime)
        self._runs = RunService(
            self._registry, self._messages, self._runtime, self._hooks, self._lifespan
        )
        calls = CallsInProgress(self._limits)
        self._lifecycle = Lifecycle(
            name, self._store, self._runs, calls, self._limits, max_concurrent_runs
        )
        if accept_only:
            self._lifecycle.set_role(takes_work=False)
        self._service = LocalTaskService(
            self._registry, self._auth, self._runs, self._lifecycle, calls
        )

        self._responders = self._make_responders(instructions)
        conversations = Conversations(name, self._store, self._limits)
        self._dispatcher = Dispatcher(
            self._service, self._registry, self._responders, conversations, self._limits
        )
        for tool in tools:
            serve_tool(self.task, tool)

    @property
    def overrides(self) -> dict[Provider, Provider]:
        return self._hooks.overrides

    @overrides.setter
    def overrides(self, overrides: dict[Provider, Provider]) -> None:
        self._hooks.overrides = overrides

    @classmethod
    def make_default(
        cls,
        toolformer: ModelSetting,
        *,
        tools: Iterable[ToolLike] | None = None,
        additional_info: str = "",
        storage_path: StoragePath = None,
        implementation_threshold: int = 5,
    ) -> Self:
        """Make a receiver as agora-protocol does. Its file at `storage_path` is only read."""
        receiver = cls(
            tools=map(with_open_types, tools or ()),
            model=toolformer,
            instructions=additional_info,
            store=store_beside(storage_path),
            learning=Learning(implementation_threshold=implementation_threshold),
        )
        import_protocols(receiver._learner, "receiver", storage_path)
        return receiver

    @overload
    def task(self, function: F, /, **options: Unpack[ServedOptions]) -> F: ...
    @overload
    def task(self, /, **options: Unpack[ServedOptions]) -> Callable[[F], F]: ...
    def task(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        task_id: str | None = None,
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
        parser: ParserSetting = None,
        schema_generator: ParserSetting = None,
        durable: bool = False,
        suspend: bool = False,
        effect: Effect | None = None,
        raises: Iterable[type[TaskError]] = (),
    ) -> Any:
        """Serve a function as a task, and hand it back unchanged. `@receiver` does the same.

        Each keyword replaces what the function's name, docstring or annotations say. A run of
        a `durable` task resumes after a crash: the function is called again, and its recorded
        steps, answers and children are not repeated. With `suspend` too, a run holds no thread
        while it waits for a time, an answer or a child, and is resumed in that way when it wakes.

        `effect` tells callers whether the task only reads ("read") or changes something ("write").
        A call of a task that reads is repeated if its reply is lost.

        `raises` lists the subclasses of `TaskError` that callers should expect. A generator is
        served as a stream of its items.
        """
        if suspend and not durable:
            raise SchemaError("A run that suspends is replayed, so it also needs durable=True.")

        def register(function: F) -> F:
            _refuse_request(function)
            overrides = Overrides(description, input_schema, output_schema)
            chosen = choose_parser(parser, schema_generator, self._parser)
            signature = read_signature(function)

            def add(receiver: Receiver, origin: Origin) -> None:
                own_id = signature.name if task_id is None else task_id
                definition = Definition(
                    signature,
                    overrides,
                    origin.prefix + check_task_id(own_id),
                    chosen,
                    self._learner,
                    effect=effect,
                    raises=raises,
                )
                receiver._registry.add(definition, durable, origin, suspend)

            self._inclusions.add(add, OWN)
            return function

        return register if function is None else register(function)

    if TYPE_CHECKING:
        __call__ = task
    else:

        @functools.wraps(task)
        def __call__(self, /, *args: Any, **options: Any) -> Any:
            _refuse_request(args[0] if args else None)
            return self.task(*args, **options)

    def protocol(self, document: str) -> Callable[[F], F]:
        """Serve a prose protocol with a function from a request's body to the reply's.

        A body is text or a dict, or the type that the function states. The function may also take
        a `Context`.
        """
        if callable(document):
            raise not_a_document("it is a function. Write @receiver.protocol(document)")
        self._require_not_included()
        read = read_document(document)

        def register(function: F) -> F:
            handler = ProtocolHandler(read_signature(function), read, self._limits.max_reply_bytes)
            self._registry.add_protocol(handler)
            return function

        return register

    def add(self, agent: Servable) -> None:
        """Serve an `Agent`: as a task under its name, which takes a `prompt`."""
        if not hasattr(agent, "_serve_on"):
            raise SchemaError("add takes an agora.Agent. For a function, use @receiver.")
        self._inclusions.add(agent._serve_on, OWN)

    def middleware(self, function: M) -> M:
        """Put a function round every call, and hand it back. The first that is added is outermost.

        The function takes a `TaskCall` and `proceed`, and returns what `proceed()` returns. An
        async one awaits that. To refuse the call, raise a `TaskError` instead of proceeding.

        For a stream, `proceed()` returns None when the last item has been sent.
        """
        self._hooks.add_middleware(function)
        return function

    def include(self, other: "Receiver", *, prefix: str = "") -> None:
        """Serve another receiver's tasks and agents too, each with a prefix before its id.

        They keep their own middleware, inside this receiver's, and their lifespan becomes part of
        this one's. The store, the limits and `auth` are this receiver's.
        """
        if not (isinstance(other, Receiver) and isinstance(prefix, str)):
            raise setting_error("include takes an agora.Receiver, and text as its prefix.")
        if self._inclusions.is_part_of(other._inclusions):
            raise setting_error(f"The receiver {other.name!r} would include itself.")
        if other._auth is not None and other._auth.setting != getattr(self._auth, "setting", None):
            raise setting_error(
                f"The receiver {other.name!r} has an auth of its own, which would not be checked. "
                "Give both the same auth=, or give it only to the one that you serve."
            )
        if other._instances.types() or other._registry.has_protocols:
            raise not_includable(other.name)
        self._inclusions.include(other._inclusions, prefix)

    def _require_not_included(self) -> None:
        if self._inclusions.is_included:
            raise not_includable(self.name)

    def bind(self, agent_id: AgentId, instance: Task) -> None:
        """Give an instance that you have made an address. It stays in this process."""
        self._require_not_included()
        self._instances.bind(agent_id, instance)

    def subscribe(self, topic_type: str, agent_type: str, *, prefix: bool = False) -> None:
        """Deliver what is published under a topic type to the instances of an addressed task.

        The topic's key picks the instance. With `prefix`, any type that starts so matches.
        """
        self._messages.subscribe(topic_type, agent_type, prefix)

    def wait_for_idle(self, timeout: float | None = None) -> bool:
        """Wait until no run can go on without an answer or a later time. False at the timeout."""
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        return self._lifecycle.wait_for_idle(lambda: end)

    def shutdown(self, timeout: float | None = None) -> None:
        """Refuse new work, and wait for the runs that are active or queued.

        What is left after `timeout` (default: `Limits.drain_seconds`), or waits for an answer, is
        treated as after a crash: queued and durable runs go on in the next process, or when a
        server is started for this receiver again. Last, the lifespan is left.
        """
        if self._lifespan.loop is not None and self._lifespan.loop is running_loop():
            raise AgoraError(
                "shutdown() would block the event loop that the tasks need. Pass the server's "
                "`lifespan` to your app, or write: await asyncio.to_thread(receiver.shutdown)",
                code=ErrorCode.DEADLOCK,
            )
        end = time.monotonic() + (self._limits.drain_seconds if timeout is None else timeout)
        self._lifecycle.shutdown(lambda: end)

    def usage(self) -> list[TaskUsage]:
        """Return what plain language and each learnt protocol have cost, for each caller."""
        return self._learner.meter.rows()

    def _respond(self, request: HttpRequest) -> HttpReply:
        """Answer a request in the Agora protocol, from a server or a sender in this process."""
        return self._dispatcher.respond(request)

    def _register(self, name: str, cls: type[Task], factory: Callable[[AgentId], Task]) -> None:
        self._require_not_included()
        self._instances.register(name, cls, factory)

    def _runtime(self) -> Runtime:
        return self._lifecycle.runtime()

    def _make_responders(self, instructions: str) -> ModelResponders:
        registry = self._registry
        learner = self._learner
        model = ReceiverModel(self.name, instructions, registry, learner, self._store, self._limits)
        foreign = ForeignProtocols(self.name, registry, model, learner, self._store, self._limits)
        return ModelResponders(self._service, registry, model, foreign, learner)
