"""Answering a call with a stream of items.

The task runs on a thread of its own, which fills an `ItemPipe`, and the server's thread empties
it. So the task's middleware and providers surround the whole stream, and a heartbeat goes out even
while the generator is quiet. A heartbeat that cannot be written shows that the reader has gone.
"""

from collections.abc import Callable, Generator

from agora._errors import AgoraError
from agora._receiver.item_pipe import ItemPipe
from agora._receiver.masking import masking_faults
from agora._threads import threads
from agora._wire import item_stream
from agora._wire.event_stream import HEADERS, HEARTBEAT
from agora._wire.exchange import HttpReply

HEARTBEAT_SECONDS = 1


def answer_with_stream(call: Callable[[ItemPipe], object]) -> HttpReply:
    """Start a call, and return the reply that carries its items.

    An error that comes at once, as a refusal does, is raised instead. It can then be answered as
    for any other call.
    """
    pipe = ItemPipe()

    def produce() -> None:
        failure = None
        try:
            with masking_faults():
                call(pipe)
        except AgoraError as error:
            failure = error
        pipe.end(failure)

    threads().submit(produce)
    events = _events(pipe)
    next(events)  # From here on, closing the generator closes the pipe.
    return HttpReply(200, b"", HEADERS, events)


def _events(pipe: ItemPipe) -> Generator[bytes, None, None]:
    """Yield nothing once the reply can begin, and then its pieces."""
    try:
        items, has_ended = pipe.take(HEARTBEAT_SECONDS)
        if has_ended and pipe.error and not items:
            raise pipe.error
        yield b""
        while not has_ended:
            yield b"".join(map(item_stream.write_items, items)) or HEARTBEAT
            items, has_ended = pipe.take(HEARTBEAT_SECONDS)
        last = item_stream.write_error(pipe.error) if pipe.error else item_stream.END
        yield b"".join(map(item_stream.write_items, items)) + last
    finally:
        pipe.close()
