"""Server-Sent Events."""

from collections.abc import Iterable, Iterator

from agora import _json
from agora._errors import AgoraError, ErrorCode

HEARTBEAT = b":\n\n"
#: The headers of a reply that is an event stream. They ask proxies to hold nothing back.
HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
}

_DATA_FIELD = b"data: "


def write_event(sequence: int, kind: str, data: str, time: float) -> bytes:
    """Write one event. Its JSON is on one line, so no text of a task's can pass for a field."""
    head = f'{{"sequence":{sequence},"kind":{_json.text_of(kind)},"time":{time!r}'
    return f'id: {sequence}\ndata: {head},"data":{data}}}\n\n'.encode()


def read_events(chunks: Iterable[bytes], limit: int) -> Iterator[bytes | None]:
    """Yield the data of each whole event, and None whenever a chunk is used up.

    No byte is scanned again when more arrive, so a large event takes time in proportion to it.

    Raises:
        AgoraError: `too_large`, as soon as an event's data is known to be longer than `limit`.
    """
    line = bytearray()  # the line so far, which may have begun in an earlier chunk
    data = bytearray()  # the event's data so far, with a newline after each of its lines
    after_cr = False
    for chunk in filter(None, chunks):
        # A line ends in CR, LF or both, and a chunk may end between the two.
        text = chunk.removeprefix(b"\n") if after_cr else chunk
        after_cr = chunk.endswith(b"\r")
        for part in text.splitlines(keepends=True):
            line += part.rstrip(b"\r\n")
            if len(line) > len(_DATA_FIELD) + limit:
                raise _too_large(limit)
            if not part.endswith((b"\r", b"\n")):
                break
            name, _, value = line.partition(b":")
            if name == b"data":
                data += value.removeprefix(b" ")
                if len(data) > limit:
                    raise _too_large(limit)
                data += b"\n"
            elif data and not line:
                yield bytes(data[:-1])
                data.clear()
            line.clear()
        yield None


def _too_large(limit: int) -> AgoraError:
    return AgoraError(
        f"An event is over this sender's limit of {limit:,} bytes (Limits.max_reply_bytes).",
        code=ErrorCode.TOO_LARGE,
    )
