"""Reading what a function declares: its parameters, their types and their descriptions.

A type comes from the annotation if there is one, and otherwise from the docstring. A type that is
missing or cannot be resolved is only recorded here, since a written schema may yet replace it.
"""

import collections.abc
import contextlib
import functools
import inspect
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from agora._errors import SchemaError
from agora._schema.functions.docstrings import Entry, read_docstring, read_type
from agora._schema.functions.injection import foreign_marker, is_injected, provider_of

MISSING: Any = inspect.Parameter.empty
#: A function with one of these as its result is a stream, even if it is no generator.
_STREAM_TYPES = (
    collections.abc.Iterator,
    collections.abc.AsyncIterator,
    collections.abc.AsyncIterable,
    collections.abc.AsyncGenerator,
)
#: These make a stream only of a generator. On any other function they stand for a list.
_GENERATOR_TYPES = (collections.abc.Iterable, collections.abc.Generator)
_VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


@dataclass(frozen=True)
class Declaration:
    """What a function declares about one parameter, or about its result (named "return")."""

    name: str
    type: Any = MISSING
    description: str = ""
    default: Any = MISSING
    #: Why a stated type could not be used. It is an error unless a written schema replaces it.
    fault: str = ""

    @property
    def label(self) -> str:
        """The words by which an error message names it."""
        return "The result" if self.name == "return" else f"Parameter {self.name!r}"

    @property
    def marker(self) -> str | None:
        """The marker by which another framework would fill this parameter, if there is one."""
        return foreign_marker(self.type, self.default)


@dataclass(frozen=True)
class Signature:
    """All that a function declares, as read from its signature and its docstring."""

    function: Callable[..., Any]
    name: str
    description: str
    #: The signature as `inspect` gives it, without the keywords in `fixed`.
    python: inspect.Signature
    #: The parameters that a caller fills: all but `*args`, `**kwargs` and injected ones.
    parameters: tuple[Declaration, ...]
    #: For a stream, its type is the list of all the items.
    result: Declaration
    #: The name of the parameter that takes the `Context`, if there is one.
    context: str | None
    #: The provider of each parameter that is marked with `Depends`.
    providers: dict[str, Callable[..., Any]]
    is_async: bool
    is_stream: bool
    #: Keywords that a partial has set, and that a caller may not.
    fixed: set[str]
    #: The names that the function's annotations may use.
    namespace: dict[str, Any]

    def variadic(self, kind: Any) -> str | None:
        """Return the name of the `*args` or the `**kwargs` parameter, as `kind` says, if any."""
        return next((p.name for p in self.python.parameters.values() if p.kind is kind), None)

    def with_any(self) -> "Signature":
        """Return a copy in which each missing type is `Any`."""

        def fill(declared: Declaration) -> Declaration:
            return replace(declared, type=Any) if declared.type is MISSING else declared

        return replace(self, parameters=tuple(map(fill, self.parameters)), result=fill(self.result))


def read_signature(function: Callable[..., Any]) -> Signature:
    """Read a function, or any other callable. Raises SchemaError if it cannot be a task."""
    if not callable(function):
        raise SchemaError(
            f"A task is made from a function, not from {function!r}. To name one, pass task_id=."
        )
    inner, fixed = innermost(function)
    owner = _named(function)
    name = getattr(owner, "__name__", None) or type(owner).__name__
    try:
        python = inspect.signature(function)
    except (TypeError, ValueError) as error:
        raise SchemaError(f"The signature of {name} cannot be read: {error}.") from None
    python = python.replace(
        parameters=[p for p in python.parameters.values() if p.name not in fixed]
    )
    docs = read_docstring(inner.__doc__ or owner.__doc__)
    namespace = _namespace(inner)

    parameters = []
    context = None
    providers = {}
    for parameter in python.parameters.values():
        if parameter.kind in _VARIADIC:
            continue
        entry = docs.parameters.get(parameter.name, Entry())
        declared = _declaration(
            parameter.name, parameter.annotation, entry, namespace, parameter.default
        )
        if provider := provider_of(declared.type, declared.default):
            providers[parameter.name] = provider
        elif is_injected(declared.type):
            context = parameter.name
        else:
            parameters.append(declared)
    returned = function if inspect.isclass(function) else python.return_annotation
    result = _declaration("return", returned, docs.result, namespace, MISSING)
    kind = typing.get_origin(result.type) or result.type
    is_stream = is_generator(function) or kind in _STREAM_TYPES
    is_async = inspect.iscoroutinefunction(inner) or inspect.iscoroutinefunction(function)
    if is_stream:
        is_async |= inspect.isasyncgenfunction(inner) or hasattr(kind, "__aiter__")
        result = _as_list(result)
    return Signature(
        function=function,
        name=name,
        description=docs.description,
        python=python,
        parameters=tuple(parameters),
        result=result,
        context=context,
        providers=providers,
        is_async=is_async,
        is_stream=is_stream,
        fixed=fixed,
        namespace=namespace,
    )


