"""Draining at the process's exit, for a receiver that no server of ours will shut down."""

import atexit
import contextlib
import logging
import threading
import time
import weakref
from typing import Protocol

from agora._limits import Limits
from agora._receiver.runs.lifecycle import Lifecycle
from agora._threads import shared

log = logging.getLogger("agora.server")


class Receiver(Protocol):
    """What the exit hooks need of an `agora.Receiver`."""

    name: str
    _limits: Limits
    _lifecycle: Lifecycle

    def shutdown(self, timeout: float | None = None) -> None: ...


def drain_at_exit(receiver: Receiver) -> None:
    """Have a receiver shut down, and so finish its runs, when the process exits."""
    shared.once(_ExitHooks).receivers.add(receiver)


class _ExitHooks:
    """The exit hooks of one process. They use two private names of CPython."""

    def __init__(self) -> None:
        self.receivers: weakref.WeakSet[Receiver] = weakref.WeakSet()
        self._pid = shared.pid
        atexit.register(self._drain)
        # `atexit` comes after executors have closed, which asyncio needs even to look up a host,
        # and never comes in a worker that multiprocessing forked. These hooks run latest first.
        with contextlib.suppress(RuntimeError, AttributeError):  # too late, or the names have gone
            from concurrent.futures import thread as executors

            self._pooled = executors._threads_queues
            threading._register_atexit(self._drain_if_alone)  # type: ignore[attr-defined]

    def _drain_if_alone(self) -> None:
        """Drain unless another thread is alive, which may serve long after the main one ended."""
        others = set(threading.enumerate()) - {threading.main_thread()}
        if all(thread.daemon or thread in self._pooled for thread in others):
            self._drain()

    def _drain(self) -> None:
        if self._pid != shared.pid:  # a forked child inherits the hooks, and none of the runs
            return
        began = time.monotonic()
        for receiver in self.receivers:
            receiver._lifecycle.is_exiting = True
        for receiver in [each for each in self.receivers if not each._lifecycle.is_stopping]:
            log.info("Finishing the runs of %s before the process exits.", receiver.name)
            receiver.shutdown(began + receiver._limits.drain_seconds - time.monotonic())
