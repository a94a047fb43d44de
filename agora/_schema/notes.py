"""What a receiver says about a task beyond its document.

Stored bindings name a task by the hash of its document, so a new release must not add a byte to the
document of an unchanged task. New facts go in the task's *notes* instead. A sender asks for them
with the header `Agora-Notes`, and the listing then has the key `notes`, which holds them by hash:

    {"inputAliases": {"#/properties/member": ["user"]}, "base64Once": true}
"""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from agora._schema.comparing.names import ALIASES
from agora._schema.effect import Effect, known_effect
from agora._schema.json_schema.walk import Schema, pointer, subschemas

HEADER = "Agora-Notes"
LISTING_KEY = "notes"
#: The dialect of every normalized schema, and so the only one that a note may state.
_DIALECT = "https://json-schema.org/draft/2020-12/schema"

#: The other names of fields, by the pointer to each field's schema.
Aliases = Mapping[str, Any]


@dataclass(frozen=True)
class Notes:
    """One task's notes. Most tasks have none."""

    input_aliases: Aliases = field(default_factory=dict)
    output_aliases: Aliases = field(default_factory=dict)
    #: Whether the task has a type such as `Base64Bytes`, and encodes it once: see `encoded.py`.
    base64_once: bool = False
    #: The `$schema` that the author of the input schema stated, which the document leaves out.
    input_dialect: str | None = None
    #: None if its author has not said.
    effect: Effect | None = None
    #: Whether it can send the items of its result as they are made.
    streams: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return the notes that say something."""
        fields = {
            "inputAliases": self.input_aliases,
            "outputAliases": self.output_aliases,
            "base64Once": self.base64_once,
            "inputDialect": self.input_dialect,
            "effect": self.effect,
            "streams": self.streams,
        }
        return {name: value for name, value in fields.items() if value}

    @classmethod
    def from_json(cls, data: Any) -> "Notes":
        """Read a peer's notes, ignoring any part that has the wrong form."""
        fields = as_object(data)
        return cls(
            input_aliases=as_object(fields.get("inputAliases")),
            output_aliases=as_object(fields.get("outputAliases")),
            base64_once=fields.get("base64Once") is True,
            input_dialect=known_dialect(fields.get("inputDialect")),
            effect=known_effect(fields.get("effect")),
            streams=fields.get("streams") is True,
        )


def as_object(data: Any) -> dict[str, Any]:
    """Return JSON data if it is an object, and otherwise an empty one."""
    return data if isinstance(data, dict) else {}


def known_dialect(stated: Any) -> str | None:
    """Return the value of a `$schema` keyword if it names JSON Schema 2020-12."""
    return stated if stated in (_DIALECT, f"{_DIALECT}#") else None


def take_aliases(schema: Schema) -> Aliases:
    """Remove the aliases from a schema's fields, and return them."""
    return {
        pointer(path): node.pop(ALIASES) for path, node in subschemas(schema) if ALIASES in node
    }


def with_aliases(schema: Schema, aliases: Aliases) -> Schema:
    """Return a schema whose fields list their aliases, for a `Comparison` to pair them by."""
    if not aliases:
        return schema
    schema = copy.deepcopy(schema)
    for path, node in subschemas(schema):
        if names := aliases.get(pointer(path)):
            node[ALIASES] = names
    return schema
