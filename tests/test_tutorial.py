"""Follows the tutorial in an empty folder: it saves each file, and types each command."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.processes import Process, free_port

BLOCK = re.compile(r"```(\w+) ?(\w*)=?(\S*)\n(.*?)```", re.S)


class Reader:
    """Someone who follows the tutorial, with the programs in one folder."""

    def __init__(self, programs, cleanup):
        self._programs = programs
        self._cleanup = cleanup
        self._ports = {"5000": str(free_port()), "8000": str(free_port())}
        self._shop = None
        self._has_saved = False
        self._run_id = "RUN"

    def follow(self, page):
        for language, verb, name, text in BLOCK.findall(page):
            text = re.sub(r"\b[58]000\b", lambda port: self._ports[port[0]], text)
            if name:
                self._save(language, verb, Path(name), text)
            elif verb == "background":
                self._start(shlex.split(text.removeprefix("$ ")))
            elif language == "console":
                if self._has_saved or verb == "restart":
                    self._restart_shop()
                for step in text.split("$ ")[1:]:
                    self._type(*step.split("\n", 1))

    def _save(self, language, verb, path, text):
        if language == "diff":
            lines = text.splitlines(keepends=True)
            old, new = ("".join(each[1:] for each in lines if each[0] != sign) for sign in "+-")
            assert path.read_text().count(old) == 1
            text = path.read_text().replace(old, new)
        elif verb == "append":
            text = f"{path.read_text()}\n{text}"
        path.write_text(text)
        self._has_saved |= path.name == "shop.py"

    def _start(self, words):
        if words[0] == "uvicorn":
            self._spawn(words).expect("Uvicorn running")
        else:  # Restarts stand in for --reload, since a test cannot tell when that has finished.
            words.remove("--reload")
            self._shop_command = [*words, "--port", self._ports["5000"]]

    def _restart_shop(self):
        if self._shop:
            self._shop.__exit__()
        self._shop = self._spawn(self._shop_command)
        self._shop.url()
        self._has_saved = False

    def _spawn(self, words):
        return self._cleanup.enter_context(Process(*words[1:], program=self._programs / words[0]))

    def _type(self, command, expected):
        program, *arguments = shlex.split(command.replace("RUN", self._run_id))
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run([self._programs / program, *arguments], text=True, **streams)
        pattern = re.escape(expected).replace(r"\.\.\.", ".*").replace("RUN", r"(\w+)")
        match = re.fullmatch(pattern, done.stdout)
        assert match, f"{command} printed:\n{done.stdout}"
        assert (done.returncode == 0) == ("unauthorized" not in expected)
        self._run_id = match[1] if match.groups() else self._run_id


@pytest.mark.timeout(600)
def test_the_tutorial_works_with_only_the_built_package(cleanup, tmp_path, monkeypatch):
    def uv(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, arguments)], check=True)

    uv("build", "--wheel", "--out-dir", "dist", ROOT)
    uv("venv", "--python", sys.executable, "env")
    wheel = next(Path("dist").glob("*.whl"))
    uv("pip", "install", "--python", "env", wheel, "pytest", "fastapi", "uvicorn")
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setenv("COLUMNS", "80")
    Reader(tmp_path / "env/bin", cleanup).follow((ROOT / "docs/tutorial.md").read_text())
