"""The module: its imports, its models, and a stub for each task."""

import ast
import pprint
import textwrap
from collections.abc import Iterable
from typing import Any

from agora import _json
from agora._cli.stubgen.docstrings import docstring
from agora._cli.stubgen.hints import Hints, Models, aliased, is_open, literal
from agora._cli.stubgen.names import USED, Scope, identifier
from agora._errors import AgoraError, printable
from agora._json import BadValue
from agora._schema.codecs.raw import tidy
from agora._schema.contract import check_task_id
from agora._schema.declared_errors import is_declarable
from agora._schema.json_schema.misplaced_fields import without_strays
from agora._schema.json_schema.walk import Schema
from agora._wire.task_spec import TaskSpec

_HEAD = '''\
"""Stubs written by `agora stubs`. Call one as `task.at(url)(...)`."""

from __future__ import annotations'''
_UNSET = """\
# An argument with this default is left out, so that the receiver's own default applies.
UNSET: Any = object()"""
_OMITTABLE = """\
# A field of this type is left out when it is None, and is None when it was left out.
_T = TypeVar("_T")
Omittable = Annotated[_T | SkipJsonSchema[None], Field(exclude_if=lambda value: value is None)]"""
_STANDARD = {
    "collections.abc": ["AsyncIterator", "Iterator"],
    "decimal": ["Decimal"],
    "typing": ["Annotated", "Any", "Literal", "TypeVar"],
    "uuid": ["UUID"],
}
_PYDANTIC = {
    "pydantic": ["BaseModel", "ConfigDict", "Field"],
    "pydantic.json_schema": ["SkipJsonSchema"],
}
_WIDTH = 100


def write_module(tasks: Iterable[TaskSpec], *, is_async: bool = False) -> tuple[str, list[str]]:
    """Return a module's source, and the reason for each task that had to be left out."""
    tasks = list(tasks)
    scope = Scope(USED)
    ids = dict.fromkeys(task.id for task in tasks)
    names = scope.claim_all(ids, lambda text: identifier(text, "task"))
    models = Models(scope)
    stubs = []
    skipped = []
    seen = set()
    for task in tasks:
        name = scope.claim(names[task.id]) if task.id in seen else names[task.id]
        seen.add(task.id)
        known = dict(models.names)
        written = len(models.sources)
        try:
            stubs.append(_stub(task, name, models, is_async))
        except (AgoraError, BadValue) as error:
            models.names = known
            models.sources = models.sources[:written]
            skipped.append(f"{printable(task.id, 80)}: {printable(error)}")
    body = "\n\n\n".join([*models.sources, *stubs])
    return f"{_preamble(body)}\n\n\n{body}".rstrip() + "\n", skipped


def _preamble(body: str) -> str:
    """Write the imports and helpers that the body uses."""
    used = _names_in(body)
    helpers = [
        text for name, text in (("UNSET", _UNSET), ("Omittable", _OMITTABLE)) if name in used
    ]
    used |= _names_in("\n".join(helpers))
    standard = ["import datetime"] * ("datetime" in used) + _imports(_STANDARD, used)
    others = ["import agora", *_imports(_PYDANTIC, used)]
    parts = [_HEAD, "\n".join(standard), "\n".join(others), "sender = agora.Sender()", *helpers]
    return "\n\n".join(filter(None, parts))


def _names_in(source: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}


def _imports(homes: dict[str, list[str]], used: set[str]) -> list[str]:
    needed = {home: [name for name in names if name in used] for home, names in homes.items()}
    return [f"from {home} import {', '.join(names)}" for home, names in needed.items() if names]


