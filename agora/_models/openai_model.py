"""Any server that speaks OpenAI's chat completions, and the ways in which they differ."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from agora import _json
from agora._errors import printable, setting_error
from agora._models import json_tools, openai_format
from agora._models.base import Model, ModelReply, ModelRequest, model_error, user
from agora._models.openai_stream import gather
from agora._models.tool import Tool
from agora._retries import ATTEMPTS, pause_before_retry

if TYPE_CHECKING:
    import openai

_PROBE = ModelRequest(
    purpose="probe",
    messages=[user("Call the tool named ready.")],
    tools=[Tool("ready", "Say that you are ready.", {"type": "object"}, {}, lambda: None)],
)


class _Rejected(Exception):
    """The server refused the request's form. It carries the server's words."""


class OpenAIModel(Model):
    """A model on OpenAI, Ollama, vLLM, llama.cpp or any other server with that API.

    Args:
        name: The model's name on that server.
        base_url: Default: `OPENAI_BASE_URL`, else OpenAI.
        api_key: Default: `OPENAI_API_KEY`.
        tools: "native" sends tools as such, "json" offers them through constrained JSON, and
            "auto" finds out which works.
        options: More fields for each request, such as `{"reasoning_effort": "low"}`.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        tools: Literal["auto", "native", "json"] = "auto",
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if tools not in ("auto", "native", "json"):
            raise setting_error(f"tools must be 'auto', 'native' or 'json', not {tools!r}.")
        self.name = name
        self._base_url = base_url or os.environ.get("OPENAI_BASE_URL") or None
        self._api_key = api_key or os.environ.get("OPENAI_API_KEY")
        self._tools = tools
        self._options = dict(options or {})
        self._habits = openai_format.Habits()

    def __repr__(self) -> str:
        return f"OpenAIModel({self.name!r})"

    def complete(self, request: ModelRequest) -> ModelReply:
        deadline = time.monotonic() + request.timeout
        try:
            if not request.tools:
                return self._send(request, deadline)
            return self._with_tools(request, deadline)
        except _Rejected as rejection:
            raise model_error(f"The model {self.name} rejected the request: {rejection}") from None

    def _with_tools(self, request: ModelRequest, deadline: float) -> ModelReply:
        spent = []
        if self._tools != "json":
            try:
                spent.append(self._send(request, deadline))
            except _Rejected as rejection:
                if self._tools == "native" or not openai_format.lacks_tools(str(rejection)):
                    raise
            else:
                if self._tools == "auto" and not spent[0].tool_calls:
                    # No call may mean that none was needed, or that the server ignores tools.
                    spent.append(self._send(_PROBE, deadline))
                if self._tools == "native" or spent[-1].tool_calls:
                    self._tools = "native"
                    return _with_cost(spent[0], spent[1:])
            self._tools = "json"
        reply = self._send(json_tools.as_json_request(request), deadline)
        return _with_cost(json_tools.from_json_reply(reply), spent)

    def _send(self, request: ModelRequest, deadline: float) -> ModelReply:
        while True:
            habits = self._habits
            body = {"model": self.name, **openai_format.write(request, habits), **self._options}
            try:
                return openai_format.read(self._post(body, deadline, request), request)
            except _Rejected as rejection:
                if (adapted := habits.after_rejection(str(rejection), body)) is None:
                    raise
                self._habits = adapted

    def _post(self, body: dict[str, Any], deadline: float, request: ModelRequest) -> Any:
        import openai

        for attempt in range(1, ATTEMPTS + 1):
            headers: Mapping[str, str] = {}
            try:
                options: Any = {"timeout": max(deadline - time.monotonic(), 0.001)}
                path = "/chat/completions"
                if request.on_text is None or not body.get("stream"):
                    return _json.loads(
                        self._client.post(path, body=body, cast_to=bytes, options=options)
                    )
                with self._client.post(
                    path,
                    body=body,
                    cast_to=object,
                    options=options,
                    stream=True,
                    stream_cls=openai.Stream[object],
                ) as stream:
                    if "event-stream" not in stream.response.headers.get("content-type", ""):
                        return _json.loads(stream.response.read())
                    return gather(stream, request.on_text, deadline)
            except _json.BadValue:
                raise model_error(
                    f"{self._client.base_url} did not answer with JSON. Does the URL end in /v1?"
                ) from None
            except openai.APIConnectionError as error:
                why = f"cannot be reached at {self._client.base_url} ({error})"
            except openai.APIStatusError as error:
                status, said = error.status_code, printable(error.message, 300)
                why, headers = f"answered HTTP {status}: {said}", error.response.headers
                if status in (400, 422) or (status == 500 and openai_format.lacks_tools(said)):
                    raise _Rejected(said) from None
                if (
                    status < 500 and status not in (408, 429)
                ) or error.code == "insufficient_quota":
                    raise model_error(f"The model {self.name} {why}") from None
            if not pause_before_retry(attempt, headers, deadline):
                break
        raise model_error(f"The model {self.name} {why}", retryable=True)

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        if not (self._api_key or self._base_url):
            raise model_error(
                f"The model {self.name} has no server: set OPENAI_API_KEY, or OPENAI_BASE_URL "
                "for a server of your own."
            )
        return openai.OpenAI(
            base_url=self._base_url, api_key=self._api_key or "none", max_retries=0
        )


def _with_cost(reply: ModelReply, others: list[ModelReply]) -> ModelReply:
    if reply.input_tokens is None or reply.output_tokens is None:
        return reply
    return replace(
        reply,
        input_tokens=reply.input_tokens + sum(other.input_tokens or 0 for other in others),
        output_tokens=reply.output_tokens + sum(other.output_tokens or 0 for other in others),
    )
