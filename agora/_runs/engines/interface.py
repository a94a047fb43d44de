"""The interface of an engine, which decides when a queued run starts, and in which process.

All else about a run is the same under every engine.
"""

from abc import ABC, abstractmethod

from agora._runs.state.change import Change
from agora._runs.state.record import Run

#: The topic by which a process announces to the others that there is a run to start.
WORK = "+"


class Engine(ABC):
    """Hands queued runs to this process's `Executor`, and takes over from workers that died."""

    @property
    @abstractmethod
    def worker(self) -> str:
        """This process's name, in the `worker` column of the runs that it answers for."""

    @abstractmethod
    def enqueue(self, change: Change, ahead: int) -> None:
        """See that a new run will be executed. This is inside the transaction that accepts it.

        Args:
            ahead: How many runs are before it at its address.
        """

    def woken(self, change: Change) -> None:
        """See that a run which has just woken will be executed. This is inside the transaction."""
        change.run.worker = self.worker
        self.enqueue(change, 0)

    def released(self, run: Run) -> None:  # noqa: B027
        """Note, inside the transaction, that a started run has ended, is suspended or is queued."""

    def ended(self, run: Run) -> None:  # noqa: B027
        """Note that a run's end is committed, so that the next at its address may start."""

    def poke(self) -> None:  # noqa: B027
        """Look for a run to start, since another process has announced `WORK`."""

    @abstractmethod
    def sweep(self) -> None:
        """Take over from dead workers. Called every second, and when others change the store."""

    def is_cut_off(self) -> bool:
        """Whether it has been out of touch for so long that others may take over its runs."""
        return False

    @abstractmethod
    def halt(self) -> None:
        """Start no more runs."""

    @abstractmethod
    def stop(self) -> None:
        """Leave what is unfinished to other processes."""
