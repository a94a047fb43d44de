"""Each way of installing gives a package that works away from the checkout, with no extra."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.support import ROOT
from tests.support.processes import with_servers

pytestmark = pytest.mark.timeout(600)


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    return run(sys.executable, "-m", "uv", *arguments)


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_it_installs_and_runs_the_readme_the_kit_and_the_console(form, spawn):
    if form == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        source = f"git+{ROOT.as_uri()}"
    else:
        uv("build", f"--{form}", "--out-dir", "dist", ROOT)
        (source,) = Path("dist").glob("agora_tasks-*")
    uv("venv", "--python", sys.executable, "env")
    python, agora = (Path("env/bin", name).absolute() for name in ("python", "agora"))
    uv("pip", "install", "--python", python, source)

    ordinary, own = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    assert run(python, "-c", with_servers(ordinary, spawn)) == "title='Middlemarch'\n"
    assert run(python, "-c", own) == "4\n"
    url = spawn(
        "serve", ROOT / "examples/conformance/receiver.py", "--port", 0, program=agora
    ).url()
    assert "RUN-2" in run(agora, "check", url, "--json")
    page = requests.get(url, headers={"Accept": "text/html"})
    assert "<html" in page.text
    assets = (ROOT / "agora/_console/static").glob("*.*s")
    assert {requests.get(f"{url}/_console/{path.name}").status_code for path in assets} == {200}
