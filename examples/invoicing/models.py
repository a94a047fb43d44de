"""The tables of the invoicing service, and what its callers see of them."""

from decimal import Decimal

from pydantic import BaseModel
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

import agora


class Table(DeclarativeBase): ...


class InvoiceRow(Table):
    __tablename__ = "invoices"

    number: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str]
    cents: Mapped[int]
    paid_cents: Mapped[int] = mapped_column(default=0)


class AuditRow(Table):
    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    caller: Mapped[str]
    task: Mapped[str]
    outcome: Mapped[str]


class Invoice(BaseModel):
    number: int
    customer: str
    amount: Decimal
    due: Decimal

    @classmethod
    def of(cls, row: InvoiceRow) -> "Invoice":
        return cls(
            number=row.number,
            customer=row.customer,
            amount=Decimal(row.cents).scaleb(-2),
            due=Decimal(row.cents - row.paid_cents).scaleb(-2),
        )


class NoSuchInvoice(agora.TaskError):
    """There is no invoice with that number."""

    code = "no_such_invoice"
    status = 404


class Overpayment(agora.TaskError):
    """The payment is more than is due. The details are the invoice as it stands."""

    code = "overpayment"
    details: Invoice
