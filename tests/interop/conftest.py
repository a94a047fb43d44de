import json
import uuid
from pathlib import Path

import pytest

from tests.support import environments
from tests.support.processes import Process


class Theirs:
    """Calls the functions of `peer.py`, and raises RuntimeError for whatever they raise."""

    def __init__(self, process):
        self._process = process

    def __call__(self, command, **keywords):
        self._process.tell(json.dumps([command, keywords]))
        reply = json.loads(self._process.expect(r"(?<=^reply ).*"))
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]


class End:
    """One of their senders or receivers."""

    def __init__(self, theirs, command, folder, options):
        self._theirs, self._name = theirs, uuid.uuid4().hex
        self.storage_path = folder / f"{self._name}.json"
        self.url = theirs(command, name=self._name, storage_path=str(self.storage_path), **options)

    def how_warm(self, town, target):
        return self._theirs("call", name=self._name, town=town, target=target)

    @property
    def categories(self):
        """Of each conversation that its model has had."""
        return self._theirs("history", name=self._name)["categories"]

    @property
    def seen(self):
        """The cities that a receiver looked up, or the replies that a sender's model read."""
        return self._theirs("history", name=self._name)["seen"]


@pytest.fixture(scope="session")
def theirs():
    script = Path(__file__).with_name("peer.py")
    env = {**environments.NO_TELEMETRY, "no_proxy": "*"}
    with Process("-I", script, program=environments.agora_protocol(), env=env) as process:
        yield Theirs(process)


@pytest.fixture
def their_receiver(theirs, tmp_path):
    return lambda **options: End(theirs, "serve", tmp_path, options)


@pytest.fixture
def their_sender(theirs, tmp_path):
    return lambda **options: End(theirs, "make_sender", tmp_path, options)
