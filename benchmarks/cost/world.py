"""What the receivers' tasks answer."""

import datetime
import json
import random
from typing import Any

from benchmarks.cost.trace import Query

WORDS = ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Larch", "Maple", "Oak", "Rowan", "Willow")


def answer(query: Query, output_schema: dict[str, Any]) -> Any:
    """It depends on the receiver, the task and every argument, so a garbled call shows."""
    seed = json.dumps([query.receiver, query.task, query.data], sort_keys=True)
    return invent(output_schema, random.Random(seed))


def invent(schema: dict[str, Any], rng: random.Random) -> Any:
    match schema:
        case {"enum": values}:
            return rng.choice(values)
        case {"format": "date"}:
            return str(datetime.date(2030, 1, 1) + datetime.timedelta(rng.randrange(365)))
        case {"type": "string"}:
            return " ".join(rng.sample(WORDS, 2))
        case {"type": "integer"}:
            return rng.randint(1, 20)
        case {"type": "number"}:
            return rng.randint(10, 240) / 10
        case {"type": "boolean"}:
            return rng.random() < 0.5
        case {"type": "array"}:
            return [invent(schema.get("items", {}), rng) for _ in range(rng.randint(2, 5))]
    return {name: invent(field, rng) for name, field in schema.get("properties", {}).items()}
