"""Calling every operation of a specification, and collecting the judge's verdicts."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import requests

import agora
from benchmarks.environments import python_with
from benchmarks.openapi import documents
from benchmarks.openapi.arguments import Generator, patterns_in
from benchmarks.processes import serving

VALIDATORS = (
    "openapi-core==0.23.1",
    "bravado-core==6.4.1",
    "jsonschema==4.26.0",
    "werkzeug==3.1.9",
)


class Verdict(NamedTuple):
    #: "accepted", "refused", "not judged", "misrouted", "not sent" or "not loaded".
    outcome: str
    #: The route that an accepted request reached, or else what went wrong.
    detail: str = ""


@contextmanager
def as_json_file(document: dict) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "specification.json")
        path.write_text(json.dumps(document))
        yield path


@contextmanager
def judging(document: dict) -> Iterator[str]:
    """Run the judge for a specification, and give its URL."""
    python = python_with("openapi-judge", VALIDATORS)
    script = Path(__file__).resolve().parent / "judge" / "server.py"
    with as_json_file(document) as path, serving([python, "-E", script, path]) as server:
        yield server.url


def take_verdict(url: str) -> Verdict | None:
    """Return the verdict on the last request, if one has arrived since this was last called."""
    found = requests.get(f"{url}/_verdict", timeout=60).json()
    return found and Verdict(**found)


def call_all(path: Path, document: dict) -> dict[str, Verdict]:
    """Return the verdict for each route. Agora reads the file for itself."""
    token = dict.fromkeys(documents.scheme_names(document), "secret") or "secret"
    with (
        judging(document) as url,
        agora.openapi.RemoteServer(path, base_url=url, token=token) as service,
    ):
        # Each description has the operation's route as one of its paragraphs.
        tools = {
            paragraph: tool
            for tool in (task._as_tool() for task in service.tools())
            for paragraph in tool.description.split("\n\n")
        }
        verdicts = {}
        for route, parts in documents.operations(document):
            if tool := tools.get(route.partition("#")[0]):
                generator = Generator(tool.args_schema, patterns_in(document, parts))
                verdicts[route] = _call(tool, generator.arguments(), route, url)
            else:
                verdicts[route] = Verdict("not loaded")
        return verdicts


def _call(tool: agora.Tool, arguments: dict, route: str, url: str) -> Verdict:
    failure = ""
    try:
        tool.func(**arguments)
    except agora.AgoraError as error:
        # The judge's empty reply may not be what the operation promises. Only the request counts.
        failure = str(error)
    verdict = take_verdict(url) or Verdict("not sent", failure)
    if verdict.outcome == "accepted" and verdict.detail != route:
        return Verdict("misrouted", f"It reached {verdict.detail}")
    return verdict
