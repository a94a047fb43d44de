import time

from agora._learning import sandbox


def test_time_spent_waiting_for_a_task_does_not_count_against_a_routine(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 0.2)
    monkeypatch.setattr(sandbox._threads, "shared", sandbox._threads.PerProcess())

    def slow(number):
        time.sleep(1.5)  # past the routine's limit, its grace, and the pool's own timeout
        return number * 2

    assert sandbox.run_routine("def run(value):\n    return send(value) + 1", 3, "send", slow) == 7
