"""The senders' own names for tasks and fields, which no rule of Agora's matches to the originals.

This glossary is all that the scripted model knows beyond its prompts.
"""

import re
from collections.abc import Callable
from typing import Any

PREFIX = "our_"


def ours(name: str) -> str:
    return PREFIX + name


def theirs(path: str) -> str:
    """A name, or a path such as `menu[].price`, as the receiver has it."""
    return re.sub(rf"(^|\.){PREFIX}", r"\1", path)


def rename_keys(value: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {rename(key): rename_keys(item, rename) for key, item in value.items()}
    if isinstance(value, list):
        return [rename_keys(item, rename) for item in value]
    return value


def rename_schema(schema: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    renamed = dict(schema)
    if "properties" in schema:
        renamed["properties"] = {
            rename(name): rename_schema(field, rename)
            for name, field in schema["properties"].items()
        }
    if "required" in schema:
        renamed["required"] = [rename(name) for name in schema["required"]]
    if "items" in schema:
        renamed["items"] = rename_schema(schema["items"], rename)
    return renamed
