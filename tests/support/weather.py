"""One small service, with what a capable model would say about it at each end."""

import json
import re

import agora
from agora.testing import ScriptedModel

CITIES = {"Oslo": 4, "Lima": 17, "Perth": 31, "Riga": 2, "Cairo": 28, "Quito": 13, "Bern": 9}

DOCUMENT = """\
name: Temperature
description: The temperature in a city.
multiround: false
---
Send {"place": CITY}. The reply is {"celsius": NUMBER}.
"""
PROPOSAL = {
    "status": "propose",
    "name": "Temperature",
    "description": "The temperature in a city.",
    "specification": 'Send {"place": CITY}. The reply is {"celsius": NUMBER}.',
}
SENDER_ROUTINE = """```python
import json
def run(value):
    return json.loads(send(json.dumps({"place": value["town"]})))["celsius"]
```"""
RECEIVER_ROUTINE = """
import json
def run(value):
    return json.dumps({"celsius": call("lookup", {"city": json.loads(value)["place"]})})
"""


def how_warm(town: str) -> int:
    """Say how warm a town is."""


def lookup(city: str) -> int:
    """Look up a city's temperature."""
    return CITIES[city]


def city_in(text):
    return re.findall("|".join([*CITIES, "Atlantis"]), text)[-1]


def last_quoted(tag, request):
    return re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", request.messages[-1]["content"], re.S)[-1]


def answer(request):
    last = request.messages[-1]
    if last["role"] != "tool":
        return agora.ToolCall("lookup", {"city": city_in(last["content"])})
    if "error" in last["content"]:
        return "I do not know that city."
    under_protocol = "<protocol>" in request.messages[1]["content"]
    return {"celsius": int(last["content"])} if under_protocol else f"It is {last['content']} °C."


def extraction(request):
    number = re.search(r"\d+", last_quoted("reply", request))
    return {"quote": "", "answered": bool(number), "result": number and int(number[0])}


def sender_model(**changes):
    script = {
        "mapping": {"match": None},
        "extraction": extraction,
        "negotiation": PROPOSAL,
        "protocol_choice": {"protocol": 1},
        "request": lambda r: {"place": json.loads(last_quoted("arguments", r))["town"]},
        "routine": SENDER_ROUTINE,
    }
    return ScriptedModel(**{**script, **changes})


def receiver_model(**changes):
    script = {
        "answer": answer,
        "negotiation": "AGREED",
        "protocol_check": {"suitable": True},
        "routine": RECEIVER_ROUTINE,
    }
    return ScriptedModel(**{**script, **changes})


def service(**options):
    """A receiver, whose `lookups` lists each (caller, city) that its task ran for."""
    receiver = agora.Receiver(**{"store": ":memory:", **options})
    receiver.lookups = []

    @receiver
    def lookup(city: str, ctx: agora.Context) -> int:
        """Look up a city's temperature."""
        receiver.lookups.append((ctx.caller, city))
        if city not in CITIES:
            raise agora.TaskError("No such city.")
        return CITIES[city]

    return receiver


def purposes(model):
    return [request.purpose for request in model.requests]
