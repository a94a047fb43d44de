"""Reading one HTTP/1.1 reply within a size limit.

`http.client` sends headers through the email parser, which takes longer than the rest of a call.
"""

import re
import zlib
from collections.abc import Generator
from typing import BinaryIO

from agora._wire.exchange import HttpReply

_MAX_HEAD_BYTES = 256 * 1024
_STATUS = re.compile(rb"HTTP/1\.([01]) (\d{3})").match


class OverLimit(Exception):
    pass


def read_reply(stream: BinaryIO, limit: int, may_stream: bool) -> tuple[HttpReply, bool]:
    """The reply, and whether the connection can take another request.

    Raises:
        ValueError: The reply is cut short, or is not HTTP.
        OverLimit: Its body is longer than `limit`.
    """
    status = 100
    while status < 200:
        if not (start := _STATUS(_line(stream))):
            raise ValueError("the answer is not HTTP")
        status, headers = int(start[2]), _headers(stream)
    reusable = start is not None and start[1] == b"1"
    if status == 200 and may_stream and "text/event-stream" in headers.get("content-type", ""):
        return HttpReply(status, b"", headers, _as_it_comes(stream, headers, limit)), False
    if status in (204, 304):
        body = b""
    elif "chunked" in headers.get("transfer-encoding", "").lower():
        body = _chunks(stream, limit)
    elif "content-length" in headers:
        body = _exactly(stream, int(headers["content-length"]), limit)
    else:
        body, reusable = stream.read(limit + 1), False
    if headers.get("content-encoding") in ("gzip", "deflate"):  # though we did not ask
        try:
            body = zlib.decompressobj(wbits=47).decompress(body, limit + 1)
        except zlib.error as error:
            raise ValueError(error) from None
    if len(body) > limit:
        raise OverLimit
    reusable &= "close" not in headers.get("connection", "").lower()
    return HttpReply(status, body, headers), reusable


def _line(stream: BinaryIO, room: int = _MAX_HEAD_BYTES) -> bytes:
    line = stream.readline(room)
    if not line.endswith(b"\n"):
        raise ValueError("the headers are too long" if len(line) == room else "it was closed")
    return line


def _headers(stream: BinaryIO) -> dict[str, str]:
    headers, room = {}, _MAX_HEAD_BYTES
    while (line := _line(stream, room)) not in (b"\r\n", b"\n"):
        room -= len(line)
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    return headers


def _exactly(stream: BinaryIO, size: int, limit: int) -> bytes:
    if size > limit:
        raise OverLimit
    if size < 0 or len(content := stream.read(size)) < size:
        raise ValueError("it was cut short")
    return content


def _chunks(stream: BinaryIO, limit: int) -> bytes:
    body = bytearray()
    for chunk in _each_chunk(stream, limit):
        body += chunk
        if len(body) > limit:
            raise OverLimit
    return bytes(body)


def _each_chunk(stream: BinaryIO, limit: int) -> Generator[bytes, None, None]:
    while size := int(_line(stream).partition(b";")[0], 16):
        yield _exactly(stream, size, limit)
        _line(stream)
    _headers(stream)  # trailers


def _as_it_comes(
    stream: BinaryIO, headers: dict[str, str], limit: int
) -> Generator[bytes, None, None]:
    if "chunked" in headers.get("transfer-encoding", "").lower():
        yield from _each_chunk(stream, limit)
    elif "content-length" in headers:
        yield _exactly(stream, int(headers["content-length"]), limit)
    else:
        yield from iter(lambda: stream.readline(64 * 1024), b"")
