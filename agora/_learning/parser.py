"""The model as the last source of a task's types."""

import inspect
import re
import textwrap
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from typing_extensions import TypedDict

from agora._errors import ErrorCode, Refusal, SchemaError, setting_error
from agora._json import BadValue
from agora._learning.bindings import key_of
from agora._learning.learner import Learner
from agora._models.base import assistant, system, user
from agora._models.choosing import ModelSetting, as_model
from agora._models.text import quoted
from agora._schema.contract import Contract, Overrides, build_contract, check_signature, open_slots
from agora._schema.docstrings import read_type
from agora._schema.raw import RawCodec
from agora._schema.shapes import record
from agora._schema.signature import MISSING, Signature, Slot, innermost, read_signature
from agora._schema.task_schema import TaskSchema
from agora._schema.typed import TypedCodec
from agora._schema.walk import Schema
from agora._store.opening import StoreSetting

KIND = "schema"
SECONDS = 600
MAX_SOURCE_CHARS = 12_000

_SCALARS = ["str", "int", "float", "bool"]
_TYPES = [*_SCALARS, *(f"list[{kind}]" for kind in (*_SCALARS, "dict")), "dict", "date", "datetime"]
_TYPE = {"enum": _TYPES}
_TEXT = {"type": "string"}
_FIELD = record({"name": _TEXT, "type": _TYPE, "description": _TEXT})

FROM_FUNCTION = f"""\
You read a Python function and state the types that it leaves out. Judge by its names, docstring \
and code. Types: {", ".join(_TYPES)}; None if it returns nothing. Reply with JSON only."""

WORKED_EXAMPLE = [
    user(
        quoted(
            "function",
            'def is_open(shop, hour):\n    """Say whether a shop is open at an hour (0-23)."""',
        )
        + "\nGive the types of: shop, hour, return."
    ),
    assistant('{"types": {"shop": "str", "hour": "int", "return": "bool"}}'),
]

FROM_TEXT = f"""\
You design a function for the task described. Give a one-sentence description, its parameters, \
and the fields of its result, each with a snake_case name, a type and a few words on its meaning. \
Types: {", ".join(_TYPES)}. Reply with JSON only:
{{"description": ..., "parameters": [{{"name": ..., "type": ..., "description": ...}}], \
"result": [the same]}}"""


class TaskSchemaGenerator:
    """Has a model fill in what a task's definition leaves open. Each answer is stored.

    Args:
        model: As for a `Sender`.
        store: Where answers are kept. As a `parser=`, it uses its sender's or receiver's store.
    """

    def __init__(self, model: ModelSetting, *, store: StoreSetting = None) -> None:
        self._model = as_model(model)
        self._learner = Learner(self._model, store)

    def from_function(
        self,
        func: Callable[..., Any],
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
    ) -> TaskSchema:
        """Like `TaskSchema.from_function`, with missing types filled in."""
        overrides = Overrides(description, input_schema, output_schema)
        definition = Definition(read_signature(func), overrides, None, self, self._learner)
        return TaskSchema._trusted(*definition.contract.stated)

    def from_text(
        self,
        text: str,
        description: str | None = None,
        input_schema: Mapping[str, Any] | None = None,
        output_schema: Mapping[str, Any] | None = None,
    ) -> TaskSchema:
        """Make a schema from a description. Each argument given replaces that part."""
        fields = {"type": "array", "items": _FIELD}
        design = _remembered(
            self._learner,
            self,
            " ".join(text.split())[:60],
            key_of("text", text),
            [system(FROM_TEXT), user(quoted("task", text[:MAX_SOURCE_CHARS]))],
            record({"description": _TEXT, "parameters": fields, "result": fields}),
            _check_names,
        )
        return TaskSchema(
            design["description"] if description is None else description,
            _object_of(design["parameters"]) if input_schema is None else input_schema,
            _object_of(design["result"]) if output_schema is None else output_schema,
        )


ParserSetting = TaskSchemaGenerator | bool | None


def check_parser(parser: object) -> None:
    if not isinstance(parser, ParserSetting):
        raise setting_error(
            f"parser= must be True or an agora.TaskSchemaGenerator(model), not {parser!r}."
        )


class TaskOptions(TypedDict, total=False):
    """The keywords that both decorators take."""

    task_id: str | None
    description: str | None
    input_schema: Mapping[str, Any] | None
    output_schema: Mapping[str, Any] | None
    parser: ParserSetting


