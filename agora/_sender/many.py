"""Calling one task for each of many inputs, which is what `.map` does.

Inputs are read on the consumer's own thread, a little ahead of the results that it has taken. They
are handed out in *groups*, several groups at once. Whoever carries a group makes the first so many
of its calls, in one request, and the rest go back to the front of the line.

The size of a group follows from that. It doubles while whole groups are carried, and otherwise
becomes the number that was. So quick calls to a receiver travel in large batches, while slow ones,
and those to a target with no batches, go one by one and side by side.

A target that is overloaded gets fewer groups at once. Only a refusal of the last one is a failure.
"""

import functools
import math
import queue
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from agora._errors import AgoraError, ErrorCode, NotExecutedError
from agora._sender.turns import Turns

MAX_GROUP_CALLS = 128
MAX_GROUP_BYTES = 256 * 1024

_NO_OUTCOME: Any = object()


@dataclass(slots=True)
class Item:
    """One input, and in time its result or its `AgoraError`."""

    position: int
    arguments: bytes = b""
    outcome: Any = _NO_OUTCOME


#: Makes the first so many of these calls, and at least one. Returns the outcome of each.
Carry = Callable[[list[Item]], list[Any]]


class ManyCalls:
    """One use of `.map`.

    Args:
        encode: Checks one input, and returns it as JSON text.
        concurrency: How many groups may be on their way at once.
    """

    def __init__(
        self,
        inputs: Iterator[Any],
        encode: Callable[[Any], bytes],
        carry: Carry,
        turns: Turns,
        *,
        concurrency: int,
        return_exceptions: bool,
    ) -> None:
        self._inputs = enumerate(inputs)
        self._encode = encode
        self._carry = carry
        self._turns = turns
        self._concurrency = concurrency
        self._return_exceptions = return_exceptions
        self._group_size = 1
        self._may_read = True
        #: The position of the first failure that will be raised. Nothing after it is sent.
        self._last_wanted = math.inf
        #: What the input itself raised. It comes after the results of all that was read before.
        self._input_error: Exception | None = None
        #: The items that have been read and not yet given out, in order, and those not yet sent.
        self._window: deque[Item] = deque()
        self._unsent: deque[Item] = deque()
        self._on_their_way: dict[Future[list[Any]], list[Item]] = {}
        self._sent_alone: Future[list[Any]] | None = None
        self._arrived: queue.SimpleQueue[Future[list[Any]]] = queue.SimpleQueue()

    def results(self) -> Generator[list[Any], None, None]:
        """Yield the results in order, as many at a time as are ready."""
        try:
            while True:
                self._send_more()
                if ready := self._take_ready():
                    yield ready
                elif self._window and self._window[0].outcome is not _NO_OUTCOME:
                    raise self._window[0].outcome
                elif self._on_their_way:
                    self._receive(self._arrived.get())
                else:
                    break
        finally:
            for future in self._on_their_way:
                future.cancel()
        if self._input_error is not None:
            raise self._input_error

    def _send_more(self) -> None:
        while not self._arrived.empty():
            self._receive(self._arrived.get())
        while len(self._on_their_way) < self._concurrency and (group := self._next_group()):
            future = self._turns.submit(functools.partial(self._carry, group))
            self._on_their_way[future] = group
            if self._concurrency == 1:
                self._sent_alone = future
            future.add_done_callback(self._arrived.put)

    def _next_group(self) -> list[Item]:
        group: list[Item] = []
        size = 0
        # Groups are read whole, and only while few results are waiting for the consumer.
        room = self._concurrency * self._group_size - len(self._window)
        to_read = self._group_size if room >= self._group_size else 0
        while len(group) < self._group_size and size < MAX_GROUP_BYTES:
            if self._unsent:
                item = self._unsent.popleft()
                if item.position < self._last_wanted:
                    group.append(item)
                    size += len(item.arguments)
            elif to_read and self._read_one():
                to_read -= 1
            else:
                break
        return group

    def _read_one(self) -> bool:
        """Read the next input, and say whether there was one."""
        if not self._may_read:
            return False
        try:
            position, arguments = next(self._inputs)
        except Exception as error:
            self._may_read = False
            self._input_error = None if isinstance(error, StopIteration) else error
            return False
        item = Item(position)
        self._window.append(item)
        try:
            item.arguments = self._encode(arguments)
            self._unsent.append(item)
        except AgoraError as error:
            self._settle(item, error)
        return True

    def _receive(self, future: Future[list[Any]]) -> None:
        group = self._on_their_way.pop(future)
        outcomes = future.result()
        if _is_overloaded(outcomes[0]) and future is not self._sent_alone:
            self._concurrency = max(1, min(self._concurrency - 1, len(self._on_their_way)))
            self._unsent.extendleft(reversed(group))
            return
        self._unsent.extendleft(reversed(group[len(outcomes) :]))
        for item, outcome in zip(group, outcomes, strict=False):
            self._settle(item, outcome)
        if len(outcomes) < len(group):
            self._group_size = len(outcomes)
        else:
            self._group_size = max(self._group_size, min(2 * len(group), MAX_GROUP_CALLS))

    def _settle(self, item: Item, outcome: Any) -> None:
        item.outcome = outcome
        if self._is_fatal(item):
            self._may_read = False
            self._last_wanted = min(self._last_wanted, item.position)

    def _is_fatal(self, item: Item) -> bool:
        return isinstance(item.outcome, AgoraError) and not self._return_exceptions

    def _take_ready(self) -> list[Any]:
        ready = []
        window = self._window
        while window and window[0].outcome is not _NO_OUTCOME and not self._is_fatal(window[0]):
            ready.append(window.popleft().outcome)
        return ready


def _is_overloaded(outcome: Any) -> bool:
    return isinstance(outcome, NotExecutedError) and outcome.code == ErrorCode.OVERLOADED
