"""An agent whose process writes each finished span to a file."""

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import agora
from agora.testing import ScriptedModel

provider = TracerProvider()
spans = open("spans.jsonl", "a")  # noqa: SIM115
exporter = ConsoleSpanExporter(out=spans, formatter=lambda span: span.to_json(indent=None) + "\n")
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)


def look(word: str) -> str:
    return word


receiver = agora.Receiver()
model = ScriptedModel(agora.ToolCall("look", {"word": "secret"}), RuntimeError("secret"))
receiver.add(agora.Agent("scout", model=model, tools=[look]))


class Clerk(agora.Task):
    @agora.on_message
    def file(self, text: str) -> str:
        return text


Clerk.register(receiver, "clerk")
receiver.subscribe("news", "clerk")

if __name__ == "__main__":
    import sys

    @agora.Sender().task
    def scout(prompt: str) -> str: ...

    if sys.argv[1] == "messages":
        sender = agora.Sender()
        sender.send_message("secret", agora.AgentId("clerk", "secret"), target=receiver)
        sender.publish_message("secret", agora.TopicId("news", "secret"), target=receiver)
        receiver.wait_for_idle()
    elif sys.argv[1] == "call":
        scout("secret", target=sys.argv[2])
    else:
        scout.at(sys.argv[1]).start("secret").result()
