"""The case files against the specification, and what their format lets an extension say."""

import json
import re
import threading

import pytest
from pydantic import ValidationError

from agora._conformance.checking import check_receiver
from agora._conformance.findings import Verdict
from agora._conformance.suite import CASES, read_suite, shipped_suite
from tests.support import ROOT

SUITE = shipped_suite()
SPEC = "".join(
    (ROOT / "spec" / page).read_text() for page in ("README.md", "runs.md", "extensions.md")
)
ENDS = ("receiver", "sender")


def cited(end):
    return {name for case in SUITE.cases(end) for name in case.ids} | {
        name for rule in SUITE.rules(end) for name in rule.expect
    }


def test_ids_ends_and_levels_are_those_of_the_specification():
    rows = re.findall(r"^\| ([A-Z]+-\d+) \| (\w+) \| (\w+) \|", SPEC, re.M)
    assert [(k, v.end, v.level) for k, v in SUITE.requirements.items()] == [
        (name, end.lower(), level) for name, end, level in rows
    ]


def test_the_requirements_from_the_standard_are_those_that_the_specification_lists():
    rows = re.findall(r"^\| ([\d.]+) \| ([A-Z]+-\d+.*?) \|", SPEC, re.M)
    listed = {name: section for section, names in rows for name in names.split(", ")}
    assert {k: v.standard for k, v in SUITE.requirements.items() if v.standard} == listed


def test_each_file_is_a_section_of_the_specification():
    headings = re.findall(r"^##? (.*)$", SPEC, re.M)
    assert [s.title for s in SUITE.sections if s.title not in headings] == []


@pytest.mark.parametrize("end", ENDS)
def test_every_requirement_has_a_case_or_a_reason_and_no_case_cites_another(end):
    bound = {name: r for name, r in SUITE.requirements.items() if r.binds(end)}
    assert cited(end) == {name for name, r in bound.items() if not r.unobservable}


def test_every_feature_that_is_needed_exists():
    cases = [*SUITE.features.values(), *(case for end in ENDS for case in SUITE.cases(end))]
    assert {name for case in cases for name in case.needs} == set(SUITE.features)


@pytest.mark.parametrize("file", sorted(ROOT.glob("spec/schemas/*.json")), ids=lambda f: f.stem)
def test_the_kits_schemas_are_the_published_ones(file):
    published = json.loads(file.read_text())
    notes = ("$schema", "title", "description")
    assert SUITE.schemas[file.stem] == {k: v for k, v in published.items() if k not in notes}


def test_a_misspelt_key_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text(JOBS.replace("expect:", "expects:"))
    with pytest.raises(ValidationError, match="expects"):
        read_suite(tmp_path)


JOBS = """
title: 99. Jobs
requirements:
  JOB-1: {end: receiver, level: MUST}
  JOB-2: {end: receiver, level: MUST}
  JOB-3: {end: receiver, level: MUST}
receiver:
  - name: A job is started once, finishes, and replays its events
    steps:
      - send: &start {path: /jobs, headers: {Idempotency-Key: "${unique}"}, value: {}}
        capture: {job: /json/id}
      - send: *start
        expect:
          JOB-1: {/json/id: "${job}"}
      - send: {method: GET, path: "/jobs/${job}"}
        until: {/json/state: done}
        expect:
          JOB-2: {/json: {required: [result]}}
      - send: {method: GET, path: "/jobs/${job}/events", events: 1}
        capture: {last: /events/-1/id}
      - send:
          {method: GET, path: "/jobs/${job}/events", headers: {Last-Event-ID: "${last}"}, events: 2}
        expect:
          JOB-3: {/events/0/json/step: 2, /events/1/event: progress, /events: {maxItems: 2}}
"""


@pytest.mark.parametrize("resumes", [True, False])
def test_a_section_with_streams_and_polling_is_data_alone(tmp_path, fake_peer, cleanup, resumes):
    states, over = iter([{"state": "running"}]), threading.Event()
    cleanup.callback(over.set)

    def answer(request):
        if request.path.endswith("/events"):
            first = int(request.headers.get("Last-Event-ID", 0)) * resumes + 1
            head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: hello\n\n"
            events = [
                f'id: {n}\nevent: progress\ndata: {{"step":\ndata: {n}}}\n\n'
                for n in range(first, 5)
            ]
            request.raw.sendall("".join([head, *events]).encode())
            over.wait()
            return None
        if request.method == "GET":
            return 200, next(states, {"state": "done", "result": 1})
        return 200, {"id": f"a/{request.headers['Idempotency-Key']}"}

    peer = fake_peer(answer)
    (tmp_path / "99-jobs.yaml").write_text(JOBS)
    report = check_receiver(read_suite(CASES, tmp_path), peer.url, only=["JOB"])
    assert report.ids(Verdict.PASSED) == ["JOB-1", "JOB-2", "JOB-3"][: 2 + resumes]
    assert report.conformant is resumes
    assert peer.requests[-1].path.startswith("/jobs/a%2F")
