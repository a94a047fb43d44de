"""Ctrl-C in a program that sends messages, which run on its own thread."""

import itertools
import sys

import pytest

import agora
from tests.support.runs import kinds

TO = agora.AgentId("echo", "k")


class Echo(agora.Task):
    @agora.on_message
    def echo(self, n: int) -> int:
        return n


def interrupt_after(statements):
    """Python handles a signal when a call into C returns, and SQLite's are the long ones."""
    count = itertools.count(1)

    def hook(frame, event, function):
        ran = event == "c_return" and function.__qualname__ == "Connection.execute"
        if ran and next(count) == statements:
            raise KeyboardInterrupt

    sys.setprofile(hook)


@pytest.mark.parametrize("place", ["runs.db", ":memory:"])
@pytest.mark.parametrize("statements", [*range(1, 13), 50])
def test_it_loses_no_finished_run_and_blocks_no_address(place, statements, sender, cleanup):
    receiver = agora.Receiver(store=place)
    cleanup.callback(receiver.shutdown, timeout=0)
    Echo.register(receiver, "echo")
    results = [sender.send_message(0, TO, target=receiver)]
    with pytest.raises(KeyboardInterrupt):
        interrupt_after(statements)
        try:
            for n in range(1, 10_000):
                results.append(sender.send_message(n, TO, target=receiver))
        finally:
            sys.setprofile(None)
    assert sender.send_message(-1, TO, target=receiver).output == -1
    for n, result in enumerate(results):
        run = sender.attach(receiver, result.run_id)
        assert (run.result().output, kinds(run)) == (n, ["queued", "started", "completed"])
