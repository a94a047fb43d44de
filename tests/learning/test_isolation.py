"""A routine carries nothing from one call to the next, though some calls share a session."""

import os
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import agora
from agora._learning import interpreters, sandbox
from agora._learning.sandbox import RoutineFailed
from tests.support.weather import DOCUMENT, RECEIVER_ROUTINE, receiver_model, service

SHIPPED_SECONDS = interpreters.KEPT_FOR_SECONDS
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
    made = interpreters.Interpreters()
    monkeypatch.setitem(sandbox._threads.shared, sandbox._interpreters.__qualname__, made)
    yield made
    made._close(os.getpid())


@pytest.fixture
def trusting(monkeypatch):
    """Take every routine for stateless, so that one that counts shows which calls share."""
    return lambda: monkeypatch.setattr(sandbox, "is_stateless", lambda code: True)


def run(code, value=None, function=print, peer="peer"):
    return sandbox.run_routine(code, value, "send", function, peer)


def kept_processes(pool):
    return [session.worker_pid for _, session, _ in pool._kept]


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
    [(_, first, _)] = pool._kept
    assert run(STATELESS, "4 and 5", lambda n: -n) == -9
    assert [session for _, session, _ in pool._kept] == [first]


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


def test_a_session_ends_with_a_failure_or_enough_work(trusting, monkeypatch):
    trusting()
    code = REMEMBERING["list"] + " // value"
    assert [run(code, 1), run(code, 1)] == [1, 2]
    with pytest.raises(RoutineFailed, match="ZeroDivisionError"):
        run(code, 0)
    monkeypatch.setattr(interpreters, "KEPT_FOR_SECONDS", 1e-6)
    assert [run(code, 1), run(code, 1)] == [1, 1]


def test_garbage_from_earlier_calls_does_not_use_up_a_routines_memory(monkeypatch):
    monkeypatch.setattr(interpreters, "KEPT_FOR_SECONDS", SHIPPED_SECONDS)
    code = "def run(value):\n    ring = ['x' * value]\n    ring.append(ring)\n    return 1"
    assert sum(run(code, 5_000_000) for _ in range(60)) == 60


def test_idle_sessions_are_bounded(pool):
    code = "def run(value): return send(value)"
    with ThreadPoolExecutor(12) as threads:
        answers = threads.map(lambda n: run(code, n, lambda m: m * 2, peer=n % 20), range(400))
    assert list(answers) == [n * 2 for n in range(400)]
    assert len(pool._kept) == interpreters.MAX_KEPT


def test_a_process_ended_while_idle_does_not_fail_the_routine(pool):
    code, sent = "def run(value): return send(value)", []
    run(code, 1, sent.append)
    os.kill(*kept_processes(pool), signal.SIGTERM)
    run(code, 2, sent.append)
    assert sent == [1, 2]


def test_a_process_ended_after_the_routine_acted_does_not_repeat_the_act(pool):
    code, sent = "def run(value): return send(value)", []
    run(code, 1, sent.append)
    [pid] = kept_processes(pool)
    with pytest.raises(RoutineFailed, match="crashed"):
        run(code, 2, lambda n: sent.append(n) or os.kill(pid, signal.SIGTERM))
    assert sent == [1, 2]
