"""Run each model path against an OpenAI-compatible server, and count right, refused and wrong.

Refused means that Agora raised a coded error or ran no task. Wrong means that it gave a wrong
answer, ran a wrong call or ran one twice, which is the outcome that matters.
"""

import argparse
import json
import logging
import os
import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace

import agora
from benchmarks.live import agents, bfcl, cases


class Shown(agora.OpenAIModel):
    """Prints each reply, for tuning prompts, and says whether its text was streamed."""

    def complete(self, request):
        pieces = []
        show = request.on_text

        def on_text(text):
            pieces.append(text)
            show(text)

        if show is not None:
            request = replace(request, on_text=on_text)
        reply = super().complete(request)
        about = request.purpose
        if pieces:
            about += f", streamed in {len(pieces)} pieces"
        text = " ".join(reply.text.split())
        print(f"    [{about}] {text} {list(reply.tool_calls) or ''}", flush=True)
        return reply


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=os.environ.get("MODEL"), help="or set MODEL")
    parser.add_argument(
        "--only", help=f"some of {','.join(cases.GROUPS)},agents,typed,lasting,bfcl"
    )
    parser.add_argument(
        "--options",
        type=json.loads,
        help='more fields for each request, as JSON, such as {"stream": false}',
    )
    parser.add_argument("--api", choices=["chat", "responses"], default="chat")
    parser.add_argument("--bfcl", help="a JSON Lines file of function-calling cases")
    parser.add_argument("--cases", type=int, default=20, help="how many of them, from the top")
    parser.add_argument("--verbose", action="store_true", help="print the model's replies")
    options = parser.parse_args()
    if not options.model:
        parser.error("name a model: MODEL=NAME, with OPENAI_BASE_URL or OPENAI_API_KEY set")
    logging.disable(logging.NOTSET if options.verbose else logging.ERROR)
    model_class = Shown if options.verbose else agora.OpenAIModel
    model = model_class(options.model, options=options.options, api=options.api)

    groups = {**cases.GROUPS, "agents": agents.CASES, "typed": [agents.tool_and_typed_output]}
    groups["lasting"] = agents.LASTING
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
