"""The libraries that are timed: their versions, their scripts and their settings."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.environments import python_with

SCRIPTS = Path(__file__).resolve().parent / "peers"


@dataclass(frozen=True)
class Peer:
    name: str
    script: str
    requirements: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    runs_here: bool = True

    def python(self) -> Path:
        """Return the peer's interpreter, installing the peer first if need be."""
        if not self.requirements:
            return Path(sys.executable)
        return python_with(self.name, self.requirements)

    def command(self, role: str) -> list[str | Path]:
        # agora-protocol imports as `agora` too. Running a script, and ignoring PYTHONPATH (-E),
        # keeps the repository's root off its path.
        return [self.python(), "-E", SCRIPTS / self.script, role]


AGORA = Peer("agora", "with_agora.py")
FASTMCP = Peer(
    "fastmcp",
    "with_fastmcp.py",
    ("fastmcp==4.2.10", "mcp==2.4.1"),
    env={"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off"},
)
PEERS = (
    FASTMCP,
    Peer("mcp", "with_mcp.py", ("mcp==2.4.1",)),
    Peer(
        "a2a-sdk",
        "with_a2a.py",
        ("a2a-sdk[http-server]==1.4.1", "uvicorn==0.58.0"),
        env={"OTEL_INSTRUMENTATION_A2A_SDK_ENABLED": "false", "A2A_OTEL_PLUGIN_ENABLED": "false"},
    ),
    Peer(
        "agora-protocol",
        "with_agora_protocol.py",
        ("agora-protocol==0.2.0",),
        env={"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"},
        runs_here=sys.version_info < (3, 13),
    ),
    Peer(
        "flask",
        "with_flask.py",
        ("flask==3.1.3", "waitress==3.0.2", "requests==2.34.2", "pydantic==2.14.4"),
    ),
)
