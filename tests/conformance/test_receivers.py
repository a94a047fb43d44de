"""The kit against receivers: ours passes, and each broken one is caught by the right id."""

import dataclasses

import pytest
import requests

import agora
from agora._conformance.checking import check_receiver
from agora._conformance.findings import Verdict
from agora._conformance.suite import shipped_suite
from agora.testing import ScriptedModel
from examples.conformance.receiver import COUNTER, make_receiver
from tests.conformance.broken_receivers import FAULTS, HEAD
from tests.conformance.tampering import (
    CALLERS,
    OTHER_TOKEN,
    TOKEN,
    also_listing,
    instead,
    on_listing,
    refusal,
    with_fault,
)

SUITE = shipped_suite()
TOKENS = {"token": TOKEN, "other_token": OTHER_TOKEN}


def faults(report):
    return report.ids(Verdict.FAILED) + report.ids(Verdict.WARNING)


def test_our_receiver_passes_all_that_can_be_observed(serve):
    model = ScriptedModel(*["OK"] * 2)
    limits = agora.Limits(conversation_seconds=1)
    url = serve(make_receiver(auth=CALLERS, model=model, limits=limits))
    report = check_receiver(SUITE, url, talk=True, **TOKENS)
    assert {outcome.id: outcome.verdict for outcome in report.outcomes} == {
        name: "unobservable" if requirement.unobservable else "passed"
        for name, requirement in SUITE.requirements.items()
        if requirement.binds("receiver")
    }
    assert len(model.requests) == 2


def test_the_tampering_alone_breaks_nothing(serve_faulty):
    url = serve_faulty(lambda sent, ask: ask(sent), auth=CALLERS)
    assert faults(check_receiver(SUITE, url, talk=True, **TOKENS)) == []


@pytest.mark.parametrize(
    ("broken", "fault"), [pytest.param(id_, f, id=f"{id_} {what}") for id_, what, f in FAULTS]
)
def test_a_broken_receiver_is_caught(serve_faulty, broken, fault):
    url = serve_faulty(fault, auth=CALLERS)
    report = check_receiver(SUITE, url, talk=True, only=[broken], **TOKENS)
    must = SUITE.requirements[broken].level == "MUST"
    assert report.ids(Verdict.FAILED if must else Verdict.WARNING) == [broken]
    assert report.conformant is not must


def test_every_observable_requirement_has_a_broken_receiver():
    observable = {
        k for k, v in SUITE.requirements.items() if v.binds("receiver") and not v.unobservable
    }
    assert {broken for broken, _, _ in FAULTS} | {"EX-12"} == observable  # which has its own test


def test_a_base_url_with_one_spelling_is_only_a_warning(cleanup):
    def under_a_path(sent, ask):
        if sent.path == "/agora":
            return refusal(404, "not_found")
        return ask(dataclasses.replace(sent, path=sent.path.removeprefix("/agora")))

    server = cleanup.enter_context(with_fault(make_receiver(), under_a_path).start(port=0))
    report = check_receiver(SUITE, f"{server.url}/agora/", only=["EX-8", "EX-12", "DISC-1"])
    assert report.ids(Verdict.WARNING) == ["EX-12"]
    assert report.ids(Verdict.PASSED) == ["EX-8", "DISC-1"]


@pytest.mark.parametrize("careless", [False, True])
def test_nothing_of_the_owners_runs_and_no_model_is_asked(cleanup, careless):
    ran, model = [], ScriptedModel()
    receiver = agora.Receiver(model=model, store=":memory:")

    @receiver
    def pay(amount: int) -> None:
        ran.append("pay")

    @receiver
    def wipe(everything: bool = True) -> None:
        ran.append("wipe")

    @receiver(input_schema={})
    def anything(**fields) -> None:
        ran.append("anything")

    @receiver.protocol(COUNTER.replace("conformance.counter", "launch"))
    def launch(body):
        ran.append("launch")

    def reads_text_as_no_arguments(sent, ask):
        return ask(
            sent.but(body={}) if careless and isinstance(sent.data.get("body"), str) else sent
        )

    server = cleanup.enter_context(with_fault(receiver, reads_text_as_no_arguments).start(port=0))
    report = check_receiver(SUITE, server.url)
    assert (ran, model.requests) == ([], [])
    assert faults(report) == (["TASK-7"] if careless else [])
    assert requests.get(f"{server.url}/runs").json()["body"] == {"runs": []}
    (invalid_input,) = [outcome for outcome in report.outcomes if outcome.id == "TASK-5"]
    assert [f.verdict for f in invalid_input.findings if "own tasks" in f.case] == [
        "passed",
        "skipped",
        "skipped",
    ]


def test_features_that_a_receiver_lacks_are_absent_and_not_passed(serve_faulty):
    url = serve_faulty(instead(lambda sent: sent.path == "/wellknown", refusal(404, "not_found")))
    report = check_receiver(SUITE, url, talk=True, only=["CONV", "DISC", "TASK", "NEG", "AUTH"])
    assert {outcome.verdict for outcome in report.outcomes} == {"absent", "unobservable"}
    assert not report.conformant


def test_a_receiver_without_addresses_lacks_only_those(serve_faulty):
    lacking = instead(lambda sent: sent.path in ("/messages", "/topics"), refusal(404, "not_found"))
    report = check_receiver(SUITE, serve_faulty(lacking), only=["RUN"])
    assert report.ids(Verdict.ABSENT) == ["RUN-23", "RUN-24", "RUN-25", "RUN-26"]
    assert faults(report) == report.ids(Verdict.SKIPPED) == []


def test_what_needs_an_option_is_skipped_without_it(serve):
    url = serve(make_receiver(auth=CALLERS))
    report = check_receiver(SUITE, url, token=TOKEN, only=["CONV-8", "NEG-1", "AUTH-5"])
    assert report.ids(Verdict.SKIPPED) == ["CONV-8", "NEG-1", "AUTH-5"]
    options = [outcome.findings[0].message.split()[-1] for outcome in report.outcomes]
    assert options == ["--wait.", "--talk.", "--other-token."]


def test_a_receiver_that_ignores_the_token_it_was_said_to_need_fails(serve):
    report = check_receiver(SUITE, serve(make_receiver()), token=TOKEN, only=["AUTH-2"])
    assert not report.conformant


def test_a_document_listed_only_by_url_is_skipped(serve_faulty):
    url = serve_faulty(on_listing(lambda listing: {"0" * 40: ["https://a.invalid/document"]}))
    report = check_receiver(SUITE, url, only=["DOC-1", "DOC-4"])
    assert report.ids(Verdict.SKIPPED) == ["DOC-1", "DOC-4"]


def test_text_that_only_looks_like_an_escaped_emoji_is_sound(serve_faulty):
    url = serve_faulty(also_listing(HEAD.replace("More.", r"🙂 \\ud83d\\ude42")))
    assert check_receiver(SUITE, url, only=["DOC-7"]).ids(Verdict.PASSED) == ["DOC-7"]


def test_a_busy_receiver_is_asked_again(serve_faulty):
    busy = iter([False, True])
    url = serve_faulty(instead(lambda sent: next(busy, False), refusal(429, "overloaded")))
    assert check_receiver(SUITE, url, only=["EX-8"]).ids(Verdict.PASSED) == ["EX-8"]
