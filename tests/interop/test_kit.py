"""What the conformance kit says of agora-protocol's server."""

import re

from agora._conformance.checking import check_receiver
from agora._conformance.findings import Verdict
from agora._conformance.suite import shipped_suite
from tests.support import ROOT


def recorded(verdict):
    page = (ROOT / "docs/how-to/move-from-agora-protocol.md").read_text()
    cells = re.findall(rf"^\| `{verdict}` \| (.*?) \|", page, re.M)
    return {name for cell in cells for name in cell.split(", ")}


def test_the_kit_says_of_their_server_what_the_manual_records(their_receiver):
    receiver = their_receiver()
    report = check_receiver(shipped_suite(), receiver.url, talk=True)
    assert not report.conformant
    verdicts = (Verdict.FAILED, Verdict.WARNING, Verdict.PASSED)
    assert {v: set(report.ids(v)) for v in verdicts} == {v: recorded(v) for v in verdicts}
    assert report.of_standard().ids(Verdict.FAILED) == ["EX-3", "EX-6", "EX-7", "EX-9"]
    assert receiver.seen == []
