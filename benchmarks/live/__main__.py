"""Run each model path against an OpenAI-compatible server, and count right, refused and wrong.

Refused means that Agora raised a coded error or ran no task. Wrong means that it gave a wrong
answer, ran a wrong call or ran one twice, which is the outcome that matters.
"""

import argparse
import logging
import os
import sys
import time
from collections import Counter, defaultdict

import agora
from benchmarks.live import agents, bfcl, cases


class Shown(agora.Model):
    """Prints each reply, for tuning prompts."""

    def __init__(self, model):
        self._model = model

    def complete(self, request):
        reply = self._model.complete(request)
        text = " ".join(reply.text.split())
        print(f"    [{request.purpose}] {text} {list(reply.tool_calls) or ''}", flush=True)
        return reply


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=os.environ.get("MODEL"), help="or set MODEL")
    parser.add_argument("--only", help=f"some of {','.join(cases.GROUPS)},agents,bfcl")
    parser.add_argument("--bfcl", help="a JSON Lines file of function-calling cases")
    parser.add_argument("--cases", type=int, default=20, help="how many of them, from the top")
    parser.add_argument("--verbose", action="store_true", help="print the model's replies")
    options = parser.parse_args()
    if not options.model:
        parser.error("name a model: MODEL=NAME, with OPENAI_BASE_URL or OPENAI_API_KEY set")
    logging.disable(logging.NOTSET if options.verbose else logging.ERROR)
    model = agora.OpenAIModel(options.model)
    model = Shown(model) if options.verbose else model

    groups = {**cases.GROUPS, "agents": agents.CASES}
    if options.bfcl:
        groups["bfcl"] = bfcl.load(options.bfcl, options.cases)
    counts = defaultdict(Counter)
    for group in options.only.split(",") if options.only else groups:
        for case in groups[group]:
            started = time.monotonic()
            try:
                verdict, detail = case(model)
            except agora.AgoraError as error:
                if error.retryable:
                    sys.exit(str(error))
                verdict, detail = "refused", f"{error.code}: {error.message.splitlines()[-1]}"
            counts[group][verdict] += 1
            seconds = time.monotonic() - started
            print(
                f"{verdict:8}{group}/{case.__name__} ({seconds:.0f} s): {str(detail)[:200]}",
                flush=True,
            )

    print("\n| Path | Right | Refused | Wrong |\n| --- | --- | --- | --- |")
    for group, count in counts.items():
        print(f"| {group} | {count['right']} | {count['refused']} | {count['wrong']} |")


main()
