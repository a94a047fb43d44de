"""A model on any server that speaks OpenAI's chat completions, or its Responses API.

One turn may take several requests. When the server answers with an error, the table in
`providers.py` says what to do, in this order:

1. If the server refused what the model wrote, that goes to the tool loop to be corrected.
2. If it has no tools, they are offered through JSON.
3. If it refused the request's form, the request is changed and sent again. The change is kept for
   later turns only if the server then accepts it, so a wrong guess leaves nothing behind.
4. If it is busy, the same request is sent again after a pause.

Whatever the server billed along the way is added to the cost of the turn, even one that fails.
"""

import logging
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from agora import _json
from agora._errors import setting_error
from agora._models.base import (
    FailedTurn,
    Model,
    ModelReply,
    ModelRequest,
    ToolCall,
    model_error,
    usage_of,
    user,
)
from agora._models.openai.endpoint import ChatEndpoint, ResponsesEndpoint
from agora._models.openai.json_tools import UNREADABLE, as_json_request, from_json_reply
from agora._models.openai.providers import RETRY_MS_HEADERS, Remedy
from agora._models.openai.rejection import Rejection
from agora._models.openai.reply import WRONG_SHAPE, read_completion, read_tool_call, written_so_far
from agora._models.openai.request import request_body
from agora._models.openai.request_style import RequestStyle
from agora._models.tool import Tool
from agora._models.usage import Usage
from agora._retries import pause_before_retry

log = logging.getLogger("agora.models")

#: Room for a long chain of reasoning. It is lowered for a server that refuses so much.
DEFAULT_MAX_TOKENS = 32_768
_CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
#: After HTTP 429 or 503, the least pause is 1, 3, 9 and then 27 seconds.
_BUSY_PAUSE_FACTOR = 3
#: Many servers need these in the ordinary course, so they are no cause for a warning.
_ROUTINE_REMEDIES = (
    Remedy.RENAME_CAP,
    Remedy.LOWER_CAP,
    Remedy.LEAVE_CAP_TO_SERVER,
    Remedy.DROP_TEMPERATURE,
    Remedy.DROP_STREAM_OPTIONS,
)

_PROBE = ModelRequest(
    purpose="probe",
    messages=[user("Call the tool named ready.")],
    tools=[Tool("ready", "Say that you are ready.", {"type": "object"}, {}, lambda: None)],
)


class _NoTools(Exception):
    """The server has said that it cannot offer tools to this model."""


@dataclass
class _TurnState:
    """What the requests of one turn share."""

    deadline: float
    #: The cost of each reply that was billed and is not the turn's answer.
    wasted: list[Usage] = field(default_factory=list)

    def total(self, last: Usage) -> Usage:
        """Add up the cost of the turn, which counts as one call of the model."""
        return replace(sum(self.wasted, last), model_calls=1)


