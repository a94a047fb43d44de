import os
import re
import socket
import subprocess
import sys

from click.testing import CliRunner

from agora._cli.main import main
from tests.support import ROOT

#: Where the manual takes the examples' servers to be running.
EXAMPLE_SERVERS = {
    "http://localhost:8000": "examples/library/service.py",
    "http://localhost:8001": "examples/book_club/critic.py",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


def run_python(*args, python=sys.executable, **options):
    command = [python, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, **options)


def run_agora(*args, **options):
    return run_python("-m", "agora", *args, **options)


def cli(*args, **options):
    """Run the command in this process, which is faster than `run_agora`."""
    return CliRunner().invoke(main, args, catch_exceptions=False, **options)


def with_servers(example, spawn):
    """Start each example's server that a piece of the manual calls, and point the piece there."""
    for url, program in EXAMPLE_SERVERS.items():
        if url in example:
            example = example.replace(url, spawn(ROOT / program, 0).url())
    return example


class Process:
    """A child process whose output a test can wait on."""

    def __init__(self, *args, program=sys.executable, env=None):
        self.popen = subprocess.Popen(
            [program, *map(str, args)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})},
        )
        self.output = ""

    def expect(self, pattern):
        for line in self.popen.stdout:
            self.output += line
            if match := re.search(pattern, line):
                return match[0]
        raise AssertionError(f"The process ended without printing {pattern!r}:\n{self.output}")

    def url(self):
        return self.expect(r"http://127\.0\.0\.1:\d+")

    def tell(self, line=""):
        self.popen.stdin.write(line + "\n")
        self.popen.stdin.flush()

    def __enter__(self):
        return self

    def __exit__(self, *exc):
        self.popen.terminate()
        try:
            self.popen.communicate(timeout=10)
        except (subprocess.TimeoutExpired, ValueError):
            self.popen.kill()
            self.popen.wait()


class Served:
    """`agora serve` on a port of its own, to be killed and started again."""

    def __init__(self, spawn, app, store, *options):
        arguments = ("-m", "agora", "serve", app, "--port", free_port(), *options)
        self._spawn = lambda: spawn(*arguments, env={"AGORA_STORE": store})
        self.start()

    def start(self):
        self.process = self._spawn()
        self.url = self.process.url()

    def kill(self):
        self.process.popen.kill()
        self.process.popen.wait()

    def restart(self):
        self.kill()
        self.start()
