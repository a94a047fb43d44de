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

if __name__ == "__main__":
    import sys

    @agora.Sender().task
    def scout(prompt: str) -> str: ...

    scout.at(sys.argv[1]).start("secret").result()
