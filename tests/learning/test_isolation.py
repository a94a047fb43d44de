"""A routine carries nothing from one call to the next, though some calls share a session."""

import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import pytest

import agora
from agora._learning import interpreters, sandbox
from agora._learning.sandbox import RoutineFailed
from tests.support.weather import (
    DOCUMENT,
    RECEIVER_ROUTINE,
    SENDER_ROUTINE,
    how_warm,
    receiver_model,
    sender_model,
    service,
)

ADD = "\ndef run(value):\n    seen.append(value)\n    return len(seen)"
TALLY = "    try:\n        n = n + 1\n    except NameError:\n        n = 1\n    return n"
REMEMBERING = {
    "list": "seen = []" + ADD,
    "annotated": "seen: list = list()" + ADD,
    "starred": "first, *seen = (1,)" + ADD,
    "inside a tuple": "seen = ([],)[0]" + ADD,
    "conditional": "if True:\n    seen = []" + ADD,
    "the input's list": "seen = __values" + ADD,
    "default": "def run(value, seen=[]):\n    seen.append(1)\n    return len(seen)",
    "keyword default": "def run(value, *, seen=[]):\n    seen.append(1)\n    return len(seen)",
    "lambda": "run = lambda value, seen=[]: seen.append(1) or len(seen)",
    "global": "def run(value):\n    global n\n" + TALLY,
    "inner global": "def run(value):\n    def f():\n        global run\n"
    "        run = lambda _: 2\n    f()\n    return 1",
    "class": "class A:\n    seen = []" + ADD.replace("seen", "A.seen"),
    "decorator": "def keep(f):\n    seen = []\n    return lambda v: seen.append(v) or len(seen)\n"
    "@keep\ndef run(value): pass",
    "exec": "def run(value):\n    exec('global run\\nrun = lambda _: 2')\n    return 1",
    "wide exec": "def run(value):\n    \uff45xec('global run\\nrun = lambda _: 2')\n    return 1",
    "decimal": "def run(value):\n    import decimal\n    context = decimal.getcontext()\n"
    "    decimal.setcontext(decimal.Context(prec=context.prec + 1))\n    return context.prec - 27",
    "sys": "from sys import argv as seen" + ADD.replace("len(seen)", "len(seen) - 1"),
}
STATELESS = """\
"A docstring."
import json, math
from datetime import date
from re import findall

OFFSET, UNITS = -273.15, ("C", "F")
post = send

def digits(text: str, base: int | None = 10) -> list[int]:
    return [int(each, base) for each in findall("\\d", text)]

def run(value):
    return post(sum(digits(value)))
"""


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    """A pool of this test's own, which keeps sessions however slow the machine is."""
    monkeypatch.setattr(interpreters, "KEPT_FOR_SECONDS", 60)
    with pool_in_use(monkeypatch) as made:
        yield made


@contextmanager
def pool_in_use(monkeypatch):
    made = sandbox._interpreters()
    monkeypatch.setitem(sandbox._threads.shared, sandbox._interpreters.__qualname__, made)
    with ExitStack() as stack:
        stack.push(made._pool)
        yield made
        for kept in made._kept:
            stack.push(kept.session)


@pytest.fixture
def trusting(monkeypatch):
    """Take every routine for stateless, so that one that counts shows which calls share."""
    return lambda: monkeypatch.setattr(sandbox, "is_stateless", lambda code: True)


def run(code, value=None, function=print, peer="peer"):
    return sandbox.run_routine(code, value, "send", function, peer)


def kept_processes(pool):
    return [kept.session.worker_pid for kept in pool._kept]


@pytest.mark.parametrize("code", REMEMBERING.values(), ids=REMEMBERING)
def test_a_routine_that_could_remember_starts_afresh_each_time(code, trusting):
    assert [run(code), run(code), run(code)] == [1, 1, 1]
    trusting()
    assert [run(code), run(code)] == [1, 2]


def test_a_stateless_routine_keeps_its_session_and_uses_each_calls_own_function(pool):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert run(STATELESS, "1 and 2", lambda n: n) == 3
    assert not caught
    [first] = pool._kept
    assert run(STATELESS, "4 and 5", lambda n: -n) == -9
    assert pool._kept == [first]


def test_the_function_runs_in_each_calls_own_context():
    mine, code = ContextVar("mine"), "def run(value): return send()"
    for number in range(3):
        mine.set(number)
        assert run(code, None, mine.get) == number


def test_only_calls_of_one_routine_for_one_peer_share(trusting):
    trusting()
    code = REMEMBERING["list"]
    assert [run(code, peer=peer) for peer in ("a", "b", "a", None, None)] == [1, 1, 2, 1, 1]
    assert run(code + "\n", peer="a") == 1


def test_a_receivers_callers_never_share_a_session(trusting):
    trusting()
    counting = "seen = []" + RECEIVER_ROUTINE.rstrip() + ' + " " * len(seen.append(1) or seen[1:])'
    receiver = service(
        model=receiver_model(routine=counting),
        learning=agora.Learning(implementation_threshold=4),
        auth={"a": "ann", "b": "bo"},
    )

    def earlier_calls(token, city="Oslo"):
        with agora.Sender(token=token).conversation(receiver, protocol=DOCUMENT) as talk:
            return talk(f'{{"place": "{city}"}}').count(" ") - 1

    for city in ("Oslo", "Lima", "Perth", "Riga"):
        earlier_calls("a", city)
    assert [earlier_calls(token) for token in "aababb"] == [0, 1, 0, 2, 1, 2]


