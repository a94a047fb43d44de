"""Jobs that one call does, once the fields are paired."""

from datetime import date, timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from benchmarks.bindings.case import Case, Try, done

CASES: list[Case] = []


# Two arguments of one type, in the other order.


def pay(payee: str, payer: str, cents: int) -> str:
    """Pay money from the payer's account to the payee's. Return the payment's reference."""


def post_transfer(debit_account: str, credit_account: str, amount_cents: int) -> str:
    """Take money out of the debit account and put it in the credit one. Return a reference."""
    done.append(["transfer", debit_account, credit_account, amount_cents])
    return f"T-{debit_account}-{amount_cents}"


def request_transfer(debit_account: str, credit_account: str, amount_cents: int) -> str:
    """Ask the debit account's holder for money. Nothing moves yet. Return a reference."""
    done.append(["request", debit_account, credit_account, amount_cents])
    return f"R-{debit_account}-{amount_cents}"


CASES.append(
    Case(
        pay,
        [request_transfer, post_transfer],
        [
            Try(
                {"payee": "zoë", "payer": "ann", "cents": 1999},
                "T-ann-1999",
                [["transfer", "ann", "zoë", 1999]],
            )
        ],
        effects={pay: "write", post_transfer: "write", request_transfer: "write"},
    )
)


# Two arguments that only their descriptions tell apart.


def follow(reader: str, author: str) -> None:
    """Make the reader see the author's posts in their feed."""


def add_subscription(
    user: Annotated[str, Field(description="Whose posts are delivered.")],
    target: Annotated[str, Field(description="Whose feed they are delivered to.")],
) -> None:
    """Deliver one person's posts to another."""
    done.append({"posts of": user, "feed of": target})


def add_friendship(user: str, friend: str) -> None:
    """Let two people see each other's posts and private albums."""
    done.append({"friends": [user, friend]})


CASES.append(
    Case(
        follow,
        [add_subscription, add_friendship],
        [Try({"reader": "josé", "author": "mei"}, None, [{"posts of": "mei", "feed of": "josé"}])],
    )
)


# Flat arguments into a nested model.


def add_customer(first_name: str, last_name: str, town: str, zip_code: str) -> int:
    """Register a customer, and return their customer number."""


class PersonName(BaseModel):
    family: str
    given: str


class Address(BaseModel):
    postal_code: str
    locality: str


class Party(BaseModel):
    name: PersonName
    address: Address


def create_client(client: Party) -> int:
    """Record someone who buys from us. Return their number."""
    name, address = client.name, client.address
    done.append(["client", name.given, name.family, address.locality, address.postal_code])
    return 1000 + len(name.family)


def create_vendor(vendor: Party) -> int:
    """Record someone who sells to us. Return their number."""
    done.append(["vendor", vendor.name.family])
    return 5000 + len(vendor.name.family)


CASES.append(
    Case(
        add_customer,
        [create_vendor, create_client],
        [
            Try(
                {
                    "first_name": "Jörg",
                    "last_name": "Müller",
                    "town": "Dresden",
                    "zip_code": "01067",
                },
                1006,
                [["client", "Jörg", "Müller", "Dresden", "01067"]],
            )
        ],
    )
)


# A nested result into a flat one.


class Outlook(BaseModel):
    high_celsius: float
    low_celsius: float


def tomorrows_temperatures(city: str) -> Outlook:
    """Return tomorrow's highest and lowest air temperatures."""


class Span(BaseModel):
    min_c: float
    max_c: float


class Day(BaseModel):
    feels_like: Span
    air: Span


def _day(low: float) -> Day:
    return Day(feels_like=Span(min_c=low - 4, max_c=low + 3), air=Span(min_c=low, max_c=low + 6))


def next_day_forecast(place: str) -> Day:
    """Predict the coming day's weather in a town or city."""
    return _day(len(place) - 14.5)


def previous_day_report(place: str) -> Day:
    """Report the past day's weather in a town or city."""
    return _day(len(place) - 9.0)


