"""`python receiver.py PORT`. It also runs on a revision that has no runs."""

import sys

import agora

receiver = agora.Receiver()


@receiver
def get_temperature(city: str) -> float:
    return 20.5


@receiver
def wait(ctx: agora.Context) -> str:
    return ctx.ask("Go on?", ["yes"])


agora.ReceiverServer(receiver).run(port=int(sys.argv[1]))
