"""Every caller's runs, for an operator who holds the store and not a caller's token."""

import heapq
import itertools

from agora._errors import AgoraError, ErrorCode
from agora._limits import Limits
from agora._runs.state.change import no_such_run
from agora._runs.state.ledger import Ledger
from agora._runs.state.listing import summaries
from agora._runs.state.record import Run, RunSnapshot
from agora._runs.state.table import RunTable, receivers_in
from agora._store.base import Store
from agora._wire.runs import Control, is_run_id


class StoredRuns:
    """The runs of all the receivers that use a store. Their processes hear of each control."""

    def __init__(self, store: Store) -> None:
        if not store.exists():
            raise AgoraError("There is no store at that place.", code=ErrorCode.NOT_FOUND)
        self._tables = [RunTable(store, receiver) for receiver in receivers_in(store)]

    def latest(self, *, status: str | None, limit: int) -> list[RunSnapshot]:
        each_table = [table.latest(None, status) for table in self._tables]
        newest_first = heapq.merge(*each_table, key=lambda run: -run.serial)
        return summaries(itertools.islice(newest_first, limit), Limits().max_reply_bytes)

    def find(self, run_id: str) -> RunSnapshot:
        _, run = self._locate(run_id)
        return run.snapshot(with_output=False)

    def control(self, run_id: str, control: Control) -> None:
        table, _ = self._locate(run_id)
        _Onlooker(table).ledger.control(run_id, control)

    def _locate(self, run_id: str) -> tuple[RunTable, Run]:
        for table in self._tables if is_run_id(run_id) else ():
            if run := table.get(run_id):
                return table, run
        raise no_such_run()


class _Onlooker:
    """Follows up changes to runs from a process that has no engine and executes none of them."""

    def __init__(self, table: RunTable) -> None:
        self.ledger = Ledger(table, self)

    def released(self, run: Run) -> None:
        """Do nothing: a control never takes a run from its worker."""

    def committed(self, run: Run, controlled: bool) -> None:
        self.ledger.cancel_children(run)
