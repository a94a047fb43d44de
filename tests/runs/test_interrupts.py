"""Ctrl-C in a program that sends messages, which run on its own thread."""

import asyncio
import contextlib
import functools
import gc
import itertools
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

import agora
from tests.support.runs import Gate, kinds

TO = agora.AgentId("echo", "k")


class Echo(agora.Task):
    @agora.on_message
    def echo(self, n: int) -> int:
        return n


class Count(BaseModel):
    total: int = 0


class Counter(agora.Task):
    state: Count

    @agora.on_message
    def add(self, n: int) -> int:
        self.state.total += n
        return self.state.total


def nothing() -> None:
    """Do nothing."""


def after(statements):
    """Python handles a signal when a call into C returns, and SQLite's are the long ones."""
    count = itertools.count(1)

    def hook(frame, event, function):
        ran = event == "c_return" and function.__qualname__ == "Connection.execute"
        if ran and next(count) == statements:
            raise KeyboardInterrupt

    return hook


@pytest.mark.parametrize("place", ["runs.db", ":memory:"])
@pytest.mark.parametrize("statements", [*range(1, 13), 50])
def test_it_loses_no_finished_run_and_blocks_no_address(place, statements, sender, cleanup):
    receiver = agora.Receiver(store=place)
    cleanup.callback(receiver.shutdown, timeout=0)
    Echo.register(receiver, "echo")
    results = [sender.send_message(0, TO, target=receiver)]
    with interrupted_by(after(statements)):
        for n in range(1, 10_000):
            results.append(sender.send_message(n, TO, target=receiver))
    assert sender.send_message(-1, TO, target=receiver).output == -1
    for n, result in enumerate(results):
        run = sender.attach(receiver, result.run_id)
        assert (run.result().output, kinds(run)) == (n, ["queued", "started", "completed"])


def is_interrupted(action, step):
    """Raise Ctrl-C at one of the points where Python looks for it. False if there are fewer."""
    steps = itertools.count(1)

    def hook(frame, event, function):
        if frame.f_code.co_name in ("_release_save", "_acquire_restore"):
            return  # there, Condition.wait itself turns it into a RuntimeError
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    gc.disable()  # a finalizer would swallow it
    try:
        sys.setprofile(hook)
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
        gc.enable()
    return False


@pytest.mark.parametrize("place", ["runs.db", ":memory:"])
@pytest.mark.parametrize("how", ["send", "send with state", "send with timeout", "start"])
def test_at_no_point_does_it_keep_a_slot_or_the_store(place, how, sender, cleanup):
    receiver = agora.Receiver(store=place, max_concurrent_runs=1)
    cleanup.callback(receiver.shutdown, timeout=0)
    (Counter if how == "send with state" else Echo).register(receiver, "echo")
    start = sender.task(receiver(nothing)).at(receiver).start
    send = functools.partial(sender.send_message, 0, TO, target=receiver)
    queued = {"start": start, "send with timeout": functools.partial(send, timeout=20)}
    action = queued.get(how, send)
    action()
    elsewhere = ThreadPoolExecutor(1)  # this thread could enter a lock that it had kept
    cleanup.callback(elsewhere.shutdown, wait=False)

    step = 1
    while is_interrupted(action, step):
        assert elsewhere.submit(send).result(30).output == 0, f"after point {step}"
        step += 1
    assert step > 100


@contextlib.contextmanager
def interrupted_by(hook):
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(hook)
        try:
            yield
        finally:
            sys.setprofile(None)


@pytest.fixture
def one_slot(cleanup):
    receiver = agora.Receiver(store=":memory:", max_concurrent_runs=1)
    cleanup.callback(receiver.shutdown, timeout=0)
    Echo.register(receiver, "echo")
    return receiver


def test_it_stops_the_work_of_the_run(one_slot, sender):
    started, stopped = threading.Event(), threading.Event()

    class Sleeper(agora.Task):
        @agora.on_message
        async def sleep(self, n: int) -> None:
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                stopped.set()

    def hook(frame, event, function):
        if event == "call" and frame.f_code.co_qualname == "Future.result" and started.wait(30):
            raise KeyboardInterrupt

    Sleeper.register(one_slot, "sleeper")
    with interrupted_by(hook):
        sender.send_message(0, agora.AgentId("sleeper", "k"), target=one_slot)
    assert stopped.wait(30)


def test_a_run_that_was_waiting_for_its_slot_does_not_take_the_next(one_slot, sender):
    gate, other = Gate(), agora.Receiver(store=":memory:")

    @one_slot
    def hog() -> None:
        gate.wait()

    @other
    def once_hogged() -> None:
        gate.reached()

    def hook(frame, event, function):
        in_line = event == "c_call" and frame.f_code.co_qualname == "Slots.take"
        if in_line and function.__name__ == "acquire" and function.__self__.locked():
            raise KeyboardInterrupt

    class Parent(agora.Task):
        @agora.on_message
        def go(self, n: int) -> None:
            threading.Thread(target=sender.task(hog).at(one_slot).start).start()
            sender.task(once_hogged).at(other).start().result()

    Parent.register(one_slot, "parent")
    with interrupted_by(hook):
        sender.send_message(0, agora.AgentId("parent", "k"), target=one_slot)
    gate.open()
    assert sender.send_message(1, TO, target=one_slot, timeout=20).output == 1


def test_a_run_that_was_being_started_keeps_its_slot(one_slot, sender):
    gate, runs = Gate(), queue.SimpleQueue()

    @one_slot
    def hog(ctx: agora.Context) -> None:
        runs.put(ctx.run_id)
        gate.wait()

    def hook(frame, event, function):
        if event == "c_return" and function.__qualname__ == "SimpleQueue.put":
            raise KeyboardInterrupt

    start = sender.task(one_slot(nothing)).at(one_slot).start
    start().result()
    with interrupted_by(hook):
        sender.task(hog).at(one_slot).start()
    gate.reached()
    assert sender.send_message(1, TO, target=one_slot, timeout=0.5).status == "timed_out"
    gate.open()
    assert sender.attach(one_slot, runs.get()).result().status == "completed"
