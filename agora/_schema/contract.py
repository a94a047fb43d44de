"""A task's contract: its two schemas, and the codecs that hold values to them.

Both ends build one. A sender encodes the arguments and decodes the result, and a receiver does the
reverse. Each of the four checks its value, and raises a coded error that names the faulty part.

`build_contract` makes a contract from a function. Each schema comes from the function's types,
unless the user *overrides* it with a written one. `written_contract` needs no function.
"""

import contextlib
import hashlib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from agora import _json
from agora._errors import AgoraError, ErrorCode, SchemaError
from agora._json import BadValue, TooComplex
from agora._schema.codecs import unset
from agora._schema.codecs.content import Content
from agora._schema.codecs.core import encoded
from agora._schema.codecs.raw import RawCodec, normalize_own_schema, tidy
from agora._schema.codecs.typed import TypedCodec
from agora._schema.comparing.names import pair_names
from agora._schema.declared_errors import DeclaredErrors
from agora._schema.effect import Effect
from agora._schema.functions.arguments import (
    TypedArguments,
    WrittenArguments,
    as_annotated,
    declared_codec,
    optional_codec,
    published_fields,
)
from agora._schema.functions.signature import MISSING, Declaration, Signature
from agora._schema.json_schema.walk import Schema
from agora._schema.notes import Notes, known_dialect

MAX_ID_LENGTH = 256


class Overrides(NamedTuple):
    """The parts of a task that the user wrote out, instead of leaving them to the function."""

    description: str | None = None
    input_schema: Mapping[str, Any] | None = None
    output_schema: Mapping[str, Any] | None = None

    def check(self) -> None:
        if not isinstance(self.description, str | None):
            raise SchemaError(f"description must be text, not {type(self.description).__name__}.")


class Example(NamedTuple):
    """A call that the user wrote down, with the result that it must have. Both are JSON text."""

    arguments: bytes
    result: bytes


