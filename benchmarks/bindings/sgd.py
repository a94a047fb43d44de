"""Cases from the Schema-Guided Dialogue data, in which crowd workers reworded each service.

The wanted function is an intent as it was first written. On offer are the same service's intents in
their furthest rewording. The labels are the data's own: intents and slots align by position. Since
order and listed values would give the answer away, the first is shuffled and the second left out.
"""

import inspect
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, create_model

from benchmarks.bindings.case import Case, Try, done

REWORDING = "v5"
#: How many of an intent's result slots the wanted function asks for.
RESULT_FIELDS = 3


def load(path: Path) -> list[Case]:
    """Return a case for each intent. Every second one comes again with the right task taken out."""
    services = [json.loads(line) for line in path.read_text().splitlines()]
    return [case for index in range(len(services)) for case in _cases(services, index)]


def _cases(services: list[dict[str, Any]], number: int) -> Iterator[Case]:
    first = services[number]["original"]
    reworded = services[number][REWORDING]
    # Services of one kind stand together, so one that is half the list away does another job.
    stranger = services[(number + len(services) // 2) % len(services)][REWORDING]
    for index, intent in enumerate(first["intents"]):
        name = f"{first['service_name']}.{intent['name']}"
        shuffle = random.Random(name)
        offered = [_offered(reworded, each, shuffle) for each in reworded["intents"]]
        right_task = offered[index]
        shuffle.shuffle(offered)

        given = [*intent["required_slots"], *intent["optional_slots"]]
        outputs = [slot for slot in intent["result_slots"] if slot not in given]
        outputs = shuffle.sample(outputs, min(RESULT_FIELDS, len(outputs)))
        wanted = _function(first, intent, outputs, shuffle, lambda **_: None)
        call = Try(
            {slot: f"in {_position(first, slot)}" for slot in given},
            {slot: f"out {_position(first, slot)}" for slot in outputs} or None,
            [[index, {_position(first, slot): f"in {_position(first, slot)}" for slot in given}]],
        )
        yield Case(wanted, offered, [call], name=name)
        if (number + index) % 2 == 0:
            others = [task for task in offered if task is not right_task]
            others.append(_offered(stranger, stranger["intents"][0], shuffle))
            yield Case(wanted, others, [call], has_answer=False, name=f"{name} (absent)")


def _offered(service: dict[str, Any], intent: dict[str, Any], shuffle: random.Random) -> Any:
    """Make a task that records which slot got which value, and returns a mark for each slot."""

    def run(**arguments: str | None) -> dict[str, str]:
        given = {_position(service, slot): value for slot, value in arguments.items() if value}
        done.append([service["intents"].index(intent), given])
        return {slot: f"out {_position(service, slot)}" for slot in intent["result_slots"]}

    return _function(service, intent, intent["result_slots"], shuffle, run)


def _function(
    service: dict[str, Any],
    intent: dict[str, Any],
    outputs: list[str],
    shuffle: random.Random,
    body: Callable[..., Any],
) -> Callable[..., Any]:
    """Give a function an intent's name, description and slots."""
    described = {slot["name"]: Field(description=slot["description"]) for slot in service["slots"]}
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter(slot, keyword, annotation=Annotated[str, described[slot]])
        for slot in intent["required_slots"]
    ] + [
        inspect.Parameter(
            slot, keyword, annotation=Annotated[str | None, described[slot]], default=None
        )
        for slot in intent["optional_slots"]
    ]
    shuffle.shuffle(parameters)
    fields = {
        slot: Annotated[str, described[slot]] for slot in shuffle.sample(outputs, len(outputs))
    }
    result = create_model("Result", **fields) if fields else None
    body.__signature__ = inspect.Signature(parameters, return_annotation=result)
    body.__annotations__ = {**{p.name: p.annotation for p in parameters}, "return": result}
    body.__name__ = intent["name"]
    body.__doc__ = intent["description"]
    return body


def _position(service: dict[str, Any], slot: str) -> str:
    return str([each["name"] for each in service["slots"]].index(slot))
