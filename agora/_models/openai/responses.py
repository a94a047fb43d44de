"""OpenAI's Responses API, as a translation to and from chat completions.

All else in this package knows only chat completions, and so works for both APIs.

Nothing is kept at the provider: each request has `store` off and carries the whole exchange. A
reasoning model needs its earlier reasoning back, exactly as it wrote it and beside the calls that
followed it. So the items of each response are kept in its message, under `ITEMS`, and stored with
the run and the session. Only the model that wrote them can read them. Any other gets the plain
message.
"""

from typing import Any

from agora._models.base import Message

#: The field of a message that has the `items` of the response that it came from, and its `model`.
ITEMS = "response_items"

_CAP_FIELDS = ("max_tokens", "max_completion_tokens")
#: The API refuses a lower cap.
_MIN_CAP = 16
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def to_request(chat: dict[str, Any]) -> dict[str, Any]:
    """Rewrite the body of a chat request. Fields that only the user's options have are kept."""
    rest = dict(chat)
    rest.pop("stream_options", None)
    items = [item for message in rest.pop("messages") for item in _items_of(message, chat["model"])]
    body: dict[str, Any] = {"input": items, "store": False}
    for name in _CAP_FIELDS:
        if name in rest:
            body["max_output_tokens"] = max(rest.pop(name), _MIN_CAP)
    if "tools" in rest:
        body["tools"] = [_tool(tool) for tool in rest.pop("tools")]
    if "response_format" in rest:
        wanted = rest.pop("response_format")
        text_format = {"type": wanted["type"], **wanted.get("json_schema", {})}
        body["text"] = {"format": text_format, **rest.pop("text", {})}
    if "reasoning_effort" in rest:
        body["reasoning"] = {"effort": rest.pop("reasoning_effort"), **rest.pop("reasoning", {})}
    return {**body, **rest}


def to_completion(response: Any, model: str) -> dict[str, Any]:
    """Rewrite a response as a chat completion. One of the wrong shape raises `WRONG_SHAPE`."""
    items = response["output"]
    messages = [item for item in items if item["type"] == "message"]
    calls = [_call_in(item) for item in items if item["type"] == "function_call"]
    # A model may think aloud before it answers. That is no part of the answer.
    answers = [each for each in messages if calls or each.get("phase") != "commentary"]
    parts = [part for message in answers for part in message["content"]]
    message = {
        "content": "".join(part["text"] for part in parts if part["type"] == "output_text"),
        "refusal": "".join(part["refusal"] for part in parts if part["type"] == "refusal"),
        "tool_calls": calls,
        ITEMS: {"model": model, "items": items},
    }
    usage = response.get("usage") or {}
    return {
        "choices": [{"message": message, "finish_reason": _finish_reason(response)}],
        "usage": {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
        },
        "error": response.get("error"),
    }


class StreamedResponse:
    """Gathers the events of a stream, as `StreamedCompletion` does. The last has the response."""

    def __init__(self, model: str) -> None:
        self.chars = 0
        self.error: Any = None
        self.finish_reason: Any = None
        self._model = model
        self._text = ""
        self._completion: dict[str, Any] | None = None

    @property
    def has_text(self) -> bool:
        return bool(self._text)

    def add(self, chunk: Any) -> str:
        """Take in one event, and return the text that it adds to the reply."""
        kind = chunk["type"]
        self.chars += 1 + len(chunk.get("delta") or "")
        if kind == "response.output_text.delta":
            self._text += chunk["delta"]
            return str(chunk["delta"])
        if kind == "error":
            self.error = {"message": chunk.get("message"), "code": chunk.get("code")}
        elif kind in _LAST_EVENTS:
            self._completion = to_completion(chunk["response"], self._model)
            self.finish_reason = self._completion["choices"][0]["finish_reason"]
        return ""

    def whole(self) -> dict[str, Any]:
        """Return the completion, or what there is of it."""
        partial = {"choices": [{"message": {"content": self._text}}], "error": self.error}
        return self._completion or partial


def _items_of(message: Message, model: str) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        call_id = message["tool_call_id"]
        return [{"type": "function_call_output", "call_id": call_id, "output": message["content"]}]
    if _can_replay(message, model):
        return list(message[ITEMS]["items"])
    items = []
    if isinstance(message["content"], list):
        items.append({"role": message["role"], "content": list(map(_part, message["content"]))})
    elif message["content"] is not None:
        items.append({"role": message["role"], "content": message["content"]})
    for call in message.get("tool_calls") or ():
        items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    return items


def _can_replay(message: Message, model: str) -> bool:
    """Say whether a message's own items can be sent. They go all together, or not at all."""
    kept = message.get(ITEMS)
    if not kept or kept["model"] != model:
        return False
    items = kept["items"]
    # Reasoning with no content is only an id, by which the provider would have had to store it.
    reasoning = [item for item in items if item["type"] == "reasoning"]
    is_whole = all(item.get("encrypted_content") or item.get("content") for item in reasoning)
    call_ids = [item.get("call_id") for item in items if item["type"] == "function_call"]
    has_same_calls = call_ids == [call["id"] for call in message.get("tool_calls") or ()]
    return bool(items) and items[-1]["type"] != "reasoning" and is_whole and has_same_calls


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    return {"type": "input_text", "text": part["text"]}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    if "function" not in tool:  # one of the provider's own, from the user's options
        return tool
    # Here `strict` is on unless it is turned off, and would make every argument required.
    return {"type": "function", **tool["function"], "strict": False}


def _call_in(item: dict[str, Any]) -> dict[str, Any]:
    function = {"name": item["name"], "arguments": item["arguments"]}
    return {"id": item.get("call_id"), "function": function}


def _finish_reason(response: dict[str, Any]) -> str:
    if response.get("status") in (None, "completed"):
        return "stop"
    reason = (response.get("incomplete_details") or {}).get("reason")
    return _FINISH_REASONS.get(str(reason), "error")
