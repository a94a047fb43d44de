"""The real agora-protocol 0.2.0 with a scripted model. Runs only in that package's environment.

Each line of input is a JSON list of a command and its keywords, and gets one line in reply.
"""

import json
import os
import re
import sys
import threading
from types import SimpleNamespace

from werkzeug.serving import make_server

import agora

CITIES = {"Oslo": 4, "Lima": 17, "Perth": 31, "Riga": 2, "Cairo": 28, "Quito": 13, "Bern": 9}

SENDER_ROUTINE = """<IMPLEMENTATION>
import json
def send_query(task_data):
    return json.loads(send_to_server(json.dumps({"place": task_data["town"]})))["celsius"]
</IMPLEMENTATION>"""

RECEIVER_ROUTINE = """<IMPLEMENTATION>
import json
def reply(query):
    return json.dumps({"celsius": lookup(json.loads(query)["place"])})
</IMPLEMENTATION>"""

ends = {}


def city_in(text):
    return re.findall("|".join([*CITIES, "Atlantis"]), text)[-1]


class Scripted(agora.Toolformer):
    def __init__(self, script):
        self.script, self.categories = script, []

    def new_conversation(self, prompt, tools, category=None):
        self.categories.append(category)
        functions = {tool.name: tool.func for tool in map(agora.Tool.from_toollike, tools)}
        said, script = [], self.script

        class Conversation(agora.Conversation):
            def __call__(self, message, print_output=True):
                said.append(message)
                return script(category, prompt, functions, said)

        return Conversation()


def serve(name, suitable=True, objection=None, **options):
    lookups = []

    def lookup(city: str) -> int:
        """Look up a city's temperature.

        Args:
            city: The city's name.

        Returns:
            Degrees Celsius.
        """
        lookups.append(city)
        if city not in CITIES:
            raise LookupError(f"No such city as {city}.")
        return CITIES[city]

    def script(category, prompt, tools, said):
        if category == "negotiation":
            return objection if objection and len(said) == 1 else "That suits me."
        if category == "protocolChecking":
            return "YES" if suitable else "NO"
        if category == "programming":
            return RECEIVER_ROUTINE
        degrees = tools["lookup"](city=city_in(" ".join(said)))
        return json.dumps({"celsius": degrees}) if '"celsius"' in prompt else f"It is {degrees} °C."

    model = Scripted(script)
    receiver = agora.Receiver.make_default(model, tools=[lookup], **options)
    server = make_server("127.0.0.1", 0, agora.ReceiverServer(receiver).app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    ends[name] = SimpleNamespace(model=model, seen=lookups)
    return f"http://127.0.0.1:{server.server_port}"


def make_sender(name, document=None, questions=1, **options):
    replies = []

    def script(category, prompt, tools, said):
        if category == "negotiation":
            if len(said) == 1:
                return f"Can you follow this?\n{document}"
            replies.append(said[-1])
            return f"<FINALPROTOCOL>{document}</FINALPROTOCOL>"
        if category == "protocolChecking":
            return "NO"
        if category == "programming":
            return SENDER_ROUTINE
        city = city_in(said[0])
        query = json.dumps({"place": city}) if '"place"' in said[0] else f"How warm is {city}?"
        replies.extend(tools["send_query"](query) for _ in range(questions))
        if number := re.fullmatch(r'It is (\d+) °C\.|\{"celsius": ?(\d+)\}', replies[-1]):
            tools["deliverStructuredOutput"](output=int(number[1] or number[2]))
        else:
            tools["register_error"](replies[-1])
        return "Done."

    model = Scripted(script)

    @agora.Sender.make_default(model, **options).task()
    def how_warm(town: str) -> int:
        """Say how warm a town is.

        Args:
            town: The town's name.

        Returns:
            Degrees Celsius.
        """

    ends[name] = SimpleNamespace(model=model, seen=replies, task=how_warm)


def call(name, town, target):
    return ends[name].task(town, target=target)


def history(name):
    return {"categories": ends[name].model.categories, "seen": ends[name].seen}


def utility(function, arguments):
    return getattr(agora.utils, function)(*arguments)


def protocol(document):
    made = agora.Protocol(document, [], None)
    return [made.hash, made.metadata]


def main():
    out = sys.stdout
    # It prints a traceback for each error, and would block on a pipe that nobody is reading.
    with open(os.devnull, "w") as sys.stderr:
        sys.stdout = sys.stderr
        for line in sys.stdin:
            command, keywords = json.loads(line)
            try:
                reply = {"result": globals()[command](**keywords)}
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            print("reply", json.dumps(reply), file=out, flush=True)
    os._exit(0)  # each conversation leaves a five-minute timer behind


if __name__ == "__main__":
    main()
