from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

from pydantic import BaseModel

import agora
from tests.support import fails

if TYPE_CHECKING:
    from decimal import Decimal


def test_types_defined_in_the_enclosing_function_resolve(remote):
    class Item(BaseModel):
        name: str

    @dataclasses.dataclass
    class Order:
        items: list[Item]
        next: Order | None = None

    def first(order: Order, ctx: agora.Context) -> Item:
        return order.next.items[0]

    assert remote(first)(Order([], Order([Item(name="tea")]))) == Item(name="tea")


def test_a_type_captured_by_a_closure_resolves_after_its_function_returned(remote):
    def make():
        class Item(BaseModel):
            name: str

        def build(name: str) -> Item:
            return Item(name=name)

        return build

    assert remote(make())("tea").name == "tea"


def test_a_name_that_cannot_be_resolved_names_the_parameter_and_the_type(receiver):
    def pay(amount: list[Decimal]) -> None: ...

    with fails("invalid_schema", r"'amount'.*list\[Decimal\]"):
        receiver(pay)
    receiver(input_schema={"properties": {"amount": {"type": "array"}}})(pay)


def test_an_unresolved_name_inside_a_dataclass_names_the_parameter(receiver):
    @dataclasses.dataclass
    class Bill:
        amount: Decimal

    def pay(bill: Bill) -> None: ...

    with fails("invalid_schema", r"'bill'.*Decimal"):
        receiver(pay)
