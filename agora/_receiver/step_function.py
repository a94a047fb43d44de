"""The function that a handler gives to `ctx.step`, with its result as the journal keeps it."""

import contextlib
import contextvars
from collections.abc import Callable
from typing import Any

from agora import _json, _loops
from agora._errors import ErrorCode, SchemaError, TaskError
from agora._receiver.context_arguments import misuse
from agora._runs.client.messages import codec_for
from agora._runs.worker.steps import MAX_RESULT_BYTES
from agora._schema.codecs import unset
from agora._schema.functions.signature import MISSING, read_signature
from agora._wire.bounds import RUN_DEPTH, require_readable

_key: contextvars.ContextVar[str] = contextvars.ContextVar("step_key")


def current_step_key() -> str:
    """Return the key of the innermost step that is running in this context."""
    try:
        return _key.get()
    except LookupError:
        raise misuse("Read ctx.step_key inside the function that ctx.step calls.") from None


class StepFunction:
    """Calls a step's function, sync or async, and returns its result as JSON data."""

    def __init__(self, name: str, function: Callable[[], Any], key: str) -> None:
        self._name = name
        self._function = function
        self._key = key
        kind = MISSING
        with contextlib.suppress(SchemaError):  # a built-in has no signature to read
            kind = read_signature(function).result.type
        self._codec = codec_for(Any if kind is MISSING else kind)

    def __call__(self) -> Any:
        token = _key.set(self._key)
        try:
            value = self._function()
            if hasattr(value, "__await__"):
                value = _loops.wait_for(value)
        finally:
            _key.reset(token)
        return self._encode(value)

    def decode(self, data: Any) -> Any:
        """Return a result as the function's annotated type."""
        return self._codec.decode(data)

    def _encode(self, value: Any) -> Any:
        subject = f"The result of the step {self._name!r}"
        try:
            text = self._codec.encode(value)
            require_readable(text, depth=RUN_DEPTH)
        except _json.BadValue as error:
            raise misuse(f"{subject} cannot be kept: {error}.") from None
        if len(text) > MAX_RESULT_BYTES:
            why = f"{subject} is over {MAX_RESULT_BYTES:,} bytes."
            raise TaskError(why, code=ErrorCode.TOO_LARGE)
        return unset.loads(unset.fitted(text))
