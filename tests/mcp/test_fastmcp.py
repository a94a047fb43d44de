from pathlib import Path
from typing import Any

import pytest

import agora
from tests.mcp.stubs import Found, Point, add, flip, search
from tests.support import environments, fails
from tests.support.processes import free_port

pytestmark = environments.patient

PEER = Path(__file__).with_name("fastmcp_peer.py")
QUIET = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"}


def untyped(kind: str) -> Any: ...
def refuse() -> int: ...


@pytest.fixture(scope="session")
def python():
    return environments.fastmcp()


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_sender_calls_a_fastmcp_server(python, transport, connect, spawn, sender):
    if transport == "stdio":
        server = connect([python, "-I", PEER], env=QUIET)
    else:
        process = spawn("-I", PEER, free_port(), program=python, env=QUIET)
        server = connect(process.expect(r"(?<=running on )http://[\d.:]+") + "/mcp")
    assert sender.task(add)(2, 3, target=server) == 5
    assert sender.task(flip)([Point(x=1, y=2)], target=server) == [Point(x=2, y=1)]
    assert sender.task(search)(target=server) == Found(result=3)
    values = [sender.task(untyped)(kind, target=server) for kind in ("text", "object", "nothing")]
    assert values == ["hello", {"x": 1, "y": 2}, None]
    with fails("task_failed", "No.", agora.TaskError):
        sender.task(refuse)(target=server)


def test_a_fastmcp_client_calls_a_receiver(python, spawn):
    served = spawn("-m", "agora", "mcp", PEER.with_name("app.py"), "--http", "--port", 0)
    client = spawn("-I", PEER, f"{served.url()}/mcp", program=python, env=QUIET)
    assert client.expect(r"^sum .*") == "sum 3"
