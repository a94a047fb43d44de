"""What the tests of timers, approvers and suspension share."""

import asyncio
import inspect

import pytest

import agora

DAY = 86_400

with_and_without_suspension = pytest.mark.parametrize("suspend", [False, True])


class Service:
    """A durable task on a store, which a test can restart. Callers are ann, maria and omar."""

    def __init__(self, store, cleanup, sender, function, **options):
        self._store = store
        self._function = function
        self._options = options
        self._sender = sender
        self._open()
        cleanup.callback(lambda: self.receiver.shutdown(timeout=0))

    def _open(self):
        callers = {name: name for name in ("ann", "maria", "omar")}
        self.receiver = agora.Receiver(store=self._store, auth=callers)
        self.receiver(self._function, durable=True, **self._options)

    def start(self, *arguments):
        """Start a run as ann, and wait until it can go no further."""
        stub = self._sender.task(self._function).at(self.receiver, token="ann")
        run = stub.start(*arguments)
        self._run_id = (asyncio.run(run) if inspect.iscoroutine(run) else run).id
        self.settle()

    @property
    def run(self):
        return self._sender.attach(self.receiver, self._run_id, token="ann")

    def questions(self, caller):
        return self._sender.questions(self.receiver, token=caller)

    def settle(self):
        assert self.receiver.wait_for_idle(60)

    def restart(self, meanwhile=lambda: None):
        self.receiver.shutdown(timeout=0)
        meanwhile()
        self._open()
        self.settle()
