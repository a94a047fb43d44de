"""Replicas and workers, as processes that end with the `with` block."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.processes import running, serving

ROOT = Path(__file__).resolve().parents[2]
AGORA = [sys.executable, "-u", "-m", "agora"]
APP = Path(__file__).with_name("app.py")


class Fleet(ExitStack):
    def __init__(self, store: str, **env: str) -> None:
        super().__init__()
        self.env = {"AGORA_STORE": store, "PYTHONPATH": str(ROOT), **env}

    def replica(self):
        command = [*AGORA, "serve", APP, "--accept-only", "--port"]
        return self.enter_context(serving(command, env=self.env))

    def worker(self) -> subprocess.Popen:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return self.enter_context(running([*AGORA, "worker", APP], env=self.env, **quiet))
