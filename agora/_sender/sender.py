"""The public face of the calling end."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ParamSpec, Self, TypeVar, Unpack, overload
from weakref import WeakValueDictionary

from agora import _json
from agora._compat.options import TaskOptions, choose_parser
from agora._compat.storage import StoragePath, import_protocols, store_beside
from agora._errors import AgoraError, ErrorCode, SchemaError, TaskError, setting_error
from agora._learning.bindings.reviewed import ReviewedBindings
from agora._learning.bindings_file import read_path
from agora._learning.definition import Definition, ParserSetting, check_parser
from agora._learning.learner import Learner
from agora._learning.settings import Learning
from agora._limits import Limits, require_count, require_positive
from agora._models.base import Conversation
from agora._models.choosing import ModelSetting
from agora._models.usage import TaskUsage
from agora._runs.client.handle import RunHandle
from agora._runs.client.messages import decoder, publish, send
from agora._runs.client.question import Question
from agora._runs.values import AgentId, Receipt, RunResult, TopicId
from agora._schema.contract import Contract, Overrides, written_contract
from agora._schema.effect import Effect
from agora._schema.functions.signature import read_signature
from agora._schema.task_schema import TaskSchema
from agora._sender.call import SendOptions
from agora._sender.calling import Calling
from agora._sender.resolve import TargetSetting, normalize
from agora._sender.stub import RemoteTask
from agora._store.opening import LazyStore, StoreSetting
from agora._targets.credentials import Credentials, Token
from agora._targets.interface import ConversationProtocol
from agora._wire.document import read_document
from agora._wire.prose import read_prose
from agora._wire.runs import MAX_LISTED, RunOptions, check_key

P = ParamSpec("P")
R = TypeVar("R")

_allows_missing_files = contextvars.ContextVar("allows_missing_files", default=False)


class StubOptions(TaskOptions, total=False):
    """The keywords of `@sender.task(...)`."""

    examples: Iterable[tuple[Mapping[str, Any], Any]]


class Sender:
    """Calls tasks on receivers. One sender serves any number of tasks, targets and threads.

    Args:
        target: Where a call goes unless it names another target.
        model: Bridges differences between a task and a receiver: a model's name, or a `Model`.
            Without one, direct calls and stored bindings still work.
        parser: Fills in missing types for every task: True for `model`, or a
            `TaskSchemaGenerator`.
        store: Where learnt bindings are kept: a SQLite file, ":memory:" or a postgresql:// URL.
            Default: `AGORA_STORE`, else `.agora/store.db`, made on the first write.
        bindings: The path of a bindings file that you have reviewed. Its tasks need no model, and
            the default store is then only in memory.
        learning: Thresholds, and the approval callback.
        token: `{target URL: bearer token}`, or one token for every target that you name. In place
            of a token, give a function that gets one. It is called before the first request, and
            again when a target answers 401.
        headers: Sent with every request.
        timeout: Seconds for a whole call, discovery and retries included. For a stream, the
            seconds to wait for each item.
        retry_seconds: For how long to repeat a request that is safe to repeat. 0 means never.
            Default: five attempts, in under two seconds unless the target asks for longer.
        max_concurrent_calls: Calls in progress at each target. More wait their turn, and their
            timeout starts when that comes.
        ca_file: A PEM file of the certificate authorities to trust for HTTPS.
        limits: The largest request and reply.
    """

    def __init__(
        self,
        *,
        target: TargetSetting | None = None,
        model: ModelSetting | None = None,
        parser: ParserSetting = None,
        store: StoreSetting = None,
        bindings: str | os.PathLike[str] | None = None,
        learning: Learning | None = None,
        token: Token | Mapping[str, Token] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 300,
        retry_seconds: float | None = None,
        max_concurrent_calls: int = 256,
        ca_file: str | os.PathLike[str] | None = None,
        limits: Limits | None = None,
    ) -> None:
        require_positive("timeout", timeout)
        if retry_seconds is not None and retry_seconds != 0:
            require_positive("retry_seconds, unless it is 0,", retry_seconds)
        require_count("max_concurrent_calls", max_concurrent_calls)
        self._store = LazyStore(":memory:" if store is None and bindings is not None else store)
        self._learner = Learner(model, self._store, learning, _read_bindings(bindings))
        check_parser(parser)
        self._parser = parser
        self._calling = Calling(
            learner=self._learner,
            credentials=Credentials(token, headers),
            default_target=None if target is None else normalize(target),
            timeout=timeout,
            retry_seconds=retry_seconds,
            max_concurrent_calls=max_concurrent_calls,
            ca_file=None if ca_file is None else os.fspath(ca_file),
            limits=limits or Limits(),
        )
        #: Its stubs in the order of their definition, for `agora bind` and `agora verify`.
        self._tasks: WeakValueDictionary[object, RemoteTask[..., Any]] = WeakValueDictionary()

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
        raises: Iterable[type[TaskError]] = (),
    ) -> Any:
        """Turn a function's signature into a task that you can call on a receiver.

        Each keyword replaces what the function's name, docstring or annotations say. The
        task's id may also come first, as in `@sender.task("id")`.

        Args:
            effect: "read" if the task must change nothing, or "write" if it does. One that reads
                is never bound to one that is known to write.
            examples: Pairs of arguments and the result that they must give. A binding is tried on
                them when it is learnt or verified, if its tasks are known only to read.
            raises: Subclasses of `TaskError`. An error with the `code` of one is raised as it.
        """
        if not isinstance(self, Sender):
            raise SchemaError("Make `sender = agora.Sender()` first, and write `@sender.task`.")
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
                raises=raises,
            )
            stub: RemoteTask[P, R] = RemoteTask(definition, self._calling)
            self._tasks[object()] = stub
            return stub

        return define if function is None else define(function)  # type: ignore[arg-type]

    def execute_task(
        self,
        task_id: str,
        task_schema: Mapping[str, Any],
        task_data: Mapping[str, Any],
        target: TargetSetting | None = None,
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
        return self._calling.call(_written(task_id, text), task_data, options)

    def conversation(
        self,
        target: TargetSetting | None = None,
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
        router, _ = self._calling.connect(options)
        rules = ConversationProtocol(multiround=True)
        if protocol is not None:
            digest = read_document(protocol).hash
            rules = ConversationProtocol(digest, protocol, read_prose(protocol).multiround)
        return router.target.conversation(lambda: self._calling.connect(options)[1], rules)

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
        runs = self._calling.runs(SendOptions(target, token=token))
        snapshot = runs.find(run_id)
        is_message = bool(snapshot.get("recipient"))
        return RunHandle(runs, snapshot, decoder(output_type, published=not is_message))

    def questions(
        self, target: TargetSetting | None = None, *, token: str | None = None
    ) -> list[Question]:
        """Return the open questions that this caller may answer: at most 1,000, oldest first.

        They are those that name it as an approver, and those of its own runs that name nobody.
        """
        runs = self._calling.runs(SendOptions(target, token=token))
        return [Question(runs, fields) for fields in runs.questions(MAX_LISTED)]

    def send_message(
        self,
        message: Any,
        recipient: AgentId,
        *,
        target: TargetSetting | None = None,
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
        runs = self._calling.runs(SendOptions(target, timeout, token))
        options = RunOptions(check_key(idempotency_key), timeout)
        return send(runs, message, recipient, options, output_type, self._calling.timeout)

    def publish_message(
        self,
        message: Any,
        topic: TopicId,
        *,
        target: TargetSetting | None = None,
        token: str | None = None,
        idempotency_key: str | None = None,
    ) -> list[Receipt]:
        """Queue a message for each subscriber of a topic, without waiting for any."""
        runs = self._calling.runs(SendOptions(target, token=token))
        return publish(runs, message, topic, RunOptions(check_key(idempotency_key)))

    def usage(self) -> list[TaskUsage]:
        """Return a row for each task and target: its calls, its rung, and its use of the model."""
        return self._learner.meter.rows()

    def close(self) -> None:
        """Close the kept connections and the store. A later call opens them again."""
        self._store.close()
        self._calling.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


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
