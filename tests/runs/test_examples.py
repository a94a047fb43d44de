from tests.support import ROOT
from tests.support.processes import run_python


def test_the_long_job_survives_a_restart_without_repeating_a_step():
    done = run_python(ROOT / "examples/long_job/demo.py")
    assert done.returncode == 0, done.stderr
    for line in ("Killed, having read 3 files", "Copies: ['c.txt']", "it read 0 files"):
        assert line in done.stdout
    assert done.stdout.count(" progress ") == 3


def test_the_order_workflow_sells_no_unit_twice():
    done = run_python(ROOT / "examples/orders/demo.py")
    assert done.stdout.splitlines() == [
        "Order 1 comes to 9.00",
        "Order 2: Only 1 left.",
        "Account: {'orders': 1, 'spent': '9.00'}",
    ], done.stderr
