"""The bound on how many calls a sender has in progress at one target."""

import contextlib
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from agora._threads import NoThreadError, threads

T = TypeVar("T")

#: The turns that this code is already within. A call that a call makes in process needs no other.
_held: contextvars.ContextVar[tuple["Turns", ...]] = contextvars.ContextVar("turns", default=())


class Turns:
    """Lets so many calls go at once, and the others in the order in which they asked.

    Work that is submitted holds no thread while it waits.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._lock = threading.Lock()
        self._waiting: deque[Future[None]] = deque()

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Wait for a turn, and hold it for the block."""
        if self in _held.get():
            yield
            return
        if (turn := self._take_or_queue()) is not None:
            try:
                turn.result()
            except BaseException:
                if not turn.cancel():
                    self._release()
                raise
        with self._holding():
            yield

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Do work on another thread when it has its turn. Until then it can be cancelled."""
        if self in _held.get():
            return threads().submit(work)
        future: Future[T] = Future()
        variables = contextvars.copy_context()

        def settle() -> None:
            with self._holding():
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(work())
                    except BaseException as error:
                        future.set_exception(error)

        if (turn := self._take_or_queue()) is not None:
            turn.add_done_callback(lambda _: threads().run_soon(variables.run, settle))
            return future
        try:
            threads().run(variables.run, settle)
        except NoThreadError:
            self._release()
            raise
        return future

    def _take_or_queue(self) -> Future[None] | None:
        """Take a turn, or else return a future that will be done when one has been handed over."""
        with self._lock:
            if self._free:
                self._free -= 1
                return None
            turn: Future[None] = Future()
            self._waiting.append(turn)
            return turn

    @contextlib.contextmanager
    def _holding(self) -> Iterator[None]:
        token = _held.set((*_held.get(), self))
        try:
            yield
        finally:
            _held.reset(token)
            self._release()

    def _release(self) -> None:
        with self._lock:
            while self._waiting:
                turn = self._waiting.popleft()
                if turn.set_running_or_notify_cancel():
                    break
            else:
                self._free += 1
                return
        turn.set_result(None)
