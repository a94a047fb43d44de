"""An order workflow: stateful tasks that send to each other, and a topic."""

from decimal import Decimal

from pydantic import BaseModel

import agora


class Restock(BaseModel):
    units: int
    price: Decimal


class Reserve(BaseModel):
    units: int


class AddLine(BaseModel):
    product: str
    units: int


class Checkout(BaseModel):
    customer: str


class Placed(BaseModel):
    total: Decimal


class Statement(BaseModel):
    orders: int = 0
    spent: Decimal = Decimal(0)


class Stock(agora.Task):
    """One instance for each product. Messages come one at a time, so no unit is sold twice."""

    state = Restock(units=0, price=Decimal(0))

    @agora.on_message
    def restock(self, delivery: Restock) -> None:
        self.state.units += delivery.units
        self.state.price = delivery.price

    @agora.on_message
    def reserve(self, wanted: Reserve) -> Decimal:
        if wanted.units > self.state.units:
            raise agora.TaskError(f"Only {self.state.units} left.", code="out_of_stock")
        self.state.units -= wanted.units
        return wanted.units * self.state.price


class Order(agora.Task):
    state = Placed(total=Decimal(0))

    @agora.on_message(durable=True)
    def add(self, line: AddLine, ctx: agora.Context) -> Decimal:
        stock = agora.AgentId("stock", line.product)
        reserved = ctx.send_message(Reserve(units=line.units), stock, output_type=Decimal)
        if reserved.error:
            raise reserved.error
        self.state.total += reserved.output
        return self.state.total

    @agora.on_message(durable=True)
    def checkout(self, checkout: Checkout, ctx: agora.Context) -> None:
        ctx.publish_message(self.state, agora.TopicId("orders.placed", checkout.customer))


class Account(agora.Task):
    state: Statement

    @agora.on_message
    def note(self, placed: Placed) -> None:
        self.state.orders += 1
        self.state.spent += placed.total

    @agora.on_message
    def show(self, _: str) -> Statement:
        return self.state


receiver = agora.Receiver(name="shop", store=":memory:")  # with a file, state outlives the process
Stock.register(receiver, "stock")
Order.register(receiver, "order")
Account.register(receiver, "account")
receiver.subscribe("orders.", "account", prefix=True)

with agora.ReceiverServer(receiver).start(port=0) as server, agora.Sender() as sender:

    def send(message, kind, key):
        result = sender.send_message(message, agora.AgentId(kind, key), target=server.url)
        return result.error.message if result.error else result.output

    send(Restock(units=3, price=Decimal("4.50")), "stock", "tea")
    print("Order 1 comes to", send(AddLine(product="tea", units=2), "order", "1"))
    print("Order 2:", send(AddLine(product="tea", units=2), "order", "2"))
    send(Checkout(customer="ann"), "order", "1")
    print("Account:", send("statement", "account", "ann"))
