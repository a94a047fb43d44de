"""The tasks and prose protocols that a receiver's owner wrote, by id and by hash.

A task with no description has two documents, and is served under the hash of each. The first has an
empty `description`, and is the one that senders' stored bindings name. Some peers refuse such a
document, so the second differs from it only by a stand-in for the description. A listing has one or
the other, since a peer would take the two for two tasks.

A task whose types the parser must fill in is *pending*. The parser is a model, so it is asked only
when the task is first needed, and not when the function is decorated.
"""

import logging
import threading
import time
from typing import Any

from agora._errors import AgoraError, SchemaError
from agora._learning.bindings.binding import key_of
from agora._learning.definition import Definition
from agora._limits import Limits
from agora._receiver.dependencies import read_providers
from agora._receiver.handler import TaskHandler
from agora._receiver.hooks import Origin
from agora._receiver.responder import ProtocolHandler
from agora._wire import envelope
from agora._wire.document import read_document, with_stand_in_description
from agora._wire.hashes import NEGOTIATION, hash_of

PARSER_RETRY_SECONDS = 60

log = logging.getLogger("agora.receiver")


class TaskRegistry:
    """Everything that one receiver serves with its owner's code.

    Attributes:
        ids: The id of each task, pending or not, in the order in which they were added.
        unlisted: By id, the tasks that only this receiver's own runs may start.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.ids: list[str] = []
        self.unlisted: dict[str, TaskHandler] = {}
        self._by_hash: dict[str, TaskHandler | ProtocolHandler] = {}
        self._tasks: dict[str, TaskHandler] = {}
        self._documents: dict[str, str] = {}
        #: The hashes of the first and of the second documents of tasks that have no description.
        self._undescribed: set[str] = set()
        self._with_stand_ins: set[str] = set()
        self._fingerprint = ""
        #: Tasks that wait for the parser, with the earliest time to ask it.
        self._pending: dict[Definition, float] = {}
        #: For each function, whether it is durable, its origin, and whether it suspends.
        self._options: dict[Definition, tuple[bool, Origin, bool]] = {}
        self._lock = threading.RLock()

    def add(self, definition: Definition, durable: bool, origin: Origin, suspends: bool) -> None:
        """Serve a decorated function."""
        with self._lock:
            task_id = definition.task_id
            self.require_free(task_id)
            self._options[definition] = (durable, origin, suspends)
            if definition.pending:
                read_providers(definition.signature)  # so that a fault in one shows now
                self._pending[definition] = 0
            else:
                self._publish(definition)
            self.ids.append(task_id)

    def add_handler(self, handler: TaskHandler) -> None:
        """Serve a task that brings its own handler, as an agent does."""
        with self._lock:
            self.require_free(handler.contract.task_id)
            self._list(handler)
            self.ids.append(handler.contract.task_id)

    def require_free(self, task_id: str) -> None:
        """Raise SchemaError if a task has that id."""
        if task_id in self._tasks or any(task_id == other.task_id for other in self._pending):
            raise SchemaError(
                f"This receiver already has a task {task_id!r}. Give one another task_id=, "
                "or include it under a prefix."
            )

    def add_protocol(self, handler: ProtocolHandler) -> None:
        digest = read_document(handler.document).hash
        with self._lock:
            if digest in self._by_hash:
                raise SchemaError("This receiver already serves that document.")
            self._by_hash[digest] = handler
            self._documents[digest] = handler.document

    @property
    def has_protocols(self) -> bool:
        return any(isinstance(handler, ProtocolHandler) for handler in self._by_hash.values())

    def protocol_named(self, name: str) -> ProtocolHandler | None:
        with self._lock:
            prose = (h for h in self._by_hash.values() if isinstance(h, ProtocolHandler))
            return next((handler for handler in prose if handler.name == name), None)

    def tasks(self) -> dict[str, TaskHandler]:
        """Return each task that can be served. One that the parser fails on holds up no other."""
        for definition, not_before in list(self._pending.items()):
            if time.monotonic() >= not_before:
                self._resolve(definition)
        with self._lock:
            return dict(self._tasks)

    def task(self, task_id: str) -> TaskHandler | None:
        """Return the task with that id, unless it is pending."""
        return self._tasks.get(task_id)

    def find(self, digest: str | None) -> TaskHandler | ProtocolHandler | None:
        """Return the task or the prose protocol that has a document with that hash."""
        if digest is None:
            return None
        if digest not in self._by_hash and digest != NEGOTIATION and self._pending:
            self.tasks()  # a pending task may turn out to have this hash
        return self._by_hash.get(digest)

    def require(self, digest: str) -> TaskHandler:
        """Return the task with that hash, or raise the error that makes a sender rediscover."""
        task = self.find(digest)
        if not isinstance(task, TaskHandler):
            raise envelope.unsupported()
        return task

    def documents(self, *, stand_ins: bool) -> dict[str, str]:
        """Return one document for each task and protocol, by hash.

        With `stand_ins`, that of a task with no description is its second document.
        """
        self.tasks()
        with self._lock:
            left_out = self._undescribed if stand_ins else self._with_stand_ins
            return {
                digest: text for digest, text in self._documents.items() if digest not in left_out
            }

    def notes(self) -> dict[str, Any]:
        """Return, by hash, the notes of each task that has any."""
        with self._lock:
            return {
                digest: notes
                for digest, handler in self._by_hash.items()
                if isinstance(handler, TaskHandler) and (notes := handler.contract.notes.to_json())
            }

    def fingerprint(self) -> str:
        """Return a hash that changes when any task does, which makes learnt protocols stale."""
        if self._pending:
            self.tasks()
        with self._lock:
            self._fingerprint = self._fingerprint or key_of(
                sorted(task.contract.fingerprint for task in self._tasks.values())
            )
            return self._fingerprint

    def _resolve(self, definition: Definition) -> None:
        """Ask the parser about a pending task, and serve it if that works."""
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
            *self._options[definition],
        )
        self._list(handler)

    def _list(self, handler: TaskHandler) -> None:
        """Serve a task under its id, and under the hash of each of its documents."""
        task_id = handler.contract.task_id
        handler.contract.check_servable()
        try:
            document = handler.document
        except AgoraError as error:
            raise SchemaError(f"No sender could read {task_id}. {error}") from None
        self._tasks[task_id] = handler
        self._by_hash[document.hash] = handler
        self._documents[document.hash] = document.text
        if not document.description.strip():
            text = with_stand_in_description(document)
            digest = hash_of(text)
            self._by_hash[digest] = handler
            self._documents[digest] = text
            self._with_stand_ins.add(digest)
            self._undescribed.add(document.hash)
        self._fingerprint = ""
