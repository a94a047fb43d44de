import os
import subprocess
import sys
import time

import pytest

from agora._learning import interpreters, sandbox
from tests.support.processes import run_python


def test_time_spent_waiting_for_a_task_does_not_count_against_a_routine(monkeypatch):
    monkeypatch.setattr(interpreters, "SECONDS", 0.2)
    monkeypatch.setattr(sandbox._threads, "shared", sandbox._threads.PerProcess())

    def slow(number):
        time.sleep(1.5)  # past the routine's limit, its grace, and the pool's own timeout
        return number * 2

    assert sandbox.run_routine("def run(value):\n    return send(value) + 1", 3, "send", slow) == 7


def test_running_a_routine_leaves_opentelemetry_usable():
    program = """
import sys
from agora._learning.sandbox import run_routine

def run(host):
    return run_routine("def run(value): return send()", None, "send", host)

assert run(lambda: 1) == 1
assert not [name for name, module in sys.modules.items() if module is None]
from opentelemetry import context, trace
context.attach(context.set_value("mine", 7))
assert run(lambda: context.get_value("mine")) == context.get_value("mine") == 7
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_ctrl_c_while_a_routine_waits_is_not_the_routines_failure():
    def interrupted():
        raise KeyboardInterrupt

    code = "def run(value):\n    try:\n        send()\n    except BaseException:\n        return 1"
    with pytest.raises(KeyboardInterrupt):
        sandbox.run_routine(code, None, "send", interrupted)


def test_a_routine_runs_in_an_exit_hook():
    program = """
import atexit
from agora._learning.sandbox import run_routine

def run():
    print(run_routine("def run(value): return value", 1, "send", print, "peer"))

atexit.register(run)
run()
"""
    assert run_python("-c", program).stdout == "1\n1\n"


FORKING = """
import os, signal, sys, tempfile
import agora
from agora._learning import interpreters, sandbox

interpreters.KEPT_FOR_SECONDS = 60
sandbox.is_stateless = lambda code: True
COUNTER = "seen = []\\ndef run(value):\\n    seen.append(1)\\n    return len(seen) // value"

def count(peer="kept", divisor=1):
    try:
        return sandbox.run_routine(COUNTER, divisor, "send", print, peer)
    except sandbox.RoutineFailed:
        return "failed"
    except agora.AgoraError as error:
        return error.code

def in_child(work):
    if not (pid := os.fork()):
        signal.alarm(20)
        print(eval(work), flush=True)
        sys.exit()
    return os.waitpid(pid, 0)[1]

count(), count(None)
print(in_child(sys.argv[1]), count(), count(None))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.parametrize(
    ("work", "printed"),
    [
        ("None", "None"),
        ("count(), count(), count(divisor=0)", "(1, 2, 'failed')"),
        ("count(), in_child('count()'), count()", "1\n(1, 0, 2)"),
        ("setattr(tempfile, 'tempdir', 'missing') or count()", "unavailable"),
    ],
)
def test_a_forked_child_has_sandboxes_of_its_own_and_leaves_its_parents_alone(work, printed):
    assert run_python("-c", FORKING, work).stdout == f"{printed}\n0 2 1\n"
