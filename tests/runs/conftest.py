"""Each test here runs in process and over HTTP, since the two must behave alike."""

from types import SimpleNamespace

import pytest

import agora


@pytest.fixture(params=["local", "http"])
def site(request, serve, cleanup, sender, store):
    """Makes a receiver, with `target` for its address and `task` to define both of its ends."""

    def make(**options):
        receiver = agora.Receiver(**{"store": store, **options})
        target = receiver if request.param == "local" else serve(receiver)
        cleanup.callback(receiver.shutdown, timeout=0)

        def task(function=None, *, durable=False, **at):
            if function is None:
                return lambda function: task(function, durable=durable, **at)
            return sender.task(receiver.task(function, durable=durable)).at(target, **at)

        return SimpleNamespace(receiver=receiver, target=target, task=task)

    return make


@pytest.fixture
def here(site):
    return site()
