"""Making a sender's calls: one by one, as a stream, or many at once."""

import contextlib
import threading
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from agora import _clock, _tracing
from agora._errors import AgoraError, ErrorCode
from agora._learning.learner import Learner
from agora._limits import Limits, require_positive
from agora._loops import for_other_thread
from agora._runs.client.interface import RunClient
from agora._runs.worker.execution import active, current
from agora._schema.contract import Contract
from agora._sender.call import Call, SendOptions
from agora._sender.many import Item, ManyCalls
from agora._sender.resolve import TargetSetting, normalize, resolve_target
from agora._sender.router import Router
from agora._targets.context import CallContext
from agora._targets.credentials import Credentials
from agora._targets.urls import bad_target
from agora._wire.runs import RunOptions, check_key

MAX_TARGETS = 1024


@dataclass(kw_only=True, eq=False)
class Calling:
    """A sender's settings and its router for each target. Every stub comes here."""

    learner: Learner
    credentials: Credentials
    default_target: TargetSetting | None
    timeout: float
    retry_seconds: float | None
    max_concurrent_calls: int
    ca_file: str | None
    limits: Limits
    _routers: dict[TargetSetting, Router] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def call(self, contract: Contract, arguments: Mapping[str, Any], options: SendOptions) -> Any:
        """Make a call, or start a run."""
        with _tracing.rpc(contract.task_id, "client"):
            payload = contract.encode_arguments(arguments)
            key = check_key(options.idempotency_key)
            if options.start:
                with self.router(options).turns.hold():
                    call, router = self.new_call(contract, payload, options)
                    runs = router.target.runs(call.context, self.timeout)
                    return router.start(call, runs, RunOptions(key, options.timeout), self.timeout)
            with self._taking_turn(options), _as_declared(contract):
                call, router = self.new_call(contract, payload, options)
                return contract.decode_result(router.call(call))

    def stream(
        self, contract: Contract, arguments: Mapping[str, Any], options: SendOptions
    ) -> Generator[list[Any], None, None]:
        """Make a call when the first part of its result is asked for, and yield the parts."""
        with _as_declared(contract):
            with _tracing.rpc(contract.task_id, "client"):
                payload = contract.encode_arguments(arguments)
                check_key(options.idempotency_key)
                with self._taking_turn(options):
                    call, router = self.new_call(contract, payload, options)
                    parts = router.stream(call)
                    first = next(parts)
            with contextlib.closing(parts):
                yield contract.decode_result(first)
                for part in parts:
                    yield contract.decode_result(part) if part else []

    def map(
        self,
        contract: Contract,
        inputs: Iterator[Any],
        options: SendOptions,
        *,
        concurrency: int,
        return_exceptions: bool,
    ) -> Generator[list[Any], None, None]:
        """Make a call for each input, and yield the results in order, some at a time."""
        check_key(options.idempotency_key)

        def encode(arguments: Any) -> bytes:
            if not isinstance(arguments, Mapping):
                raise AgoraError(
                    f"Each input for {contract.task_id} must be a dict of its arguments, "
                    f"not {type(arguments).__name__}.",
                    code=ErrorCode.INVALID_INPUT,
                )
            return contract.encode_arguments(arguments)

        def carry(items: list[Item]) -> list[Any]:
            try:
                replies = self._call_some(contract, items, options)
            except AgoraError as error:
                replies = [error]
            return [_decoded(contract, reply) for reply in replies]

        turns = self.router(options).turns
        return ManyCalls(
            inputs,
            encode,
            for_other_thread(carry),
            turns,
            concurrency=concurrency,
            return_exceptions=return_exceptions,
        ).results()

    def _call_some(self, contract: Contract, items: list[Item], options: SendOptions) -> list[Any]:
        with _tracing.rpc(contract.task_id, "client"), self._taking_turn(options):
            router, context = self.connect(options)
            shared = (router.target, router.catalogs, context, self.learner)
            return router.call_some(
                [
                    Call(contract, item.arguments, _for_item(options, item), *shared)
                    for item in items
                ]
            )

    @contextlib.contextmanager
    def _taking_turn(self, options: SendOptions) -> Iterator[None]:
        # A call with a key is a run at the other end, and may need the slot of this one.
        execution = active() if options.idempotency_key is not None else None
        waiting = execution.waiting() if execution else contextlib.nullcontext()
        with waiting, self.router(options).turns.hold():
            yield

    def new_call(
        self, contract: Contract, arguments: bytes, options: SendOptions
    ) -> tuple[Call, Router]:
        router, context = self.connect(options)
        call = Call(
            contract, arguments, options, router.target, router.catalogs, context, self.learner
        )
        return call, router

    def runs(self, options: SendOptions) -> RunClient:
        router, context = self.connect(options)
        return router.target.runs(context, self.timeout)

    def connect(self, options: SendOptions) -> tuple[Router, CallContext]:
        """Return the target's router, and the context of a call that begins now."""
        if options.timeout is not None:
            require_positive("timeout", options.timeout)
        router = self.router(options)
        headers = self.credentials.headers(router.target.label, options.token)
        timeout = options.timeout or self.timeout
        if (execution := current.get()) is not None:
            timeout = min(timeout, max(execution.run.deadline - _clock.now(), 0))
        return router, CallContext(headers, timeout, self.limits, self.ca_file, self.retry_seconds)

    def router(self, options: SendOptions) -> Router:
        chosen = self.default_target if options.target is None else options.target
        if chosen is None:
            raise bad_target("Name a target: pass one here, or make the Sender with target=.")
        setting = normalize(chosen)
        if router := self._routers.get(setting):
            return router
        target = resolve_target(setting, self.ca_file, self.limits)
        with self._lock:
            if len(self._routers) >= MAX_TARGETS:
                oldest = next(iter(self._routers))
                del self._routers[oldest]
            return self._routers.setdefault(setting, Router(target, self.max_concurrent_calls))

    def close(self) -> None:
        for setting, router in list(self._routers.items()):
            if isinstance(setting, str):  # any other target belongs to the object that was passed
                router.target.close()


@contextlib.contextmanager
def _as_declared(contract: Contract) -> Iterator[None]:
    """Raise a task's error as the caller's own class, if the caller has declared one for it."""
    try:
        yield
    except AgoraError as error:
        declared = contract.errors.as_declared(error)
        if declared is error:
            raise
        raise declared from None


def _decoded(contract: Contract, reply: Any) -> Any:
    """Return one call's result as its own type, or its error as its own class."""
    if isinstance(reply, AgoraError):
        return contract.errors.as_declared(reply)
    try:
        return contract.decode_result(reply)
    except AgoraError as error:
        return error


def _for_item(options: SendOptions, item: Item) -> SendOptions:
    if options.idempotency_key is None:
        return options
    return options._replace(idempotency_key=check_key(f"{options.idempotency_key}/{item.position}"))
