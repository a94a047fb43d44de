"""One thing to time: `python -m benchmarks.runs.subject WHAT WHERE`."""

import asyncio
import sys
from dataclasses import dataclass

from benchmarks.subjects import answer_rounds

#: Enough that each batch pays its share of the writes that a store in memory puts off.
BATCH = 128


@dataclass
class Add:
    amount: int


def get_temperature(city: str) -> float: ...


def plain(url):
    import agora

    call = agora.Sender().task(get_temperature).at(url)
    answer_rounds(lambda: require(call("Oslo") == 20.5))


def run(url):
    import agora

    call = agora.Sender().task(get_temperature).at(url)
    answer_rounds(lambda: require(call.start("Oslo").result().output == 20.5))


def messages(store):
    import agora

    class Counter(agora.Task):
        total = 0

        @agora.on_message
        def add(self, message: Add) -> int:
            self.total += message.amount
            return self.total

    receiver, sender, to = (
        agora.Receiver(store=store),
        agora.Sender(),
        agora.AgentId("counter", "a"),
    )
    Counter.register(receiver, "counter")

    def batch():
        totals = [sender.send_message(Add(1), to, target=receiver).output for _ in range(BATCH)]
        require(totals[-1] - totals[0] == BATCH - 1)

    answer_rounds(batch, BATCH)


def agentlane(_):
    from agentlane.messaging import AgentId
    from agentlane.runtime import BaseAgent, MessageContext, SingleThreadedRuntimeEngine, on_message

    class Counter(BaseAgent):
        total = 0

        @on_message
        async def add(self, payload: Add, context: MessageContext) -> int:
            self.total += payload.amount
            return self.total

    runtime, to = SingleThreadedRuntimeEngine(), AgentId.from_values("counter", "a")
    runtime.register_factory("counter", Counter)

    async def batch():
        outcomes = [await runtime.send_message(Add(1), recipient=to) for _ in range(BATCH)]
        require(outcomes[-1].response_payload - outcomes[0].response_payload == BATCH - 1)

    with asyncio.Runner() as runner:
        runner.run(runtime.start())
        answer_rounds(lambda: runner.run(batch()), BATCH)


def require(right):
    if not right:
        raise RuntimeError("A wrong answer")


if __name__ == "__main__":
    {"plain": plain, "run": run, "messages": messages, "agentlane": agentlane}[sys.argv[1]](
        sys.argv[2]
    )
