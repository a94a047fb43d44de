"""Reading a stream of items from a receiver."""

import contextlib
import time
from collections.abc import Generator
from typing import Any

from agora._errors import ErrorCode, OutcomeUnknownError
from agora._wire import item_stream
from agora._wire.event_stream import read_events


def read_parts(
    pieces: Generator[bytes, None, None], peer: str, max_event_bytes: int, patience: float
) -> Generator[list[Any], None, None]:
    """Yield each event's items, and an empty list whenever no more have arrived.

    Args:
        patience: How many seconds to wait for each item, once it has been asked for.
    """
    count = 0
    deadline = time.monotonic() + patience
    with contextlib.closing(pieces):
        for text in read_events(pieces, max_event_bytes):
            items = [] if text is None else item_stream.read_event(text)
            if items is None:
                return
            if not items and time.monotonic() > deadline:
                raise OutcomeUnknownError(
                    f"The stream from {peer} had no item within the timeout, after {count:,}.",
                    code=ErrorCode.TIMED_OUT,
                )
            yield items
            if items:
                count += len(items)
                deadline = time.monotonic() + patience
    raise OutcomeUnknownError(
        f"The stream from {peer} broke before its end, after {count:,} items."
    )
