"""An agent's session: the messages of its earlier runs, as the store keeps them.

A session is one record for each completed run, so a run writes only what it has added. The record
is written together with the run's result, and so a run that fails leaves its session unchanged.
The runs of one session have one address, which makes them take turns.
"""

import hashlib
import time

from agora import _json
from agora._limits import MIB
from agora._models.base import Message
from agora._runs.worker.execution import Execution

#: The kind of these records in the store.
SESSION = "session"
#: How much of a session a run reads. No model's context holds more.
MAX_LOADED_CHARS = 64 * MIB


class Transcript:
    """The session that a run belongs to.

    Attributes:
        messages: What its earlier runs said, oldest first.
        unread_runs: How many of its oldest runs were not read, because it is so long.
    """

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._store = execution.ledger.table.store
        address = _json.dumps([execution.run.receiver, execution.run.address])
        self._owner = hashlib.sha256(address).hexdigest()
        records, self.unread_runs = execution.retrying(
            lambda: self._store.last_values(SESSION, self._owner, MAX_LOADED_CHARS)
        )
        self.messages: list[Message] = [message for record in records for message in record]

    def extend(self, messages: list[Message]) -> None:
        """Add this run's messages if it completes, and put off the expiry of the whole session."""

        def save() -> None:
            expires = time.time() + self._execution.limits.session_seconds
            self._store.prolong(SESSION, self._owner, expires)
            # The number is padded so that the keys sort in the order of the runs.
            key = f"{self._owner} {self._execution.run.serial:020}"
            self._store.put(SESSION, key, messages, owner=self._owner, expires=expires)

        self._execution.with_result.append(save)
