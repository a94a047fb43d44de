"""The kit against senders: ours passes, and each broken one is caught by the right id."""

import shlex
import sys

import pytest

from agora._conformance.checking import check_sender
from agora._conformance.findings import Verdict
from agora._conformance.suite import shipped_suite
from tests.support import ROOT

SUITE = shipped_suite()
OBSERVABLE = [k for k, v in SUITE.requirements.items() if v.binds("sender") and not v.unobservable]
FAULTS = {
    "posts plain text": "EX-1",
    "sends UTF-16": "EX-1",
    "sends null sources": "EX-2",
    "refuses unknown fields": "EX-7",
    "tidies before hashing": "DOC-1",
    "spells in base64": "DOC-2",
    "reads one form": "DOC-5",
    "keeps the mark": "DOC-5",
    "checks no hash": "DOC-8",
    "gives up on a bad entry": "DISC-4",
    "takes the first task": "TASK-2",
    "tests the result's truth": "TASK-13",
    "checks no result": "TASK-14",
    "never discovers again": "TASK-15",
    "discovers with no token": "AUTH-1",
    "follows redirects": "AUTH-4",
    "repeats after a 500": "ERR-5",
    "never gives up": "ERR-6",
    "does not pause": "ERR-7",
    "ignores the HTTP status": "ERR-8",
    "knows only declared errors": "DECL-3",
}


def python(*arguments):
    return shlex.join([sys.executable, *map(str, arguments)])


def with_fault(fault):
    return python("-IS", ROOT / "tests/conformance/broken_sender.py", fault)


def test_our_sender_passes_all_that_can_be_observed():
    report = check_sender(SUITE, python(ROOT / "examples/conformance/sender.py"))
    assert report.ids(Verdict.PASSED) == OBSERVABLE


def test_the_small_sender_passes_when_it_has_no_fault():
    assert check_sender(SUITE, with_fault("none")).ids(Verdict.PASSED) == OBSERVABLE


@pytest.mark.parametrize(("fault", "broken"), FAULTS.items())
def test_a_broken_sender_is_caught(fault, broken):
    report = check_sender(SUITE, with_fault(fault), only=[broken])
    must = SUITE.requirements[broken].level == "MUST"
    assert report.ids(Verdict.FAILED if must else Verdict.WARNING) == [broken]


def test_every_observable_requirement_has_a_broken_sender():
    assert set(FAULTS.values()) == set(OBSERVABLE)


def test_the_users_own_token_does_not_reach_the_command(monkeypatch):
    monkeypatch.setenv("AGORA_TOKEN", "the-users-own")
    (outcome,) = check_sender(SUITE, with_fault("posts plain text"), only=["EX-1"]).outcomes
    exchange = outcome.findings[0].exchange
    assert "> Content-Type: text/plain" in exchange
    assert [line for line in exchange if "Authorization" in line] == []