def is_generator(function: Callable[..., Any]) -> bool:
    """Return whether the plain function behind any wrappers yields."""
    inner, _ = innermost(function)
    return inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)


def _as_list(result: Declaration) -> Declaration:
    """Declare a stream's result as the list of its items, which is how its schema shows it."""
    kind = typing.get_origin(result.type) or result.type
    if kind in _STREAM_TYPES or kind in _GENERATOR_TYPES:
        item, *_ = typing.get_args(result.type) or (Any,)
        return replace(result, type=types.GenericAlias(list, item))
    fault = result.fault or "it yields, so annotate it as in `-> Iterator[str]`"
    return replace(result, type=MISSING, fault=fault)


def _named(function: Any) -> Any:
    """Return the callable that gives a task its name, looking through unnamed partials."""
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    return function


def innermost(function: Any) -> tuple[Any, set[str]]:
    """Return the plain function behind any wrappers, and the keywords that partials have fixed."""
    fixed: set[str] = set()
    while True:
        if isinstance(function, functools.partial):
            fixed.update(function.keywords)
            function = function.func
        elif hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        elif inspect.ismethod(function):
            function = function.__func__
        elif inspect.isroutine(function) or inspect.isclass(function):
            return function, fixed
        else:
            function = function.__call__


def _namespace(function: Any) -> dict[str, Any]:
    """Return the names that the function's annotations could see where it was defined."""
    if inspect.isclass(function) and inspect.isfunction(function.__init__):
        function = function.__init__
    names = dict(getattr(function, "__globals__", {}))
    # A postponed annotation may name a local of an enclosing function that is still running.
    for frame in reversed(_enclosing_frames(function)):
        names.update(frame.f_locals)
    if code := getattr(function, "__code__", None):
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # the variable is not assigned yet
                names[name] = cell.cell_contents
    for type_parameter in getattr(function, "__type_params__", ()):
        names[type_parameter.__name__] = type_parameter
    return names


def _enclosing_frames(function: Any) -> list[types.FrameType]:
    """Return this thread's frames for the scopes that enclose a function, innermost first."""
    qualified_name = getattr(function, "__qualname__", "")
    frames = []
    frame = inspect.currentframe()
    while frame is not None:
        if qualified_name.startswith(frame.f_code.co_qualname + "."):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _declaration(
    name: str, annotation: Any, entry: Entry, names: dict[str, Any], default: Any
) -> Declaration:
    """Combine an annotation with its entry in the docstring. The annotation's type wins."""
    kind, description = _documented(entry, names, is_result=name == "return")
    fault = ""
    if annotation is not MISSING:
        try:
            holder = types.SimpleNamespace(__annotations__={name: annotation})
            kind = typing.get_type_hints(holder, names, include_extras=True)[name]
        except Exception as error:  # evaluating an annotation runs the user's code
            kind = MISSING
            fault = f"its type {annotation!r} cannot be resolved ({error})"
            if "Depends" in str(annotation):  # a written schema would let the caller fill it
                raise SchemaError(f"Parameter {name!r}: {fault}.") from None
    if typing.get_origin(kind) in (collections.abc.Awaitable, collections.abc.Coroutine):
        kind = typing.get_args(kind)[-1]
    return Declaration(name, kind, description, default, fault)


def _documented(entry: Entry, names: dict[str, Any], *, is_result: bool) -> tuple[Any, str]:
    """Return the type that an entry of a docstring names, or MISSING, and its description."""
    if entry.type_text:
        with contextlib.suppress(ValueError):
            return read_type(entry.type_text, names), entry.description
        if is_result:  # the words before a colon only looked like a type
            return MISSING, f"{entry.type_text}: {entry.description}".strip(": ")
    elif is_result and " " not in entry.description.replace(", ", ""):
        with contextlib.suppress(ValueError):  # a type may stand alone under "Returns:"
            return read_type(entry.description.rstrip(".:"), names), ""
    return MISSING, entry.description