def _stub(task: TaskSpec, name: str, models: Models, is_async: bool) -> str:
    options = [] if check_task_id(task.id) == name else [f"task_id={literal(task.id)}"]
    takes = Hints(_as_published(task, "input_schema"), models)
    gives = Hints(_as_published(task, "output_schema"), models)
    parameters, described, is_typed = _parameters(takes, name)
    if not is_typed:
        schema = pprint.pformat(
            without_strays(task.input_schema), width=_WIDTH - 20, sort_dicts=False
        )
        options.append("input_schema=" + textwrap.indent(schema, " " * 17).lstrip())
    result = gives.of(gives.shapes.root, f"{name} result")
    keyword = "async def" if is_async else "def"
    if task.notes.streams and result.startswith("list[") and _is_one_list(gives):
        # Without `async`, a type checker knows that the call gives the iterator itself.
        keyword = "def"
        result = ("AsyncIterator" if is_async else "Iterator") + result.removeprefix("list")
    if errors := dict.fromkeys(_error_class(error, models) for error in task.errors):
        options.append(f"raises=[{', '.join(errors)}]")
    text = task.description.strip() or f"Call {name}."
    if "properties" not in gives.shapes.root and (about := gives.about(gives.shapes.root)):
        text += f"\n\nResult: {about}"
    return "\n".join(
        [
            _call("@sender.task", options, "") if options else "@sender.task",
            _call(f"{keyword} {name}", parameters, f" -> {result}:"),
            *docstring(text, described),
            "    raise NotImplementedError",
        ]
    )


def _is_one_list(hints: Hints) -> bool:
    return [shape.kind for shape in hints.shapes.of(hints.shapes.root)] == ["array"]


def _error_class(error: dict[str, Any], models: Models) -> str:
    """Add the class for a declared error, unless another task has the same. Return its name."""
    code = error["code"]
    if not is_declarable(code):
        raise BadValue.at(("errors",), f"{printable(code, 80)!r} cannot be an error's code")
    key = _json.dumps(["error", code, error.get("details_schema")])
    if key not in models.names:
        name = models.claim(code)
        fields = [f"    code = {literal(code)}"]
        if type(error.get("httpStatus")) is int:
            fields.append(f"    status = {error['httpStatus']}")
        if "details_schema" in error:
            details = Hints(tidy(error["details_schema"], "details_schema"), models)
            fields.append(f"    details: {details.of(details.shapes.root, f'{code} details')}")
        about = docstring(str(error.get("description") or f"The error {code}."), {})
        models.sources.append("\n".join([f"class {name}(agora.TaskError):", *about, "", *fields]))
        models.names[key] = name
    return models.names[key]


def _as_published(task: TaskSpec, which: str) -> Schema:
    """Return one of a task's schemas with its patterns, by which a decimal is known."""
    stated = getattr(task.schemas, which)
    if task.is_normalized:
        return dict(stated)
    return tidy({} if stated in (None, True) else stated, which)


def _parameters(hints: Hints, task_name: str) -> tuple[list[str], dict[str, str], bool]:
    """Return the parameters' source and descriptions, and whether they say all the schema does."""
    shapes = hints.shapes.of(hints.shapes.root)
    if len(shapes) != 1:
        return ["**arguments: Any"], {}, False
    shape = shapes[0]
    is_typed = not is_open(shapes[0])
    fields = {key: node for key, node in shape.properties.items() if hints.shapes.of(node)}
    scope = Scope(["target"])
    names = scope.claim_all(fields, lambda text: identifier(text, "argument"))
    parameters = []
    described = {}
    for wire_name in sorted(fields, key=lambda key: key not in shape.required):
        name = names[wire_name]
        node = fields[wire_name]
        if not is_typed and name != wire_name:  # beside a written schema, no alias applies
            continue
        hint = hints.of(node, f"{task_name} {wire_name}")
        is_required = wire_name in shape.required
        default = None if is_required else hints.default(node)
        if not is_required and default is None:
            default = "UNSET" if is_typed else "None"
            if not is_typed and not hint.endswith("None"):
                hint += " | None"
        source = f"{name}: {aliased(hint, name, wire_name)}"
        parameters.append(f"{source} = {default}" if default else source)
        described[name] = hints.about(node)
    if not is_typed:
        parameters.append(f"**{scope.claim('others')}: Any")
    return parameters, described, is_typed


def _call(start: str, items: list[str], end: str) -> str:
    """Write a call or a signature on one line if it fits, and otherwise one item to a line."""
    line = f"{start}({', '.join(items)}){end}"
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    return "\n".join([f"{start}(", *(f"    {item}," for item in items), f"){end}"])
