"""Each Python block in the manual runs alone, and prints what its `# >` lines say."""

import dataclasses
import re

import pytest

import agora
from tests.support import ROOT
from tests.support.processes import run_python, with_servers

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [
    pytest.param(block, id=f"{page.name}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
]


@pytest.mark.parametrize("block", BLOCKS)
def test_an_example_prints_what_it_says(block, tmp_path, spawn):
    (tmp_path / "example.py").write_text(with_servers(block, spawn))
    done = run_python("example.py")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"^# > (.*)$", block, re.M)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_code_and_limit_is_documented():
    page = (ROOT / "docs/errors-and-limits.md").read_text()
    names = [*agora.ErrorCode, *(field.name for field in dataclasses.fields(agora.Limits))]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_demo_does_real_time_zone_arithmetic():
    done = run_python(ROOT / "examples/timezones/demo.py")
    assert done.returncode == 0, done.stderr
    assert "17:45:00+05:45" in done.stdout
    assert "lasts 23:00:00" in done.stdout
    assert "13:00 to 16:00" in done.stdout
