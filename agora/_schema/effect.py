"""What a call of a task does to the world."""

from typing import Any, Literal, get_args

from agora._errors import SchemaError

#: "read" for a task that changes nothing, and "write" for one that does.
Effect = Literal["read", "write"]


def known_effect(stated: Any) -> Effect | None:
    """Return what a peer states as an effect, or None if it is no effect that we know."""
    return stated if stated in get_args(Effect) else None


def check_effect(effect: Any) -> Effect | None:
    """Return what a user gave as `effect=`. Raises SchemaError."""
    if effect is not None and known_effect(effect) is None:
        raise SchemaError(f'effect must be "read" or "write", not {effect!r}.')
    return known_effect(effect)
