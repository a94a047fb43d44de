"""Parameters that a framework fills, which a caller must never be able to set.

Agora fills two kinds itself: a parameter annotated with a subclass of `Injected`, and one that is
marked with its `Depends`. Other frameworks have markers of their own, such as `fastapi.Header`.
pydantic ignores those, so the parameter would be published as an argument for any caller to choose.

A marker is recognised by the package and name of its class, so no framework is imported.
"""

import types
import typing
from collections.abc import Callable, Iterator
from typing import Any

import typing_extensions

from agora._errors import SchemaError

#: For each package, the classes that mark a parameter as injected. Their subclasses count too.
_MARKERS = {
    "agents": {"RunContextWrapper"},
    "dependency_injector": {"_Marker"},
    "dishka": {"_FromComponent"},
    "fast_depends": {"CustomField", "Dependant", "Depends"},
    "fastapi": {"Cookie", "Depends", "Header"},
    "fastmcp": {"Context"},
    "langchain_core": {"InjectedToolArg", "RunnableConfig", "_DirectlyInjectedToolArg"},
    "litestar": {"Dependency", "DependencyKwarg", "Provide"},
    "mcp": {"Context", "Resolve"},
    "pydantic_ai": {"RunContext"},
    "taskiq_dependencies": {"Dependency"},
    "uncalled_for": {"Dependency"},  # FastMCP's Depends, CurrentContext and the like
    "wireup": {"InjectableType"},
}
_MAX_ALIAS_DEPTH = 20


class Injected:
    """A parameter of this type is filled by the receiver and is no part of the schema."""


class Depends:
    """Marks a parameter that a provider fills: `db: Annotated[Db, Depends(open_db)]`.

    The parameter is no part of the task's schema. The provider is a function, sync or async, and is
    called once for each call. It may take a `Context`, and may have dependencies of its own.

    A provider that yields its value is resumed when the task has ended, and gets the task's
    exception if there is one. If it then fails, so does the call.
    """

    def __init__(self, provider: Callable[..., Any], /) -> None:
        if not callable(provider):
            raise SchemaError(
                f"Depends takes a function, not a {type(provider).__name__}. "
                "Write Depends(open_db), and do not call it."
            )
        self._provider = provider

    def __repr__(self) -> str:
        return f"Depends({getattr(self._provider, '__name__', self._provider)})"


def provider_of(annotation: Any, default: Any) -> Callable[..., Any] | None:
    """Return the provider that fills a parameter, if it has one. The outermost counts."""
    parts = (*_parts(annotation), default)
    if any(part is Depends for part in parts):
        raise SchemaError("Depends needs a provider, as in: Annotated[Db, Depends(open_db)].")
    markers = [part for part in parts if isinstance(part, Depends)]
    return markers[-1]._provider if markers else None


def is_injected(annotation: Any) -> bool:
    """Return whether the receiver fills a parameter with this annotation."""
    return any(isinstance(part, type) and Injected in part.__mro__ for part in _parts(annotation))


def foreign_marker(annotation: Any, default: Any) -> str | None:
    """Name the marker by which another framework would fill this parameter, if there is one."""
    for part in (*_parts(annotation), default):
        # A marker may be an instance, a class, or a generic class with arguments.
        kind = typing.get_origin(part) or part
        if not isinstance(kind, type):
            kind = type(kind)
        for base in kind.__mro__:
            package = str(base.__module__).partition(".")[0]
            if base.__name__ in _MARKERS.get(package, ()):
                return f"{package}'s {kind.__name__.lstrip('_')}"
    return None


def _parts(annotation: Any, depth: int = 0) -> Iterator[Any]:
    """Yield the types and metadata that an annotation holds behind unions and type aliases."""
    if depth > _MAX_ALIAS_DEPTH:  # an alias may refer to itself
        return
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType, typing.Annotated):
        inner = typing.get_args(annotation)
    elif _is_alias(annotation):
        inner = _alias_value(annotation)
    elif _is_alias(origin):
        inner = _alias_value(origin)
    elif isinstance(annotation, typing.NewType):
        inner = (annotation.__supertype__,)
    else:
        yield annotation
        return
    for part in inner:
        yield from _parts(part, depth + 1)


def _is_alias(annotation: Any) -> bool:
    """Return whether this is what `type Name = ...` makes, or its backport for Python 3.11."""
    kind = type(annotation)
    modules = (typing.__name__, typing_extensions.__name__)
    return kind.__name__ == "TypeAliasType" and kind.__module__ in modules


def _alias_value(alias: Any) -> tuple[Any, ...]:
    try:
        return (alias.__value__,)
    except NameError:  # it names something that is not defined yet, which pydantic will report
        return ()