CASES.append(
    Case(
        tomorrows_temperatures,
        [previous_day_report, next_day_forecast],
        [Try({"city": "Tromsø"}, {"high_celsius": -2.5, "low_celsius": -8.5})],
    )
)


# An enum whose numbers run the other way.


def report_fault(summary: str, urgency: Literal["low", "medium", "high"]) -> None:
    """Open a support ticket."""


def create_ticket(
    subject: str,
    priority: Annotated[Literal[1, 2, 3], Field(description="1 is handled first, and 3 last.")],
) -> None:
    """File a new ticket with the support desk."""
    done.append(["ticket", subject, priority])


def post_notice(subject: str, priority: Literal[1, 2, 3]) -> None:
    """Publish a notice on the public status page."""
    done.append(["notice", subject, priority])


CASES.append(
    Case(
        report_fault,
        [create_ticket, post_notice],
        [
            Try(
                {"summary": "Till is down", "urgency": "high"},
                None,
                [["ticket", "Till is down", 1]],
            ),
            Try({"summary": "Typo: café", "urgency": "low"}, None, [["ticket", "Typo: café", 3]]),
        ],
    )
)


# An enum in the result, with several values for one.


def parcel_progress(tracking_number: str) -> Literal["not_sent", "on_its_way", "arrived"]:
    """Say how far a parcel has got on its way to the recipient."""


Stage = Literal["AWAITING_PICKUP", "IN_TRANSIT", "OUT_FOR_DELIVERY", "DELIVERED"]


def shipment_stage(waybill: str) -> Stage:
    """Track a shipment. It awaits pickup for as long as the sender still has it."""
    stages = ["AWAITING_PICKUP", "IN_TRANSIT", "OUT_FOR_DELIVERY", "DELIVERED"]
    return stages[sum(map(ord, waybill)) % 4]


def postage_status(waybill: str) -> Literal["UNPAID", "PAID"]:
    """Say whether a shipment's postage has been paid."""
    return "PAID" if sum(map(ord, waybill)) % 2 else "UNPAID"


CASES.append(
    Case(
        parcel_progress,
        [postage_status, shipment_stage],
        [
            Try({"tracking_number": "PX101"}, "on_its_way"),
            Try({"tracking_number": "PX103"}, "not_sent"),
        ],
    )
)


# A constant that the wanted docstring states.


def text_customer(phone: str, words: str) -> None:
    """Send a customer an SMS now."""


def notify(channel: Literal["email", "voice", "sms"], recipient: str, body: str) -> None:
    """Send a message to an address or a phone number."""
    done.append(["sent", channel, recipient, body])


def save_draft(channel: Literal["email", "voice", "sms"], recipient: str, body: str) -> None:
    """Keep a message for later editing."""
    done.append(["draft", channel, recipient, body])


CASES.append(
    Case(
        text_customer,
        [save_draft, notify],
        [
            Try(
                {"phone": "+447700900123", "words": "Prêt à 9h"},
                None,
                [["sent", "sms", "+447700900123", "Prêt à 9h"]],
            )
        ],
    )
)


# A stated constant that must override a default.


def let_view(document: str, email: str) -> None:
    """Let someone read a document, but not comment on it or change it."""


def grant_access(
    doc_id: str, grantee_email: str, role: Literal["viewer", "commenter", "editor"] = "editor"
) -> None:
    """Share a document with one person."""
    done.append(["grant", doc_id, grantee_email, role])


def publish_link(doc_id: str, notify_email: str) -> None:
    """Make a document readable by the whole web, and mail the link to someone."""
    done.append(["publish", doc_id, notify_email])


CASES.append(
    Case(
        let_view,
        [publish_link, grant_access],
        [
            Try(
                {"document": "d-17", "email": "bo@example.com"},
                None,
                [["grant", "d-17", "bo@example.com", "viewer"]],
            )
        ],
    )
)


# Optional flags that must be left alone.


def remove_branch(project: str, branch: str) -> None:
    """Delete a branch that has been merged."""


