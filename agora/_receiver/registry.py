"""The tasks and prose protocols that a receiver's owner wrote, by id and by hash."""

import logging
import threading
import time

from agora._errors import AgoraError, SchemaError
from agora._learning.bindings import key_of
from agora._learning.definition import Definition
from agora._limits import Limits
from agora._receiver.handler import TaskHandler
from agora._receiver.prose import ProtocolHandler
from agora._wire.document import read_document

PARSER_RETRY_SECONDS = 60

log = logging.getLogger("agora.receiver")


class Registry:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.ids: list[str] = []
        self.by_hash: dict[str, TaskHandler | ProtocolHandler] = {}
        self._tasks: dict[str, TaskHandler] = {}
        self._fingerprint = ""
        #: Tasks that wait for the parser, with the earliest time to ask it.
        self._pending: dict[Definition, float] = {}
        self._durable: set[Definition] = set()
        self._lock = threading.RLock()

    def add(self, definition: Definition, *, durable: bool = False) -> None:
        with self._lock:
            task_id = definition.task_id
            self._require_free(task_id)
            if durable:
                self._durable.add(definition)
            if definition.pending:
                self._pending[definition] = 0
            else:
                self._publish(definition)
            self.ids.append(task_id)

    def add_handler(self, handler: TaskHandler) -> None:
        with self._lock:
            self._require_free(handler.contract.task_id)
            self._list(handler)
            self.ids.append(handler.contract.task_id)

    def _require_free(self, task_id: str) -> None:
        if task_id in self._tasks or any(task_id == other.task_id for other in self._pending):
            raise SchemaError(
                f"This receiver already has a task {task_id!r}. Give one another task_id=."
            )

    def add_protocol(self, handler: ProtocolHandler) -> None:
        digest = read_document(handler.document).hash
        with self._lock:
            if digest in self.by_hash:
                raise SchemaError("This receiver already serves that document.")
            self.by_hash[digest] = handler

    def protocol_named(self, name: str) -> ProtocolHandler | None:
        with self._lock:
            prose = (h for h in self.by_hash.values() if isinstance(h, ProtocolHandler))
            return next((handler for handler in prose if handler.name == name), None)

    def tasks(self) -> dict[str, TaskHandler]:
        """Every task that can be served. One that the parser fails on holds up no other."""
        for definition, not_before in list(self._pending.items()):
            if time.monotonic() >= not_before:
                self._resolve(definition)
        with self._lock:
            return dict(self._tasks)

    def task(self, task_id: str) -> TaskHandler | None:
        return self._tasks.get(task_id)

    def documents(self) -> dict[str, str]:
        self.tasks()
        with self._lock:
            return {digest: handler.document for digest, handler in self.by_hash.items()}

    def fingerprint(self) -> str:
        if self._pending:
            self.tasks()
        with self._lock:
            self._fingerprint = self._fingerprint or key_of(
                sorted(task.contract.fingerprint for task in self._tasks.values())
            )
            return self._fingerprint

    def _resolve(self, definition: Definition) -> None:
        try:
            definition.contract  # noqa: B018  (the model's turn, kept outside the lock)
            with self._lock:
                if definition in self._pending:
                    self._publish(definition)
                    del self._pending[definition]
        except AgoraError as error:
            log.error("The task %s is not served for now: %s", definition.task_id, error)
            with self._lock:
                if definition in self._pending:
                    self._pending[definition] = time.monotonic() + PARSER_RETRY_SECONDS

    def _publish(self, definition: Definition) -> None:
        handler = TaskHandler(
            definition.signature,
            definition.contract,
            self._limits.max_reply_bytes,
            definition in self._durable,
        )
        self._list(handler)

    def _list(self, handler: TaskHandler) -> None:
        task_id = handler.contract.task_id
        try:
            digest = read_document(handler.document).hash
        except AgoraError as error:
            raise SchemaError(f"No sender could read {task_id}. {error}") from None
        self._tasks[task_id] = self.by_hash[digest] = handler
        self._fingerprint = ""
