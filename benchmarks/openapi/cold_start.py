"""Timing a fresh process from its start to the result of its first call to Stripe's API."""

import json
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from benchmarks.lineup import AGORA, FASTMCP, Peer
from benchmarks.processes import HOST, running

ROUNDS = 5
CHARGE = {"id": "ch_1", "amount": 2000}


def run_job(peer: Peer, job: str, spec: Path, url: str) -> dict:
    """Return the figures of a job in `contenders.py`, with the seconds until it printed them."""
    here = Path(__file__).resolve()
    command = [peer.python(), "-P", here.with_name("contenders.py"), job, spec.resolve(), url]
    env = {"PYTHONPATH": str(here.parents[2]), **peer.env}
    start = time.perf_counter()
    with running(command, env=env, stdout=subprocess.PIPE) as child:
        line = child.stdout.readline()
        seconds = time.perf_counter() - start
    if not line:
        raise RuntimeError(f"The job {job} failed on {spec}")
    return {**json.loads(line), "seconds": seconds}


def measure(spec: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Return the median figures of Agora and of FastMCP, which take turns."""
    with standing_in_for_stripe() as url:
        rounds = [
            [run_job(peer, f"{peer.name}_charge", spec, url) for peer in (AGORA, FASTMCP)]
            for _ in range(ROUNDS + 1)
        ]
    if any(figures.pop("charge") != CHARGE["id"] for pair in rounds for figures in pair):
        raise RuntimeError("A call gave the wrong answer")
    # The first round may have compiled bytecode, or read from a cold disk.
    ours, theirs = map(_medians, zip(*rounds[1:], strict=True))
    return ours, theirs


@contextmanager
def standing_in_for_stripe() -> Iterator[str]:
    """Serve one charge on loopback, and give the URL."""
    with make_server(HOST, 0, _create_charge, request_handler=_Quiet) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{HOST}:{server.port}"
        finally:
            server.shutdown()


@Request.application
def _create_charge(request: Request) -> Response:
    arrived = (request.method, request.path, request.form.to_dict())
    if arrived != ("POST", "/v1/charges", {"amount": "2000", "currency": "usd"}):
        return Response(f"Unexpected request: {arrived}", status=400)
    return Response(json.dumps(CHARGE), mimetype="application/json")


class _Quiet(WSGIRequestHandler):
    def log_request(self, *_: object) -> None:
        pass


def _medians(rounds: tuple[dict, ...]) -> dict[str, float]:
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
