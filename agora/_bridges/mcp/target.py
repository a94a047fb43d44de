"""An MCP server as a target. Its tools are the typed tasks.

The official client is async, so every session lives on one background event loop, and a caller's
thread waits for its work there.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any, TypeVar

from agora import _json, _threads
from agora._bridges.mcp import failures
from agora._bridges.mcp.address import Program, Url
from agora._bridges.mcp.connection import Connection
from agora._errors import AgoraError, ErrorCode, TaskError
from agora._models.base import Conversation
from agora._targets.catalog import Catalog
from agora._targets.context import CallContext, Retries
from agora._targets.interface import ConversationProtocol, RefusedConversation, Target, not_offered
from agora._wire.task_spec import TaskSpec

T = TypeVar("T")

_MAX_SESSIONS = 32
_CLOSING_SECONDS = 10


def _client_loop() -> asyncio.AbstractEventLoop:
    """Start a loop of our own. That of async handlers may be blocked by this very call."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="agora-mcp", daemon=True).start()
    return loop


def _wait(work: Coroutine[Any, Any, T], seconds: float) -> T:
    future = asyncio.run_coroutine_threadsafe(work, _threads.shared.once(_client_loop))
    try:
        return future.result(min(seconds, threading.TIMEOUT_MAX))
    finally:
        future.cancel()


class McpTarget(Target):
    """Calls the tools of one MCP server, over one session for each set of credentials."""

    def __init__(self, address: Url | Program, name: str) -> None:
        self.label = f"local:{name}"  # the form that stored bindings have
        self._address = address
        self._name = name
        #: By the sender's headers, since a session belongs to the credentials that opened it.
        self._current: dict[frozenset[tuple[str, str]], Connection] = {}
        self._open: set[Connection] = set()

    def discover(self, context: CallContext) -> Catalog:
        def list_tools() -> Catalog:
            try:
                return _wait(self._catalog(context), context.seconds_left)
            except TimeoutError:
                raise failures.timed_out(self._name, sent=False) from None

        return _with_retries(Retries(context, only_reads=True), list_tools)

    def call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, key: str | None = None
    ) -> Any:
        def call_tool() -> Any:
            gate = _Gate()
            try:
                return _wait(self._call(task, arguments, context, gate), context.seconds_left)
            except TimeoutError:
                raise failures.timed_out(self._name, sent=not gate.shut()) from None

        context.check_size(arguments)
        result = _with_retries(Retries(context, repeatable=task.only_reads), call_tool)
        try:
            return _json.loads(_json.dumps(result))  # the client's JSON is less strict than ours
        except _json.BadValue as error:
            raise TaskError(
                f"Invalid result from {self._name}: {error}.", code=ErrorCode.INVALID_OUTPUT
            ) from None

    def conversation(
        self, new_context: Callable[[], CallContext], protocol: ConversationProtocol
    ) -> Conversation:
        why = f"{self._name} is an MCP server: it has tools, and does not answer plain language."
        return RefusedConversation(protocol, why)

    def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            _wait(self._close(), _CLOSING_SECONDS)

    async def _catalog(self, context: CallContext) -> Catalog:
        with self._connection(context.headers) as connection:
            tools = await connection.tools(anew=True)
        return Catalog(tool.spec for tool in tools.values())

    async def _call(
        self, task: TaskSpec, arguments: bytes, context: CallContext, gate: "_Gate"
    ) -> Any:
        with self._connection(context.headers) as connection:
            tool = (await connection.tools()).get(task.version)
            if tool is None:
                raise not_offered()
            seconds = context.seconds_left
            if not gate.shut() or seconds <= 0:
                raise failures.timed_out(self._name, sent=False)
            return await connection.call(tool, _json.loads(arguments), seconds)

    @contextlib.contextmanager
    def _connection(self, headers: Mapping[str, str]) -> Iterator[Connection]:
        """Yield the session for those headers. Beyond the limit, the least recently used ends."""
        kept = dict(headers) if isinstance(self._address, Url) else {}
        key = frozenset(kept.items())
        found = self._current.pop(key, None)
        if found is None or found.retired:
            found = Connection(self._address, kept, self._name)
            self._open = {found, *(each for each in self._open if not each.task.done())}
        self._current[key] = found
        if len(self._current) > _MAX_SESSIONS:
            self._current.pop(next(iter(self._current))).retire()
        with found.used():
            yield found

    async def _close(self) -> None:
        connections = self._open
        self._open = set()
        self._current = {}
        for connection in connections:
            connection.end()
        await asyncio.gather(*(connection.task for connection in connections))


def _with_retries(retries: Retries, attempt: Callable[[], T]) -> T:
    while True:
        try:
            return attempt()
        except AgoraError as error:
            retries.pause_or_raise(error, {})


class _Gate:
    """Settles whether a call was sent, when its caller gives up just as the loop is sending it.

    The loop shuts the gate in order to send, and the caller shuts it on giving up.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def shut(self) -> bool:
        """Return True only to the first that asks."""
        return self._lock.acquire(blocking=False)