class OpenAIModel(Model):
    """A model on OpenAI, Azure, Gemini, vLLM, Ollama or any other server with that API.

    It adapts its requests to what the server accepts, and retries when the server is busy. To give
    only a name as `model=` is the same as to give `OpenAIModel(name)`.

    Args:
        name: The model's name on that server.
        base_url: The server's URL, which usually ends in `/v1`. Default: `OPENAI_BASE_URL`, or
            else OpenAI's own.
        api_key: Sent as a bearer token. Default: `OPENAI_API_KEY`.
        tools: "native" sends tools as such, "json" offers them through constrained JSON, and
            "auto" finds out which works.
        options: More fields for each request, such as `{"reasoning_effort": "low"}`. They replace
            Agora's own, so `{"stream": False}` turns streaming off.
        max_tokens: The most tokens in a reply, reasoning included. Default: 32,768.
        headers: More HTTP headers for each request, such as Azure's `api-key`.
        query: Parameters for each request's URL, such as Azure's `api-version`.
        api: "chat" for chat completions, or "responses" for the Responses API, which keeps a
            model's reasoning from one turn to the next.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        tools: Literal["auto", "native", "json"] = "auto",
        options: Mapping[str, Any] | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        api: Literal["chat", "responses"] = "chat",
    ) -> None:
        if api not in ("chat", "responses"):
            raise setting_error(f"api must be 'chat' or 'responses', not {api!r}.")
        if tools not in ("auto", "native", "json"):
            raise setting_error(f"tools must be 'auto', 'native' or 'json', not {tools!r}.")
        if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 1:
            raise setting_error(f"max_tokens must be a whole number above 0, not {max_tokens!r}.")
        self.name = name
        endpoint = ChatEndpoint if api == "chat" else ResponsesEndpoint
        self._endpoint = endpoint(
            base_url or os.environ.get("OPENAI_BASE_URL"),
            api_key or os.environ.get("OPENAI_API_KEY"),
            headers,
            query,
        )
        self._tools = tools
        self._options = dict(options or {})
        self._reply_token_setting: int = max_tokens
        self._style = RequestStyle()

    def __repr__(self) -> str:
        return f"OpenAIModel({self.name!r})"

    def complete(self, request: ModelRequest) -> ModelReply:
        """Take one turn. The reply's token counts cover every request that the turn needed."""
        if not self._endpoint.is_configured:
            raise model_error(
                f"The model {self.name} has no server: set OPENAI_API_KEY, or OPENAI_BASE_URL "
                "for a server of your own."
            )
        request = replace(request, max_tokens=min(request.max_tokens, self._reply_token_setting))
        turn = _TurnState(time.monotonic() + request.timeout)
        try:
            reply = self._answer(request, turn)
        except FailedTurn as failure:
            failure.usage = turn.total(failure.usage or usage_of(request, ModelReply()))
            raise
        if reply.input_tokens is None or reply.output_tokens is None:
            return reply
        total = turn.total(usage_of(request, reply))
        return replace(reply, input_tokens=total.input_tokens, output_tokens=total.output_tokens)

    def _answer(self, request: ModelRequest, turn: _TurnState) -> ModelReply:
        """Get a reply, and with `tools="auto"` settle in which way this server takes tools."""
        if not request.tools or self._tools == "native":
            return self._send(request, turn)
        if self._tools == "auto":
            reply = self._try_native_tools(request, turn)
            if reply is not None:
                self._tools = "native"
                return reply
        reply = self._send(as_json_request(request), turn)
        self._tools = "json"
        return from_json_reply(reply)

    def _try_native_tools(self, request: ModelRequest, turn: _TurnState) -> ModelReply | None:
        """Send a request with its tools. Return None if the server refuses or ignores them."""
        try:
            reply = self._send(request, turn, may_lack_tools=True)
            if reply.tool_calls:
                return reply
            # No call may mean that none was needed, or that the server ignores tools.
            reply_cost = usage_of(request, reply)
            turn.wasted.append(reply_cost)  # Until the probe shows that the reply stands.
            probe = replace(_PROBE, max_tokens=request.max_tokens)
            probe_reply = self._send(probe, turn, may_lack_tools=True)
        except _NoTools as refusal:
            self._log_remedy(str(refusal), Remedy.OFFER_TOOLS_AS_JSON)
            return None
        turn.wasted.append(usage_of(probe, probe_reply))
        if not probe_reply.tool_calls:
            self._log_remedy("called no tool when told to", Remedy.OFFER_TOOLS_AS_JSON)
            return None
        turn.wasted.remove(reply_cost)
        return reply

    def _send(
        self, request: ModelRequest, turn: _TurnState, *, may_lack_tools: bool = False
    ) -> ModelReply:
        """Get one reply, changing the request and asking again for as long as that may help."""
        known_style = self._style
        style = known_style
        attempt = 1
        while True:
            body = self._body(request, style)
            try:
                completion = self._endpoint.post(body, request, turn.deadline)
                break
            except Rejection as rejection:
                refused_reply = self._refused_reply(rejection, request)
                if refused_reply is not None:
                    return refused_reply
                cost = _cost_of(rejection, request)
                if rejection.text_was_shown:
                    raise self._failure(rejection, cost) from None
                if may_lack_tools and rejection.calls_for(Remedy.OFFER_TOOLS_AS_JSON):
                    raise _NoTools(str(rejection)) from None
                adapted = self._adapted(style, rejection, body)
                if adapted is not None:
                    style = adapted
                elif self._pause(rejection, attempt, turn.deadline):
                    attempt += 1
                else:
                    raise self._failure(rejection, cost) from None
                if cost is not None:
                    turn.wasted.append(cost)
        if style != known_style:
            self._style = style.for_next_request()
        cap = next((body[name] for name in _CAP_FIELDS if name in body), None)
        return self._read(completion, request, cap)

    def _read(self, completion: Any, request: ModelRequest, cap: int | None) -> ModelReply:
        try:
            return read_completion(completion, request, cap=cap)
        except FailedTurn as failure:
            if failure.reached_cap is not None:
                # The cap may have been lowered for one long prompt, so the next turn starts afresh.
                self._style = replace(self._style, highest_cap=None)
            raise

    def _refused_reply(self, rejection: Rejection, request: ModelRequest) -> ModelReply | None:
        """If the server refused what the model wrote, return that, for the loop to check."""
        if rejection.calls_for(Remedy.CORRECT_CALL):
            self._log_remedy(str(rejection), Remedy.CORRECT_CALL)
            return ModelReply(tool_calls=[_call_in(rejection.failed_generation, request)])
        if rejection.calls_for(Remedy.CORRECT_JSON):
            self._log_remedy(str(rejection), Remedy.CORRECT_JSON)
            try:
                _json.loads(rejection.failed_generation)
            except _json.BadValue:
                return ModelReply()  # It may be half a reply, or the server's own remark.
            return ModelReply(rejection.failed_generation)
        return None

    def _body(self, request: ModelRequest, style: RequestStyle) -> dict[str, Any]:
        fields = request_body(request, style)
        if any(name in self._options for name in _CAP_FIELDS):
            fields.pop(style.cap_field, None)  # OpenAI refuses a cap under both of its names.
        body = {"model": self.name, **fields, **self._options}
        if not body.get("stream"):
            body.pop("stream_options", None)
        return body

    def _adapted(
        self, style: RequestStyle, rejection: Rejection, body: dict[str, Any]
    ) -> RequestStyle | None:
        """Apply the first remedy that changes anything. Return None if there is none."""
        for advice in rejection.advice:
            adapted = style.with_remedy(advice, body)
            if adapted != style:
                self._log_remedy(str(rejection), advice.remedy)
                return adapted
        return None

    def _pause(self, rejection: Rejection, attempt: int, deadline: float) -> bool:
        """Wait before the next attempt. Return False, at once, if there is to be none."""
        if not rejection.is_transient:
            return False
        log.warning("The model %s %s (attempt %d).", self.name, rejection, attempt)
        return pause_before_retry(attempt, _retry_headers(rejection, attempt), deadline)

    def _log_remedy(self, event: str, remedy: Remedy) -> None:
        level = logging.WARNING
        if remedy in _ROUTINE_REMEDIES:
            level = logging.INFO
        log.log(level, "The model %s %s. Agora is %s.", self.name, event.rstrip("."), remedy.value)

    def _failure(self, rejection: Rejection, cost: Usage | None) -> FailedTurn:
        failure = FailedTurn(f"The model {self.name} {rejection}", retryable=rejection.is_transient)
        failure.usage = cost
        return failure


