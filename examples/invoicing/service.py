"""An invoicing service with two roles, an audit log and a streamed export, inside a FastAPI app.

export INVOICING_KEY=$(openssl rand -hex 32)
uvicorn examples.invoicing.service:api
"""

import os
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any

import fastapi
import jwt
from pydantic import Field
from sqlalchemy import create_engine, select, update
from sqlalchemy.orm import Session, sessionmaker

import agora
from examples.invoicing.models import (
    AuditRow,
    Invoice,
    InvoiceRow,
    NoSuchInvoice,
    Overpayment,
    Table,
)

sessions = sessionmaker()


def lifespan() -> Iterator[None]:
    engine = create_engine(os.environ.get("INVOICING_DATABASE", "sqlite:///invoices.db"))
    Table.metadata.create_all(engine)
    sessions.configure(bind=engine)
    yield
    engine.dispose()


def check_token(headers: Mapping[str, str]) -> agora.Caller | None:
    token = headers.get("Authorization", "").removeprefix("Bearer ")
    key = os.environ["INVOICING_KEY"]
    try:
        claims = jwt.decode(token, key, ["HS256"], options={"require": ["sub", "exp"]})
    except jwt.InvalidTokenError:
        return None
    return agora.Caller(claims["sub"], claims={"role": claims.get("role")})


def transaction() -> Iterator[Session]:
    with sessions.begin() as session:
        yield session


def clerk(ctx: agora.Context) -> None:
    if ctx.claims["role"] != "clerk":
        raise agora.TaskError("Only a clerk may change invoices.", code="forbidden")


Db = Annotated[Session, agora.Depends(transaction)]
Clerk = Annotated[None, agora.Depends(clerk)]
Money = Annotated[Decimal, Field(gt=0, decimal_places=2, max_digits=15)]

receiver = agora.Receiver(name="invoicing", lifespan=lifespan, auth=check_token)


@receiver.middleware
def audit(call: agora.TaskCall, proceed: Callable[[], Any]) -> Any:
    outcome = "done"
    try:
        return proceed()
    except Exception as error:
        outcome = error.code if isinstance(error, agora.AgoraError) else "crashed"
        raise
    finally:
        with sessions.begin() as session:
            session.add(AuditRow(caller=call.caller, task=call.task, outcome=outcome))


@receiver(effect="write")
def issue(customer: str, amount: Money, _: Clerk, db: Db) -> Invoice:
    """Issue an invoice to a customer."""
    row = InvoiceRow(customer=customer, cents=int(amount * 100))
    db.add(row)
    db.flush()
    return Invoice.of(row)


@receiver(effect="write", raises=[NoSuchInvoice, Overpayment])
def pay(number: int, amount: Money, _: Clerk, db: Db) -> Invoice:
    """Record a payment against an invoice."""
    paid = InvoiceRow.paid_cents + int(amount * 100)
    is_due = (InvoiceRow.number == number) & (paid <= InvoiceRow.cents)
    changed = db.scalar(
        update(InvoiceRow).where(is_due).values(paid_cents=paid).returning(InvoiceRow)
    )
    if changed is not None:
        return Invoice.of(changed)
    if row := db.get(InvoiceRow, number):
        raise Overpayment("That is more than is due.", details=Invoice.of(row))
    raise NoSuchInvoice(f"There is no invoice {number}.")


@receiver(effect="read")
def export(db: Db) -> Iterator[Invoice]:
    """Give every invoice, oldest first."""
    in_order = select(InvoiceRow).order_by(InvoiceRow.number)
    for row in db.scalars(in_order.execution_options(yield_per=500)):
        yield Invoice.of(row)


server = agora.ReceiverServer(receiver)
api = fastapi.FastAPI(lifespan=server.lifespan)
api.mount("/agora", server.asgi)
