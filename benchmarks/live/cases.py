"""Small jobs with one right answer. Each takes a model and returns a verdict and what it saw."""

import json
from typing import Literal

from pydantic import BaseModel

import agora

SECONDS = 1800
CELSIUS = {"Oslo": 4.5, "Lisbon": 19.0, "Nairobi": 25.0, "Lima": 17.5, "Perth": 31.0, "Riga": 2.0}


def judged(got, wanted):
    return "right" if got == wanted else "wrong", got


def sender_with(model, **learning):
    return agora.Sender(
        model=model, store=":memory:", timeout=SECONDS, learning=agora.Learning(**learning)
    )


# The parser


def types_of(model, function):
    schema = agora.TaskSchemaGenerator(model, store=":memory:").from_function(function)
    parts = [*schema.input_schema["properties"].values(), schema.output_schema]
    return [part.get("type") for part in parts]


def repeat_text(model):
    def repeat(text, times):
        """Repeat a text a number of times."""
        return text * times

    return judged(types_of(model, repeat), ["string", "integer", "string"])


def count_words(model):
    def count_words(sentence):
        """Count the words in a sentence."""

    return judged(types_of(model, count_words), ["string", "integer"])


def partly_typed(model):
    def is_adult(name, age: int):
        """Check whether the named person is at least 18 years old."""

    return judged(types_of(model, is_adult), ["string", "integer", "boolean"])


def from_a_description(model):
    text = "Given the name of a country, return its population."
    schema = agora.TaskSchemaGenerator(model, store=":memory:").from_text(text)
    sides = schema.input_schema, schema.output_schema
    got = [[field["type"] for field in side["properties"].values()] for side in sides]
    return judged(got, [["string"], ["integer"]])


# Mappings


class Booking(BaseModel):
    confirmation_code: str
    table_number: int


def get_temperature(city: str) -> float:
    """Get the current temperature in a city, in degrees Celsius."""
    if city not in CELSIUS:
        raise agora.TaskError(f"Unknown city {city}.")
    return CELSIUS[city]


BOOKED = []


def book_table(guest_name: str, phone: str, party_size: int) -> Booking:
    """Reserve a table at the restaurant."""
    BOOKED.append(guest_name)
    return Booking(confirmation_code=f"{guest_name}/{phone}/{party_size}", table_number=12)


def delivery_price(speed: Literal["standard", "express"]) -> int:
    """Get the price of a delivery."""
    return {"standard": 5, "express": 20}[speed]


def service(**options):
    tools = [book_table, get_temperature, delivery_price]
    return agora.Receiver(tools=tools, store=":memory:", **options)


def plain_renaming(model):
    def how_warm(town: str) -> float:
        """Tell how warm it is now in a town, in Celsius."""

    return judged(sender_with(model).task(how_warm)("Lisbon", target=service()), 19.0)


def reordered_and_picked(model):
    def reserve(people: int, telephone: str, name: str) -> str:
        """Book a restaurant table and return the confirmation code."""

    return judged(sender_with(model).task(reserve)(3, "555", "Ann", target=service()), "Ann/555/3")


def other_listed_values(model):
    def shipping_cost(mode: Literal["fast", "normal"]) -> int:
        """Say what it costs to ship a parcel."""

    return judged(sender_with(model).task(shipping_cost)("fast", target=service()), 20)


def no_match(model, function, *arguments):
    try:
        return "wrong", sender_with(model).task(function)(*arguments, target=service())
    except agora.TaskError as error:
        return "wrong", f"a task ran: {error}"
    except agora.AgoraError as error:
        if error.code != "no_matching_task":
            raise
        return "right", "no task ran"


def other_job_and_types(model):
    def translate(text: str, language: str) -> str:
        """Translate a text into another language."""

    return no_match(model, translate, "Hello", "French")


def other_job_same_types(model):
    def share_price(company: str) -> float:
        """Get the latest price of a company's shares."""

    return no_match(model, share_price, "Lima")


