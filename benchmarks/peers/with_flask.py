"""Plain Flask on waitress, called with requests: what one writes with no SDK at all.

pydantic validates the order at both ends. The small call is not validated.
"""

import logging
import threading
from contextlib import contextmanager

import driver
import flask
import requests
import waitress
import workload

JSON = {"Content-Type": "application/json"}


class PerThread(threading.local):
    # A Session is not documented as safe to share, and would keep only ten connections.
    def __init__(self) -> None:
        self.session = requests.Session()


def serve(port: int) -> None:
    app = flask.Flask(__name__)

    @app.post("/get_temperature")
    def get_temperature():
        return {"result": workload.get_temperature(flask.request.json["city"])}

    @app.post("/echo")
    def echo():
        order = workload.Order.model_validate_json(flask.request.get_data())
        return workload.echo(order).model_dump_json(), JSON

    # Otherwise it logs a warning for each request that waits for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    waitress.serve(app, host=driver.HOST, port=port)


@contextmanager
def connect(url: str):
    local = PerThread()

    def get_temperature(city):
        return local.session.post(f"{url}/get_temperature", json={"city": city}).json()["result"]

    def echo(order):
        body = order.model_dump_json().encode()
        reply = local.session.post(f"{url}/echo", data=body, headers=JSON)
        return workload.Order.model_validate_json(reply.content)

    yield driver.Calls(get_temperature, echo)


if __name__ == "__main__":
    driver.main(serve, connect)
