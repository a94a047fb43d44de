"""The receiver that schemathesis is aimed at: python -m benchmarks.fuzz.served PORT"""

import logging
import sys

import agora
from examples.conformance.receiver import make_receiver


class Agreeable(agora.Model):
    """Lets plain language and negotiation be reached. `ScriptedModel` keeps every request."""

    def complete(self, request: agora.ModelRequest) -> agora.ModelReply:
        return agora.ModelReply("OK")


if __name__ == "__main__":
    logging.disable()  # one task crashes on purpose
    # Every run ends soon, so a wait or a stream that outlasts the fuzzer's patience is a hang.
    limits = agora.Limits(
        max_conversations=100_000, max_caller_tokens_per_hour=10**12, max_run_seconds=1
    )
    agora.ReceiverServer(make_receiver(model=Agreeable(), limits=limits)).run(port=int(sys.argv[1]))
