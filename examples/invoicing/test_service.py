"""The invoicing service on uvicorn, called as its clients would call it."""

import socket
import threading
import time
from collections.abc import Iterator
from decimal import Decimal

import jwt
import pytest
import uvicorn
from sqlalchemy import select

import agora
from examples.invoicing import service
from examples.invoicing.models import AuditRow, Invoice, NoSuchInvoice, Overpayment

KEY = "a key that is only for these tests"

sender = agora.Sender()


@sender.task
def issue(customer: str, amount: Decimal) -> Invoice: ...


@sender.task(raises=[NoSuchInvoice, Overpayment])
def pay(number: int, amount: Decimal) -> Invoice: ...


@sender.task
def export() -> Iterator[Invoice]: ...


def token_for(name, role, seconds=60):
    return jwt.encode({"sub": name, "role": role, "exp": time.time() + seconds}, KEY)


def audit_log():
    with service.sessions() as session:
        rows = session.scalars(select(AuditRow).order_by(AuditRow.id))
        return [(row.caller, row.task, row.outcome) for row in rows]


@pytest.fixture
def url(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INVOICING_KEY", KEY)
    monkeypatch.setenv("INVOICING_DATABASE", f"sqlite:///{tmp_path}/invoices.db")
    server = uvicorn.Server(uvicorn.Config(service.api, log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/agora"
        server.should_exit = True
        thread.join()


@pytest.fixture
def as_clerk(url):
    return lambda task: task.at(url, token=token_for("ann", "clerk"))


def test_a_clerk_issues_an_invoice_and_records_payments(as_clerk):
    invoice = as_clerk(issue)("Acme", Decimal("19.99"))
    assert as_clerk(pay)(invoice.number, Decimal("9.99")).due == Decimal("10.00")
    with pytest.raises(Overpayment) as caught:
        as_clerk(pay)(invoice.number, Decimal("10.01"))
    assert caught.value.details.due == Decimal("10.00")
    with pytest.raises(NoSuchInvoice):
        as_clerk(pay)(99, Decimal(1))
    assert [outcome for _, _, outcome in audit_log()] == [
        "done",
        "done",
        "overpayment",
        "no_such_invoice",
    ]


def test_an_auditor_may_only_read(url, as_clerk):
    orders = [{"customer": f"Customer {n}", "amount": Decimal(n)} for n in range(1, 41)]
    issued = list(as_clerk(issue).map(orders, concurrency=1))
    token = token_for("bo", "auditor")
    assert list(export.at(url, token=token)()) == issued
    with pytest.raises(agora.TaskError, match="Only a clerk"):
        issue.at(url, token=token)("Acme", Decimal(1))
    assert audit_log()[-2:] == [("bo", "export", "done"), ("bo", "issue", "forbidden")]


def test_an_expired_token_is_refused(url):
    with pytest.raises(agora.AgoraError) as caught:
        list(export.at(url, token=token_for("ann", "clerk", seconds=-1))())
    assert caught.value.code == "unauthorized"


def test_a_commit_that_fails_leaves_no_invoice_and_is_in_the_log(as_clerk, monkeypatch):
    def full_disk():
        with service.sessions.begin() as session:
            yield session
            raise OSError("No space left.")

    with monkeypatch.context() as patch, pytest.raises(agora.TaskError):
        patch.setitem(service.receiver.overrides, service.transaction, full_disk)
        as_clerk(issue)("Acme", Decimal(1))
    assert list(as_clerk(export)()) == []
    assert audit_log()[0] == ("ann", "issue", "crashed")
