"""Waking suspended runs when their time has come.

Nothing is kept in memory for a suspended run. The store has an index on when each must wake, and
the waker remembers only the earliest. Any process of the receiver may wake any run: the lock on the
run's row lets just one of them do it.
"""

import math
import time

from agora import _clock
from agora._runs.engines.interface import Engine
from agora._runs.state.change import Change
from agora._runs.state.ledger import Ledger

#: How many runs are woken in one transaction.
_BATCH = 50
#: With this many runs queued or in progress, only one batch is woken for each `look`. So timers
#: that fall due together do not use up `Limits.max_open_runs`.
_BACKLOG = 500
#: For how long the monitor's other work may be put off.
_TURN_SECONDS = 0.2


class Waker:
    """Queues one receiver's suspended runs again. The monitor's thread drives it."""

    def __init__(self, ledger: Ledger, engine: Engine) -> None:
        self._ledger = ledger
        self._table = ledger.table
        self._engine = engine
        self._next = math.inf
        self._owes_batch = False

    def expect(self, wakes: float) -> None:
        """Note that a run must wake at that time."""
        self._next = min(self._next, wakes)

    def look(self) -> None:
        """Find out from the store when the next run must wake."""
        self._owes_batch = True
        self._read_next()

    def wake_due(self) -> None:
        """Wake the runs whose time has come, or as many of them as there is room and time for."""
        end = time.monotonic() + _TURN_SECONDS
        while self._next <= _clock.now() and time.monotonic() < end and self._has_room():
            self._owes_batch = False
            with self._table.store.transaction():
                due = self._table.take_due(_clock.now(), _BATCH)
                for run_id in due:
                    self._ledger.change(run_id, self._wake)
            if len(due) < _BATCH:
                self._read_next()
                return

    def _read_next(self) -> None:
        self._next = math.inf  # first, so that an `expect` on another thread is not lost
        self.expect(self._table.next_wake())

    def _has_room(self) -> bool:
        if self._owes_batch:
            return True
        active, _ = self._table.count_unfinished(None)
        return active < _BACKLOG

    def _wake(self, change: Change) -> None:
        if change.wake():
            self._engine.woken(change)
