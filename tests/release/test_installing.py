"""Each way of installing gives a package that does its main job away from the checkout.

These tests try each form, Python and set of versions once. `make installs` tries them all together.
"""

import itertools
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import requests

from tests.conftest import require
from tests.support import ROOT
from tests.support.processes import with_servers

pytestmark = pytest.mark.timeout(600)

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST, *_, NEWEST = re.findall(r"Python :: (3\.\d+)", str(PROJECT["classifiers"]))
#: For each extra, a program that needs it.
USES = {
    "claude": "agora.ClaudeAgent()",
    "mcp": "agora.mcp.RemoteServer('http://127.0.0.1:1/mcp')",
    "otel": "import opentelemetry.sdk.trace",
    "postgres": "import agora._runs.engines.postgres.engine, agora._store.postgres.store",
    "langchain": "from langchain_core.language_models import FakeListChatModel as Fake\n"
    "agora.toolformers.LangChainToolformer(Fake(responses=['']))",
    "camel": "import camel.models; agora.toolformers.CamelToolformer",
}
CASES = [
    ("wheel", OLDEST, "lowest", "claude,mcp,otel,postgres,langchain"),
    ("git", NEWEST, "highest", "claude,mcp,otel,postgres,langchain"),
    ("wheel", NEWEST, "lowest", ""),
    ("sdist", OLDEST, "highest", ""),
]
if os.environ.get("ALL_INSTALLS"):
    CASES = list(
        itertools.product(["wheel", "git"], [OLDEST, NEWEST], ["highest", "lowest"], ["", *USES])
    )


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


def find_python(version):
    if sys.version.startswith(f"{version}."):
        return sys.executable
    path = os.pathsep.join([str(ROOT / ".envs/python/bin"), os.environ["PATH"]])
    command = [sys.executable, "-m", "uv", "python", "find", "--no-project", version]
    found = subprocess.run(
        command, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    require(found.returncode == 0, f"Python {version}, which `make newest-python` installs")
    return found.stdout.strip()


def source_in(form):
    if form == "git":
        require((ROOT / ".git").exists(), "a git checkout")
        return f"git+{ROOT.as_uri()}"
    uv("build", f"--{form}", "--out-dir", "dist", ROOT)
    return next(Path("dist").glob("agora_tasks-*")).absolute().as_uri()


def lowest_versions(python, extras):
    """Write constraints that hold our own dependencies as low as the others let them go."""
    chosen = [word for extra in extras for word in ("--extra", extra)]
    options = ["--python", python, "--resolution", "lowest-direct", *chosen]
    Path("lowest.txt").write_text(uv("pip", "compile", *options, ROOT / "pyproject.toml"))
    return ["--constraint", "lowest.txt"]


def test_every_extra_is_tried():
    assert {*USES, "dev"} == PROJECT["optional-dependencies"].keys()


@pytest.mark.parametrize(("form", "version", "versions", "extras"), CASES)
def test_it_installs_and_runs_the_readme_and_the_console(form, version, versions, extras, spawn):
    names = list(filter(None, extras.split(",")))
    uv("venv", "--python", find_python(version), "env")
    python, agora = (Path("env/bin", name).absolute() for name in ("python", "agora"))
    bounds = lowest_versions(python, names) if versions == "lowest" else []
    uv("pip", "install", "--python", python, *bounds, f"agora-tasks[{extras}] @ {source_in(form)}")
    if "camel" in names:
        uv("pip", "install", "--python", python, "--no-deps", "camel-ai==0.2.90")

    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    program = "\n".join([*blocks, *(USES[name] for name in names)])
    assert run(python, "-c", with_servers(program, spawn)) == "4\ntitle='Middlemarch'\n"
    if not extras:
        check_the_server(agora, spawn)


def check_the_server(agora, spawn):
    """The kit's cases and the console's files are data, which a package can lack."""
    app = ROOT / "examples/conformance/receiver.py"
    url = spawn("serve", app, "--port", 0, program=agora).url()
    assert "RUN-2" in run(agora, "check", url, "--json")
    assert "<html" in requests.get(url, headers={"Accept": "text/html"}).text
    assets = (ROOT / "agora/_console/static").glob("*.*s")
    assert {requests.get(f"{url}/_console/{path.name}").status_code for path in assets} == {200}
