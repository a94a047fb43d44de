"""Each test here runs in process and over HTTP, since the two must behave alike."""

from types import SimpleNamespace

import pytest

import agora
from agora.testing import Clock
from tests.runs.long_waits import Service


@pytest.fixture(params=["local", "http"])
def site(request, serve, cleanup, sender, store):
    """Makes a receiver, with `target` for its address and `task` to define both of its ends."""

    def make(**options):
        receiver = agora.Receiver(**{"store": store, **options})
        target = receiver if request.param == "local" else serve(receiver)
        cleanup.callback(receiver.shutdown, timeout=0)

        def task(function=None, *, durable=False, suspend=False, **at):
            if function is None:
                return lambda function: task(function, durable=durable, suspend=suspend, **at)
            served = receiver.task(function, durable=durable, suspend=suspend)
            return sender.task(served).at(target, **at)

        return SimpleNamespace(receiver=receiver, target=target, task=task)

    return make


@pytest.fixture
def here(site):
    return site()


@pytest.fixture
def clock():
    with Clock() as clock:
        yield clock


@pytest.fixture
def service(store, cleanup, sender, clock):
    return lambda function, **options: Service(store, cleanup, sender, function, **options)
