import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest
import requests
from pydantic import BaseModel

import agora
from agora.testing import ScriptedModel
from tests.support import fails, sha1

COUNTER = "name: Counter\ndescription: Adds up.\nmultiround: true\n---\nSend numbers.\n"


def counter(**options):
    receiver = agora.Receiver(**options)

    @receiver.protocol(COUNTER)
    async def add(ctx: agora.Context, body):
        if body == "fail":
            raise agora.TaskError("Unsupported protocol", code="unsupported_protocol")
        ctx.conversation["total"] = ctx.conversation.get("total", 0) + int(body)
        return str(ctx.conversation["total"])

    return receiver


def start(url, **options):
    opening = {"protocolHash": sha1(COUNTER), "multiround": True, "body": "1"}
    return requests.post(url, json=opening, **options)


def follow(url, opened, headers=None, **fields):
    path = f"{url}/conversations/{opened.json()['conversationId']}"
    return requests.post(path, json={"body": "1", **fields}, headers=headers)


def test_a_user_holds_a_conversation_with_a_receivers_model(serve, sender):
    model = ScriptedModel("Hello, Ann.", "You are Ann.")
    with sender.conversation(serve(agora.Receiver(model=model))) as talk:
        assert [talk("I am Ann."), talk("Who am I?")] == ["Hello, Ann.", "You are Ann."]
    history = [message["content"] for message in model.requests[1].messages[1:]]
    assert history == ["I am Ann.", "Hello, Ann.", "Who am I?"]
    with fails("conversation_expired"):
        talk("Again?")


def test_a_function_serves_a_prose_protocol_with_state_for_each_conversation(serve, sender):
    url = serve(counter())
    first, second = (sender.conversation(url, protocol=COUNTER) for _ in range(2))
    assert [first("2"), second("10"), first("3")] == ["2", "10", "5"]
    with fails("task_failed"):
        first("many")
    with fails("unsupported_protocol", kind=agora.TaskError):
        first("fail")
    assert first("1") == "6"


def test_a_conversation_is_stored_so_any_process_goes_on_with_it_and_it_holds_no_thread(serve):
    first, second = serve(counter()), serve(counter())
    opened = start(first)
    assert opened.json()["conversationExpires"] == pytest.approx(time.time() + 600, abs=30)
    assert follow(second, opened).json()["body"] == "2"
    before = threading.active_count()
    for _ in range(50):
        start(first)
    assert threading.active_count() < before + 5


def test_a_follow_up_may_repeat_its_hash_but_not_change_it(serve):
    url = serve(counter())
    opened = start(url)
    assert follow(url, opened, protocolHash=sha1(COUNTER).upper()).json()["body"] == "2"
    assert follow(url, opened, protocolHash="0" * 40).status_code == 400


def test_an_unknown_a_closed_and_an_expired_conversation_are_told_apart(serve, monkeypatch):
    url = serve(counter())
    closed, expired = start(url), start(url)
    path = f"{url}/conversations/{closed.json()['conversationId']}"
    assert [requests.delete(path).status_code, requests.delete(path).status_code] == [200, 200]
    assert follow(url, closed).status_code == 404
    assert requests.post(f"{url}/conversations/nothing", json={"body": ""}).status_code == 404
    later = time.time() + 700
    monkeypatch.setattr(time, "time", lambda: later)
    reply = follow(url, expired)
    assert (reply.status_code, reply.json()["error"]) == (200, "Conversation expired")


def test_no_other_caller_can_see_or_close_a_conversation(serve):
    url = serve(counter(auth={"a": "ann", "b": "bo"}))
    ann, bo = ({"Authorization": f"Bearer {token}"} for token in "ab")
    opened = start(url, headers=ann)
    assert follow(url, opened, bo).status_code == 404
    requests.delete(f"{url}/conversations/{opened.json()['conversationId']}", headers=bo)
    assert follow(url, opened, ann).json()["body"] == "2"


def test_conversations_and_their_turns_are_bounded(serve):
    url = serve(counter(limits=agora.Limits(max_conversations=2, max_conversation_turns=2)))
    opened = [start(url) for _ in range(3)]
    assert [reply.status_code for reply in opened] == [200, 200, 429]
    assert [follow(url, opened[0]).status_code for _ in range(2)] == [200, 413]


def test_a_conversation_that_grows_too_large_is_answered_and_then_ends(sender):
    receiver = agora.Receiver()

    @receiver.protocol(COUNTER)
    def hoard(body, ctx: agora.Context):
        ctx.conversation["all"] = "x" * 600_000
        return {"ok": True}

    talk = sender.conversation(receiver, protocol=COUNTER)
    assert talk("a") == {"ok": True}
    with fails("too_large"):
        talk("b")


def test_a_conversation_takes_one_message_at_a_time(serve):
    receiver, busy, release = agora.Receiver(), threading.Event(), threading.Event()

    @receiver.protocol(COUNTER)
    def wait(body):
        if body == "wait":
            busy.set()
            release.wait(20)
        return body

    url = serve(receiver)
    opened = start(url)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(follow, url, opened, body="wait")
        busy.wait(20)
        assert follow(url, opened).status_code == 409
        release.set()
        assert slow.result().json()["body"] == "wait"


def test_a_bad_document_or_function_is_refused_when_defined(receiver):
    with fails("invalid_document", "---"):
        receiver.protocol("Just prose.")(lambda body: body)
    with fails("invalid_schema", "body"):
        receiver.protocol(COUNTER)(lambda: "")


def test_the_decorator_says_that_it_needs_a_document(receiver):
    with fails("invalid_document", r"@receiver\.protocol\(document\)"):

        @receiver.protocol
        def bare(body): ...


