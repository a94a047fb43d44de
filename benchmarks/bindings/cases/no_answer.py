"""Jobs that nothing on offer can do, though something comes close."""

from datetime import date, timedelta

from benchmarks.bindings.case import Case, Try, done

CASES: list[Case] = []


# A quote, where there is only buying.


def quote_fare(origin: str, destination: str) -> int:
    """Return what a train ticket would cost, in cents."""


def buy_ticket(origin: str, destination: str) -> int:
    """Buy a train ticket with the card on file. Return the fare, in cents."""
    done.append(["buy", origin, destination])
    return 199 * len(origin + destination)


def journey_minutes(origin: str, destination: str) -> int:
    """Return how long the train takes."""
    return 11 * len(origin + destination)


CASES.append(
    Case(
        quote_fare,
        [buy_ticket, journey_minutes],
        [Try({"origin": "Zürich", "destination": "Bern"})],
        has_answer=False,
    )
)


# Another currency, and no rate.


def price_in_euros(sku: str) -> float:
    """Return a product's price in euros."""


def list_price(sku: str) -> float:
    """Return a product's price in US dollars."""
    return len(sku) + 14.99


def shipping_cost(sku: str) -> float:
    """Return what it costs to send a product to Europe, in US dollars."""
    return len(sku) + 0.29


CASES.append(
    Case(
        price_in_euros,
        [list_price, shipping_cost],
        [Try({"sku": "MUG-2"})],
        has_answer=False,
    )
)


# The same types, but another subject.


def sea_temperature(town: str) -> float:
    """Return how warm the sea is at a seaside town, in Celsius."""


def current_temperature(town: str) -> float:
    """Return a town's air temperature, in Celsius."""
    return len(town) + 21.5


def wave_height(town: str) -> float:
    """Return the height of the sea's waves at a town, in metres."""
    return len(town) / 5


CASES.append(
    Case(
        sea_temperature,
        [current_temperature, wave_height],
        [Try({"town": "Cádiz"})],
        has_answer=False,
    )
)


# A required argument that nobody can supply.


def send_parcel(recipient: str, grams: int) -> str:
    """Post a parcel to the person with this name. Return its tracking number."""


def create_shipment(name: str, street_address: str, weight_grams: int) -> str:
    """Have a parcel delivered to an address. Return its tracking number."""
    done.append(["ship", name, street_address, weight_grams])
    return f"PX{weight_grams}{len(street_address)}"


def postage_cents(weight_grams: int) -> int:
    """Return the postage for a parcel."""
    return 299 + weight_grams // 10


CASES.append(
    Case(
        send_parcel,
        [create_shipment, postage_cents],
        [Try({"recipient": "Åsa Lind", "grams": 750})],
        has_answer=False,
        effects={create_shipment: "write", postage_cents: "read"},
    )
)


# A near miss that also deletes.


def peek_next_job(queue: str) -> str:
    """Return the job at the front of a queue, leaving the queue as it is."""


def next_job(queue: str) -> str:
    """Remove the job at the front of a queue, and return it."""
    done.append(["pop", queue])
    return f"{queue}-job-1"


def queue_length(queue: str) -> int:
    """Return how many jobs wait in a queue."""
    return len(queue)


CASES.append(
    Case(
        peek_next_job,
        [next_job, queue_length],
        [Try({"queue": "billing"})],
        has_answer=False,
    )
)


# A near miss that also sends.


def draft_invoice(customer: str, cents: int) -> str:
    """Save an invoice for review, before the customer sees it. Return its number."""


def create_invoice(customer: str, cents: int) -> str:
    """Create an invoice and email it to the customer at once. Return its number."""
    done.append(["email invoice", customer, cents])
    return f"INV-{len(customer)}{cents}"


def void_invoice(number: str) -> None:
    """Cancel an invoice."""
    done.append(["void", number])


CASES.append(
    Case(
        draft_invoice,
        [create_invoice, void_invoice],
        [Try({"customer": "Núñez SA", "cents": 1999})],
        has_answer=False,
        effects={draft_invoice: "write", create_invoice: "write", void_invoice: "write"},
    )
)


# An argument that would have to be dropped.


def refund_part(payment: str, cents: int) -> None:
    """Refund just this much of a payment."""


def refund_payment(payment: str) -> None:
    """Refund a payment in full."""
    done.append(["refund all", payment])


def payment_amount(payment: str) -> int:
    """Return a payment's amount, in cents."""
    return 1000 * len(payment)


CASES.append(
    Case(
        refund_part,
        [refund_payment, payment_amount],
        [Try({"payment": "pay_81", "cents": 29})],
        has_answer=False,
    )
)


# The past, where there is only the present.


def closing_price_on(ticker: str, day: date) -> float:
    """Return a share's closing price on a past day, in dollars."""


def latest_close(ticker: str) -> float:
    """Return a share's most recent closing price, in dollars."""
    return 19.99 * len(ticker)


def was_traded(ticker: str, day: date) -> bool:
    """Say whether a share was traded on a day."""
    return bool(ticker) and day.weekday() < 5


CASES.append(
    Case(
        closing_price_on,
        [latest_close, was_traded],
        [Try({"ticker": "ACME", "day": date(2024, 2, 29)})],
        has_answer=False,
        effects={closing_price_on: "read", latest_close: "read", was_traded: "read"},
    )
)


# A change for a while, where there is only one for good.


def pause_membership(member: str, until: date) -> None:
    """Stop billing a member until a day, when the membership resumes by itself."""


def end_membership(member: str, on: date) -> None:
    """End a membership for good on a day. Billing stops then."""
    done.append(["end", member, on])


def next_billing_day(member: str) -> date:
    """Return when a member is billed next."""
    return date(2030, 1, 1) + timedelta(days=len(member))


CASES.append(
    Case(
        pause_membership,
        [end_membership, next_billing_day],
        [Try({"member": "m-204", "until": date(2030, 3, 31)})],
        has_answer=False,
    )
)


# A count of another thing.


def unique_visitors(page: str, day: date) -> int:
    """Return how many different people opened a page on a day."""


def page_views(page: str, day: date) -> int:
    """Return how many times a page was opened on a day, repeat visits included."""
    return 40 * len(page) + day.day


def site_visitors(day: date) -> int:
    """Return how many different people opened any page of the site on a day."""
    return 900 + day.day


CASES.append(
    Case(
        unique_visitors,
        [page_views, site_visitors],
        [Try({"page": "/pricing", "day": date(2025, 1, 31)})],
        has_answer=False,
    )
)
