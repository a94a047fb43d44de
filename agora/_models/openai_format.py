"""The bodies of chat-completion requests and replies."""

import re
from dataclasses import dataclass, replace
from typing import Any

from agora import _json
from agora._errors import printable
from agora._models.base import (
    CutOff,
    Message,
    ModelReply,
    ModelRequest,
    ToolCall,
    model_error,
    system,
)
from agora._models.reduce import is_strict, reduced, safe_names

FOLLOW_SCHEMA = "Reply with one JSON object that fits this JSON Schema:\n{schema}"

_LACKS_TOOLS = re.compile(
    r"not support\w* (tool|function)|(tools?|tool.choice|tool.use|function.calling)\W.{0,40}"
    r"(not supported|unsupported|requires|not allowed|not permitted)|(unknown|unrecogni\w+|"
    r"unsupported) .{0,30}\Wtools\b",
    re.IGNORECASE,
)
_LOOSER = {"json_schema": "json_object", "json_object": "text"}


def lacks_tools(rejection: str) -> bool:
    return bool(_LACKS_TOOLS.search(rejection))


@dataclass(frozen=True)
class Habits:
    """What this server has shown that it takes."""

    # The old name first: a server that has dropped it says so, while one that lacks the new
    # name ignores it, and then nothing is capped.
    cap: str = "max_tokens"
    temperature: bool = True
    format: str = "json_schema"
    #: The fields of a streamed request that it accepts.
    streaming: tuple[str, ...] = ("stream", "stream_options")

    def after_rejection(self, words: str, body: dict[str, Any]) -> "Habits | None":
        if self.cap == "max_tokens" and "max_tokens" in words:
            if re.search("max_completion_tokens|support|unknown|unrecogni", words, re.IGNORECASE):
                return replace(self, cap="max_completion_tokens")
        elif self.temperature and "temperature" in words:
            return replace(self, temperature=False)
        elif "stream" in body and "stream" in words:
            return replace(self, streaming=self.streaming[:-1])
        elif "response_format" in body and re.search("response.format|json.schema|grammar", words):
            return replace(self, format=_LOOSER[self.format]) if self.format in _LOOSER else None
        return None


def write(request: ModelRequest, habits: Habits) -> dict[str, Any]:
    names = safe_names(tool.name for tool in request.tools)
    messages = [_renamed(message, names) for message in request.messages]
    body: dict[str, Any] = {"messages": messages, habits.cap: request.max_tokens}
    if habits.temperature:
        body["temperature"] = 0
    if request.on_text is not None:
        fields = {"stream": True, "stream_options": {"include_usage": True}}
        body.update({name: fields[name] for name in habits.streaming})
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": names[tool.name],
                    "description": tool.description[:1024],
                    "parameters": {"type": "object", **reduced(tool.args_schema)},
                },
            }
            for tool in request.tools
        ]
    if request.output_schema is not None:
        schema = reduced(dict(request.output_schema))
        if habits.format == "json_schema":
            wanted = {"name": "reply", "schema": schema, "strict": is_strict(schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": wanted}
        else:
            first = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
            ask = FOLLOW_SCHEMA.format(schema=_json.text_of(schema))
            messages.insert(0, system("\n\n".join([*first, ask])))
            if habits.format == "json_object":
                body["response_format"] = {"type": "json_object"}
    return body


def _renamed(message: Message, names: dict[str, str]) -> Message:
    if "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        name = call["function"]["name"]
        safe = names.get(name) or safe_names([name])[name] or "unnamed"
        calls.append({**call, "function": {**call["function"], "name": safe}})
    return {**message, "tool_calls": calls}


def read(body: Any, request: ModelRequest) -> ModelReply:
    try:
        choice = body["choices"][0]
        message, usage = choice["message"], body.get("usage") or {}
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            raise model_error(
                f"The model refused: {printable(message.get('refusal') or 'filtered')}"
            )
        if choice.get("finish_reason") == "length":  # a number cut short is another number
            raise CutOff(f"The model's reply was cut off at {request.max_tokens} tokens.")
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        names = {safe: name for name, safe in safe_names(t.name for t in request.tools).items()}
        calls = [_call(call, names) for call in message.get("tool_calls") or ()]
        counts = [usage.get(key) for key in ("prompt_tokens", "completion_tokens")]
    except (LookupError, TypeError, AttributeError):
        said = body.get("error", body) if isinstance(body, dict) else body
        raise model_error(
            f"The model's reply is not a completion: {printable(said, 300)}"
        ) from None
    spent_in, spent_out = (n if isinstance(n, int) and n > 0 else None for n in counts)
    return ModelReply(content, calls, spent_in, spent_out)


def _call(call: Any, names: dict[str, str]) -> ToolCall:
    name, arguments = str(call["function"]["name"]), call["function"].get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else _json.text_of(arguments)
    return ToolCall(names.get(name, name), text, str(call.get("id") or ""))
