"""Child processes that end with the `with` block that started them."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Server:
    url: str
    pid: int


@contextmanager
def running(
    command: Command, *, env: Mapping[str, str] | None = None, **options
) -> Iterator[subprocess.Popen]:
    """Run `command` in an empty temporary folder, with `env` added and no proxy settings.

    `options` go to `subprocess.Popen`.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    with (
        tempfile.TemporaryDirectory(prefix="agora-benchmark-") as folder,
        subprocess.Popen(command, cwd=folder, env={**inherited, **(env or {})}, **options) as child,
    ):
        try:
            yield child
        finally:
            child.terminate()
            try:
                child.wait(timeout=10)
            except subprocess.TimeoutExpired:
                child.kill()


@contextmanager
def serving(
    command: Command, *, env: Mapping[str, str] | None = None, timeout: float = 120
) -> Iterator[Server]:
    """Run `command` with a free loopback port as its last argument, and wait until it listens."""
    port = _free_port()
    with running([*command, str(port)], env=env, stdout=subprocess.DEVNULL) as child:
        deadline = time.monotonic() + timeout
        while not _listening(port):
            if child.poll() is not None:
                raise RuntimeError(f"{child.args} exited with status {child.returncode}")
            if time.monotonic() > deadline:
                raise TimeoutError(f"{child.args} did not listen within {timeout} s")
            time.sleep(0.05)
        yield Server(f"http://{HOST}:{port}", child.pid)


def resident_megabytes(pid: int) -> float:
    """Return the resident set size of a process, in millions of bytes."""
    statm = Path(f"/proc/{pid}/statm")
    if statm.exists():
        return int(statm.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
