"""Five days of a claim in a few seconds, with its server killed at every wait."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import pytest

import agora
from agora.testing import Clock

TOKENS = {"token-a": "ann", "token-m": "maria"}
SERVE = """
import sys, agora, agora.testing, claims
with agora.testing.Clock("clock"):
    agora.ReceiverServer(claims.receiver).run(port=int(sys.argv[1]))
"""

sender = agora.Sender()


@sender.task
def claim(amount: Decimal, reason: str) -> str: ...


class Bank:
    """Takes the money at the first request, and then fails as if it had not."""

    def __init__(self):
        self.messages = []
        self.references = []

    def notify(self, to: str, text: str) -> None:
        self.messages.append(to)

    def transfer(self, to: str, amount: Decimal, reference: str) -> str:
        self.references.append(reference)
        if len(self.references) == 1:
            raise agora.TaskError("The ledger did not answer.", retryable=True)
        return f"paid {amount} to {to}"


class Server:
    """The claims service, in a process of its own."""

    def __init__(self, bank_url):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self._env = {
            **os.environ,
            "PYTHONPATH": str(Path(__file__).parent),
            "AGORA_STORE": "claims.db",
            "BANK_URL": bank_url,
            "EXPENSES_TOKENS": json.dumps(TOKENS),
        }
        self.start()

    def start(self):
        command = [sys.executable, "-u", "-c", SERVE, str(self._port)]
        self._process = subprocess.Popen(
            command, env=self._env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert any(self.url in line for line in self._process.stdout)

    def kill(self):
        self._process.kill()
        self._process.communicate()

    @contextlib.contextmanager
    def down_at_next_wait(self, events):
        """Kill the server once the run is suspended, and start it again after the block."""
        assert any(event.kind == "suspended" for event in events)
        self.kill()
        yield
        self.start()


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def server(bank, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    receiver = agora.Receiver(tools=[bank.notify, bank.transfer])
    with agora.ReceiverServer(receiver).start(port=0) as served:
        server = Server(served.url)
        yield server
        server.kill()


def test_a_claim_is_approved_after_a_reminder_and_paid_once(server, bank):
    clock = Clock("clock")
    run = claim.at(server.url, token="token-a").start(Decimal("42.50"), "a taxi")
    events = run.events()
    with server.down_at_next_wait(events):
        clock.advance(timedelta(days=2))
    with server.down_at_next_wait(events):
        assert bank.messages == ["maria"]

    assert sender.questions(server.url, token="token-a") == []
    (question,) = sender.questions(server.url, token="token-m")
    assert question.prompt == "Reminder: Pay ann 42.50 for a taxi?"
    question.answer("approve")
    with server.down_at_next_wait(events):
        assert bank.references == []
        clock.advance(timedelta(hours=1))
    with server.down_at_next_wait(events):
        clock.advance(timedelta(minutes=1))

    assert run.result(30).output == "paid 42.50 to ann"
    assert len(bank.references) == 2
    assert len(set(bank.references)) == 1


def test_a_claim_that_nobody_answers_is_rejected_after_five_days(server, bank):
    clock = Clock("clock")
    run = claim.at(server.url, token="token-a").start(Decimal("9000"), "a piano")
    events = run.events()
    for days in (2, 3):
        with server.down_at_next_wait(events):
            clock.advance(timedelta(days=days))
    assert run.result(30).output == "rejected"
    assert (bank.messages, bank.references) == (["maria"], [])
