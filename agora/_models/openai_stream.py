"""A streamed chat completion, put back together as a whole one."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from agora._errors import AgoraError, ErrorCode, printable
from agora._models.base import model_error

MAX_CHARS = 4 * 1024 * 1024


def gather(chunks: Iterable[Any], on_text: Callable[[str], None], deadline: float) -> Any:
    message: dict[str, Any] = {"content": "", "refusal": ""}
    calls: list[dict[str, Any]] = []
    finish, usage, size = None, None, 0
    try:
        for chunk in chunks:
            if time.monotonic() > deadline:
                raise AgoraError("Time ran out in the model's reply.", code=ErrorCode.TIMED_OUT)
            usage = chunk.get("usage") or usage
            for choice in (chunk.get("choices") or ())[:1]:
                finish, delta = choice.get("finish_reason") or finish, choice.get("delta") or {}
                if (size := size + len(str(delta))) > MAX_CHARS:
                    raise model_error(f"The model's reply is over {MAX_CHARS:,} characters.")
                for name in ("content", "refusal"):
                    message[name] += delta.get(name) or ""
                for piece in delta.get("tool_calls") or ():
                    _add_piece(calls, piece)
                if delta.get("content"):
                    on_text(delta["content"])
    except AgoraError:
        raise
    except Exception as error:  # not to be retried, since some of it has been shown
        raise model_error(f"The model's stream broke: {printable(error, 300)}") from None
    if finish is None:
        raise model_error("The model's stream ended before its reply did.")
    choice = {"message": {**message, "tool_calls": calls}, "finish_reason": finish}
    return {"choices": [choice], "usage": usage}


def _add_piece(calls: list[dict[str, Any]], piece: Any) -> None:
    """Some servers give every call the index 0, or none: a new id is a new call."""
    index, call_id = piece.get("index"), piece.get("id")
    call = next((known for known in reversed(calls) if known["index"] == index), None)
    if call is None or (call_id and call["id"] and call_id != call["id"]):
        call = {"index": index, "id": call_id, "function": {"name": "", "arguments": ""}}
        calls.append(call)
    function = piece.get("function") or {}
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += function.get("arguments") or ""
