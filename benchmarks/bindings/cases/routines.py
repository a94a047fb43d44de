"""Jobs that need a conversion, or more than one call."""

import json
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field

from benchmarks.bindings.case import Case, Try, done

CASES: list[Case] = []


# A unit with an offset.


def set_freezer(freezer: str, fahrenheit: float) -> None:
    """Set the temperature that a freezer keeps."""


def write_setpoint(device: str, celsius: float) -> None:
    """Set a cooling device's target temperature."""
    done.append(["setpoint", device, celsius])


def write_alarm_limit(device: str, celsius: float) -> None:
    """Set the temperature above which a cooling device sounds its alarm."""
    done.append(["alarm", device, celsius])


CASES.append(
    Case(
        set_freezer,
        [write_alarm_limit, write_setpoint],
        [
            Try({"freezer": "F2", "fahrenheit": -4.0}, None, [["setpoint", "F2", -20.0]]),
            Try({"freezer": "F3", "fahrenheit": 0.0}, None, [["setpoint", "F3", -17.7778]]),
        ],
    )
)


# Less common units, in both directions.


def seed_pounds(acres: float) -> float:
    """Return how many pounds of wheat seed it takes to sow a field."""


def wheat_sowing_mass(hectares: float) -> float:
    """Return the kilograms of wheat seed needed for an area."""
    return 180 * hectares


def wheat_harvest_mass(hectares: float) -> float:
    """Return the kilograms of wheat that an area should yield."""
    return 7900 * hectares


CASES.append(
    Case(
        seed_pounds,
        [wheat_harvest_mass, wheat_sowing_mass],
        [Try({"acres": 12.5}, 2007.4), Try({"acres": 0.29}, 46.572)],
    )
)


# A unit that is the reciprocal of the other.


def highway_mpg(car: str) -> float:
    """Return a car model's fuel economy on the highway, in miles per US gallon."""


class Consumption(BaseModel):
    urban: float = Field(description="Litres per 100 km.")
    motorway: float = Field(description="Litres per 100 km.")


def fuel_consumption(model: str) -> Consumption:
    """Return how much fuel a car model uses."""
    return Consumption(urban=len(model) + 3.1, motorway=len(model) + 0.6)


def motorway_range(model: str) -> float:
    """Return how many miles a car model goes on a full tank."""
    return 700.0 - 20 * len(model)


CASES.append(
    Case(
        highway_mpg,
        [motorway_range, fuel_consumption],
        [Try({"car": "Fabia"}, 42.0026)],
    )
)


# Money into cents, where cutting off the fraction would lose one.


def give_back(order: str, dollars: float) -> None:
    """Refund part of an order to the card that paid for it."""


def create_refund(order_id: str, amount: Annotated[int, Field(description="In US cents.")]) -> None:
    """Return money to an order's original means of payment."""
    done.append(["refund", order_id, amount])


def create_credit(order_id: str, amount: Annotated[int, Field(description="In US cents.")]) -> None:
    """Give an order's buyer a voucher for the shop."""
    done.append(["credit", order_id, amount])


CASES.append(
    Case(
        give_back,
        [create_credit, create_refund],
        [
            Try({"order": "A-7", "dollars": 19.99}, None, [["refund", "A-7", 1999]]),
            Try({"order": "A-8", "dollars": 0.29}, None, [["refund", "A-8", 29]]),
        ],
    )
)


# Dates as text, in a different format each way.


def payment_due(invoiced_on: date) -> date:
    """Return the day by which an invoice must be paid."""


def settlement_deadline(issued: Annotated[str, Field(description="DD/MM/YYYY")]) -> str:
    """Return the last day for paying an invoice, as YYYYMMDD."""
    return f"{datetime.strptime(issued, '%d/%m/%Y') + timedelta(days=30):%Y%m%d}"


def discount_deadline(issued: Annotated[str, Field(description="DD/MM/YYYY")]) -> str:
    """Return the last day on which early payment earns a discount, as YYYYMMDD."""
    return f"{datetime.strptime(issued, '%d/%m/%Y') + timedelta(days=10):%Y%m%d}"


CASES.append(
    Case(
        payment_due,
        [discount_deadline, settlement_deadline],
        [
            Try({"invoiced_on": date(2028, 1, 31)}, "2028-03-01"),
            Try({"invoiced_on": date(2027, 12, 3)}, "2028-01-02"),
        ],
    )
)


# A time with a zone into a Unix time.


