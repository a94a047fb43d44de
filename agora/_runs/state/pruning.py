"""Forgetting finished runs, without forgetting any that an unfinished run may come back for."""

from agora import _clock
from agora._limits import Limits
from agora._runs.state.states import FINAL
from agora._runs.state.table import FinishedRun, RunTable

_BATCH = 500


class Pruner:
    """Deletes runs that ended more than `Limits.run_retention_seconds` ago, a batch at a time.

    A child is kept for as long as its parent is unfinished, since the parent may yet read its
    result. A parent in another store cannot be seen, so its child is kept for as long as any run
    can live. A parent is kept until its children are gone, or it would pass for such a one.
    """

    def __init__(self, table: RunTable, limits: Limits) -> None:
        self._table = table
        self._limits = limits
        #: The last run that was looked at. Going on from there skips those that must be kept.
        self._after: FinishedRun | None = None

    def prune_some(self) -> bool:
        """Look at the next batch. Return True if most of it was deleted, so more is likely."""
        now = _clock.now()
        ended_before = now - self._limits.run_retention_seconds
        batch = self._table.finished(ended_before, self._after, _BATCH)
        self._after = batch[-1] if len(batch) == _BATCH else None
        unneeded = [run.serial for run in batch if not self._may_be_needed(run, now)]
        self._table.delete(unneeded)
        return len(unneeded) > _BATCH // 2

    def _may_be_needed(self, run: FinishedRun, now: float) -> bool:
        if run.has_children:
            return True
        if run.parent is None:
            return False
        if run.parent_status is None:
            return now < run.created + self._limits.max_run_seconds
        return run.parent_status not in FINAL
