"""The parser: a model that supplies the types or description that a task leaves out.

Each answer is stored under a hash of the source that it is about. So every process sees the same
schema, and a change of source asks the model again.
"""

import inspect
import re
import textwrap
import time
from collections.abc import Callable
from typing import Any

from typing_extensions import TypedDict

from agora._errors import ErrorCode, NotExecutedError, SchemaError
from agora._json import BadValue
from agora._learning.bindings.binding import key_of
from agora._learning.learner import Learner
from agora._models.base import Model, assistant, system, user
from agora._models.text import quoted
from agora._schema.codecs.raw import RawCodec
from agora._schema.codecs.typed import TypedCodec
from agora._schema.contract import Overrides
from agora._schema.functions.docstrings import read_type
from agora._schema.functions.signature import MISSING, Signature, innermost
from agora._schema.json_schema.shapes import record
from agora._schema.json_schema.walk import Schema

KIND = "schema"
ANSWER_KEYS = ("types", "description", "parameters", "result")
TIMEOUT_SECONDS = 600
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


def design_task(learner: Learner, text: str) -> Overrides:
    """Return a description and both schemas for the task that a text describes."""
    fields = {"type": "array", "items": _FIELD}
    design = _recall_or_ask(
        learner,
        learner.model,
        " ".join(text.split())[:60],
        key_of("text", text),
        [system(FROM_TEXT), user(quoted("task", text[:MAX_SOURCE_CHARS]))],
        record({"description": _TEXT, "parameters": fields, "result": fields}),
        _check_names,
    )
    return Overrides(
        design["description"], _object_of(design["parameters"]), _object_of(design["result"])
    )


def read_function(
    learner: Learner,
    model: Model | None,
    task_id: str,
    signature: Signature,
    untyped: list[str],
    *,
    describe: bool,
) -> Any:
    """Return what a function leaves out.

    The answer has a type's name for each of `untyped` under "types", and a sentence under
    "description" if `describe` is true.
    """
    source = _source(signature)
    wanted: Schema = {}
    question = quoted("function", source[:MAX_SOURCE_CHARS])
    if untyped:
        wanted["types"] = record({name: _type_choices(signature, name) for name in untyped})
        question += f"\nGive the types of: {', '.join(untyped)}."
    if describe:
        wanted["description"] = _TEXT
        question += '\nUnder "description", say in one sentence what it does.'
    messages = [system(FROM_FUNCTION), *WORKED_EXAMPLE, user(question)]
    key = key_of("function", source, untyped, describe)
    if model is None and _known_answer(learner, key) is None:
        raise _no_model_error(learner, task_id, untyped)
    return _recall_or_ask(learner, model, task_id, key, messages, record(wanted))


def _type_choices(signature: Signature, name: str) -> Schema:
    """Return a schema of the types that `name` may have. A default rules out the unfitting."""
    if name == "return":
        return {"enum": [*_TYPES, "None"]}
    default = next(
        declaration.default for declaration in signature.parameters if declaration.name == name
    )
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
    """Return a function's source, or just its signature and docstring if that cannot be found."""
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


def _recall_or_ask(
    learner: Learner,
    model: Model | None,
    name: str,
    key: str,
    messages: list[Any],
    schema: Schema,
    check: Callable[[Any], None] = lambda answer: None,
) -> Any:
    """Return the stored answer. If there is none, ask the model, and store its answer for all."""
    codec = RawCodec(schema)

    def read(answer: Any) -> Any:
        decoded = codec.decode(answer)
        check(decoded)
        return decoded

    stored = _known_answer(learner, key)
    if stored is None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        session = learner.session(name, None, deadline, model)
        with learner.alone(key, deadline):
            stored = learner.store.get(KIND, key)  # another caller may have asked meanwhile
            if stored is None:
                answer = session.ask("parser", messages, read, schema=schema)
                stored = {"task": name, "answer": answer}
                learner.store.put(KIND, key, stored)
    try:
        return read(stored["answer"])
    except BadValue as error:
        raise SchemaError(f"The stored schema {key} for {name} is not usable: {error}.") from None


def _known_answer(learner: Learner, key: str) -> Any:
    return learner.reviewed.schemas.get(key) or learner.store.get(KIND, key)


def _no_model_error(learner: Learner, name: str, untyped: list[str]) -> NotExecutedError:
    if any(entry["task"] == name for entry in learner.store.values(KIND).values()):
        return NotExecutedError(
            f"The stored schema for {name} went stale: the function's source has changed. Undo "
            "the change, or pass model= to parse it again, then export and import it with "
            "agora bindings.",
            code=ErrorCode.NO_MODEL,
        )
    lack = f"type for {', '.join(untyped)}" if untyped else "docstring"
    return NotExecutedError(
        f"{name} has no {lack}, and parser=True has no model to ask and no stored answer. Write "
        "what is missing, pass model=, or bring in an answer with agora bindings import.",
        code=ErrorCode.NO_MODEL,
    )


def _check_names(design: dict[str, Any]) -> None:
    for part in ("parameters", "result"):
        names = [field["name"] for field in design[part]]
        for index, name in enumerate(names):
            if not name.strip() or name in names[:index]:
                raise BadValue.at((part, index, "name"), "each field needs a name of its own")


def _object_of(fields: list[dict[str, str]]) -> Schema:
    """Return the schema of an object with the fields that the model designed."""
    types = {field["name"]: read_type(field["type"], {}) for field in fields}
    schema = TypedCodec(TypedDict("Fields", types), {}).schema  # type: ignore[operator]
    del schema["title"]
    for field in fields:
        schema["properties"][field["name"]]["description"] = field["description"]
    return schema
