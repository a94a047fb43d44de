"""The description of a task that callers and servers of every protocol share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from agora._errors import AgoraError, ErrorCode, NotExecutedError, SchemaError, printable
from agora._json import BadValue
from agora._schema.codecs.core import encoded
from agora._schema.codecs.raw import tidy
from agora._schema.comparing.leaves import Outline
from agora._schema.json_schema.shapes import Shapes
from agora._schema.json_schema.walk import Schema, drop_patterns
from agora._schema.notes import Notes


class Schemas(Protocol):
    """A task's JSON Schemas. Either may be worked out on first use, and raise AgoraError then."""

    @property
    def input_schema(self) -> Any: ...
    @property
    def output_schema(self) -> Any: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskSpec:
    """One typed task, as whoever offers it describes it.

    The schemas may be a peer's, so they are checked only when `input_schema` or `output_schema`
    is first read. One task whose schema is broken then spoils none of the others.

    Attributes:
        id: The name by which it is called.
        short_id: Another name by which it is found, if no task has that as its id.
        description: What it does, for a person or a model.
        schemas: The schemas of its arguments and of its result, exactly as they were given.
        version: A hash, in hex, that changes when the task does. Stored bindings name it.
        supports_runs: Whether it can be started as a run, and heeds idempotency keys.
        notes: Further facts about it, which do not count towards `version`.
        errors: The errors that it declares, each with a `code`, and perhaps a `description`, an
            `httpStatus` and a `details_schema`. Only the code has been checked.
        spelling: `version` as the peer wrote it, for a protocol that has to send it back.
        is_normalized: Whether we wrote `schemas` ourselves, so that they need no check.
        keeps_to_result_schema: Whether whoever offers it checks each result. If not, a result is
            held only to the caller's own type.
    """

    id: str
    short_id: str | None = None
    description: str
    schemas: Schemas
    version: str
    supports_runs: bool = False
    notes: Notes = field(default_factory=Notes)
    errors: Sequence[dict[str, Any]] = ()
    spelling: str | None = None
    is_normalized: bool = False
    keeps_to_result_schema: bool = True

    @cached_property
    def input_schema(self) -> Schema:
        """The input schema, checked and without patterns. Raises AgoraError if it is unusable."""
        return self._checked(self.schemas.input_schema, "input_schema")

    @cached_property
    def output_schema(self) -> Schema:
        """The output schema, checked and without patterns. Raises AgoraError if it is unusable."""
        return self._checked(self.schemas.output_schema, "output_schema")

    @property
    def only_reads(self) -> bool:
        """Whether it is known to change nothing, so that a call of it may be repeated."""
        return self.notes.effect == "read"

    @property
    def promised_output_schema(self) -> Schema:
        """The schema that each result can be held to, by a caller that has no type of its own."""
        return self.output_schema if self.keeps_to_result_schema else {}

    @cached_property
    def outline(self) -> Outline:
        """The task in the form that a model is shown, and that a mapping is checked against."""
        return Outline.of(
            self.id, self.description, self.input_schema, self.output_schema, self.notes.effect
        )

    def signature(self) -> str:
        """Return one line for a person or a model: `add(a: integer, b?: integer) -> integer`."""
        try:
            inputs = Shapes(self.input_schema)
            outputs = Shapes(self.output_schema)
            fields = " | ".join(
                inputs.describe_fields(shape, 2) for shape in inputs.of(inputs.root)[:5]
            )
            return f"{printable(self.id)}({fields}) -> {outputs.describe(outputs.root)}"
        except (AgoraError, BadValue):
            return f"{printable(self.id)} (its schema cannot be read)"

    def check_callable(self) -> None:
        """Refuse a task whose receiver would read or write other bytes than were meant."""
        if self._encodes_twice:
            raise NotExecutedError(
                f"The receiver of {printable(self.id)} runs Agora 0.1.0, which encodes Base64Bytes "
                "twice. Upgrade it. Nothing ran.",
                code=ErrorCode.INVALID_DOCUMENT,
            )

    @cached_property
    def _encodes_twice(self) -> bool:
        is_old_agora = self.supports_runs and not self.notes.base64_once
        schemas = (self.schemas.input_schema, self.schemas.output_schema)
        return is_old_agora and any(encoded.is_in(schema) for schema in schemas)

    def _checked(self, schema: Any, name: str) -> Schema:
        if self.is_normalized:
            return dict(schema)
        try:
            return drop_patterns(tidy({} if schema in (None, True) else schema, name))
        except SchemaError as error:
            raise AgoraError(
                f"The receiver's task {printable(self.id)} cannot be used: its {error}",
                code=ErrorCode.INVALID_DOCUMENT,
            ) from None