def test_senders_and_their_tokens_never_share_a_session(trusting, tmp_path):
    trusting()
    counting = SENDER_ROUTINE.replace("import json", "import json\nseen = []").replace(
        '["celsius"]', '["celsius"] + len(seen.append(1) or seen[1:])'
    )
    eager = agora.Learning(negotiation_threshold=0, implementation_threshold=4)
    receiver, store = service(model=receiver_model()), tmp_path / "senders.db"
    first, second = (
        agora.Sender(model=sender_model(routine=counting), learning=eager, store=store).task(
            how_warm
        )
        for _ in range(2)
    )
    for city in ("Oslo", "Lima", "Perth", "Riga", "Cairo", "Quito"):
        first(city, target=receiver)
    calls = [(first, "a"), (first, "a"), (second, "a"), (first, "b"), (first, "a")]
    earlier = [task.at(receiver, token=token)("Oslo") - 4 for task, token in calls]
    assert earlier == [0, 1, 0, 0, 2]


def test_a_session_ends_with_a_failure_or_enough_work(trusting, monkeypatch):
    trusting()
    code = REMEMBERING["list"] + " // value"
    assert [run(code, 1), run(code, 1)] == [1, 2]
    with pytest.raises(RoutineFailed, match="ZeroDivisionError"):
        run(code, 0)
    monkeypatch.setattr(interpreters, "KEPT_FOR_SECONDS", 1e-6)
    assert [run(code, 1), run(code, 1)] == [1, 1]


@pytest.mark.parametrize(
    ("body", "value", "acts"),
    [
        ("    send(value)\n    ring = [bytes(value)]\n    ring.append(ring)", 70_000_000, 1),
        ("    for n in range(value):\n        send(n)", 600, 600),
    ],
    ids=["memory", "round trips"],
)
def test_earlier_calls_do_not_use_up_a_routines_limits(body, value, acts):
    code, sent = f"def run(value):\n{body}\n    return 1", []
    assert [run(code, value, sent.append) for _ in range(4)] == [1] * 4
    assert len(sent) == 4 * acts


def test_a_call_that_waits_for_a_process_is_not_passed_by_later_ones(monkeypatch):
    monkeypatch.setattr(interpreters, "MAX_RUNNING", 0)
    monkeypatch.setattr(interpreters, "MAX_KEPT", 1)
    monkeypatch.setattr(interpreters, "WAIT_SECONDS", 10)
    code, waiting, others = "def run(value): return send(value)", threading.Event(), []

    class Watched(set):
        def add(self, host):
            super().add(host)
            waiting.set()

    def start_another(_):
        waiting.clear()
        others.append(threads.submit(run, code, -2, abs, "other"))
        assert waiting.wait(10)

    with pool_in_use(monkeypatch) as pool, ThreadPoolExecutor(1) as threads:
        pool._waiting = Watched()
        run(code, 1, start_another)
        assert others[0].result() == 2


def test_idle_sessions_are_bounded(pool):
    code = "def run(value): return send(value)"
    with ThreadPoolExecutor(12) as threads:
        answers = threads.map(lambda n: run(code, n, lambda m: m * 2, peer=n % 20), range(400))
    assert list(answers) == [n * 2 for n in range(400)]
    for peer in range(20):  # one at a time, since none is kept while another call waits
        run(code, 1, abs, peer)
    assert len(pool._kept) == interpreters.MAX_KEPT


def test_a_process_ended_while_idle_does_not_fail_the_routine(pool):
    code, sent = "def run(value): return send(value)", []
    run(code, 1, sent.append)
    os.kill(*kept_processes(pool), signal.SIGTERM)
    run(code, 2, sent.append)
    assert sent == [1, 2]


@pytest.mark.parametrize("fails", [False, True])
def test_a_process_ended_after_the_routine_acted_does_not_repeat_the_act(pool, fails):
    code = (
        "def run(n):\n    try:\n        return send(n)\n    except ValueError:\n        return -n"
    )
    run(code, 1, abs)
    [pid], sent = kept_processes(pool), []

    def send(n):
        sent.append(n)
        os.kill(pid, signal.SIGTERM)
        return int("x" if fails else "7")

    assert (run(code, 2, send), sent) == (-2 if fails else 7, [2])


def test_a_routine_that_would_act_otherwise_a_second_time_fails_for_its_first_reason():
    code = "import datetime\ndef run(n): return send(datetime.datetime.now().isoformat()) // n"
    sent = []
    run(code, 1, len)
    with pytest.raises(RoutineFailed, match="ZeroDivisionError"):
        run(code, 0, lambda now: sent.append(now) or 1)
    assert len(sent) == 1


def test_a_routine_that_runs_out_of_time_is_not_run_again(monkeypatch):
    monkeypatch.setattr(interpreters, "SECONDS", 0.2)
    monkeypatch.setattr(sandbox._Host, "rewind", None)
    code = "def run(value):\n    while value:\n        pass"
    run(code, False)
    with pytest.raises(RoutineFailed, match="Timeout"):
        run(code, True)
