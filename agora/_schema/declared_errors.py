"""The errors that a task declares with `raises=`.

On the wire an error is a code, a message and details. Each end has its own classes for them, and
the code alone says which is which. A class that annotates `details` gives them a schema, to which
they are held as a result is.
"""

import inspect
import typing
from collections.abc import Iterable
from typing import Any, NamedTuple

from agora import _json
from agora._errors import AgoraError, ErrorCode, SchemaError, TaskError
from agora._json import BadValue
from agora._schema.codecs.typed import TypedCodec
from agora._schema.functions.arguments import UNCARRIABLE

MAX_CODE_CHARS = 100


class _Declared(NamedTuple):
    kind: type[TaskError]
    #: None if the class gives its details no type.
    details: TypedCodec | None


class DeclaredErrors:
    """One task's error classes, by their codes.

    Args:
        namespace: The names that the classes' annotations may use, besides their own module's.
    """

    def __init__(
        self, kinds: Iterable[type[TaskError]] = (), namespace: dict[str, Any] | None = None
    ) -> None:
        if not isinstance(kinds, list | tuple):
            raise SchemaError("raises takes a list of classes, as in raises=[NoFunds].")
        self._by_code: dict[str, _Declared] = {}
        for kind in kinds:
            code = _code_of(kind)
            declared = _Declared(kind, _details_codec(kind, namespace or {}))
            other = self._by_code.setdefault(code, declared).kind
            if other is not kind:
                raise SchemaError(
                    f"{other.__name__} and {kind.__name__} both have the code {code!r}. "
                    "Give each its own."
                )

    def to_json(self) -> list[dict[str, Any]]:
        """Describe the errors as a task's document does, in the order of their codes."""
        described = []
        for code, (kind, details) in sorted(self._by_code.items()):
            fields = {
                "code": code,
                "description": inspect.cleandoc(kind.__doc__ or ""),
                "httpStatus": kind.status and int(kind.status),
                "details_schema": details and details.schema,
            }
            described.append({name: value for name, value in fields.items() if value})
        return described

    def encode_details(self, error: TaskError) -> Any:
        """Return an error's details, in the JSON form of their type if they have one.

        Raises:
            BadValue: They do not fit that type.
        """
        declared = self._by_code.get(error.code)
        if declared is None or declared.details is None:
            return error.details
        return _json.loads(declared.details.encode(error.details))

    def as_declared(self, error: AgoraError) -> AgoraError:
        """Return a task's error as the class that has its code, and any other error as it is."""
        declared = self._by_code.get(error.code)
        if declared is None or type(error) is not TaskError:
            return error
        details = error.details
        try:
            if declared.details is not None:
                details = declared.details.decode(details)
        except BadValue as misfit:
            return AgoraError(
                f"The task failed with {error.code}, but its details do not fit "
                f"{declared.kind.__name__}: {misfit}. Its message was: {error.message}",
                code=ErrorCode.INVALID_OUTPUT,
                details=details,
            )
        # The class's own constructor may take any arguments, so it is not called.
        typed = declared.kind.__new__(declared.kind)
        TaskError.__init__(
            typed, error.message, details=details, retryable=error.retryable, status=error.status
        )
        return typed


def is_declarable(code: object) -> bool:
    """Say whether a class may be declared with that code."""
    is_name = isinstance(code, str) and 0 < len(code) <= MAX_CODE_CHARS and code.isprintable()
    return is_name and code != TaskError.code


def _code_of(kind: object) -> str:
    """Return the code that a class declares, or raise SchemaError."""
    if not (isinstance(kind, type) and issubclass(kind, TaskError)):
        raise SchemaError(f"raises takes subclasses of agora.TaskError, not {kind!r}.")
    if not is_declarable(kind.code):
        raise SchemaError(
            f'Give the class {kind.__name__} a code of its own, as in: code = "no_funds".'
        )
    return str(kind.code)


def _details_codec(kind: type[TaskError], namespace: dict[str, Any]) -> TypedCodec | None:
    try:
        annotation = typing.get_type_hints(kind, None, namespace, True).get("details")
        return None if annotation is None else TypedCodec(annotation, namespace)
    except UNCARRIABLE as error:
        why = str(error).splitlines()[0]
        raise SchemaError(f"The details of {kind.__name__} cannot travel as JSON: {why}") from None
