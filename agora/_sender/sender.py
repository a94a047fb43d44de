"""The public face of the calling end."""

import contextlib
import contextvars
import functools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, Self, TypeVar, Unpack, overload
from weakref import WeakValueDictionary

from agora import _json, _tracing
from agora._compat.options import TaskOptions, choose_parser
from agora._compat.storage import StoragePath, import_protocols, store_beside
from agora._errors import AgoraError, ErrorCode, SchemaError, setting_error
from agora._learning.bindings.binding import Binding
from agora._learning.bindings.reviewed import ReviewedBindings
from agora._learning.bindings_file import read_path
from agora._learning.definition import Definition, ParserSetting, check_parser
from agora._learning.learner import Learner
from agora._learning.settings import Learning
from agora._limits import Limits, require_positive
from agora._models.base import Conversation
from agora._models.choosing import ModelSetting
from agora._models.usage import TaskUsage
from agora._runs.client.handle import RunHandle
from agora._runs.client.interface import RunClient
from agora._runs.client.messages import decoder, publish, send
from agora._runs.values import AgentId, Receipt, RunResult, TopicId
from agora._runs.worker.execution import active, current
from agora._schema.contract import Contract, Overrides, written_contract
from agora._schema.effect import Effect
from agora._schema.functions.signature import read_signature
from agora._schema.task_schema import TaskSchema
from agora._sender.call import Call, SendOptions
from agora._sender.learning import review
from agora._sender.resolve import TargetSetting, normalize, resolve_target
from agora._sender.router import Router
from agora._sender.stub import RemoteTask
from agora._store.opening import LazyStore, StoreSetting
from agora._targets.context import CallContext
from agora._targets.credentials import Credentials
from agora._targets.interface import ConversationProtocol
from agora._wire.document import read_document
from agora._wire.prose import read_prose
from agora._wire.runs import RunOptions, check_key

P = ParamSpec("P")
R = TypeVar("R")

MAX_TARGETS = 1024

_allows_missing_files = contextvars.ContextVar("allows_missing_files", default=False)


class StubOptions(TaskOptions, total=False):
    """The keywords of `@sender.task(...)`."""

    examples: Iterable[tuple[Mapping[str, Any], Any]]


