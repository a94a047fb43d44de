"""The two functions that every library serves, and the values they are called with."""

from pydantic import BaseModel

TEMPERATURES = {"Oslo": 4.5, "Lisbon": 19.25, "Nairobi": 24.75, "Lima": 17.5, "Perth": 31.25}


class Supplier(BaseModel):
    name: str
    country: str
    rating: float


class Line(BaseModel):
    sku: str
    description: str
    quantity: int
    price: float
    in_stock: bool
    tags: list[str]
    supplier: Supplier


class Order(BaseModel):
    reference: str
    lines: list[Line]


def get_temperature(city: str) -> float:
    """Return the temperature in a city."""
    return TEMPERATURES[city]


def echo(order: Order) -> Order:
    """Return the order unchanged."""
    return order


def large_order(reference: str) -> Order:
    """Build an order of about 50 KB as compact JSON."""
    lines = [
        Line(
            sku=f"SKU-{number:05}",
            description=f"Stainless steel bracket, pattern {number}",
            quantity=number % 12 + 1,
            price=number * 1.25 + 0.5,
            in_stock=number % 3 > 0,
            tags=["hardware", f"aisle-{number % 20}"],
            supplier=Supplier(name=f"Supplier {number % 30}", country="NO", rating=number % 9 / 2),
        )
        for number in range(240)
    ]
    return Order(reference=reference, lines=lines)
