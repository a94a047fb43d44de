"""Each Python block in the manual runs alone, and prints what its `# >` lines say."""

import dataclasses
import importlib
import re

import pytest

import agora
from docs.reference import generate
from tests.release.surface import MODULES
from tests.support import ROOT
from tests.support.processes import run_python, with_servers

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("spec/*.md")])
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


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)$", prose_of(target), re.M)
    return anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    paths = [str(page.relative_to(index.parent)) for page in index.parent.glob("**/*.md")]
    assert [path for path in paths if f"({path})" not in index.read_text()] == ["README.md"]


def test_the_reference_is_what_the_docstrings_give():
    """If this fails, run `make reference`."""
    for path, text in generate.pages().items():
        assert path.read_text(encoding="utf-8") == text


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    names = [f"{each}.{name}" for each in MODULES for name in importlib.import_module(each).__all__]
    assert [name for name in names if f"### {name.removeprefix('agora.')}\n" not in page] == []


def test_every_code_and_limit_is_documented():
    page = (ROOT / "docs/reference/errors-and-limits.md").read_text()
    names = [*agora.ErrorCode, *(field.name for field in dataclasses.fields(agora.Limits))]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_demo_does_real_time_zone_arithmetic():
    done = run_python(ROOT / "examples/timezones/demo.py")
    assert done.returncode == 0, done.stderr
    assert "17:45:00+05:45" in done.stdout
    assert "lasts 23:00:00" in done.stdout
    assert "13:00 to 16:00" in done.stdout
