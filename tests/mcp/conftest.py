import sys
from pathlib import Path

import pytest

import agora

HERE = Path(__file__).parent


@pytest.fixture
def connect(cleanup):
    return lambda *args, **kwargs: cleanup.enter_context(agora.mcp.RemoteServer(*args, **kwargs))


@pytest.fixture
def official():
    """The command of a server made with the official package."""
    return [sys.executable, HERE / "official_server.py"]
