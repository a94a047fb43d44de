"""The tasks that a receiver serves, by id and by the hash of their document."""

import threading

from agora import _json
from agora._errors import AgoraError, SchemaError
from agora._receiver.handler import TaskHandler
from agora._wire.document import read_document


class Registry:
    def __init__(self) -> None:
        self.by_id: dict[str, TaskHandler] = {}
        self.by_hash: dict[str, TaskHandler] = {}
        self._lock = threading.Lock()
        self._listing: bytes | None = None

    def add(self, handler: TaskHandler) -> None:
        task_id = handler.contract.task_id
        try:
            digest = read_document(handler.document).hash
        except AgoraError as error:
            raise SchemaError(f"No sender could read {task_id}. {error}") from None
        with self._lock:
            if task_id in self.by_id:
                raise SchemaError(
                    f"This receiver already has a task {task_id!r}. Give one another task_id=."
                )
            self.by_id[task_id] = self.by_hash[digest] = handler
            self._listing = None

    def listing(self) -> bytes:
        with self._lock:
            if self._listing is None:
                self._listing = _json.dumps({h: [t.document] for h, t in self.by_hash.items()})
            return self._listing
