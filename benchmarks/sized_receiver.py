"""A receiver with a chosen number of tasks: `python sized_receiver.py TASKS PORT`."""

import sys

import agora


def add_filler(receiver: agora.Receiver, number: int) -> None:
    # The default makes each schema different, so that no cache can treat the tasks as one.
    @receiver(task_id=f"forecast_{number}")
    def forecast(city: str, station: int = number) -> list[float]:
        """Return the temperatures that a station expects in a city."""
        return [20.5]


def main(tasks: int, port: int) -> None:
    receiver = agora.Receiver()
    for number in range(1, tasks):
        add_filler(receiver, number)

    # Added last, which is the worst place if anything searches the tasks in order.
    @receiver
    def get_temperature(city: str) -> float:
        """Return the temperature in a city."""
        return 20.5

    agora.ReceiverServer(receiver).run(port=port)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
