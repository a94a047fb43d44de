"""The way from a stream's generator to the thread that sends its items."""

import threading
from collections.abc import Callable

from agora._errors import AgoraError, ErrorCode, TaskError

#: How far a generator may run ahead of the thread that sends, apart from its latest item.
MAX_WAITING_BYTES = 64 * 1024
#: How long the reader of a stream may take nothing.
STALLED_SECONDS = 120


class ItemPipe:
    """A bounded queue of encoded items, which either end can end.

    Attributes:
        is_closed: Whether the reader has gone.
        has_ended: Whether the task has ended.
        error: Why it failed, if it has.
    """

    def __init__(self) -> None:
        self.is_closed = False
        self.has_ended = False
        self.error: AgoraError | None = None
        self._changed = threading.Condition()
        self._items: list[bytes] = []
        self._size = 0
        self._interrupt: Callable[[], None] = lambda: None

    def put(self, item: bytes) -> None:
        """Add an item, and wait until there is room for another. Raise if nobody reads."""
        with self._changed:
            self._items.append(item)
            self._size += len(item)
            self._changed.notify()
            if not self._changed.wait_for(self._may_go_on, STALLED_SECONDS):
                raise TaskError(
                    f"The stream's reader took nothing for {STALLED_SECONDS} seconds.",
                    code=ErrorCode.TIMED_OUT,
                )
        self.require_reader()

    def _may_go_on(self) -> bool:
        return self._size < MAX_WAITING_BYTES or self.is_closed

    def require_reader(self) -> None:
        if self.is_closed:
            raise TaskError("The caller closed the stream.", code=ErrorCode.CANCELLED)

    def when_closed(self, interrupt: Callable[[], None]) -> None:
        """Have a function called when the reader goes, in place of any that was given before."""
        with self._changed:
            self._interrupt = interrupt
            if self.is_closed:
                interrupt()

    def end(self, error: AgoraError | None) -> None:
        """Say that the task has ended."""
        with self._changed:
            self.error = error
            self.has_ended = True
            self._changed.notify()

    def take(self, seconds: float) -> tuple[list[bytes], bool]:
        """Wait up to `seconds` for items. Return those that there are, and whether that is all."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self.has_ended, seconds)
            items = self._items
            self._items = []
            self._size = 0
            self._changed.notify()
            return items, self.has_ended

    def close(self) -> None:
        """Say that the reader has gone."""
        with self._changed:
            self.is_closed = True
            self._changed.notify()
            self._interrupt()