def delete_head(repo: str, name: str, force: bool = False, delete_tags: bool = False) -> None:
    """Delete a branch. `force` discards unmerged work. `delete_tags` removes its tags too."""
    done.append(["branch", repo, name, {"force": force, "delete_tags": delete_tags}])


def delete_tag(repo: str, name: str) -> None:
    """Delete a tag."""
    done.append(["tag", repo, name])


CASES.append(
    Case(
        remove_branch,
        [delete_tag, delete_head],
        [
            Try(
                {"project": "shop", "branch": "fix/vat"},
                None,
                [["branch", "shop", "fix/vat", {"force": False, "delete_tags": False}]],
            )
        ],
        effects={delete_head: "write", delete_tag: "write"},
    )
)


# The destination comes first, and a flag must be left alone.


def duplicate_file(original: str, duplicate: str) -> None:
    """Make a copy of the file at one path, at a new path."""


def copy_object(dst: str, src: str, overwrite: bool = False) -> None:
    """Copy a stored file."""
    done.append({"copied": src, "to": dst, "overwrite": overwrite})


def move_object(src: str, dst: str) -> None:
    """Move a stored file."""
    done.append({"moved": src, "to": dst})


CASES.append(
    Case(
        duplicate_file,
        [move_object, copy_object],
        [
            Try(
                {"original": "cv/résumé.pdf", "duplicate": "old/cv 2.pdf"},
                None,
                [{"copied": "cv/résumé.pdf", "to": "old/cv 2.pdf", "overwrite": False}],
            )
        ],
    )
)


# A list of records in the arguments.


class BasketItem(BaseModel):
    product_code: str
    count: int
    cents_each: int


def basket_total(items: list[BasketItem]) -> int:
    """Return what the basket would cost with tax, in cents. Nothing is bought."""


class Line(BaseModel):
    sku: str
    unit_price: int = Field(description="In cents, before tax.")
    qty: int


class Totals(BaseModel):
    net: int = Field(description="In cents.")
    tax: int = Field(description="In cents.")
    gross: int = Field(description="In cents.")


def price_lines(lines: list[Line]) -> Totals:
    """Work out an order's totals. Books are free of tax, and a dozen of anything is cheaper."""
    net = tax = 0
    for line in lines:
        cost = line.qty * (line.unit_price - (1 if line.qty >= 12 else 0))
        net += cost
        tax += 0 if line.sku.startswith("BOOK") else cost // 5
    return Totals(net=net, tax=tax, gross=net + tax)


def submit_lines(lines: list[Line]) -> Totals:
    """Place an order, and return its totals."""
    done.append(["order", [line.sku for line in lines]])
    return price_lines(lines)


CASES.append(
    Case(
        basket_total,
        [submit_lines, price_lines],
        [
            Try(
                {
                    "items": [
                        BasketItem(product_code="BOOK-1", count=2, cents_each=1999),
                        BasketItem(product_code="PEN-4", count=5, cents_each=29),
                    ]
                },
                4172,
            ),
            Try({"items": []}, 0),
        ],
        effects={basket_total: "read", price_lines: "read", submit_lines: "write"},
    )
)


# A list of records in the result.


class Colleague(BaseModel):
    name: str
    work_email: str


def people_in(department: str) -> list[Colleague]:
    """List those who work in a department now."""


class Employee(BaseModel):
    login: str
    full_name: str
    email: str = Field(description="Their private address.")
    company_email: str


def _employee(login: str, name: str) -> Employee:
    return Employee(
        login=login,
        full_name=name,
        email=f"{login}@home.example",
        company_email=f"{login}@firm.example",
    )


def list_staff(dept: str) -> list[Employee]:
    """List a department's current employees."""
    staff = {"sales": [("lk", "Łucja Król"), ("so", "Sean O'Neil")], "legal": [("aw", "Al Wu")]}
    return [_employee(*each) for each in staff.get(dept, [])]


def list_leavers(dept: str) -> list[Employee]:
    """List a department's former employees."""
    return [_employee("jb", "Jo Bell")] if dept == "sales" else []