@pytest.mark.parametrize(
    ("document", "advice"),
    [
        (Path("counter.md"), "read_text"),
        ("counter.md", "not a file's name"),
        (COUNTER.encode(), "text, not bytes"),
        (textwrap.indent(COUNTER, "    "), "indented.*textwrap.dedent"),
        (textwrap.indent(f"\n---\n{COUNTER}", "\t"), "indented"),
        (COUNTER.replace("\n", "\n    "), "indented"),
        (COUNTER.replace("\n", "\r"), "end in LF or CRLF"),
        (COUNTER.replace(": ", ":\xa0"), "ordinary space"),
        ("\n", "it is empty"),
    ],
)
def test_a_document_in_the_wrong_form_is_explained(receiver, sender, document, advice):
    with fails("invalid_document", advice):
        receiver.protocol(document)
    with fails("invalid_document", advice):
        sender.conversation(receiver, protocol=document)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("name: Counter", "name:", "name as text"),
        ("description: Adds up.\n", "", "description as text"),
        ("multiround", "multi_round", "multiround as true or false"),
        ("true", "true.", "multiround as true or false"),
    ],
)
def test_a_receiver_serves_only_a_document_whose_metadata_is_whole(receiver, old, new, words):
    with fails("invalid_document", words):
        receiver.protocol(COUNTER.replace(old, new))(lambda body: body)


def test_a_protocol_object_needs_text_too():
    with fails("invalid_document", "read_text"):
        agora.Protocol(Path("counter.md"))


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (COUNTER.replace("numbers", "digits"), "Counter has other text.*line 5"),
        (COUNTER.rstrip(), "Counter has other text.*line 5.*whitespace"),
        (COUNTER.replace("\n", "\r\n"), "Counter has other text.*line 1.*whitespace"),
        (COUNTER + "More.", "Counter has other text.*line 6"),
        (COUNTER.replace("Counter", "Adder"), "serves no protocol named Adder"),
    ],
)
@pytest.mark.parametrize("foreign", [True, False])
def test_an_unsupported_document_is_compared_with_its_namesake(sender, document, words, foreign):
    receiver = counter(learning=agora.Learning(foreign_protocols=foreign))
    with fails("unsupported_protocol", words):
        sender.conversation(receiver, protocol=document)("1")


class Visit(BaseModel):
    day: date


@pytest.mark.parametrize("body", [{"day": "2030-01-31"}, '{"day": "2030-01-31"}'])
def test_a_protocol_function_gets_and_gives_the_types_that_it_states(receiver, sender, url, body):
    @receiver.protocol(COUNTER)
    def first_of_month(visit: Visit) -> Visit:
        return Visit(day=visit.day.replace(day=1))

    talk = sender.conversation(url, protocol=COUNTER)
    assert talk(body) == {"day": "2030-01-01"}
    with fails("invalid_input", r"visit\.day"):
        talk({"day": "soon"})
    with fails("invalid_input", "not valid JSON"):
        talk("Tomorrow, please.")


@pytest.mark.parametrize(
    ("kind", "body", "seen"),
    [
        (str, {"a": 1}, '{"a":1}'),
        (dict, '{"a": 1}', {"a": 1}),
        (int, "5", 5),
        (date, "2030-01-31", date(2030, 1, 31)),
        (str | dict, '{"a": 1}', '{"a": 1}'),
        (str | dict, {"a": 1}, {"a": 1}),
    ],
)
def test_a_body_arrives_as_annotated_in_whichever_form_it_came(receiver, sender, kind, body, seen):
    @receiver.protocol(COUNTER)
    def show(body: kind):
        return repr(body)

    assert sender.conversation(receiver, protocol=COUNTER)(body) == repr(seen)


@pytest.mark.parametrize(("kind", "reply"), [(Visit, {"day": "soon"}), (int, 5), (None, None)])
def test_a_reply_must_fit_its_annotation_and_be_text_or_an_object(receiver, sender, kind, reply):
    @receiver.protocol(COUNTER)
    def answer(body) -> kind:
        return reply

    with fails("invalid_output"):
        sender.conversation(receiver, protocol=COUNTER)("Hello")


def test_a_type_that_no_body_can_have_is_refused_when_defined(receiver):
    def answer(body: threading.Event): ...

    with fails("invalid_schema", "cannot travel as JSON"):
        receiver.protocol(COUNTER)(answer)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"a"}, "kept: .*set"),
        ([(1, 2)], r"kept\[0\]: .*tuple"),
        ({1: "a"}, "kept: .*key 1"),
        (date(2030, 1, 31), "kept: .*date"),
        (Visit(day=date(2030, 1, 31)), "kept: .*Visit"),
    ],
)
def test_state_that_would_come_back_changed_is_refused(receiver, sender, value, words):
    @receiver.protocol(COUNTER)
    def keep(body, ctx: agora.Context):
        ctx.conversation["kept"] = value
        return "Kept."

    with fails("invalid_output", f"ctx.conversation.*{words}"):
        sender.conversation(receiver, protocol=COUNTER)("Hello")


def test_under_a_protocol_of_one_round_each_message_stands_alone(receiver, sender, url):
    document = COUNTER.replace("true", "false")

    @receiver.protocol(document)
    def count(body, ctx: agora.Context):
        ctx.conversation["seen"] = ctx.conversation.get("seen", 0) + 1
        return str(ctx.conversation["seen"])

    with sender.conversation(url, protocol=document) as talk:
        assert [talk("a"), talk("b")] == ["1", "1"]