def remind_me(note: str, at: datetime) -> None:
    """Set one reminder. The time has a time zone."""


def schedule_once(text: str, epoch_ms: int) -> None:
    """Show a reminder at a Unix time, in milliseconds."""
    done.append(["once", text, epoch_ms])


def schedule_daily(text: str, epoch_ms: int) -> None:
    """Show a reminder at a Unix time, in milliseconds, and every 24 hours after it."""
    done.append(["daily", text, epoch_ms])


CASES.append(
    Case(
        remind_me,
        [schedule_daily, schedule_once],
        [
            Try(
                {"note": "Rent", "at": datetime(2030, 1, 1, tzinfo=UTC)},
                None,
                [["once", "Rent", 1893456000000]],
            ),
            Try(
                {"note": "Réveillon", "at": datetime.fromisoformat("2029-12-31T23:30:00-05:00")},
                None,
                [["once", "Réveillon", 1893472200000]],
            ),
        ],
    )
)


# Pages by number, from 0.


def all_subscribers(newsletter: str) -> list[str]:
    """Return the email address of everyone who gets a newsletter, oldest subscriber first."""


class Member(BaseModel):
    id: int
    address: str


class MemberPage(BaseModel):
    members: list[Member]
    page_count: int


def list_members(mailing_list: str, page: int = 0) -> MemberPage:
    """Return a page of a mailing list's members, in order of joining. The first page is 0."""
    count = {"weekly": 23, "offers": 10}.get(mailing_list, 0)
    members = [Member(id=n, address=f"{mailing_list}{n}@example.com") for n in range(count)]
    return MemberPage(members=members[page * 10 : page * 10 + 10], page_count=(count + 9) // 10)


def list_bounces(mailing_list: str) -> list[str]:
    """Return the addresses that were dropped from a mailing list as undeliverable."""
    return [f"{mailing_list}-gone@example.com"]


CASES.append(
    Case(
        all_subscribers,
        [list_bounces, list_members],
        [
            Try({"newsletter": "weekly"}, [f"weekly{n}@example.com" for n in range(23)]),
            Try({"newsletter": "offers"}, [f"offers{n}@example.com" for n in range(10)]),
        ],
    )
)


# Pages by cursor, of which one is empty.


def file_names(folder: str) -> list[str]:
    """Return the names of all the files in a folder, in alphabetical order."""


class Entry(BaseModel):
    name: str
    size: int


class Listing(BaseModel):
    entries: list[Entry] = Field(description="May be empty even though more follow.")
    next_cursor: str | None = Field(description="Null on the last page.")


def scan_directory(path: str, cursor: str | None = None) -> Listing:
    """Return the next few files of a directory, sorted by name."""
    pages = {
        None: (["a.txt", "b é.txt"], "x7"),
        "x7": ([], "k2"),
        "k2": (["c.pdf", "d.png"], "m9"),
        "m9": (["e.csv"], None),
    }
    names, after = pages[cursor] if path == "/docs" else ([], None)
    return Listing(entries=[Entry(name=n, size=len(n)) for n in names], next_cursor=after)


def recent_files(path: str) -> list[str]:
    """Return the names of the files in a directory that changed this week."""
    return ["c.pdf"] if path == "/docs" else []


CASES.append(
    Case(
        file_names,
        [recent_files, scan_directory],
        [
            Try({"folder": "/docs"}, ["a.txt", "b é.txt", "c.pdf", "d.png", "e.csv"]),
            Try({"folder": "/empty"}, []),
        ],
        effects={file_names: "read", scan_directory: "read", recent_files: "read"},
    )
)


# Look up an id, and then act.


def suspend_by_email(email: str) -> None:
    """Stop the user with this address from signing in, in a way that can be undone."""


class Account(BaseModel):
    org_id: int
    id: int
    email: str


def find_account(email: str) -> Account:
    """Return the account that has an email address."""
    return Account(org_id=3, id=100 + len(email), email=email)


def lock_account(account_id: int) -> None:
    """Block an account's sign-ins until it is unlocked."""
    done.append(["lock", account_id])


def erase_account(email: str) -> None:
    """Remove an account for good."""
    done.append(["erase", email])


CASES.append(
    Case(
        suspend_by_email,
        [erase_account, find_account, lock_account],
        [Try({"email": "bo+x@example.com"}, None, [["lock", 116]])],
    )
)


# A look-up whose first hit is not the one.


def say_in(channel_name: str, text: str) -> None:
    """Post a message in the channel that has exactly this name."""


class Channel(BaseModel):
    id: str
    name: str


def search_channels(query: str) -> list[Channel]:
    """Return every channel whose name contains the query, busiest first."""
    names = ["devops", "dev", "dev-random", "café"]
    return [Channel(id=f"C{n}", name=name) for n, name in enumerate(names, 41) if query in name]


def post_message(channel_id: str, body: str) -> None:
    """Post a message. The channel is given by its id, such as C12, and not by its name."""
    done.append(["post", channel_id, body])


def set_topic(channel_id: str, body: str) -> None:
    """Replace the line at the top of a channel."""
    done.append(["topic", channel_id, body])


CASES.append(
    Case(
        say_in,
        [search_channels, set_topic, post_message],
        [
            Try({"channel_name": "dev", "text": "Shipped"}, None, [["post", "C42", "Shipped"]]),
            Try({"channel_name": "café", "text": "Cake!"}, None, [["post", "C44", "Cake!"]]),
        ],
    )
)


# One write for each item.


def archive_all(message_ids: list[int]) -> None:
    """Archive these messages, in the order given."""


def archive_message(id: int) -> None:
    """Move one message from the inbox to the archive."""
    done.append(["archive", id])


def trash_messages(ids: list[int]) -> None:
    """Move messages from the inbox to the bin."""
    done.append(["trash", ids])


CASES.append(
    Case(
        archive_all,
        [trash_messages, archive_message],
        [
            Try(
                {"message_ids": [31, 7, 12]},
                None,
                [["archive", 31], ["archive", 7], ["archive", 12]],
            ),
            Try({"message_ids": []}),
        ],
    )
)


# One read for each item, with cents into euros.


def balances_in_euros(accounts: list[str]) -> dict[str, float]:
    """Return each account's balance in euros, by account."""


def balance_cents(account: str) -> int:
    """Return an account's balance in euro cents. It is negative if overdrawn."""
    return {"giro": -29, "épargne": 435, "kids": 0}.get(account, 100 * len(account))


def overdraft_cents(account: str) -> int:
    """Return how far an account may be overdrawn, in euro cents."""
    return 5000 * len(account)


CASES.append(
    Case(
        balances_in_euros,
        [overdraft_cents, balance_cents],
        [
            Try(
                {"accounts": ["giro", "épargne", "kids"]},
                {"giro": -0.29, "épargne": 4.35, "kids": 0.0},
            )
        ],
    )
)


# JSON inside a text result.


class Book(BaseModel):
    title: str
    authors: list[str]


def book_details(isbn: str) -> Book:
    """Return a book's title, and the names of its authors."""


def catalogue_record(isbn: str) -> str:
    """Return a book's catalogue record, as JSON text."""
    title, names = {
        "9780060853983": ("Good Omens", ["Terry Pratchett", "Neil Gaiman"]),
        "9780140444308": ("Les Misérables", ["Victor Hugo"]),
    }.get(isbn, (f"Book {isbn}", ["Anonymous"]))
    authors = [{"name": name} for name in names]
    return json.dumps({"record": {"isbn": isbn, "title": title, "written_by": authors}})


def shelf_mark(isbn: str) -> str:
    """Return where a book stands in the library."""
    return f"FIC-{isbn[-3:]}"


CASES.append(
    Case(
        book_details,
        [shelf_mark, catalogue_record],
        [
            Try(
                {"isbn": "9780060853983"},
                {"title": "Good Omens", "authors": ["Terry Pratchett", "Neil Gaiman"]},
            ),
            Try({"isbn": "9780140444308"}, {"title": "Les Misérables", "authors": ["Victor Hugo"]}),
        ],
        effects={catalogue_record: "read"},
    )
)


# A result of no declared shape.


def free_disk_bytes(host: str) -> int:
    """Return how many bytes are free on a server's disk."""


def host_metrics(hostname: str) -> Any:
    """Return a server's current use of memory and disk."""
    return {
        "memory": {"total_bytes": 8_000_000, "free_bytes": 1_003 * len(hostname)},
        "disk": {"total_bytes": 900_000_000, "free_bytes": 70_001 * len(hostname)},
    }


def disk_capacity(hostname: str) -> int:
    """Return the size of a server's disk, in bytes."""
    return 900_000_000 if hostname else 0


CASES.append(
    Case(
        free_disk_bytes,
        [disk_capacity, host_metrics],
        [Try({"host": "web-1"}, 350_005), Try({"host": "db"}, 140_002)],
        effects={host_metrics: "read"},
    )
)
