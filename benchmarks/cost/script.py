"""Scripted models for both ends. They read their prompts, know the glossary, and never err.

They see neither the trace nor the right answers: every value travels through Agora.
"""

import json
import re

import agora
from agora.testing import ScriptedModel
from benchmarks.cost.glossary import PREFIX, ours, rename_keys, theirs

SPECIFICATION = """\
The request is one JSON object with these fields:
{arguments}
The reply is one JSON object with these fields:
{result}
If the task fails, the reply is {{"failed": REASON}}."""

SENDER_ROUTINE = """\
```python
import json

def run(value):
    reply = json.loads(send(json.dumps(value)))
    if "failed" in reply:
        raise ValueError(reply["failed"])
    return reply
```"""

RECEIVER_ROUTINE = """\
```python
import json

def prefixed(value):
    if isinstance(value, dict):
        return {{{prefix!r} + key: prefixed(item) for key, item in value.items()}}
    if isinstance(value, list):
        return [prefixed(item) for item in value]
    return value

def bare(value):
    if isinstance(value, dict):
        return {{key.removeprefix({prefix!r}): bare(item) for key, item in value.items()}}
    if isinstance(value, list):
        return [bare(item) for item in value]
    return value

def run(value):
    return json.dumps(prefixed(call({task!r}, bare(json.loads(value)))))
```"""


def sender_model(*, maps: bool) -> ScriptedModel:
    """Unless it `maps`, it says that no typed task fits, which leaves language and protocols."""
    return ScriptedModel(
        mapping=_map if maps else {"match": None},
        extraction=_extract,
        protocol_choice=_choose,
        negotiation=_propose,
        request=lambda request: _quoted("arguments", _last(request)),
        routine=SENDER_ROUTINE,
    )


def receiver_model() -> ScriptedModel:
    return ScriptedModel(
        answer=_answer,
        negotiation=lambda request: "AGREED" if _can_follow(request) else "I have no such task.",
        protocol_check=lambda request: {"suitable": _can_follow(request)},
        routine=lambda request: RECEIVER_ROUTINE.format(
            prefix=PREFIX, task=theirs(_protocol_name(request.messages[1]["content"]))
        ),
    )


def _last(request: agora.ModelRequest) -> str:
    return request.messages[-1]["content"]


def _all_quoted(tag: str, text: str) -> list[str]:
    return re.findall(rf"<{tag}>\n(.*?)\n</{tag}>", text, re.DOTALL)


def _quoted(tag: str, text: str) -> str:
    return _all_quoted(tag, text)[-1]


def _task_ids(listing: str) -> list[str]:
    return re.findall(r"^(\S+): ", listing, re.MULTILINE)


def _fields(kind: str, outline: str) -> list[str]:
    return re.findall(rf"^  {kind} (.*)$", outline, re.MULTILINE)


def _protocol_name(text: str) -> str:
    return json.loads(re.search(r"^name: (.*)$", text, re.MULTILINE)[1])


def _map(request):
    wanted, offered = (_quoted(tag, _last(request)) for tag in ("wanted", "offered"))
    task = theirs(_task_ids(wanted)[0])
    if task not in _task_ids(offered):
        return {"match": None}

    def pairs(kind):
        paths = [field.split()[0] for field in _fields(kind, wanted)]
        return {path: theirs(path) for path in paths}

    return {"match": {"task": task, "arguments": pairs("argument"), "result": pairs("result")}}


def _extract(request):
    reply = _quoted("reply", _last(request))
    if _all_quoted("protocol", _last(request)):
        result = json.loads(reply)
    else:
        stated = re.findall(r"^The (\S+) is (.*)\.$", reply, re.MULTILINE)
        result = rename_keys({name: json.loads(value) for name, value in stated}, ours)
    return {"quote": reply.splitlines()[0][:40], "answered": True, "result": result}


def _choose(request):
    names = [_protocol_name(text) for text in _all_quoted("protocol", _last(request))]
    wanted = _task_ids(_quoted("wanted", _last(request)))[0]
    return {"protocol": names.index(wanted) + 1 if wanted in names else None}


def _propose(request):
    outline = _quoted("task", request.messages[1]["content"])
    name, description = outline.splitlines()[0].split(": ", 1)
    arguments, result = (
        "\n".join(f"- {field}" for field in _fields(kind, outline)) or "(none)"
        for kind in ("argument", "result")
    )
    return {
        "status": "propose",
        "name": name,
        "description": description,
        "specification": SPECIFICATION.format(arguments=arguments, result=result),
    }


def _can_follow(request) -> bool:
    prompt = "\n".join(message["content"] for message in request.messages)
    return theirs(_protocol_name(prompt)) in _task_ids(_quoted("tasks", prompt))


def _answer(request):
    asked = request.messages[1]["content"]
    under_protocol = bool(_all_quoted("protocol", asked))
    if request.messages[-1]["role"] == "tool":
        result = json.loads(_last(request))
        if under_protocol:
            return rename_keys(result, ours)
        return "\n".join(
            f"The {name} is {json.dumps(value, ensure_ascii=False)}."
            for name, value in result.items()
        )
    if under_protocol:
        task, arguments = theirs(_protocol_name(asked)), json.loads(_quoted("request", asked))
    else:
        task = next(t.name for t in request.tools if asked.startswith(f"{t.description}\n"))
        given = re.findall(rf"^({PREFIX}\S+)(?: \(.*\))?: (.*)$", asked, re.MULTILINE)
        arguments = {name: json.loads(value) for name, value in given}
    return agora.ToolCall(task, rename_keys(arguments, theirs))
