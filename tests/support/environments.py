"""Environments for packages that cannot share ours. Each is built on first use, under `.envs/`."""

import functools
import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from benchmarks.environments import built_once
from tests.support import ROOT

#: Building an environment may take longer than a test is allowed.
patient = pytest.mark.timeout(func_only=True)

NO_TELEMETRY = {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGFUSE_ENABLED": "false",
    "TRACEROOT_ENABLED": "false",
    "AGENTOPS_API_KEY": "",
}

# Taken before any test removes the proxy settings, which an installer may need.
_INSTALLER_ENVIRON = dict(os.environ)


@functools.cache
def agora_protocol():
    """The interpreter that has the real package, which also imports as `agora`."""
    python = sys.executable if sys.version_info < (3, 13) else ">=3.11,<3.13"
    return _built("agora-protocol", python, [["agora-protocol==0.2.0"]])


@functools.cache
def frameworks():
    """The interpreter that has this checkout with both extras, installed as the manual says."""
    steps = [
        ["--editable", ".[langchain,camel]", "langchain-openai"],
        ["--no-deps", "camel-ai==0.2.90"],
    ]
    return _built("frameworks", sys.executable, steps, (ROOT / "pyproject.toml").read_text())


def fastmcp():
    return _built("fastmcp", sys.executable, [["fastmcp==4.2.10"]])


def httpbin():
    return _built("httpbin", sys.executable, [["httpbin[mainapp]"]])


def openapi_python_client():
    return _built("openapi-python-client", sys.executable, [["openapi-python-client"]])


def mcp_typescript():
    """The folder whose `node_modules` has the official TypeScript package for MCP."""
    if not (shutil.which("node") and shutil.which("npm")):
        if os.environ.get("REQUIRE_NODE"):
            pytest.fail("node and npm were not both found.")
        pytest.skip("node or npm is not installed, so the TypeScript client is not tested")
    package = "@modelcontextprotocol/sdk@1.32.3"
    folder = ROOT / ".envs" / "mcp-typescript"
    receipt = folder / "installed.txt"
    if not (receipt.exists() and receipt.read_text() == package):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        _install(shutil.which("npm"), "install", "--prefix", folder, *options, package)
        # Written last, so that an interrupted install is never taken for a finished one.
        receipt.write_text(package)
    return folder


def _built(name, base, steps, depends_on=""):
    folder = ROOT / ".envs" / name

    def build(python):
        shutil.rmtree(folder, ignore_errors=True)
        _uv("venv", "--no-project", "--python", base, folder)
        for step in steps:
            _uv("pip", "install", "--python", python, *step)

    return built_once(folder, repr([sys.version, str(ROOT), steps, depends_on]), build)


def _uv(*args):
    _install(find_uv_bin(), *args)


def _install(*words):
    command = [str(word) for word in words]
    done = subprocess.run(
        command, cwd=ROOT, env=_INSTALLER_ENVIRON, capture_output=True, text=True, timeout=900
    )
    if done.returncode:
        pytest.fail(f"{' '.join(command)} failed:\n{done.stderr}", pytrace=False)
