"""agora-protocol at its fastest: protocols agreed and routines in place, so no model is called.

It validates nothing on this path, and carries the order as a dict. Its default JSON storage
lands in the working directory, which is a temporary folder.
"""

import logging
from contextlib import contextmanager

import driver
import workload

import agora

DOCUMENT = """---
name: {task}
description: One JSON request and one JSON reply.
multiround: false
---
The request is an object with the key "{field}". The reply is an object with the key "result".
"""

SENDER_ROUTINE = """
import json

def run(task_data):
    return json.loads(send_to_server(json.dumps(task_data)))["result"]
"""

RECEIVER_ROUTINE = """
import json

def run(message):
    return json.dumps({{"result": {task}(json.loads(message)["{field}"])}})
"""

FIELDS = {"get_temperature": "city", "echo": "order"}


class NoModel(agora.Toolformer):
    def new_conversation(self, prompt, tools, category=None):
        raise RuntimeError("A routine failed, and the library fell back to its model")


def get_temperature(city: str) -> float:
    """Return the temperature in a city.

    Args:
        city: The name of the city.

    Returns:
        The temperature.
    """
    return workload.get_temperature(city)


def echo(order: dict) -> dict:
    """Return the order unchanged.

    Args:
        order: Any order.

    Returns:
        The same order.
    """
    return order


def protocol_for(task: str) -> agora.Protocol:
    return agora.Protocol(DOCUMENT.format(task=task, field=FIELDS[task]), [], None)


def serve(port: int) -> None:
    # Given plain functions, the receiver would derive their schemas again on every call.
    tools = [agora.Tool.from_function(function) for function in (get_temperature, echo)]
    receiver = agora.Receiver.make_default(NoModel(), tools=tools)
    memory = receiver.memory
    for task, field in FIELDS.items():
        protocol = protocol_for(task)
        routine = RECEIVER_ROUTINE.format(task=task, field=field)
        memory.register_new_protocol(
            protocol.hash, [], protocol.protocol_document, protocol.metadata
        )
        memory.set_suitability(protocol.hash, agora.Suitability.ADEQUATE)
        memory.register_implementation(protocol.hash, routine)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    agora.ReceiverServer(receiver).run(host=driver.HOST, port=port)


@contextmanager
def connect(url: str):
    sender = agora.Sender.make_default(NoModel())
    memory = sender.memory
    for task in FIELDS:
        protocol = protocol_for(task)
        memory.register_new_protocol(
            protocol.hash, protocol.protocol_document, [], protocol.metadata
        )
        memory.set_default_suitability(protocol.hash, task, agora.Suitability.ADEQUATE)
        memory.register_implementation(protocol.hash, SENDER_ROUTINE)
    remote_temperature, remote_echo = sender.task()(get_temperature), sender.task()(echo)
    yield driver.Calls(
        lambda city: remote_temperature(city, target=url),
        lambda order: remote_echo(order.model_dump(), target=url),
    )


if __name__ == "__main__":
    driver.main(serve, connect)