@dataclass(frozen=True)
class Contract:
    """A task's schemas, and the only way that its values cross the wire."""

    task_id: str
    #: The description and the schemas as written or derived, before they were normalized.
    stated: Overrides
    _arguments: TypedArguments | WrittenArguments
    _result: TypedCodec | RawCodec
    #: The codec for the result's annotation, if that stands beside a written schema.
    _result_type: TypedCodec | None = None
    #: Like the examples, it is no part of the fingerprint or of the task's document.
    effect: Effect | None = None
    examples: tuple[Example, ...] = ()
    errors: DeclaredErrors = field(default_factory=DeclaredErrors)
    #: Whether its result is a list whose items are made, or read, one at a time.
    is_stream: bool = False

    @property
    def description(self) -> str:
        return self.stated.description or ""

    @property
    def input_schema(self) -> Schema:
        return self._arguments.schema

    @property
    def output_schema(self) -> Schema:
        return self._result.schema

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the id, the description and the schemas, by which stored records name it."""
        parts = [self.task_id, self.description, self.input_schema, self.output_schema]
        return hashlib.sha256(_json.dumps(parts)).hexdigest()[:32]

    @cached_property
    def notes(self) -> Notes:
        """What is true of the task, but cannot go in its document."""
        stated_input = self.stated.input_schema or {}
        return Notes(
            input_aliases=self._arguments.aliases,
            output_aliases=self._result.aliases,
            base64_once=encoded.is_in(self.input_schema) or encoded.is_in(self.output_schema),
            input_dialect=known_dialect(stated_input.get("$schema")),
            effect=self.effect,
            streams=self.is_stream,
        )

    def with_examples(self, examples: Iterable[Any]) -> "Contract":
        """Return this contract with a user's pairs of arguments and result. Raises SchemaError."""
        encoded_examples = []
        for number, example in enumerate(examples, 1):
            name = f"Example {number} of {self.task_id}"
            match example:
                case (Mapping() as arguments, result):
                    try:
                        pair = Example(self.encode_arguments(arguments), self.encode_result(result))
                    except AgoraError as error:
                        raise SchemaError(f"{name} does not fit. {error}") from None
                    encoded_examples.append(pair)
                case _:
                    raise SchemaError(f'{name} must be a pair, as in ({{"city": "Oslo"}}, "NO").')
        return replace(self, examples=tuple(encoded_examples))

    def encode_arguments(self, arguments: Mapping[str, Any]) -> bytes:
        """Check keyword arguments, and return them as the text of a JSON object."""
        with self.checking(ErrorCode.INVALID_INPUT):
            return self._arguments.encode(dict(arguments))

    def decode_arguments(self, data: Any) -> dict[str, Any]:
        """Check parsed JSON, and return it as keyword arguments."""
        with self.checking(ErrorCode.INVALID_INPUT):
            if not isinstance(data, dict):
                raise BadValue.at((), "the arguments must be a JSON object")
            return self._arguments.decode(data)

    def arguments_from_first_release(self, data: Any, signature: Signature) -> Any:
        """Return the arguments of a run that release 0.1.0 stored, with bytes encoded once."""
        if not isinstance(self._arguments, TypedArguments):
            return data
        with self.checking(ErrorCode.INVALID_INPUT):
            arguments = TypedArguments(signature, published=False).decode(data)
            return _json.loads(self._arguments.encode(arguments))

    def encode_result(self, value: Any) -> bytes:
        """Check a result, and return it as JSON text."""
        with self.checking(ErrorCode.INVALID_OUTPUT):
            data = as_annotated(value, self._result_type)
            text = self._result.encode(data)
            if self._result_type is None:
                return text
            return unset.marked_text(text, unset.outline_of(data))

    def decode_result(self, data: Any) -> Any:
        """Check parsed JSON, and return it as a value of the result's type."""
        with self.checking(ErrorCode.INVALID_OUTPUT):
            if isinstance(data, Content):
                data = data.read_as(self.output_schema)
            if isinstance(data, bytes):  # a file, for a result that may be anything
                return data
            value = self._result.decode(data)
            return self._result_type.decode(data) if self._result_type else value

    def check_servable(self) -> None:
        """Raise SchemaError if every call would run, and then fail to write its result.

        Only a receiver needs this check. A caller never runs a result's serializers.
        """
        if isinstance(self._result, TypedCodec) and (name := self._result.unfit_serializer()):
            raise SchemaError(
                f"The result of {self.task_id} cannot be sent: the serializer {name} writes a "
                "value that the result's schema does not allow. Remove it, or declare the type "
                "that it writes."
            )

    @contextlib.contextmanager
    def checking(self, code: ErrorCode) -> Iterator[None]:
        """Turn a BadValue that the block raises into an error with this code, naming the task."""
        try:
            yield
        except BadValue as error:
            is_input = code is ErrorCode.INVALID_INPUT
            if is_input and isinstance(error, TooComplex):
                code = ErrorCode.TOO_LARGE
            what = "arguments for" if is_input else "result from"
            raise AgoraError(
                f"Invalid {what} {self.task_id}: {error}.",
                code=code,
                details=error.details,
            ) from None


def check_task_id(task_id: object) -> str:
    """Return a task id if it is valid. Raises SchemaError."""
    if not (
        isinstance(task_id, str) and 0 < len(task_id) <= MAX_ID_LENGTH and task_id.isprintable()
    ):
        raise SchemaError(
            f"A task id is 1 to {MAX_ID_LENGTH} printable characters, not {task_id!r}."
        )
    return task_id


def untyped_declarations(signature: Signature, overrides: Overrides) -> list[Declaration]:
    """Return the parameters and the result that have neither a type nor a written schema.

    Raises SchemaError if one states a type that cannot be resolved.
    """
    needed: list[Declaration] = []
    if overrides.input_schema is None:
        needed.extend(signature.parameters)
    if overrides.output_schema is None:
        needed.append(signature.result)
    for declared in needed:
        if declared.fault:
            raise SchemaError(f"{declared.label} of {signature.name}: {declared.fault}.")
    return [declared for declared in needed if declared.type is MISSING]


