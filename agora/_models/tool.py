"""A function as a model sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tool:
    """A function with a name, a description, and JSON Schemas of its arguments and result."""

    name: str
    description: str
    args_schema: dict[str, Any]
    return_schema: dict[str, Any]
    func: Callable[..., Any]
