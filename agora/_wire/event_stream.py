"""Server-Sent Events."""

from collections.abc import Iterable, Iterator

from agora import _json

HEARTBEAT = b":\n\n"


def write_event(sequence: int, kind: str, data: str, time: float) -> bytes:
    """All is in one line of JSON, so no text of a task's can pass for a field."""
    head = f'{{"sequence":{sequence},"kind":{_json.text_of(kind)},"time":{time!r}'
    return f'id: {sequence}\ndata: {head},"data":{data}}}\n\n'.encode()


def read_events(chunks: Iterable[bytes], limit: int) -> Iterator[bytes | None]:
    """The data of each whole event, and None whenever a chunk is used up.

    Raises:
        ValueError: An event is longer than `limit`.
    """
    rest, data, size = b"", list[bytes](), 0
    for chunk in chunks:
        lines = (rest + chunk).splitlines(keepends=True)
        # A last line is not over until its LF has come, or is known not to follow its CR.
        rest = lines.pop() if lines and not lines[-1].endswith(b"\n") else b""
        for line in lines:
            name, _, value = line.rstrip(b"\r\n").partition(b":")
            if name == b"data":
                data.append(value.removeprefix(b" "))
                size += len(line)
            elif data and line in (b"\n", b"\r\n", b"\r"):
                yield b"\n".join(data)
                data, size = [], 0
        if size + len(rest) > limit:
            raise ValueError(f"an event is over {limit:,} bytes")
        yield None
