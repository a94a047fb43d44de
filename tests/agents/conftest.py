"""The models here are scripted: these tests prove the plumbing, not any model's judgement."""

import pytest

import agora


@pytest.fixture
def host(store, cleanup):
    """Serves agents on a new receiver."""
    names = iter(range(100))

    def add(*agents, **options):
        receiver = agora.Receiver(**{"name": f"host{next(names)}", "store": store, **options})
        cleanup.callback(receiver.shutdown, timeout=0)
        for agent in agents:
            receiver.add(agent)
        return receiver

    return add
