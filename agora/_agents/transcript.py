"""What the runs of one session have said so far."""

import hashlib
import time

from agora import _json
from agora._errors import ErrorCode, TaskError
from agora._limits import MIB
from agora._models.base import Message
from agora._runs.execution import Execution

SESSION = "session"
MAX_SESSION_BYTES = 16 * MIB


class Transcript:
    """A session is one record for each completed run, so it grows only by what is new."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self._store = execution, execution.ledger.table.store
        self._owner = hashlib.sha256(
            _json.dumps([execution.run.receiver, execution.run.address])
        ).hexdigest()
        self._parts = execution.retrying(lambda: self._store.values(SESSION, self._owner))
        self.messages: list[Message] = [m for part in self._parts.values() for m in part]
        if self.messages and len(_json.dumps(self.messages)) > MAX_SESSION_BYTES:
            raise TaskError(
                f"The session is over {MAX_SESSION_BYTES:,} bytes. Start another.",
                code=ErrorCode.TOO_LARGE,
            )

    def extend(self, messages: list[Message]) -> None:
        def save() -> None:
            expires = time.time() + self._execution.limits.session_seconds
            self._store.prolong(SESSION, self._owner, expires)
            key = f"{self._owner} {self._execution.run.serial:020}"
            self._store.put(SESSION, key, messages, owner=self._owner, expires=expires)

        self._execution.with_result.append(save)
