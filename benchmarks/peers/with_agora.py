"""Agora with its defaults. One `Sender` serves all the threads."""

from contextlib import contextmanager

import driver
import workload

import agora


def serve(port: int) -> None:
    receiver = agora.Receiver()
    receiver(workload.get_temperature)
    receiver(workload.echo)
    agora.ReceiverServer(receiver).run(port=port)


@contextmanager
def connect(url: str):
    sender = agora.Sender()

    @sender.task
    def get_temperature(city: str) -> float:
        """Return the temperature in a city."""

    @sender.task
    def echo(order: workload.Order) -> workload.Order:
        """Return the order unchanged."""

    yield driver.Calls(get_temperature.at(url), echo.at(url))


if __name__ == "__main__":
    driver.main(serve, connect)