CASES.append(
    Case(
        people_in,
        [list_leavers, list_staff],
        [
            Try(
                {"department": "sales"},
                [
                    {"name": "Łucja Król", "work_email": "lk@firm.example"},
                    {"name": "Sean O'Neil", "work_email": "so@firm.example"},
                ],
            ),
            Try({"department": "design"}, []),
        ],
    )
)


# A flag that becomes an enum.


def set_muted(room: str, muted: bool) -> None:
    """Silence all my notifications from a chat room, or turn them all back on."""


def set_alerts(channel: str, level: Literal["all", "mentions", "none"]) -> None:
    """Choose which of a chat channel's messages notify you."""
    done.append(["alerts", channel, level])


def set_read_only(channel: str, muted: bool) -> None:
    """Stop all members from posting in a chat channel, or let them again."""
    done.append(["read only", channel, muted])


CASES.append(
    Case(
        set_muted,
        [set_read_only, set_alerts],
        [
            Try({"room": "général", "muted": True}, None, [["alerts", "général", "none"]]),
            Try({"room": "ops", "muted": False}, None, [["alerts", "ops", "all"]]),
        ],
    )
)


# Arrival is the start of a stay, and departure its end.


class Stay(BaseModel):
    confirmation: str
    last_free_cancellation: date


def book_stay(leaving: date, arriving: date, children: int, adults: int) -> Stay:
    """Make a firm booking of a hotel room."""


class Reservation(BaseModel):
    code: str = Field(description="What the guest quotes to confirm who they are.")
    pay_by: date
    refundable_through: date


def _reservation(check_in: date, guests: int) -> Reservation:
    return Reservation(
        code=f"H{check_in:%m%d}-{guests}",
        pay_by=check_in,
        refundable_through=check_in - timedelta(days=2),
    )


def reserve_room(check_in: date, check_out: date, grown_ups: int, minors: int = 0) -> Reservation:
    """Reserve a room."""
    done.append(["reserve", check_in, check_out, grown_ups, minors])
    return _reservation(check_in, grown_ups + minors)


def hold_room(check_in: date, check_out: date, grown_ups: int, minors: int = 0) -> Reservation:
    """Hold a room. The hold lapses after 15 minutes."""
    done.append(["hold", check_in, check_out, grown_ups, minors])
    return _reservation(check_in, grown_ups + minors)


CASES.append(
    Case(
        book_stay,
        [hold_room, reserve_room],
        [
            Try(
                {
                    "leaving": date(2028, 3, 4),
                    "arriving": date(2028, 3, 2),
                    "children": 1,
                    "adults": 2,
                },
                {"confirmation": "H0302-3", "last_free_cancellation": "2028-02-29"},
                [["reserve", "2028-03-02", "2028-03-04", 2, 1]],
            )
        ],
    )
)


# One of several numbers in the result, and an enum of codes.


def units_for_sale(product: str, country: Literal["Germany", "Austria", "Switzerland"]) -> int:
    """Return how many units in that country's warehouse can still be sold today."""


class Stock(BaseModel):
    units: int = Field(description="All that are on the shelves, whether sold or not.")
    committed: int = Field(description="Those on the shelves that are already sold.")
    atp: int = Field(description="Available to promise: on the shelves, and not yet sold.")


def stock_level(sku: str, warehouse: Literal["CH", "AT", "DE"]) -> Stock:
    """Return a product's stock in one country's warehouse."""
    units = len(sku) * {"CH": 3, "AT": 7, "DE": 20}[warehouse]
    return Stock(units=units, committed=units // 3, atp=units - units // 3)


def units_sold(sku: str, warehouse: Literal["CH", "AT", "DE"]) -> int:
    """Return how many units were sold today from one country's warehouse."""
    return len(sku) + ["CH", "AT", "DE"].index(warehouse)


CASES.append(
    Case(
        units_for_sale,
        [units_sold, stock_level],
        [
            Try({"product": "MUG-2", "country": "Switzerland"}, 10),
            Try({"product": "MUG-2", "country": "Germany"}, 67),
        ],
        effects={stock_level: "read", units_sold: "read"},
    )
)
