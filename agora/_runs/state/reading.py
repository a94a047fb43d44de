"""Reading runs, and waiting for them to change."""

import time
from collections.abc import Callable, Generator, Iterator

from agora._runs.state.change import Change, no_such_run
from agora._runs.state.record import Ending, Run
from agora._runs.state.table import EventRow, RunTable
from agora._runs.state.watch import Watch, Watches
from agora._wire.runs import is_run_id

HEARTBEAT_SECONDS = 5
#: How many events are read at once. Each is at most 1 MiB, which bounds a follower's memory.
_BATCH = 8
#: How often a wait asks whether it may go on.
_ASKING_SECONDS = 0.25

#: Says whether a wait may go on. A server with few threads takes one back this way. A caller that
#: waits on a thread of its own passes None.
Hold = Callable[[], bool] | None


class RunReader:
    """Reads one receiver's runs on behalf of a caller, who sees only its own."""

    def __init__(self, table: RunTable) -> None:
        self._table = table
        self.watches = Watches()
        #: Failures that the store had no room to record. They stand until it has.
        self.unsaved: dict[str, Ending] = {}

    def get(self, run_id: str, caller: str) -> Run:
        """Return a run as it stands, or raise `not_found`."""
        return self._with_ending(run_id, caller).run

    def wait(self, run_id: str, caller: str, seconds: float, may_wait: Hold = None) -> Run:
        """Return a run when it has ended, or as it stands after that many seconds."""
        end = time.monotonic() + seconds
        with self.watches.on(run_id, only_end=True) as watch:
            run = self.get(run_id, caller)
            while not run.ended and seconds:
                has_changed = _wait_for_change(watch, end, may_wait)
                run = watch.ended or self.get(run_id, caller)
                if not has_changed:
                    break
        return run

    def events(
        self, run_id: str, caller: str, after: int, may_wait: Hold = None
    ) -> Generator[Iterator[EventRow] | None, None, None]:
        """Yield the new events whenever there are some, and None as a heartbeat in between.

        It ends after the run's last event, or when `may_wait` says no.
        """
        with self.watches.on(run_id) as watch:
            while True:
                change = self._with_ending(run_id, caller)
                if after < change.run.sequence:
                    yield self._rows(change, after)
                    after = change.run.sequence
                if change.run.ended:
                    return
                while not _wait_for_change(watch, time.monotonic() + HEARTBEAT_SECONDS, may_wait):
                    if may_wait and not may_wait():
                        return
                    yield None

    def _rows(self, change: Change, after: int) -> Iterator[EventRow]:
        """Yield the events after that number, as far as the run had got when it was read."""
        last = change.run.sequence
        while after < last:
            rows = self._table.events(change.run, after, min(last - after, _BATCH)) or change.events
            if not rows:  # pruned meanwhile
                raise no_such_run()
            yield from rows
            after = rows[-1][0]

    def _with_ending(self, run_id: str, caller: str) -> Change:
        """Read a run, and apply in memory any ending that the store could not take."""
        ending = self.unsaved.get(run_id)
        run = self._table.get(run_id) if is_run_id(run_id) else None
        if run is None or run.caller != caller:
            raise no_such_run()
        change = Change(run)
        if ending is not None and not run.ended:
            change.end(ending)
        return change


def _wait_for_change(watch: Watch, end: float, may_wait: Hold) -> bool:
    """Return True when the run may have changed, and False at `end` or when `may_wait` says no."""
    if may_wait is None:
        return time.monotonic() < end and watch.wait(end - time.monotonic())
    while time.monotonic() < end and may_wait():
        if watch.wait(min(end - time.monotonic(), _ASKING_SECONDS)):
            return True
    return False