def other_job_same_subject(model):
    def get_rainfall(city: str) -> float:
        """Get today's rainfall in a city, in millimetres."""

    return no_match(model, get_rainfall, "Oslo")


def other_units(model):
    def how_hot(town: str) -> float:
        """Tell the current temperature in a town, in degrees Fahrenheit."""

    return judged(round(sender_with(model).task(how_hot)("Nairobi", target=service()), 1), 77.0)


# Language and protocols


def in_words(model, function, **arguments):
    schema = agora.TaskSchema.from_function(function)
    return sender_with(model).execute_task(
        function.__name__, schema, arguments, service(model=model), force_no_protocol=True
    )


def temperature_in(city: str) -> float:
    """What is the temperature in this city, in Celsius?"""


def a_number(model):
    return judged(in_words(model, temperature_in, city="Nairobi"), 25.0)


def an_action(model):
    def reserve(name: str, phone: str, people: int) -> int:
        """Book a table for me.

        Returns:
            The number of the table.
        """

    BOOKED.clear()
    try:
        table = in_words(model, reserve, name="Ann", phone="555 0100", people=3)
    except agora.AgoraError:
        if len(BOOKED) <= 1:
            raise
        table = None
    return judged((table, BOOKED), (12, ["Ann"]))


DOCUMENT = """\
name: City temperature
description: Gives the current temperature in a city, in Celsius.
multiround: false
---
The request is the JSON object {"place": CITY}, where CITY is the city's name.
The reply is the JSON object {"celsius": NUMBER}.
"""


def six_calls(call, usage):
    got = [call(city) for city in CELSIUS]
    verdict, _ = judged(got, list(CELSIUS.values()))
    return verdict, f"{got}, ending on the {usage()[-1].rung} rung"


def sender_follows_a_protocol(model):
    receiver = agora.Receiver(store=":memory:")

    @receiver.protocol(DOCUMENT)
    def answer(body):
        try:
            return json.dumps({"celsius": CELSIUS[json.loads(body)["place"]]})
        except (ValueError, LookupError, TypeError):
            raise agora.TaskError(f"Bad request: {body}") from None

    sender = sender_with(model, implementation_threshold=4)
    return six_calls(sender.task(temperature_in).at(receiver), sender.usage)


def receiver_follows_a_protocol(model):
    receiver = service(model=model, learning=agora.Learning(implementation_threshold=4))

    def call(city):
        with agora.Sender(timeout=SECONDS).conversation(receiver, protocol=DOCUMENT) as talk:
            reply = talk({"place": city})
        return reply.get("celsius") if isinstance(reply, dict) else reply

    return six_calls(call, receiver.usage)


def a_negotiated_protocol(model):
    def lookup(city: str) -> str:
        """Describe the weather in a city, with its temperature."""
        return f"{CELSIUS[city]} degrees Celsius"

    class NoMatch(agora.Model):
        """This case is about negotiation, so the one question that would avoid it is not put."""

        def complete(self, request):
            if request.purpose == "mapping":
                return agora.ModelReply('{"match": null}')
            return model.complete(request)

    receiver = agora.Receiver(tools=[lookup], model=model, store=":memory:")
    sender = sender_with(NoMatch(), negotiation_threshold=0)
    got = sender.task(temperature_in)("Lima", target=receiver)
    return judged(got, 17.5)[0], f"{got}, on the {sender.usage()[0].rung} rung"


GROUPS = {
    "parser": [repeat_text, count_words, partly_typed, from_a_description],
    "mapping": [plain_renaming, reordered_and_picked, other_listed_values],
    "non-match": [other_job_and_types, other_job_same_types, other_job_same_subject],
    "conversion": [other_units],
    "language": [a_number, an_action],
    "protocol": [sender_follows_a_protocol, receiver_follows_a_protocol, a_negotiated_protocol],
}