class Sender:
    """Calls tasks on receivers. One sender serves any number of tasks, targets and threads.

    Args:
        model: Bridges differences between a task and a receiver: a model's name, or a `Model`.
            Without one, direct calls and stored bindings still work.
        parser: Fills in missing types for every task: True for `model`, or a
            `TaskSchemaGenerator`.
        store: Where learnt bindings are kept: a SQLite file, ":memory:" or a postgresql:// URL.
            Default: `AGORA_STORE`, else `.agora/store.db`, made on the first write.
        bindings: The path of a bindings file that you have reviewed. Its tasks need no model, and
            the default store is then only in memory.
        learning: Thresholds, and the approval callback.
        token: `{target URL: bearer token}`, or one token for every target that you name.
        headers: Sent with every request.
        timeout: Seconds for a whole call, discovery and retries included.
        ca_file: A PEM file of the certificate authorities to trust for HTTPS.
        limits: The largest request and reply.
    """

    def __init__(
        self,
        *,
        model: ModelSetting | None = None,
        parser: ParserSetting = None,
        store: StoreSetting = None,
        bindings: str | os.PathLike[str] | None = None,
        learning: Learning | None = None,
        token: str | Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 300,
        ca_file: str | os.PathLike[str] | None = None,
        limits: Limits | None = None,
    ) -> None:
        require_positive("timeout", timeout)
        self._store = LazyStore(":memory:" if store is None and bindings is not None else store)
        self._learner = Learner(model, self._store, learning, _read_bindings(bindings))
        check_parser(parser)
        self._parser = parser
        self._credentials = Credentials(token, headers)
        self._timeout = timeout
        self._ca_file = None if ca_file is None else os.fspath(ca_file)
        self._limits = limits or Limits()
        self._routers: dict[TargetSetting, Router] = {}
        #: Its stubs in the order of their definition, for `agora bind` and `agora verify`.
        self._tasks: WeakValueDictionary[object, RemoteTask[..., Any]] = WeakValueDictionary()
        self._lock = threading.Lock()

    @classmethod
    def make_default(
        cls,
        toolformer: ModelSetting,
        *,
        storage_path: StoragePath = None,
        protocol_threshold: int = 5,
        negotiation_threshold: int = 10,
        implementation_threshold: int = 5,
    ) -> Self:
        """Make a sender as agora-protocol does. Its file at `storage_path` is only read."""
        learning = Learning(
            protocol_threshold=protocol_threshold,
            negotiation_threshold=negotiation_threshold,
            implementation_threshold=implementation_threshold,
        )
        sender = cls(model=toolformer, store=store_beside(storage_path), learning=learning)
        import_protocols(sender._learner, "sender", storage_path)
        return sender

    @overload
    def task(
        self, function: Callable[P, R], /, **options: Unpack[StubOptions]
    ) -> RemoteTask[P, R]: ...
    @overload
    def task(
        self, function: str | None = None, /, **options: Unpack[StubOptions]
    ) -> Callable[[Callable[P, R]], RemoteTask[P, R]]: ...
    def task(
        self,
        function: Callable[..., Any] | str | None = None,
        /,
        *,
        task_id: str | None = None,
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
        parser: ParserSetting = None,
        schema_generator: ParserSetting = None,
        effect: Effect | None = None,
        examples: Iterable[tuple[Mapping[str, Any], Any]] = (),
    ) -> Any:
        """Turn a function's signature into a task that you can call on a receiver.

        Each keyword replaces what the function's name, docstring or annotations say. The
        task's id may also come first, as in `@sender.task("id")`.

        Args:
            effect: "read" if the task must change nothing, or "write" if it does. One that reads
                is never bound to one that is known to write.
            examples: Pairs of arguments and the result that they must give. A binding is tried on
                them when it is learnt or verified, if its tasks are known only to read.
        """
        if isinstance(function, str) and task_id is None:
            task_id = function
            function = None

        def define(function: Callable[P, R]) -> RemoteTask[P, R]:
            overrides = Overrides(description, input_schema, output_schema)
            chosen = choose_parser(parser, schema_generator, self._parser)
            definition = Definition(
                read_signature(function),
                overrides,
                task_id,
                chosen,
                self._learner,
                effect=effect,
                examples=examples,
            )
            stub: RemoteTask[P, R] = RemoteTask(definition, self._execute, self._bind)
            self._tasks[object()] = stub
            return stub

        return define if function is None else define(function)  # type: ignore[arg-type]

    def execute_task(
        self,
        task_id: str,
        task_schema: Mapping[str, Any],
        task_data: Mapping[str, Any],
        target: TargetSetting,
        force_no_protocol: bool = False,
        force_llm: bool = False,
        *,
        timeout: float | None = None,
        token: str | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        """Call a task that has a schema but no function. Arguments and result are JSON data.

        Args:
            task_schema: A `TaskSchema`, or a dict of its fields.
            force_no_protocol: Ask in plain language, whatever else is possible.
            force_llm: Have the model follow a prose protocol even if a routine can.
        """
        try:
            text = (
                task_schema._text
                if isinstance(task_schema, TaskSchema)
                else _json.dumps(task_schema)
            )
        except _json.BadValue as error:
            raise SchemaError(f"task_schema {error}.") from None
        if not isinstance(task_data, Mapping):
            raise AgoraError(
                f"task_data must be a dict of arguments, not {type(task_data).__name__}.",
                code=ErrorCode.INVALID_INPUT,
            )
        if idempotency_key is not None and force_no_protocol:
            raise setting_error("An idempotency key needs a typed task, not force_no_protocol.")
        options = SendOptions(target, timeout, token, force_no_protocol, force_llm, idempotency_key)
        return self._execute(_written(task_id, text), task_data, options)

    def conversation(
        self,
        target: TargetSetting,
        *,
        protocol: str | None = None,
        timeout: float | None = None,
        token: str | None = None,
    ) -> Conversation:
        """Talk to a receiver yourself. It needs no model at this end.

        Args:
            protocol: The text of a protocol document. Without one, the talk is in plain language.
            timeout: Seconds for each message.
        """
        options = SendOptions(target, timeout, token)
        router, _ = self._connect(options)
        rules = ConversationProtocol(multiround=True)
        if protocol is not None:
            digest = read_document(protocol).hash
            rules = ConversationProtocol(digest, protocol, read_prose(protocol).multiround)
        return router.target.conversation(lambda: self._connect(options)[1], rules)

    def attach(
        self,
        target: TargetSetting,
        run_id: str,
        *,
        output_type: Any = None,
        token: str | None = None,
    ) -> RunHandle[Any]:
        """Take up a run that this caller started, perhaps in another process.

        Its output is JSON data, or a value of `output_type`.
        """
        runs = self._runs(SendOptions(target, token=token))
        snapshot = runs.find(run_id)
        is_message = bool(snapshot.get("recipient"))
        return RunHandle(runs, snapshot, decoder(output_type, published=not is_message))

    def send_message(
        self,
        message: Any,
        recipient: AgentId,
        *,
        target: TargetSetting,
        output_type: Any = None,
        timeout: float | None = None,
        token: str | None = None,
        idempotency_key: str | None = None,
    ) -> RunResult[Any]:
        """Send a message to an addressed task, and wait for its result.

        Args:
            message: A value whose type's name picks the handler.
            output_type: Without one, the output is JSON data.
            timeout: The deadline of its run. Without one, only the wait ends, at the sender's.
        """
        runs = self._runs(SendOptions(target, timeout, token))
        options = RunOptions(check_key(idempotency_key), timeout)
        return send(runs, message, recipient, options, output_type, self._timeout)

    def publish_message(
        self,
        message: Any,
        topic: TopicId,
        *,
        target: TargetSetting,
        token: str | None = None,
        idempotency_key: str | None = None,
    ) -> list[Receipt]:
        """Queue a message for each subscriber of a topic, without waiting for any."""
        runs = self._runs(SendOptions(target, token=token))
        return publish(runs, message, topic, RunOptions(check_key(idempotency_key)))

    def usage(self) -> list[TaskUsage]:
        """Return a row for each task and target: its calls, its rung, and its use of the model."""
        return self._learner.meter.rows()

    def close(self) -> None:
        """Close the kept connections and the store. A later call opens them again."""
        self._store.close()
        for setting, router in list(self._routers.items()):
            if isinstance(setting, str):  # any other target belongs to the object that was passed
                router.target.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _execute(
        self, contract: Contract, arguments: Mapping[str, Any], options: SendOptions
    ) -> Any:
        """Make a call, or start a run. Every stub comes here."""
        with _tracing.rpc(contract.task_id, "client"):
            payload = contract.encode_arguments(arguments)
            call, router = self._new_call(contract, payload, options)
            key = check_key(options.idempotency_key)
            if options.start:
                runs = router.target.runs(call.context, self._timeout)
                return router.start(call, runs, RunOptions(key, options.timeout))
            # A call with a key is a run at the other end, and may need the slot of this one.
            execution = active() if key is not None else None
            with execution.waiting() if execution else contextlib.nullcontext():
                return contract.decode_result(router.call(call))

    def _bind(self, contract: Contract, options: SendOptions) -> Binding:
        return review.bind(self._new_call(contract, b"", options)[0])

    def _new_call(
        self, contract: Contract, arguments: bytes, options: SendOptions
    ) -> tuple[Call, Router]:
        router, context = self._connect(options)
        call = Call(
            contract, arguments, options, router.target, router.catalogs, context, self._learner
        )
        return call, router

    def _runs(self, options: SendOptions) -> RunClient:
        router, context = self._connect(options)
        return router.target.runs(context, self._timeout)

    def _connect(self, options: SendOptions) -> tuple[Router, CallContext]:
        """Return the target's router, and the context of a call that begins now."""
        if options.timeout is not None:
            require_positive("timeout", options.timeout)
        router = self._router(normalize(options.target))
        headers = self._credentials.headers(router.target.label, options.token)
        timeout = options.timeout or self._timeout
        if (execution := current.get()) is not None:
            timeout = min(timeout, max(execution.run.deadline - time.time(), 0))
        return router, CallContext(headers, timeout, self._limits, self._ca_file)

    def _router(self, setting: TargetSetting) -> Router:
        if router := self._routers.get(setting):
            return router
        target = resolve_target(setting, self._ca_file, self._limits)
        with self._lock:
            if len(self._routers) >= MAX_TARGETS:
                oldest = next(iter(self._routers))
                del self._routers[oldest]
            return self._routers.setdefault(setting, Router(target))


@contextlib.contextmanager
def allowing_missing_files() -> Iterator[None]:
    """Let the block make senders whose files are not there, since `agora bind` will write them."""
    token = _allows_missing_files.set(True)
    try:
        yield
    finally:
        _allows_missing_files.reset(token)


def _read_bindings(path: str | os.PathLike[str] | None) -> ReviewedBindings | None:
    if path is None or (_allows_missing_files.get() and not os.path.exists(path)):
        return None
    if not isinstance(path, str | os.PathLike):
        raise setting_error(f"bindings must be a file's path, not a {type(path).__name__}.")
    return read_path(path)


@functools.lru_cache(maxsize=4096)
def _written(task_id: str, schema_text: bytes) -> Contract:
    return written_contract(task_id, Overrides(**TaskSchema.from_json(schema_text)))
