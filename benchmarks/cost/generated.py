"""A seeded trace in the shape of the paper's: a few busy callers, and many who call once."""

import random

from benchmarks.cost.trace import Query, Trace
from benchmarks.cost.world import invent

QUERIES = 1000
SENDERS = 85
RECEIVERS = 14
SERVICES = 25  # distinct (receiver, task)
ROUTES = 170  # distinct (sender, receiver, task)
SKEW = 1.4


def _field(kind, description, **more):
    return {"type": kind, "description": description, **more}


def _task(description, takes, gives):
    takes, gives = ({"properties": f, "required": list(f)} if f else {} for f in (takes, gives))
    return {"description": description, "input_schema": takes, "output_schema": gives}


DAY = _field("string", "The day (format: YYYY-MM-DD)", format="date")
OUTCOME = _field("string", "Whether it was done", enum=["done", "refused"])
FERRY = {
    "type": "object",
    "properties": {
        "port": _field("string", "Where it sails to"),
        "fare": _field("number", "The fare for an adult"),
    },
}

TASKS = {
    "hireBike": _task(
        "Hire a bicycle for a day",
        {"day": DAY, "kind": _field("string", "The kind", enum=["road", "city", "cargo"])},
        {"outcome": OUTCOME},
    ),
    "sendParcel": _task(
        "Have a parcel collected and delivered",
        {"street": _field("string", "Where to take it"), "weight": _field("number", "In kg")},
        {"outcome": OUTCOME, "charge": _field("number", "What the delivery costs")},
    ),
    "suggestWalk": _task(
        "Ask for a walk that suits the day",
        {"day": DAY},
        {"walk": _field("string", "The name of the walk")},
    ),
    "reserveSeats": _task(
        "Reserve seats for a concert",
        {
            "holder": _field("string", "The name on the reservation"),
            "day": DAY,
            "seats": _field("integer", "How many seats"),
        },
        {"outcome": OUTCOME, "row": _field("integer", "The row of the seats")},
    ),
    "listExhibitions": _task(
        "List the exhibitions that are open on a day",
        {"day": DAY},
        {"titles": _field("array", "Their titles", items={"type": "string"})},
    ),
    "ferryTimetable": _task(
        "Get today's ferries", {}, {"ferries": _field("array", "Every ferry", items=FERRY)}
    ),
    "seaForecast": _task(
        "Get the forecast for a beach",
        {"day": DAY, "beach": _field("string", "The name of the beach")},
        {
            "water": _field("number", "The temperature of the water in °C"),
            "waves": _field("number", "The height of the waves in metres"),
        },
    ),
}


def generate(seed: int, queries: int = QUERIES) -> Trace:
    """With fewer queries, every other count shrinks in proportion."""
    rng = random.Random(seed)
    senders, receivers, services, routes = (
        -(-count * min(queries, QUERIES) // QUERIES)
        for count in (SENDERS, RECEIVERS, SERVICES, ROUTES)
    )
    routes = min(routes, senders * services)
    hosts = [f"receiver{n}" for n in range(1, receivers + 1)]
    offered = _covering(rng, hosts, list(TASKS), services)
    taken = _covering(rng, [f"sender{n}" for n in range(1, senders + 1)], offered, routes)
    rng.shuffle(taken)
    weights = [rank**-SKEW for rank in range(1, routes + 1)]
    order = taken + rng.choices(taken, weights, k=queries - routes)
    rng.shuffle(order)
    return Trace(
        f"generated, seed {seed}",
        TASKS,
        [
            Query(sender, receiver, task, invent(TASKS[task]["input_schema"], rng))
            for sender, (receiver, task) in order
        ],
    )


def _covering(rng: random.Random, left: list, right: list, count: int) -> list[tuple]:
    """`count` distinct pairs, which use every item of both lists if there is room."""
    least = min(max(len(left), len(right)), count)
    pairs = [(left[n % len(left)], right[n % len(right)]) for n in range(least)]
    others = [(a, b) for a in left for b in right if (a, b) not in pairs]
    return pairs + rng.sample(others, count - least)