class Definition:
    """A decorated function. Its contract is built at once, unless a parser must help."""

    def __init__(
        self,
        signature: Signature,
        overrides: Overrides,
        task_id: str | None,
        parser: ParserSetting,
        learner: Learner,
    ) -> None:
        check_parser(parser)
        check_signature(signature, overrides)
        self.signature = signature
        self._overrides, self._learner = overrides, learner
        self._generator = parser if isinstance(parser, TaskSchemaGenerator) else None
        self._open = [slot.name for slot in open_slots(signature, overrides)] if parser else []
        self._undescribed = (
            bool(parser) and overrides.description is None and not signature.description
        )
        # With stand-ins for the open types, any other fault shows now and not at first use.
        self._contract = build_contract(
            self._filled(dict.fromkeys(self._open, "Any")), overrides, task_id
        )
        self.task_id = self._contract.task_id
        self.pending = bool(self._open or self._undescribed)

    @property
    def contract(self) -> Contract:
        if self.pending:
            answer = self._parse()
            signature = self._filled(answer.get("types", {}), answer.get("description"))
            self._contract = build_contract(signature, self._overrides, self.task_id)
            self.pending = False
        return self._contract

    def _filled(self, types: Mapping[str, str], description: str | None = None) -> Signature:
        def fill(slot: Slot) -> Slot:
            if slot.type is MISSING and slot.name in types:
                return replace(slot, type=read_type(types[slot.name], {}))
            return slot

        signature = self.signature
        return replace(
            signature,
            description=description or signature.description,
            parameters=tuple(map(fill, signature.parameters)),
            result=fill(signature.result),
        )

    def _parse(self) -> Any:
        source = _source(self.signature)
        wanted: Schema = {}
        question = quoted("function", source[:MAX_SOURCE_CHARS])
        if self._open:
            wanted["types"] = record({name: self._choices(name) for name in self._open})
            question += f"\nGive the types of: {', '.join(self._open)}."
        if self._undescribed:
            wanted["description"] = _TEXT
            question += '\nUnder "description", say in one sentence what it does.'
        messages = [system(FROM_FUNCTION), *WORKED_EXAMPLE, user(question)]
        key = key_of("function", source, self._open, self._undescribed)
        return _remembered(
            self._learner, self._generator, self.task_id, key, messages, record(wanted)
        )

    def _choices(self, name: str) -> Schema:
        """The types on offer; a default value rules out those that it does not fit."""
        if name == "return":
            return {"enum": [*_TYPES, "None"]}
        default = next(slot.default for slot in self.signature.parameters if slot.name == name)
        if default is MISSING or default is None:
            return _TYPE
        return {"enum": [kind for kind in _TYPES if _fits(default, kind)] or _TYPES}


def _fits(value: Any, kind: str) -> bool:
    try:
        TypedCodec(read_type(kind, {}), {}).encode(value)
    except BadValue:
        return False
    return not isinstance(value, bool) or kind == "bool"


def _source(signature: Signature) -> str:
    function = innermost(signature.function)[0]
    try:
        source = inspect.getsource(function).replace("\r\n", "\n")
    except (OSError, TypeError):  # typed at a prompt
        return (
            f'def {signature.name}{signature.python}:\n    """{inspect.getdoc(function) or ""}"""'
        )
    # Decorators are left out: they differ between the two ends, and say nothing about types.
    start = re.search(r"^[ \t]*(async )?def ", source, re.MULTILINE)
    return textwrap.dedent(source[start.start() if start else 0 :]).rstrip()


def _remembered(
    learner: Learner,
    generator: TaskSchemaGenerator | None,
    name: str,
    key: str,
    messages: list[Any],
    schema: Schema,
    check: Callable[[Any], None] = lambda answer: None,
) -> Any:
    """The stored answer, or else the model's, which then stands for every process."""
    codec = RawCodec(schema)

    def read(answer: Any) -> Any:
        check(decoded := codec.decode(answer))
        return decoded

    if (stored := learner.store.get(KIND, key)) is None:
        if generator is None and learner.model is None:
            _refuse_if_stale(learner, name)
        deadline = time.monotonic() + SECONDS
        session = learner.session(name, None, deadline, generator._model if generator else None)
        with learner.alone(key, deadline):
            if (stored := learner.store.get(KIND, key)) is None:
                stored = {
                    "task": name,
                    "answer": session.ask("parser", messages, read, schema=schema),
                }
                learner.store.put(KIND, key, stored)
    try:
        return read(stored["answer"])
    except BadValue as error:
        raise SchemaError(f"The stored schema {key} for {name} is not usable: {error}.") from None


def _refuse_if_stale(learner: Learner, name: str) -> None:
    if any(entry["task"] == name for entry in learner.store.values(KIND).values()):
        raise Refusal(
            f"The stored schema for {name} went stale: the function's source has changed. Undo "
            "the change, or pass model= to parse it again, then export and import it with "
            "agora bindings.",
            code=ErrorCode.NO_MODEL,
        )


def _check_names(design: dict[str, Any]) -> None:
    for part in ("parameters", "result"):
        names = [field["name"] for field in design[part]]
        for index, name in enumerate(names):
            if not name.strip() or name in names[:index]:
                raise BadValue.at((part, index, "name"), "each field needs a name of its own")


def _object_of(fields: list[dict[str, str]]) -> Schema:
    types = {field["name"]: read_type(field["type"], {}) for field in fields}
    schema = TypedCodec(TypedDict("Fields", types), {}).schema  # type: ignore[operator]
    del schema["title"]
    for field in fields:
        schema["properties"][field["name"]]["description"] = field["description"]
    return schema
