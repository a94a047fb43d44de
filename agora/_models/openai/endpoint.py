"""One HTTP exchange with a model's server, through the openai package."""

import re
import time
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from agora import _json
from agora._errors import ErrorCode, printable, setting_error
from agora._models.base import FailedTurn, ModelRequest, model_error, usage_of
from agora._models.openai import responses
from agora._models.openai.rejection import Rejection, rejection_inside
from agora._models.openai.reply import WRONG_SHAPE, written_so_far
from agora._models.openai.stream import StreamedCompletion

if TYPE_CHECKING:
    import openai

MAX_STREAMED_CHARS = 16_000_000

Gatherer = StreamedCompletion | responses.StreamedResponse

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")


class ChatEndpoint:
    """Where a model is served, and what each request must carry to get in."""

    _path = "/chat/completions"

    def __init__(
        self,
        base_url: str | None,
        api_key: str | None,
        headers: Mapping[str, str] | None,
        query: Mapping[str, str] | None,
    ) -> None:
        address, _, query_in_url = str(base_url or "").partition("?")
        self._base_url = address or None
        self._api_key = api_key
        self._query = {**dict(parse_qsl(query_in_url)), **_text_pairs("query", query)}
        self._headers = _checked_headers(headers)

    @property
    def is_configured(self) -> bool:
        """Whether the user has named a server, or given the means to use OpenAI's."""
        return bool(self._base_url or self._api_key or self._headers)

    def post(self, body: dict[str, Any], request: ModelRequest, deadline: float) -> Any:
        """Send a request's body once, and return the completion's. An error is a `Rejection`."""
        import openai

        headers: dict[str, Any] = dict(self._headers)
        if self._headers and not self._api_key:
            # The key may be in the user's headers. Our placeholder beside it could be refused.
            headers.setdefault("Authorization", openai.omit)
        options: Any = {"headers": headers, "timeout": max(deadline - time.monotonic(), 0.001)}
        body = self._to_request(body)
        try:
            if not body.get("stream"):
                content = self._client.post(self._path, body=body, cast_to=bytes, options=options)
                return self._completion_in(content, body)
            with self._client.post(
                self._path,
                body=body,
                cast_to=object,
                options=options,
                stream=True,
                stream_cls=openai.Stream[object],
            ) as stream:
                if "event-stream" not in stream.response.headers.get("content-type", ""):
                    return self._completion_in(stream.response.read(), body)
                return _gather(stream, self._new_gatherer(body), request, deadline)
        except openai.APITimeoutError:
            raise Rejection(None, f"did not answer in time at {self._client.base_url}") from None
        except openai.APIConnectionError as error:
            why = f"cannot be reached at {self._client.base_url} ({error})"
            raise Rejection(None, why) from None
        except openai.APIStatusError as error:
            raise Rejection(error.status_code, _error_body(error), error.response.headers) from None

    def _to_request(self, body: dict[str, Any]) -> dict[str, Any]:
        """Return what to send for the body of a chat request."""
        messages = [
            {name: value for name, value in message.items() if name != responses.ITEMS}
            for message in body["messages"]
        ]
        return {**body, "messages": messages}

    def _to_completion(self, reply: Any, sent: dict[str, Any]) -> Any:
        return reply

    def _new_gatherer(self, sent: dict[str, Any]) -> Gatherer:
        return StreamedCompletion()

    def _completion_in(self, content: bytes, sent: dict[str, Any]) -> Any:
        try:
            body = _json.loads(content)
        except _json.BadValue:
            raise model_error(
                f"{self._client.base_url} did not answer with JSON. Does the URL end in /v1?"
            ) from None
        body = self._to_completion(body, sent)
        rejection = rejection_inside(body)
        if rejection is not None:
            raise rejection
        return body

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(
            base_url=self._base_url,
            api_key=self._api_key or "none",
            default_query=self._query,
            max_retries=0,
        )


class ResponsesEndpoint(ChatEndpoint):
    """The same, for a server with OpenAI's Responses API."""

    _path = "/responses"

    def _to_request(self, body: dict[str, Any]) -> dict[str, Any]:
        return responses.to_request(body)

    def _to_completion(self, reply: Any, sent: dict[str, Any]) -> Any:
        try:
            return responses.to_completion(reply, sent["model"])
        except WRONG_SHAPE:
            return reply  # which is then reported as an error, or as no completion

    def _new_gatherer(self, sent: dict[str, Any]) -> Gatherer:
        return responses.StreamedResponse(sent["model"])


def _error_body(error: "openai.APIStatusError") -> Any:
    """Return all of an error's body. The package keeps only its `error` field, if it has one."""
    if error.body is None:
        return None
    try:
        return _json.loads(error.response.content)
    except _json.BadValue:
        return error.body


def _gather(
    stream: "openai.Stream[object]", completion: Gatherer, request: ModelRequest, deadline: float
) -> Any:
    """Read a stream to its end, passing its text on, and return the completion's body."""
    import openai

    status: int | None = 200
    try:
        for chunk in stream:
            text = completion.add(chunk)
            if time.monotonic() > deadline:
                late = FailedTurn("Time ran out in the model's reply.", code=ErrorCode.TIMED_OUT)
                late.usage = usage_of(request, written_so_far(completion.whole(), request))
                raise late
            if completion.chars > MAX_STREAMED_CHARS:
                completion.error = f"It is over {MAX_STREAMED_CHARS:,} characters."
                break
            if text and request.on_text is not None:
                request.on_text(text)
    except openai.APIConnectionError as error:
        completion.error = f"lost its connection in the course of its reply ({error})"
        status = None
    except openai.APIError as error:
        completion.error = error.body or str(error)
    except (*WRONG_SHAPE, ValueError, RecursionError, _json.BadValue) as error:
        completion.error = f"The stream cannot be read: {printable(error, 300)}"
    if completion.finish_reason is None and completion.error is None:
        completion.error = "ended its stream before its reply was whole"
        status = None
    body = completion.whole()
    rejection = rejection_inside(body, status)
    if rejection is not None:
        # The pieces of a typed reply are shown to nobody, so it can be begun again.
        rejection.text_was_shown = completion.has_text and request.output_schema is None
        raise rejection
    return body


def _text_pairs(setting: str, pairs: Mapping[str, str] | None) -> dict[str, str]:
    """Check that a setting maps text to text, and return a copy of it."""
    if pairs is None:
        return {}
    is_mapping = isinstance(pairs, Mapping)
    if not is_mapping or not all(isinstance(text, str) for text in (*pairs, *pairs.values())):
        # The value is not shown, since it may hold a key.
        raise setting_error(f"{setting} must be a dict of text to text.")
    return dict(pairs)


def _checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """Check the user's headers, and spell their names as the openai package spells its own."""
    checked = {}
    for name, value in _text_pairs("headers", headers).items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise setting_error(
                f"The header {printable(name, 80)!r} needs a plain name, and a value that is one "
                "line of ASCII."
            )
        checked[name.title()] = value.strip()
    return checked