def _cost_of(rejection: Rejection, request: ModelRequest) -> Usage | None:
    """Count what the model wrote before an error. Return None if it had not begun."""
    written = written_so_far(rejection.completion, request)
    if written.text or written.tool_calls or written.provider_data or written.output_tokens:
        return usage_of(request, written)
    return None


def _call_in(text: str, request: ModelRequest) -> ToolCall:
    """Read a tool call that the server refused, from the text that the model wrote."""
    try:
        function = _json.loads(text)
        named = {"name": function["name"], "arguments": function["arguments"]}
    except (_json.BadValue, *WRONG_SHAPE):
        return ToolCall(UNREADABLE, text)
    return read_tool_call({"function": named}, request)


def _retry_headers(rejection: Rejection, attempt: int) -> Mapping[str, str]:
    """Say how long to wait, in the form of a Retry-After header.

    A rate limit lasts far longer than a lost connection does. So a busy server gets long pauses,
    unless it names a shorter one and has not yet been wrong about that.
    """
    asked = rejection.headers.get("retry-after", "")
    seconds = _number(asked)
    for name in RETRY_MS_HEADERS:
        milliseconds = _number(rejection.headers.get(name, ""))
        if milliseconds is not None:
            seconds = milliseconds / 1000
    if seconds is None and asked:
        return {"retry-after": asked}  # It is a date.
    if rejection.status in (429, 503) and (seconds is None or attempt > 1):
        seconds = max(seconds or 0, _BUSY_PAUSE_FACTOR ** (attempt - 1))
    return {"retry-after": str(seconds or 0)}


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
