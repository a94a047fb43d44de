"""waitress on a background thread, with what it lacks: a drain, JSON errors, threads on demand."""

import contextlib
import io
import os
import select
import threading
import time
from typing import Any, cast

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.task import ErrorTask, ThreadedTaskDispatcher, WSGITask

from agora._errors import ErrorCode, Refusal
from agora._limits import Limits
from agora._receiver.dispatch import too_large
from agora._receiver.ports import bind
from agora._wire import envelope

MAX_CONNECTIONS = 1000
IDLE_SECONDS = 120
MAX_HEADER_BYTES = 64 * 1024
_SPARE_THREADS = 8  # to refuse requests promptly while all the others are busy
_TLS_HELLO = b"\x16\x03"
_poll = wasyncore.poll2 if hasattr(select, "poll") else wasyncore.poll


class _Workers(ThreadedTaskDispatcher):
    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def add_task(self, task: Any) -> None:
        with self.lock:
            self.queue.append(task)
            self.queue_cv.notify()
            count = len(self.threads)
            short = len(self.queue) > count - self.active_count
        if short and count < self._most:
            self.set_thread_count(count + 1)


class _JsonErrorTask(ErrorTask):
    def execute(self) -> None:
        request: Any = self.request
        error = request.error
        refusal = (
            too_large(self.channel.adj.max_request_body_size - 1)
            if error.code == 413
            else Refusal(
                f"{error.reason}: {error.body}",
                code={431: ErrorCode.TOO_LARGE, 500: ErrorCode.INTERNAL}.get(
                    error.code, ErrorCode.INVALID_REQUEST
                ),
            )
        )
        body = envelope.failure(refusal).body
        # waitress's 501 for an unknown Transfer-Encoding would say that a task may have run.
        self.status = "400 Bad Request" if error.code == 501 else f"{error.code} {error.reason}"
        self.response_headers = [("Content-Type", "application/json")]
        self.set_close_on_finish()
        self.content_length = len(body)
        self.write(body)


class _Task(WSGITask):
    """Sends the headers with the first of the body, so that the caller wakes once."""

    def write(self, data: bytes) -> None:
        channel: Any = self.channel
        channel.hold_next = bool(data) and not self.wrote_header
        super().write(data)
        if channel.held:
            channel.write_soon(b"")


class _Parser(HTTPRequestParser):
    def get_body_stream(self) -> Any:
        """waitress holds a small body as bytes, and would build a buffer of its own round it."""
        held: Any = None if self.body_rcv is None else self.body_rcv.getbuf()
        if held is not None and held.buf is None:
            return io.BytesIO(held.strbuf)
        return super().get_body_stream()


class _Channel(HTTPChannel):
    parser_class = _Parser
    task_class = _Task
    error_task_class = _JsonErrorTask
    hold_next = False
    held = b""

    def received(self, data: bytes) -> bool:
        # waitress would wait for the end of the line, and the caller for its handshake.
        if self.request is None and data.startswith(_TLS_HELLO):
            data = b"?\r\n\r\n"
        return super().received(data)

    def write_soon(self, data: Any) -> int:
        if self.hold_next:
            self.hold_next, self.held = False, data
            return len(data)
        if self.held:
            data, self.held = self.held + data, b""
        return super().write_soon(data)

    def writable(self) -> bool:
        # While a worker is sending, waitress's loop would spin and keep the GIL from it.
        # The worker wakes the loop if it leaves anything unsent.
        if not super().writable():
            return False
        if not self.outbuf_lock.acquire(False):
            return False
        self.outbuf_lock.release()
        return True


class Listener:
    def __init__(self, app: Any, host: str, port: int, limits: Limits) -> None:
        sock = bind(host, port)
        self.host: str = sock.getsockname()[0]
        self.port: int = sock.getsockname()[1]
        self._map: dict[int, Any] = {}
        self._workers = _Workers(limits.max_concurrent_calls + limits.max_streams + _SPARE_THREADS)
        server = create_server(
            app,
            map=self._map,
            _dispatcher=self._workers,
            sockets=[sock],
            ident="agora",
            max_request_body_size=limits.max_request_bytes + 1,
            max_request_header_size=MAX_HEADER_BYTES,
            connection_limit=MAX_CONNECTIONS if os.name == "posix" else 500,  # select()'s bound
            channel_timeout=IDLE_SECONDS,
            recv_bytes=128 * 1024,
            clear_untrusted_proxy_headers=False,  # the user's ProxyFix decides what to trust
        )
        self._server = cast(Any, server)
        self._server.channel_class = _Channel
        #: When to stop waiting for calls in progress; None until asked to stop.
        self.deadline: float | None = None
        self.abandoned = 0
        self.thread = threading.Thread(target=self._serve, name="agora-server", daemon=True)
        self.thread.start()

    def stop_within(self, seconds: float) -> None:
        """Take no more connections, and end once the calls in progress have been answered."""
        self.deadline = time.monotonic() + seconds
        with contextlib.suppress(OSError):  # the loop may have seen the deadline and closed
            self._server.pull_trigger()

    def _serve(self) -> None:
        while self.deadline is None:
            _poll(1.0, self._map)
        wasyncore.dispatcher.close(self._server)
        while self._busy() and time.monotonic() < self.deadline:
            _poll(0.05, self._map)
        self.abandoned = self._busy()
        # Answer requests that arrived meanwhile, so that their senders know that nothing ran.
        _poll(0, self._map)
        grace = time.monotonic() + 1
        while self._busy() > self.abandoned and time.monotonic() < grace:
            _poll(0.05, self._map)
        for channel in list(self._server.active_channels.values()):
            channel.handle_close()
        self._workers.shutdown(timeout=0 if self.abandoned else 1)
        wasyncore.close_all(self._map)

    def _busy(self) -> int:
        channels = self._server.active_channels.values()
        return sum(bool(channel.requests or channel.total_outbufs_len) for channel in channels)
