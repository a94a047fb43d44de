"""Uses a real framework's model in each role, and prints what came of it as one line of JSON."""

import json
import sys

import agora


def langchain(base=agora.toolformers.LangChainToolformer):
    from langchain_openai import ChatOpenAI

    return base(ChatOpenAI(model="any", temperature=0.25, max_retries=0))


def camel(base=agora.toolformers.CamelToolformer):
    from camel.types import ModelPlatformType, ModelType

    return base(ModelPlatformType.OPENAI, ModelType.GPT_4O, {"temperature": 0.25})


def lookup(city: str, days: int = 1):
    """Look up a city's temperature."""
    lookups.append(city)
    return {"Oslo": 4, "Lima": 17}[city]


def how_warm(town: str) -> int:
    """Say how warm a town is."""


def ask(receiver, message):
    try:
        with agora.Sender().conversation(receiver) as talk:
            return talk(message)
    except agora.AgoraError as error:
        return error.code


make = {"langchain": langchain, "camel": camel}[sys.argv[1]]
toolformer, lookups, categories, seen = make(), [], [], {}


class Counting(type(toolformer)):
    def new_conversation(self, prompt, tools, category=None):
        categories.append(category)
        return super().new_conversation(prompt, tools, category)


receiver = agora.Receiver.make_default(toolformer, tools=[lookup])
sender = agora.Sender.make_default(toolformer)
schema = agora.TaskSchema.from_function(how_warm)
seen["result"] = sender.execute_task("how_warm", schema, {"town": "Lima"}, receiver, True)
seen["usage"] = [vars(end.usage()[0].total) for end in (sender, receiver)]
seen["refused"] = ask(receiver, "Refuse this.")
seen["garbled"] = ask(receiver, "Garble the call for Oslo.")

with toolformer.new_conversation("Be brief.", [lookup]) as conversation:
    seen["own conversation"] = [conversation(text) for text in ("Oslo?", "And Lima?")]

seen["subclass"] = ask(agora.Receiver.make_default(make(Counting), tools=[lookup]), "Oslo?")
print(json.dumps({**seen, "categories": categories, "lookups": lookups}))
