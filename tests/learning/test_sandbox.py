import subprocess
import sys
import time

from agora._learning import sandbox


def test_time_spent_waiting_for_a_task_does_not_count_against_a_routine(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 0.2)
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
