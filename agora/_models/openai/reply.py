"""From the body of a chat completion to a `ModelReply`, or to the reason why it is no answer."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from agora import _json
from agora._errors import printable
from agora._models.base import FailedTurn, ModelReply, ModelRequest, ToolCall, usage_of
from agora._models.openai.providers import CALL_FIELDS, ENDINGS, MESSAGE_FIELDS, Ending
from agora._models.openai.responses import ITEMS
from agora._models.reduce import safe_names

log = logging.getLogger("agora.models")

#: What reading a body of the wrong shape raises.
WRONG_SHAPE = (LookupError, TypeError, AttributeError)


def read_completion(body: Any, request: ModelRequest, *, cap: int | None) -> ModelReply:
    """Read a completion. Raises `FailedTurn` unless the model finished its reply.

    Args:
        cap: The cap on the reply's tokens that was sent, if one was.
    """
    try:
        reply = _reply(body, request)
        choice = body["choices"][0]
        failure = _failure(choice, cap)
    except WRONG_SHAPE:
        failure = FailedTurn(f"The model's reply is not a completion: {printable(body, 300)}")
        failure.usage = usage_of(request, written_so_far(body, request))
        raise failure from None
    if failure is None:
        return reply
    if reply.output_tokens is None and failure.reached_cap is not None:
        # Hidden reasoning may have used the whole cap, so the text's length says too little.
        usage = usage_of(request, replace(reply, output_tokens=failure.reached_cap))
        failure.usage = replace(usage, estimated=True)
    else:
        failure.usage = usage_of(request, reply)
    raise failure


def written_so_far(body: Any, request: ModelRequest) -> ModelReply:
    """Read what can be read of a completion that failed, in order to count its cost."""
    try:
        return _reply(body, request)
    except WRONG_SHAPE:
        input_tokens, output_tokens = _token_counts(body)
        return ModelReply(input_tokens=input_tokens, output_tokens=output_tokens)


def text_in(content: Any) -> str:
    """Return the text of a `content` field, which may be a list with thinking among its parts."""
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part.get("type") == "text")


def read_tool_call(call: Any, request: ModelRequest) -> ToolCall:
    """Read one entry of `tool_calls`, giving the tool its own name back."""
    sent_names = safe_names(tool.name for tool in request.tools)
    own_names = {sent: own for own, sent in sent_names.items()}
    name = str(call["function"]["name"])
    arguments = call["function"].get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = _json.text_of(arguments)
    return ToolCall(
        own_names.get(name, name),
        arguments,
        str(call.get("id") or ""),
        provider_data=_picked(CALL_FIELDS, call),
    )


def _reply(body: Any, request: ModelRequest) -> ModelReply:
    message = body["choices"][0]["message"]
    input_tokens, output_tokens = _token_counts(body)
    return ModelReply(
        text_in(message.get("content")),
        [read_tool_call(call, request) for call in message.get("tool_calls") or ()],
        input_tokens,
        output_tokens,
        provider_data=_picked([*MESSAGE_FIELDS, ITEMS], message),
    )


def _picked(names: Iterable[str], fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: fields[name] for name in names if fields.get(name) is not None}


def _token_counts(body: Any) -> tuple[int | None, int | None]:
    """Return the tokens in and out. Some servers put zeros where they did not count."""
    if not isinstance(body, dict) or not isinstance(body.get("usage"), dict):
        return None, None
    input_tokens = _count(body["usage"].get("prompt_tokens"))
    output_tokens = _count(body["usage"].get("completion_tokens"))
    if input_tokens:
        # Gemini bills thinking as output, and counts it only in the total.
        beyond_prompt = _count(body["usage"].get("total_tokens")) - input_tokens
        output_tokens = max(output_tokens, beyond_prompt)
    return input_tokens or None, output_tokens or None


def _count(value: object) -> int:
    if isinstance(value, int) and value > 0:
        return value
    return 0


def _failure(choice: Any, cap: int | None) -> FailedTurn | None:
    """Return the error for a reply that was refused or cut short, or None for a whole one.

    Part of a reply is never used, since it may look valid: 1200 cut short is 12.
    """
    refusal = choice["message"].get("refusal")
    if refusal:
        return FailedTurn(f"The model refused: {printable(refusal)}")
    reason = printable(choice.get("finish_reason") or "stop", 100)
    ending = ENDINGS.get(reason.partition(":")[0].lower())
    match ending:
        case Ending.FILTERED:
            return FailedTurn(f"The model refused: its reply was filtered ({reason}).")
        case Ending.REACHED_CAP if cap is not None:
            failure = FailedTurn(
                f"The model's reply was cut off at {cap} tokens, reasoning included (max_tokens)."
            )
            failure.reached_cap = cap
            return failure
        case Ending.REACHED_CAP | Ending.REACHED_CONTEXT:
            return FailedTurn(f"The model's reply was cut off at the model's limit ({reason}).")
        case Ending.FAILED:
            return FailedTurn(f"The model's server stopped before the reply was whole ({reason}).")
        case None:
            log.warning("A model's reply ended with %r, which is taken to mean finished.", reason)
    return None