def check_signature(signature: Signature, overrides: Overrides) -> None:
    """Raise SchemaError for the faults that filling in missing types would not cure."""
    overrides.check()
    _refuse_markers(signature, overrides)
    if overrides.input_schema is not None:
        return
    if name := signature.variadic(inspect.Parameter.VAR_POSITIONAL):
        raise SchemaError(
            f"{signature.name} takes *{name}, but arguments travel by name. "
            f"Take a list instead, as in `{name}: list[int]`."
        )
    if name := signature.variadic(inspect.Parameter.VAR_KEYWORD):
        raise SchemaError(
            f"{signature.name} takes **{name}, which names no fields. Pass input_schema=, "
            f"or take a dict instead, as in `{name}: dict[str, str]`."
        )


def _refuse_markers(signature: Signature, overrides: Overrides) -> None:
    """Refuse a parameter that another framework is meant to fill, since a caller could set it."""
    for declared in signature.parameters:
        if declared.marker and not _is_filled_by_wrapper(declared, signature, overrides):
            raise SchemaError(
                f"{declared.label} of {signature.name} is marked with {declared.marker}. "
                "Agora does not fill it, so it would be an argument that any caller could set. "
                "Mark it with agora.Depends(provider) instead. "
                "To learn who is calling, take `ctx: agora.Context` and read "
                "ctx.caller. For a fixed value, "
                f"serve functools.partial({signature.name}, {declared.name}=...)."
            )


def _is_filled_by_wrapper(
    declared: Declaration, signature: Signature, overrides: Overrides
) -> bool:
    """Return whether a decorator such as `@inject` fills a parameter that is not published."""
    if overrides.input_schema is None or declared.default is MISSING:
        return False
    if not hasattr(signature.function, "__wrapped__"):
        return False
    published = published_fields(normalize_own_schema(overrides.input_schema, "input_schema"))
    return not pair_names([declared.name], published)


def build_contract(
    signature: Signature,
    overrides: Overrides,
    task_id: str | None = None,
    *,
    published: bool = True,
) -> Contract:
    """Build a function's contract. `published` is as for a `TypedCodec`. Raises SchemaError."""
    check_signature(signature, overrides)
    result = signature.result
    for untyped in untyped_declarations(signature, overrides):
        # With a written input schema, an untyped result may be any JSON.
        if untyped is result and overrides.input_schema is not None:
            result = replace(result, type=Any)
        else:
            raise _missing_type(untyped, signature)

    description, input_schema, output_schema = overrides
    if description is None:
        description = signature.description
    arguments: TypedArguments | WrittenArguments
    result_codec: TypedCodec | RawCodec
    result_type = None
    try:
        if input_schema is None:
            arguments = TypedArguments(signature, published=published)
            input_schema = arguments.schema
        else:
            normalized = normalize_own_schema(input_schema, "input_schema")
            arguments = WrittenArguments(normalized, signature)
        if output_schema is None:
            result_codec = declared_codec(result, signature, published=published)
            if result.description:
                result_codec.schema["description"] = result.description
            output_schema = result_codec.schema
        else:
            result_codec = RawCodec(normalize_own_schema(output_schema, "output_schema"))
            result_type = optional_codec(result, signature)
    except BadValue as error:
        raise SchemaError(f"A schema of {signature.name} is not usable: {error}.") from None

    task_id = check_task_id(signature.name if task_id is None else task_id)
    stated = Overrides(description, input_schema, output_schema)
    return Contract(
        task_id, stated, arguments, result_codec, result_type, is_stream=signature.is_stream
    )


def _missing_type(declared: Declaration, signature: Signature) -> SchemaError:
    if declared is signature.result:
        example = "`-> str`, or `-> None`"
        override = "output_schema"
    else:
        example = f"`{declared.name}: str`"
        override = "input_schema"
    return SchemaError(
        f"{declared.label} of {signature.name} has no type. Annotate it ({example}), give its "
        f"type in the docstring, pass {override}=, or let a model fill it in with parser=."
    )


def written_contract(task_id: str, fields: Overrides) -> Contract:
    """Build the contract of a task that has schemas but no function. Raises SchemaError."""
    try:
        return Contract(
            check_task_id(task_id),
            fields,
            WrittenArguments(tidy(fields.input_schema or {}, "input_schema"), None),
            RawCodec(tidy(fields.output_schema or {}, "output_schema")),
        )
    except BadValue as error:
        raise SchemaError(f"A schema of {task_id} is not usable: {error}.") from None
