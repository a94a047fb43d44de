"""Every SQL statement that touches runs, each under a name that says what it is for."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

from agora._runs.state.record import Run
from agora._runs.state.states import CONTROL_KINDS, Status
from agora._store.base import Store

#: An event's sequence number, kind, data as JSON, and time.
EventRow = tuple[int, str, str, float]

#: How many runs a listing reads at once. Each may hold a large error.
_PAGE = 25

_COLUMNS = [field.name for field in fields(Run)]
#: The database chooses a new run's `serial`.
_INSERTED = _COLUMNS[1:]
_UPDATED = ["details", *_COLUMNS[_COLUMNS.index("status") :]]
_UNFINISHED = "FROM runs WHERE receiver = ? AND ended IS NULL"
_ACTIVE = f"{_UNFINISHED} AND wakes = 0"
_SUSPENDED = f"{_UNFINISHED} AND wakes > 0"
_WITHOUT_OUTPUT = ", ".join("NULL" if name == "output" else name for name in _COLUMNS)
#: For how long a count of the suspended runs is used, since there may be very many.
_COUNT_SECONDS = 2
_EVENTS = "SELECT sequence, kind, data, time FROM events WHERE run = ? AND sequence > ?"


class UnfinishedRun(NamedTuple):
    """The columns that scheduling and upkeep need, of a run that has not ended."""

    id: str
    status: Status
    worker: str
    address: str | None
    deadline: float
    attempt: str | None
    controls: int


class FinishedRun(NamedTuple):
    """What decides whether a finished run can be forgotten."""

    serial: int
    created: float
    ended: float
    parent: str | None
    #: None if it has no parent, or its parent is in another store.
    parent_status: Status | None
    has_children: bool


def receivers_in(store: Store) -> list[str]:
    """Return the names of the receivers that have runs in a store."""
    return [name for (name,) in store.read("SELECT DISTINCT receiver FROM runs")]


class RunTable:
    """One receiver's rows in the tables `runs`, `events`, `journal` and `inbox`."""

    def __init__(self, store: Store, receiver: str) -> None:
        self.store = store
        self.receiver = receiver
        self._suspended = 0
        self._counted_at = -math.inf

    def get(self, run_id: str, *, lock: bool = False) -> Run | None:
        """Read a run. With `lock`, keep others from changing it until the transaction ends."""
        locking = self.store.for_update if lock else ""
        return self._one(f"id = ?{locking}", run_id)

    def by_key(self, caller: str, key: str) -> Run | None:
        return self._one("caller = ? AND key = ?", caller, key)

    def _one(self, condition: str, *values: Any) -> Run | None:
        columns = ", ".join(_COLUMNS)
        query = f"SELECT {columns} FROM runs WHERE receiver = ? AND {condition}"
        rows = self.store.read(query, self.receiver, *values)
        return Run(*rows[0]) if rows else None

    def latest(self, caller: str | None, status: str | None, before: int = 2**62) -> Iterator[Run]:
        """Yield runs without their outputs, newest first, from before that serial number.

        Args:
            caller: Whose runs, or None for everyone's.
            status: Which runs, or None for all.
        """
        filters = {"caller": caller, "status": status}
        given = {column: value for column, value in filters.items() if value is not None}
        conditions = "".join(f" AND {column} = ?" for column in given)
        query = (
            f"SELECT {_WITHOUT_OUTPUT} FROM runs WHERE receiver = ? AND serial < ?{conditions} "
            f"ORDER BY serial DESC LIMIT {_PAGE}"
        )
        while True:
            rows = self.store.read(query, self.receiver, before, *given.values())
            runs = [Run(*row) for row in rows]
            yield from runs
            if len(runs) < _PAGE:
                return
            before = runs[-1].serial

    def waiting_for(self, name: str) -> Iterator[Run]:
        """Yield the runs with an open question that this caller may answer, oldest first."""
        # CROSS JOIN has SQLite begin with the inbox, and not with all the unfinished runs.
        query = (
            f"SELECT {_WITHOUT_OUTPUT} FROM inbox CROSS JOIN runs WHERE name = ? AND run > ? "
            f"AND serial = run AND receiver = ? AND ended IS NULL ORDER BY run LIMIT {_PAGE}"
        )
        after = 0
        while rows := self.store.read(query, name, after, self.receiver):
            for row in rows:
                run = Run(*row)
                after = run.serial
                yield run

    def update_inbox(self, run: Run) -> None:
        """List a run in the inboxes of those who may answer its questions, and in no others."""
        self.store.sql("DELETE FROM inbox WHERE run = ?", run.serial)
        for name in {name for question in run.questions for name in run.answerers(question)}:
            self.store.sql("INSERT INTO inbox VALUES (?, ?)", run.serial, name)

    def insert(self, run: Run) -> None:
        """Add a run, and give it its serial number."""
        columns = ", ".join(_INSERTED)
        statement = f"INSERT INTO runs ({columns}) VALUES ({_marks(_INSERTED)}) RETURNING serial"
        ((run.serial,),) = self.store.sql(statement, *(getattr(run, name) for name in _INSERTED))

    def update(self, run: Run) -> None:
        assignments = ", ".join(f"{name} = ?" for name in _UPDATED)
        values = [getattr(run, name) for name in _UPDATED]
        self.store.sql(f"UPDATE runs SET {assignments} WHERE serial = ?", *values, run.serial)

    def unfinished(self) -> list[UnfinishedRun]:
        """List the unfinished runs that are not suspended, in the order of their acceptance."""
        return self._unfinished("ORDER BY serial")

    def first_in_line(self, address: str, count: int) -> list[UnfinishedRun]:
        """List the oldest unfinished runs at an address. It is the turn of the first."""
        return self._unfinished("AND address = ? ORDER BY serial LIMIT ?", address, count)

    def has_unfinished(self) -> bool:
        """Whether any run has not ended, even one that is suspended."""
        return bool(self.store.read(f"SELECT 1 {_UNFINISHED} LIMIT 1", self.receiver))

    def has_queued_run_of(self, worker: str) -> bool:
        return bool(self._unfinished("AND worker = ? AND status = 'queued' LIMIT 1", worker))

    def next_wake(self) -> float:
        """Return the earliest time at which a suspended run must wake, or infinity."""
        rows = self.store.read(f"SELECT wakes {_SUSPENDED} ORDER BY wakes LIMIT 1", self.receiver)
        return float(rows[0][0]) if rows else math.inf

    def take_due(self, now: float, limit: int) -> list[str]:
        """Lock suspended runs whose time has come, and that nobody else has. Return their ids."""
        locking = self.store.for_update and f"{self.store.for_update} SKIP LOCKED"
        query = f"SELECT id {_SUSPENDED} AND wakes <= ? ORDER BY wakes LIMIT ?{locking}"
        return [run_id for (run_id,) in self.store.sql(query, self.receiver, now, limit)]

    def _unfinished(self, clauses: str, *values: Any) -> list[UnfinishedRun]:
        columns = ", ".join(UnfinishedRun._fields)
        rows = self.store.read(f"SELECT {columns} {_ACTIVE} {clauses}", self.receiver, *values)
        return [UnfinishedRun(*row) for row in rows]

    def count_unfinished(self, address: str | None) -> tuple[int, int]:
        """Count the unfinished runs that are not suspended: in all, and at that address.

        Call it inside the transaction that adds one, so that a limit cannot be passed.
        """
        count = f"SELECT count(*) {_ACTIVE}"
        query = f"SELECT ({count}), ({count} AND address = ?)"
        ((total, at_address),) = self.store.sql(query, self.receiver, self.receiver, address)
        return total, at_address

    def count_suspended(self) -> int:
        """Count the suspended runs. The count may be a few seconds old."""
        if time.monotonic() > self._counted_at + _COUNT_SECONDS:
            ((self._suspended,),) = self.store.sql(f"SELECT count(*) {_SUSPENDED}", self.receiver)
            self._counted_at = time.monotonic()
        return self._suspended

    def count_unfinished_of(self, caller: str) -> int:
        """Count one caller's unfinished runs."""
        # The expression picks runs_open_by_caller, and not the index that has finished runs too.
        query = f"SELECT count(*) {_UNFINISHED} AND caller || '' = ?"
        ((count,),) = self.store.sql(query, self.receiver, caller)
        return int(count)

    def unfinished_children(self, parent: Run) -> list[tuple[str, str | None]]:
        """Return the id and address of each. Another caller's run may only claim to be a child."""
        # With more conditions, a database could prefer another index to the one on `parent`.
        query = "SELECT id, address, receiver, caller, ended FROM runs WHERE parent = ?"
        return [
            (run_id, address)
            for run_id, address, receiver, caller, ended in self.store.sql(query, parent.id)
            if receiver == self.receiver and caller == parent.caller and ended is None
        ]

    def add_events(self, run: Run, events: Sequence[EventRow]) -> None:
        rows = ", ".join("(?, ?, ?, ?, ?)" for _ in events)
        values = [value for event in events for value in (run.serial, *event)]
        self.store.sql(f"INSERT INTO events VALUES {rows}", *values)

    def events(self, run: Run, after: int, limit: int) -> list[EventRow]:
        return self.store.sql(f"{_EVENTS} ORDER BY sequence LIMIT ?", run.serial, after, limit)

    def control_events(self, run: Run, after: int) -> list[EventRow]:
        """Read the events that record a control, as far as `run` had got when it was read."""
        query = (
            f"{_EVENTS} AND sequence <= ? AND kind IN ({_marks(CONTROL_KINDS)}) ORDER BY sequence"
        )
        return self.store.sql(query, run.serial, after, run.sequence, *CONTROL_KINDS)

    def note(self, run: Run, name: str, value: str) -> None:
        """Write a note: a named text that lasts as long as its run, such as a step's result."""
        statement = (
            "INSERT INTO journal VALUES (?, ?, ?) "
            "ON CONFLICT (run, name) DO UPDATE SET value = excluded.value"
        )
        self.store.sql(statement, run.serial, name, value)

    def noted(self, run: Run, name: str) -> str | None:
        query = "SELECT value FROM journal WHERE run = ? AND name = ?"
        rows = self.store.sql(query, run.serial, name)
        return rows[0][0] if rows else None

    def notes(self, run: Run) -> dict[str, str]:
        return dict(self.store.sql("SELECT name, value FROM journal WHERE run = ?", run.serial))

    def finished(self, before: float, after: FinishedRun | None, limit: int) -> list[FinishedRun]:
        """List the runs that ended before a time, in the order of their ends."""
        start = (after.ended, after.serial) if after else (0.0, 0)
        query = (
            "SELECT serial, created, ended, parent, "
            "(SELECT status FROM runs AS above WHERE above.id = runs.parent), "
            "EXISTS (SELECT 1 FROM runs AS below WHERE below.parent = runs.id) "
            "FROM runs WHERE receiver = ? AND ended < ? AND (ended, serial) > (?, ?) "
            "ORDER BY ended, serial LIMIT ?"
        )
        rows = self.store.read(query, self.receiver, before, *start, limit)
        return [FinishedRun(*row) for row in rows]

    def delete(self, serials: Sequence[int]) -> None:
        """Delete runs, with their events and journals."""
        if not serials:
            return
        listed = ", ".join(str(int(serial)) for serial in serials)
        with self.store.transaction("prune"):
            for table in ("events", "journal", "inbox"):
                self.store.sql(f"DELETE FROM {table} WHERE run IN ({listed})")
            self.store.sql(f"DELETE FROM runs WHERE serial IN ({listed})")


def _marks(values: Sequence[object]) -> str:
    """Return a placeholder for each value, with commas between."""
    return ", ".join("?" for _ in values)
